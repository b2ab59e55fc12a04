"""The routes and middleware around Streamlit."""

from functools import cache
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import RedirectResponse
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from whyrec.server.configuration import configure_streamlit
from whyrec.server.guard import RequestGuard
from whyrec.server.sign_in import get_sign_in
from whyrec.server.sign_in_flow import SIGN_IN_ROUTE, start_sign_in
from whyrec.server.urls import API_ROUTE, get_app_path
from whyrec.server.warm_up import import_libraries, start_background_imports

MAX_BODY_BYTES = 2**20


def prepare_app_arguments() -> dict[str, Any]:
    """Configure Streamlit, and return the keyword arguments of `st.App`."""
    configure_streamlit()
    sign_in = get_sign_in()
    routes = [
        Route(get_app_path("explain"), _redirect_to_first_page),
        Mount(get_app_path(API_ROUTE), _serve_api, max_body_size=MAX_BODY_BYTES),
    ]
    if sign_in:
        routes.append(Route(get_app_path(SIGN_IN_ROUTE), start_sign_in))
    return {
        "lifespan": start_background_imports,
        "routes": routes,
        "middleware": [Middleware(RequestGuard)],
        "secrets": {"auth": sign_in.auth.model_dump()} if sign_in else None,
    }


async def _redirect_to_first_page(request: Request) -> RedirectResponse:
    """Streamlit serves the default page only at the root, but links also name it."""
    return RedirectResponse(f"./?{request.url.query}")


async def _serve_api(scope: Scope, receive: Receive, send: Send) -> None:
    api = await run_in_threadpool(_import_api)
    await api(scope, receive, send)


@cache
def _import_api() -> ASGIApp:
    """Import at the first request, so that FastAPI and PyTorch do not delay the server's start."""
    import_libraries()
    from whyrec.server.api import api

    return api
