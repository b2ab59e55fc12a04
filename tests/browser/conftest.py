import pytest
from playwright.sync_api import expect

from benchmarks import browser

LOCAL_URL_PREFIXES = ("http://127.0.0.1:", "file:", "blob:", "data:")
# Blocks other hosts in the resolver. Playwright's request routing would disable the HTTP cache.
RESOLVER_RULES = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def chromium():
    if not browser.find_chromium():
        pytest.skip("Chromium is not on PATH, and WHYREC_CHROMIUM is not set")
    with browser.launch_chromium(RESOLVER_RULES) as instance:
        yield instance


@pytest.fixture(scope="module")
def browser_context(chromium):
    """Shared by a module's tests, so that the frontend is fetched and compiled once."""
    return browser.create_page(chromium).context


@pytest.fixture(scope="session")
def url(isolated_home):
    with browser.start_server() as server:
        yield server.url


@pytest.fixture
def page(browser_context):
    """Fails the test if the page shows an exception or sends a request to another host."""
    new_page, request_urls = browser_context.new_page(), []
    new_page.set_default_timeout(browser.TIMEOUT_MS)
    new_page.on("request", lambda request: request_urls.append(request.url))
    yield new_page
    exception_count = new_page.get_by_test_id("stException").count()
    new_page.close()
    browser_context.set_offline(False)
    browser_context.clear_cookies()
    assert not exception_count
    assert not [url for url in request_urls if not url.startswith(LOCAL_URL_PREFIXES)]
