"""The first screen in a browser: it fits the viewport, and its two charts share a selection."""

import pandas as pd
from playwright.sync_api import expect

from benchmarks.browser import navigate, wait_until_rendered

# Chart labels that overflow their chart or the viewport, or that overlap another label.
FIND_MISPLACED_LABELS = """() => [...document.querySelectorAll('.js-plotly-plot')].flatMap(plot => {
  const frame = plot.getBoundingClientRect();
  const texts = [...plot.querySelectorAll('.ytick text, .textpoint text')];
  const boxes = texts.map(text => text.getBoundingClientRect());
  const overlap = (a, b) => Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 5
    && Math.min(a.right, b.right) - Math.max(a.left, b.left) > 5;
  return texts.filter((_, n) => boxes[n].left < frame.left - 4 || boxes[n].right > frame.right + 4
    || boxes[n].bottom > innerHeight || boxes.some((box, m) => m > n && overlap(box, boxes[n])))
    .map(text => text.textContent);
})"""


def assert_fits_viewport(page):
    wait_until_rendered(page, 2)
    size = page.viewport_size
    for element in page.locator(".wr-score, .wr-lead, [data-testid=stPlotlyChart]").all():
        box = element.bounding_box()
        assert box["y"] + box["height"] <= size["height"], page.url
        assert box["x"] + box["width"] <= size["width"], page.url
    assert page.evaluate(FIND_MISPLACED_LABELS) == [], page.url


def click_point(page, point):
    """Plotly attributes a click to the point that was last hovered, and throttles hovering."""
    point.hover(force=True)
    page.wait_for_timeout(300)
    point.click(force=True)


def test_answer_and_charts_fit_the_viewport(url, page):
    page.set_viewport_size({"width": 1440, "height": 900})
    page.goto(f"{url}/?dataset=groceries&model=gnna2")
    assert_fits_viewport(page)
    navigate(page, "/?dataset=groceries&model=lnnsr")
    assert_fits_viewport(page)
    page.set_viewport_size({"width": 1280, "height": 720})
    for model in ("gnna2", "lnnsr"):
        navigate(page, f"/?dataset=groceries&model={model}&view=stakeholder")
        assert_fits_viewport(page)


def test_charts_share_a_selection_and_download_their_data(url, page):
    page.set_viewport_size({"width": 1440, "height": 900})
    page.goto(f"{url}/?dataset=groceries")
    wait_until_rendered(page, 2)
    waterfall = page.locator(".st-key-plot_waterfall")
    with page.expect_download() as csv_download:
        page.locator(".st-key-chart_waterfall").get_by_role("button", name="CSV").first.click()
    labels = pd.read_csv(csv_download.value.path())["label"]
    assert len(labels) == waterfall.locator(".ytick").count()
    waterfall.hover()
    with page.expect_download() as svg_download:
        waterfall.locator(".modebar-btn").first.click()
    assert svg_download.value.path().read_text("utf-8").startswith("<svg")

    highlights = waterfall.locator(".shapelayer path")
    click_point(page, waterfall.locator(".bars .point").first)
    expect(page.get_by_text(f"What “{labels[1]}” connects to")).to_be_visible()
    page.get_by_role("button", name="Show all").click()
    expect(highlights).to_have_count(0)
    wait_until_rendered(page, 2)
    node = page.locator(".st-key-plot_graph .scatterlayer .trace").last.locator(".point").last
    click_point(page, node)
    expect(highlights).to_have_count(1)
    expect(page.locator(".st-key-chart_graph")).to_contain_text("connects to")
    wait_until_rendered(page, 2)
    click_point(page, node)
    expect(highlights).to_have_count(0)
