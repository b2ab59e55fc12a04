import pytest
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route, WebSocketRoute
from starlette.testclient import TestClient
from streamlit import config

from whyrec.server import application

LOOPBACK_HOSTS = ["localhost", "127.0.0.1", "::1"]


async def respond_as_streamlit(request):
    return PlainTextResponse("from Streamlit")


async def accept_websocket(websocket):
    await websocket.accept()
    await websocket.close()


@pytest.fixture
def create_client(monkeypatch):
    """Return a factory of in-process clients. A catch-all route replaces Streamlit's routes."""
    options = {}
    get_option = config.get_option
    monkeypatch.setattr(config, "get_option", lambda key: options.get(key, get_option(key)))
    monkeypatch.setattr(application, "configure_streamlit", lambda: None)
    monkeypatch.setattr(application, "import_libraries", lambda: None)

    def create(address="127.0.0.1", base_path="", hosts=LOOPBACK_HOSTS, **variables):
        options["server.address"] = address
        options["server.baseUrlPath"] = base_path
        options["server.allowedHosts"] = hosts
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        arguments = application.prepare_app_arguments()
        routes = [
            *arguments["routes"],
            Route("/{path:path}", respond_as_streamlit, methods=["GET", "PUT", "POST"]),
            WebSocketRoute("/{path:path}", accept_websocket),
        ]
        app = Starlette(routes=routes, middleware=arguments["middleware"])
        return TestClient(app, "http://127.0.0.1:8501", follow_redirects=False)

    return create
