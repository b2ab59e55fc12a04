"""The middleware that every request and WebSocket passes before Streamlit or the API sees it."""

import secrets

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose
from streamlit import config
from streamlit.web.server.server_util import is_allowed_origin
from streamlit.web.server.starlette.starlette_websocket import is_host_allowed

from whyrec.server import access, sign_in_flow
from whyrec.server.sign_in import get_sign_in
from whyrec.server.urls import API_ROUTE, get_app_path

_POLICY_VIOLATION = 1008


class RequestGuard:
    """Checks the host, the origin, the API token and the signed-in user. It denies by default."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = None if scope["type"] == "lifespan" else _intercept(HTTPConnection(scope))
        if response is None:
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose(_POLICY_VIOLATION)(scope, receive, send)
        else:
            await response(scope, receive, send)


def _intercept(connection: HTTPConnection) -> Response | None:
    """Return the response that replaces the app's, or None to let `connection` through."""
    path = connection.scope["path"]
    # Load balancers probe this route by IP address. It reveals nothing.
    if path == get_app_path("_stcore/health"):
        return None
    if refusal := _check_host_and_origin(connection):
        return refusal
    if path.startswith(get_app_path(f"{API_ROUTE}/")):
        is_schema = path == get_app_path(f"{API_ROUTE}/openapi.json")
        return None if is_schema else _check_api_token(connection)
    sign_in, claims = get_sign_in(), {}
    if sign_in and path not in map(get_app_path, sign_in_flow.PUBLIC_ROUTES):
        claims = sign_in_flow.read_claims(connection)
        if sign_in.get_role(claims) is None:
            return sign_in_flow.render_sign_in_page(sign_in, connection, claims)
        if redirect := sign_in_flow.redirect_to_remembered_view(sign_in, connection):
            return redirect
    if path.startswith(get_app_path("_stcore/upload_file")):
        address = config.get_option("server.address")
        if not access.resolve_access(address, connection.headers, claims).may_change:
            return PlainTextResponse("This app is view-only, so it accepts no uploads.", 403)
    return None


def _check_host_and_origin(connection: HTTPConnection) -> Response | None:
    host, origin = connection.headers.get("host"), connection.headers.get("origin")
    if not is_host_allowed(host):
        return PlainTextResponse(f"The host {host!r} is not allowed; see --host-name.", 403)
    # Streamlit would accept any localhost port, and ask an outside service about other origins.
    if origin is not None and origin.partition("://")[2] != host and not is_allowed_origin(origin):
        message = f"The origin {origin!r} is not the host {host!r}. A proxy must pass on Host."
        return PlainTextResponse(message, 403)
    return None


def _check_api_token(connection: HTTPConnection) -> Response | None:
    valid_tokens = access.get_api_tokens()
    if not valid_tokens and not get_sign_in() and _is_direct_loopback(connection):
        return None
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    token_bytes = token.strip().encode("latin-1")
    is_valid = any(secrets.compare_digest(token_bytes, valid.encode()) for valid in valid_tokens)
    if scheme.lower() == "bearer" and is_valid:
        return None
    detail = "Send a valid token in the header 'Authorization: Bearer TOKEN'."
    if not valid_tokens:
        detail = (
            f"The API needs a bearer token here, and the server has none. Set "
            f"{access.API_TOKENS_VARIABLE}, or api_tokens in the sign-in file."
        )
    return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})


def _is_direct_loopback(connection: HTTPConnection) -> bool:
    """A proxy, or a rebound DNS name, also reaches a loopback address."""
    return (
        access.is_loopback(config.get_option("server.address"))
        and access.is_loopback(connection.url.hostname)
        and not access.is_proxied(connection.headers)
    )
