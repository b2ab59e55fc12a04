"""Links, the Back button, pickers and small viewports, in a browser."""

import re
from urllib.parse import urlsplit

from playwright.sync_api import expect

from benchmarks.browser import pick_match, start_server, wait_until_rendered

PAIR = "user=7&item=129005"
# Axis labels that overflow their chart, or overlap the next label.
FIND_MISPLACED_LABELS = """() => [...document.querySelectorAll('.js-plotly-plot')].flatMap(plot => {
  const frame = plot.getBoundingClientRect(), labels = [...plot.querySelectorAll('.ytick text')];
  const boxes = labels.map(label => label.getBoundingClientRect());
  const overlap = (a, b) => b && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4;
  return labels.filter((_, n) => boxes[n].left < frame.left - 1 || overlap(boxes[n], boxes[n + 1]))
    .map(label => label.textContent);
})"""


def test_explain_path_resolves_and_pickers_search(url, page, demo):
    page.goto(f"{url}/explain?user=7")
    title = page.locator(".wr-title")
    expect(title).to_contain_text("Household 7")
    assert not page.get_by_text("Page not found").count()
    pick_match(page, "item", "white milk")
    expect(title).to_have_text(re.compile("milk.*white|white.*milk", re.I))
    expect(page.locator(".st-key-search_item")).to_be_hidden()
    wait_until_rendered(page, 2)
    page.locator(".st-key-picker_item button").first.click()
    expect(page.locator(".st-key-search_item input")).to_be_focused()
    page.keyboard.type("129005")
    page.locator(".st-key-match_item_129005 button").first.click()
    expect(title).to_have_text(demo("gnna2").explain("7", "129005").get_view().format_title())


def test_each_action_is_one_history_entry(url, page):
    page.goto(f"{url}/?{PAIR}")
    wait_until_rendered(page, 2)
    explain_url, open_button = page.url, page.locator("[class*=st-key-open_] button").first
    page.get_by_role("link", name="Gallery").click()
    open_button.wait_for()
    wait_until_rendered(page)
    gallery_url = page.url
    open_button.click()
    wait_until_rendered(page, 1)
    assert "gallery" not in page.url
    page.go_back()
    expect(open_button).to_be_visible()
    assert page.url == gallery_url
    page.go_back()
    wait_until_rendered(page, 2)
    assert page.url == explain_url


def test_nothing_overlaps_or_overflows_in_narrow_viewports(url, page):
    for width in (1140, 1080, 390):
        page.set_viewport_size({"width": width, "height": 700})
        page.goto(f"{url}/?{PAIR}")
        wait_until_rendered(page, 2)
        chart = page.get_by_test_id("stPlotlyChart").last
        chart.scroll_into_view_if_needed()
        answer, box = page.locator(".st-key-answer").bounding_box(), chart.bounding_box()
        assert answer["y"] + answer["height"] <= box["y"]
        assert page.get_by_test_id("stMain").evaluate("m => m.scrollWidth <= m.clientWidth")
        assert page.evaluate(FIND_MISPLACED_LABELS) == []


def test_first_click_after_a_server_restart_takes_effect(page):
    with start_server() as server:
        page.goto(f"{server.url}/?{PAIR}&tab=interactions")
        wait_until_rendered(page, 1)
    app = page.get_by_test_id("stApp")
    expect(app).not_to_have_attribute("data-test-connection-state", "CONNECTED")
    with start_server(port=urlsplit(server.url).port):
        expect(app).to_have_attribute("data-test-connection-state", "CONNECTED")
        page.get_by_role("tab", name="Why", exact=True).click()
        expect(page.locator(".st-key-plot_waterfall .main-svg").first).to_be_visible()
        expect(page).to_have_url(re.compile(f"{PAIR}.*tab=effects"))
