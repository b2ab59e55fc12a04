"""A real server and a real browser, for the benchmarks and the browser tests."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from playwright.sync_api import Browser, Locator, Page, sync_playwright

from whyrec.locations import get_app_root

TIMEOUT_MS = 120_000
_IDLE_SELECTOR = '[data-testid="stApp"][data-test-script-state="notRunning"]'
_ARE_CHARTS_RENDERED = """count => {
  const charts = [...document.querySelectorAll('[data-testid="stPlotlyChart"]')];
  return charts.length >= count && charts.every(chart => chart.querySelector('.main-svg'))
    && !document.querySelector('[data-testid="stSkeleton"], [data-stale="true"]');
}"""


class Server(NamedTuple):
    url: str
    process: psutil.Popen


def find_chromium() -> str | None:
    names = ("chromium", "chromium-browser", "google-chrome", "chrome")
    return os.environ.get("WHYREC_CHROMIUM") or next(filter(None, map(shutil.which, names)), None)


@contextmanager
def start_server(
    script: Path | None = None, environment: Mapping[str, str] | None = None, port: int = 0
) -> Generator[Server]:
    """Run `streamlit run script`, and yield once `port` is open; 0 picks a free port."""
    if not port:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
    command = [sys.executable, "-m", "streamlit", "run", str(script or get_app_root() / "app.py")]
    command += ["--server.headless=true", f"--server.port={port}"]
    with tempfile.TemporaryFile() as log:
        variables = os.environ | dict(environment or {})
        process = psutil.Popen(
            command, cwd=get_app_root(), env=variables, stdout=log, stderr=subprocess.STDOUT
        )
        try:
            _wait_for_port(port, process)
            yield Server(f"http://127.0.0.1:{port}", process)
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()
            process.wait()
            log.seek(0)
            if b"Traceback" in (output := log.read()):
                print(output.decode(errors="replace"), file=sys.stderr)


def _wait_for_port(port: int, process: psutil.Popen) -> None:
    deadline = time.monotonic() + TIMEOUT_MS / 1000
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
            return
        time.sleep(0.05)
    raise RuntimeError(f"The server did not listen on port {port} (exit code {process.poll()}).")


@contextmanager
def launch_chromium(*arguments: str) -> Generator[Browser]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=find_chromium(), args=["--disable-gpu", *arguments]
        )
        try:
            yield browser
        finally:
            browser.close()


def create_page(browser: Browser, width: int = 1280, height: int = 720, dark: bool = False) -> Page:
    page = browser.new_context(
        viewport={"width": width, "height": height}, color_scheme="dark" if dark else "light"
    ).new_page()
    page.set_default_timeout(TIMEOUT_MS)
    return page


def wait_until_rendered(page: Page, charts: int = 0, showing: str | None = None) -> None:
    """Wait for the text `showing`, the end of the script run, and at least `charts` charts."""
    page.locator(".wr-title, .wr-alert, h1").first.wait_for()
    if showing:
        page.wait_for_function("text => document.body.textContent.includes(text)", arg=showing)
    page.wait_for_function(
        f"count => document.querySelector('{_IDLE_SELECTOR}') && ({_ARE_CHARTS_RENDERED})(count)",
        arg=charts,
    )


def navigate(page: Page, url: str) -> None:
    """Open `url` as the Back button would, which is much faster than reloading the frontend.

    `page` must show the app. `url` must lack a parameter that the app adds, such as `run`.
    """
    page.evaluate(
        """url => {
          history.replaceState(null, '', url);
          window.requestedUrl = location.href;
          dispatchEvent(new PopStateEvent('popstate'));
        }""",
        url,
    )
    page.wait_for_function("() => location.href !== window.requestedUrl")
    wait_until_rendered(page)


def select_option(page: Page, label: str, query: str) -> None:
    """Type `query` into the selectbox with `label`, and select the first match."""
    text_input = (
        page.get_by_test_id("stSelectbox")
        .filter(has=page.get_by_text(label, exact=True))
        .locator("input")
    )
    text_input.click()
    text_input.fill(query)
    page.get_by_role("option").filter(has_text=query).first.click()


def pick_match(page: Page, key: str, query: str, match: str | None = None) -> None:
    """Search the picker `key` for `query`, and select the id `match`, or else the first match."""
    find_match_button(page, key, query, match).click()


def find_match_button(page: Page, key: str, query: str, match: str | None = None) -> Locator:
    """Search as `pick_match` does, and return the button without clicking it."""
    page.locator(f".st-key-picker_{key} button").first.click()
    page.locator(f".st-key-search_{key} input").fill(query)
    if match:
        return page.locator(f".st-key-match_{key}_{match} button").first
    buttons = page.locator(f".st-key-matches_{key} button")
    for word in query.split():
        buttons = buttons.filter(has_text=word)
    return buttons.first
