"""The browser's way through Streamlit's OpenID Connect login.

`st.login` would need an open WebSocket, so these routes start the same flow without one.
"""

import json
from html import escape
from typing import Any
from urllib.parse import quote, unquote, urlencode

from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from streamlit.user_info import generate_login_redirect_url
from streamlit.web.server.starlette.starlette_server_config import USER_COOKIE_NAME
from streamlit.web.server.starlette.starlette_websocket import _get_signed_cookie_with_chunks

from whyrec.server.sign_in import CALLBACK_ROUTE, SignIn
from whyrec.server.urls import get_app_path

SIGN_IN_ROUTE, SIGN_OUT_ROUTE = "sign-in", "auth/logout"
PUBLIC_ROUTES = (SIGN_IN_ROUTE, SIGN_OUT_ROUTE, "auth/login", CALLBACK_ROUTE)
_RETURN_COOKIE = "whyrec_return"
_RETURN_COOKIE_SECONDS = 600
_MAX_RETURN_LENGTH = 2000
_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>WhyRec</title>
<meta name="viewport" content="width=device-width, initial-scale=1"><style>
:root {{ color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif; }}
main {{ max-width: 26rem; margin: 22vh auto 0; padding: 1rem; text-align: center; }}
a {{ display: inline-block; margin-top: .8rem; padding: .6rem 1.6rem; border-radius: .5rem;
  background: #4f5bd5; color: #fff; font-weight: 600; text-decoration: none; }}
</style><main><h1>WhyRec</h1><p>{message}</p><a href="{url}">{action}</a></main></html>"""


def read_claims(connection: HTTPConnection) -> dict[str, Any]:
    """Return the ID token claims in Streamlit's signed cookie, or {} if it is absent or forged."""
    return json.loads(_get_signed_cookie_with_chunks(connection.cookies, USER_COOKIE_NAME) or "{}")


def render_sign_in_page(
    sign_in: SignIn, connection: HTTPConnection, claims: dict[str, Any]
) -> Response:
    """Return the page for a visitor without a role: 401 if signed out, and otherwise 403."""
    if claims:
        account = claims.get("email") or "An account without an e-mail address"
        message = f"{account} has no access. Ask whoever runs this app to add you."
        url, action = sign_in.app_url + SIGN_OUT_ROUTE, "Sign out"
    else:
        page = quote(connection.scope["path"].removeprefix(get_app_path()))
        query = urlencode({"next": f"{page}?{connection.url.query}".removesuffix("?")})
        message = "Sign in with your work account to continue."
        url, action = f"{sign_in.app_url}{SIGN_IN_ROUTE}?{query}", "Sign in"
    html = _PAGE.format(message=escape(str(message)), url=escape(url), action=action)
    return HTMLResponse(html, 403 if claims else 401, {"Cache-Control": "no-store"})


async def start_sign_in(request: Request) -> Response:
    """Remember the view in `next`, and redirect to Streamlit's login route."""
    response = RedirectResponse(generate_login_redirect_url("default"))
    target = quote(request.query_params.get("next", ""), safe="")
    if 0 < len(target) <= _MAX_RETURN_LENGTH:
        response.set_cookie(
            _RETURN_COOKIE, target, _RETURN_COOKIE_SECONDS, path=get_app_path(), httponly=True
        )
    return response


def redirect_to_remembered_view(sign_in: SignIn, connection: HTTPConnection) -> Response | None:
    """Streamlit's login ends at the root; from there, return to the link that was opened."""
    target = connection.cookies.get(_RETURN_COOKIE)
    if target is None or connection.scope["path"] != get_app_path():
        return None
    # The target is appended to the app's own URL, so it cannot name another site.
    response = RedirectResponse(sign_in.app_url + unquote(target))
    response.delete_cookie(_RETURN_COOKIE, path=get_app_path())
    return response
