"""The app as a team reaches it: with sign-in, through nginx, and under another server."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from operator import attrgetter

import pytest
import requests
from authlib.oauth2 import OAuth2Request
from oidc_provider_mock import run_server_in_thread
from playwright.sync_api import expect

import whyrec
from benchmarks import browser
from tests import samples
from tests.sign_in_file import API_TOKEN, EDITOR, STRANGER, VIEWER, write_sign_in_file
from whyrec.locations import get_app_root

pytestmark = pytest.mark.filterwarnings("ignore::authlib.deprecate.AuthlibDeprecationWarning")
NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
PUBLIC_HOST = "team.localhost"
"""Chromium resolves it to loopback, while the app treats it as an external name."""
# No other name resolves, so the mock provider's style sheet on a CDN is never requested.
RESOLVER_RULES = (
    f"--host-resolver-rules=MAP {PUBLIC_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
)
requires_nginx = pytest.mark.skipif(not NGINX, reason="nginx is not installed")


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_port_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def run_server(command, port, directory):
    environment = os.environ | {"PYTHONPATH": str(get_app_root())}
    with subprocess.Popen(list(map(str, command)), cwd=directory, env=environment) as process:
        try:
            while process.poll() is None and not is_port_open(port):
                time.sleep(0.05)
            assert process.poll() is None
            yield
        finally:
            process.kill()


def run_app(directory, port, *options):
    command = [sys.executable, "-m", "whyrec", "app", "--no-browser", "--port", port, *options]
    return run_server(command, port, directory)


def run_documented_nginx(directory, port, app_port, path):
    guide = (get_app_root() / "docs" / "sharing.md").read_text("utf-8")
    location = re.search(r"```nginx\n(.*?)```", guide, re.DOTALL)[1]
    location = location.replace("8501", str(app_port)).replace("/whyrec/", path)
    modules = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temp_paths = "".join(f"{module}_temp_path {directory / module};" for module in modules)
    (directory / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {directory / 'nginx.pid'}; events {{}} "
        f"http {{ access_log off; {temp_paths} server {{ listen 127.0.0.1:{port}; {location} }} }}"
    )
    return run_server([NGINX, "-e", "stderr", "-c", directory / "nginx.conf"], port, directory)


@pytest.fixture(scope="module")
def team_chromium():
    if not browser.find_chromium():
        pytest.skip("Chromium is not on PATH, and WHYREC_CHROMIUM is not set")
    with browser.launch_chromium(RESOLVER_RULES) as instance:
        yield instance


@pytest.fixture
def page(team_chromium, home):
    for name in ("shop", "private"):
        whyrec.train(samples.make_shop(name), "fm", config=samples.QUICK_CONFIG)
    new_page = browser.create_page(team_chromium)
    yield new_page
    assert not new_page.get_by_test_id("stException").count()
    new_page.context.close()


def assert_view_only(page, *datasets):
    expect(page.get_by_text("This app is view-only")).to_be_visible()
    page.get_by_test_id("stSidebar").get_by_role("combobox").first.click()
    expected_options = [re.compile(dataset, re.IGNORECASE) for dataset in datasets]
    expect(page.get_by_role("option")).to_have_text(expected_options)
    page.keyboard.press("Escape")


def sign_in(page, url, email):
    page.context.clear_cookies()
    assert page.goto(url).status == 401
    page.get_by_role("link", name="Sign in").click()
    page.get_by_label("Subject").fill(email)
    page.get_by_role("button", name="Authorize", exact=True).click()


def fetch_status(page, url):
    return page.evaluate("async url => (await fetch(url)).status", url)


def can_open_websocket(page, app_url):
    script = """url => new Promise(resolve => {
      const socket = new WebSocket(url, "streamlit");
      socket.onopen = () => { socket.close(); resolve(true); };
      socket.onerror = () => resolve(false);
    })"""
    return page.evaluate(script, f"{app_url.replace('http', 'ws')}_stcore/stream")


@pytest.fixture
def provider_url(monkeypatch):
    # oidc-provider-mock 0.4.8 reads two attributes that Authlib 1.10 moved to `payload`.
    for name in ("redirect_uri", "data"):
        alias = property(attrgetter(f"payload.{name}"))
        monkeypatch.setattr(OAuth2Request, name, alias, raising=False)
    with run_server_in_thread() as provider:
        yield f"http://127.0.0.1:{provider.server_port}"


@pytest.fixture(params=["direct", pytest.param("nginx", marks=requires_nginx)])
def sign_in_url(request, page, provider_url, tmp_path):
    """The public URL of an app with sign-in, which serves the dataset shop to viewers."""
    app_port, proxy_port = find_free_port(), find_free_port()
    with ExitStack() as servers:
        url = f"http://127.0.0.1:{app_port}/"
        if request.param == "nginx":
            url = f"http://{PUBLIC_HOST}:{proxy_port}/whyrec/"
            servers.enter_context(run_documented_nginx(tmp_path, proxy_port, app_port, "/whyrec/"))
        path = write_sign_in_file(tmp_path, url, provider_url)
        servers.enter_context(run_app(tmp_path, app_port, "--sign-in", path, "--dataset", "shop"))
        yield url


def test_viewer_editor_and_stranger(page, sign_in_url):
    session = requests.Session()
    session.trust_env = False
    api_url = f"{sign_in_url.replace(PUBLIC_HOST, '127.0.0.1')}api/v1/explain"
    body = {"run": "shop/fm", "user": "u3", "item": "i5"}
    assert session.post(api_url, json=body).status_code == 401
    session.headers["Authorization"] = f"Bearer {API_TOKEN}"
    answer = session.post(api_url, json=body).json()
    assert session.post(api_url, json=body | {"run": "private/fm"}).status_code == 404

    sign_in(page, answer["link"], VIEWER)
    expect(page.get_by_text(f"Signed in as {VIEWER} (viewer)")).to_be_visible()
    browser.wait_until_rendered(page, charts=1)
    assert page.url.startswith(sign_in_url) and "user=u3" in page.url and "item=i5" in page.url
    assert page.get_by_test_id("stSidebarLogo").evaluate("logo => logo.naturalWidth")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download report").first.click()
    report_url = download.value.url
    assert fetch_status(page, report_url) == 200 and can_open_websocket(page, sign_in_url)
    page.goto(f"{sign_in_url}data?dataset=private")
    assert_view_only(page, "shop")

    sign_in(page, report_url, STRANGER)
    expect(page.get_by_text(f"{STRANGER} has no access")).to_be_visible()
    assert fetch_status(page, report_url) == 403 and not can_open_websocket(page, sign_in_url)
    assert fetch_status(page, f"{sign_in_url}api/v1/runs") == 401

    sign_in(page, f"{sign_in_url}data", EDITOR)
    browser.wait_until_rendered(page, showing=f"Signed in as {EDITOR} (editor)")
    interactions, _, _ = samples.make_shop_frames()
    csv_file = {
        "name": "orders.csv",
        "mimeType": "text/csv",
        "buffer": interactions.to_csv(index=False).encode(),
    }
    with page.expect_response(lambda response: response.request.method == "PUT") as upload:
        page.locator("input[type=file]").first.set_input_files(csv_file)
    assert upload.value.ok
    page.get_by_role("button", name="Sign out").click()
    page.get_by_role("button", name="End session").click()
    expect(page.get_by_role("link", name="Sign in")).to_be_visible()
    assert fetch_status(page, report_url) == 401 and not can_open_websocket(page, sign_in_url)


@requires_nginx
def test_proxy_without_sign_in_serves_one_dataset_view_only(page, tmp_path):
    app_port, proxy_port = find_free_port(), find_free_port()
    with (
        run_app(tmp_path, app_port, "--dataset", "shop"),
        run_documented_nginx(tmp_path, proxy_port, app_port, "/"),
    ):
        url = f"http://{PUBLIC_HOST}:{proxy_port}/"
        page.goto(f"{url}data?dataset=private")
        assert_view_only(page, "shop")
        page.get_by_role("link", name="Explain").click()
        expect(page.locator(".main-svg").first).to_be_visible()
        assert page.url.startswith(url) and fetch_status(page, f"{url}api/v1/runs") == 401


def test_uvicorn_serves_shipped_data_view_only(page, tmp_path):
    port = find_free_port()
    command = [sys.executable, "-m", "uvicorn", "app:app", "--port", port, "--no-access-log"]
    with run_server(command, port, tmp_path):
        page.goto(f"http://127.0.0.1:{port}/data?dataset=private")
        assert_view_only(page, "Groceries", "Sandbox: seasons", "Sandbox: hobbies")
