"""Which requests reach Streamlit and the API. The clients are in-process, and open no socket."""

import json

import pytest
from starlette.websockets import WebSocketDisconnect
from streamlit.web.server.server_util import get_cookie_secret
from streamlit.web.server.starlette.starlette_app_utils import create_signed_value

from tests.sign_in_file import API_TOKEN, EDITOR, STRANGER, VIEWER, write_sign_in_file

APP_URL = "http://127.0.0.1:8501/"
AUTHORIZATION = {"Authorization": f"Bearer {API_TOKEN}"}
UPLOAD_PATH = "/_stcore/upload_file/session/file"


def can_open_websocket(client, **headers):
    try:
        with client.websocket_connect("ws://127.0.0.1:8501/_stcore/stream", headers=headers):
            return True
    except WebSocketDisconnect:
        return False


def set_user_cookie(client, email, secret=None):
    payload = json.dumps({"email": email, "is_logged_in": True})
    value = create_signed_value(secret or get_cookie_secret(), "_streamlit_user", payload)
    client.cookies.set("_streamlit_user", value.decode())


@pytest.fixture
def sign_in_client(create_client, tmp_path):
    return create_client(WHYREC_SIGN_IN=write_sign_in_file(tmp_path, APP_URL))


@pytest.mark.parametrize(
    "origin", ["http://localhost:3000", "http://127.0.0.1:3000", "https://example.net", "null"]
)
def test_other_origins_are_refused(create_client, origin):
    client = create_client("0.0.0.0", hosts=["*"], WHYREC_API_TOKENS=API_TOKEN)
    assert can_open_websocket(client, Origin="http://127.0.0.1:8501")
    assert not can_open_websocket(client, Origin=origin)
    assert client.get("/api/v1/runs", headers=AUTHORIZATION | {"Origin": origin}).status_code == 403


@pytest.mark.parametrize("path", ["/", "/media/file.csv", "/api/v1/runs", "/api/v1/openapi.json"])
def test_host_check_covers_every_route(create_client, path):
    client = create_client()
    assert client.get(path).status_code == 200
    assert client.get(path, headers={"Host": "rebound.example.net"}).status_code == 403


@pytest.mark.parametrize(
    ("address", "headers"),
    [
        ("0.0.0.0", {}),
        (None, {}),
        ("127.0.0.1", {"X-Forwarded-For": "192.0.2.1"}),
        ("127.0.0.1", {"Host": "recs.example.org"}),
    ],
)
def test_api_needs_token_unless_directly_on_loopback(create_client, address, headers):
    def get_status(**extra_headers):
        return client.get("/api/v1/runs", headers=headers | extra_headers).status_code

    client = create_client(address, hosts=["*"])
    assert get_status() == get_status(Authorization="Bearer ") == 401
    client = create_client(address, hosts=["*"], WHYREC_API_TOKENS=f"{'x' * 16},{API_TOKEN}")
    assert get_status(**AUTHORIZATION) == 200
    for value in (API_TOKEN, f"Basic {API_TOKEN}", f"Bearer {API_TOKEN[:-1]}"):
        assert get_status(Authorization=value) == 401


def test_view_only_app_refuses_uploads(create_client):
    assert create_client().put(UPLOAD_PATH).status_code == 200
    assert create_client(WHYREC_DATASETS="groceries").put(UPLOAD_PATH).status_code == 403


@pytest.mark.parametrize(
    ("email", "secret", "status"),
    [(None, None, 401), (EDITOR, "another-cookie-secret", 401), (STRANGER, None, 403)],
)
def test_sign_in_closes_every_route_to_others(sign_in_client, email, secret, status):
    if email:
        set_user_cookie(sign_in_client, email, secret)
    paths = ["/", "/explain", "/media/file.csv", "/_stcore/metrics", "/auth/login/x", UPLOAD_PATH]
    assert {sign_in_client.get(path).status_code for path in paths} == {status}
    assert sign_in_client.get("/api/v1/runs").status_code == 401
    assert not can_open_websocket(sign_in_client)
    assert sign_in_client.get("/_stcore/health").status_code == 200


@pytest.mark.parametrize(("email", "upload_status"), [(VIEWER, 403), (EDITOR, 200)])
def test_members_pass_and_only_editors_upload(sign_in_client, email, upload_status):
    set_user_cookie(sign_in_client, email)
    assert sign_in_client.get("/media/file.csv").status_code == 200
    assert can_open_websocket(sign_in_client)
    assert sign_in_client.put(UPLOAD_PATH).status_code == upload_status
    assert sign_in_client.get("/api/v1/runs").status_code == 401
    assert sign_in_client.get("/api/v1/runs", headers=AUTHORIZATION).status_code == 200


def test_api_token_opens_no_page(sign_in_client):
    assert sign_in_client.get("/media/file.csv", headers=AUTHORIZATION).status_code == 401


@pytest.mark.parametrize("target", ["audit?user=a%26b", "//example.net/", "https://example.net"])
def test_sign_in_returns_to_link_within_app(sign_in_client, target):
    sign_in_client.get("/sign-in", params={"next": target})
    set_user_cookie(sign_in_client, VIEWER)
    assert sign_in_client.get("/").headers["location"] == APP_URL + target
    assert sign_in_client.get("/").status_code == 200
