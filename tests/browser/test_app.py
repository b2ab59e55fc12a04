"""The app in a browser. The first test runs against a cold server."""

import re
from urllib.parse import quote

from playwright.sync_api import expect

import whyrec
from benchmarks.browser import create_page, navigate, select_option, wait_until_rendered
from tests import samples
from tests.browser.test_first_screen import click_point
from whyrec.data.names import capitalize_first
from whyrec.store import run_index

PAIR = "user=7&item=129005"


def wait_for_charts(page, *names):
    for name in names:
        expect(page.locator(f".st-key-plot_{name} .main-svg").first).to_be_visible()
    wait_until_rendered(page, len(names))


def open_tab(page, name):
    page.get_by_role("tab", name=name, exact=True).click()


def test_link_opens_a_pair_and_both_models_render_every_chart(url, page, demo):
    page.goto(f"{url}/?dataset=groceries&{PAIR}")
    for model in ("gnna2", "lnnsr"):
        if model == "lnnsr":
            select_option(page, "Model", "LNNSR")
            # This click reaches tabs that the rerun is about to replace.
            page.get_by_role("tab", name="Why", exact=True).dispatch_event("click")
        view = demo(model).explain("7", "129005").get_view()
        expect(page.locator(".wr-score")).to_have_text(view.score_text)
        expect(page.locator(".wr-title")).to_have_text(view.format_title())
        expect(page.locator(".wr-lead")).to_have_text(view.headline)
        wait_for_charts(page, "waterfall", "graph")
        tabs = {capitalize_first(s.title): s.charts for s in view.mechanism_view.sections.values()}
        for tab, charts in (tabs | {"Pairs": ["interactions"], "Interests": ["interests"]}).items():
            open_tab(page, tab)
            wait_for_charts(page, *charts)

    interest = capitalize_first(demo("lnnsr").get_interests("7")["interest"][2])
    click_point(page, page.locator(".st-key-plot_interests .bars .point").nth(2))
    expect(page.locator(".st-key-widget_interest input")).to_have_value(interest)
    page.reload()
    expect(page.locator(".st-key-widget_interest input")).to_have_value(interest)
    assert demo("lnnsr").id in page.url


def test_report_opens_offline(url, page, tmp_path):
    page.goto(f"{url}/?{PAIR}")
    wait_for_charts(page, "waterfall")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download report").click()
    path = tmp_path / download.value.suggested_filename
    download.value.save_as(path)
    assert path.name == "groceries-GNN-A2-7-129005.html"
    chart_count = len(re.findall(r'Plotly\.newPlot\(\s*"', path.read_text("utf-8")))
    page.context.set_offline(True)
    page.goto(path.as_uri())
    expect(page.locator(".js-plotly-plot")).to_have_count(chart_count)
    assert chart_count >= 7


def test_compare_page_renders_three_variants(url, page, demo):
    runs = ",".join(demo(name).id for name in ("gnna2", "gnna2/no-attention", "gnna2/no-fusion"))
    page.goto(f"{url}/compare?{PAIR}&runs={runs}")
    wait_for_charts(page, "differences_0", "metric_0", "curves_0")
    open_tab(page, "This pair")
    # A diagram for each run, and one for another seed of the first.
    expect(page.get_by_role("img", name="The own weight of “This household”")).to_have_count(4)
    page.goto(page.url + "&plot=cosine")
    wait_for_charts(page, "cosine_0", "cosine_1")
    expect(page.locator(".st-key-chart_cosine_2")).to_contain_text("Removed in this variant")
    open_tab(page, "Where they disagree")
    expect(page.get_by_role("button", name="Explain both").first).to_be_visible()
    wait_until_rendered(page)
    expect(page.get_by_text("Another seed of GNN-A²")).to_be_visible()
    page.get_by_role("button", name="Explain both").first.click()
    wait_for_charts(page, "cosine_0")
    assert PAIR not in page.url


def test_edits_are_in_the_link_and_isolated_per_session(url, page, chromium, demo):
    page.goto(f"{url}/what-if?{PAIR}")
    wait_for_charts(page, "waterfall")
    select_option(page, "Age", "19-24")
    wait_for_charts(page, "change")
    after = demo("gnna2").what_if(
        "7", "129005", [("user", "age", "45-54")], [("user", "age", "19-24")]
    )
    other_page = create_page(chromium)
    other_page.goto(page.url)
    expect(other_page.locator(".wr-score").last).to_have_text(after.get_view().score_text)
    other_page.get_by_role("button", name="Undo all edits").click()
    wait_for_charts(other_page, "waterfall")
    other_page.context.close()
    assert "19-24" in page.url and page.locator(".st-key-plot_change").is_visible()


def test_from_upload_through_training_to_an_explanation(url, page, tmp_path):
    # An open dropdown closes when the page scrolls.
    page.set_viewport_size({"width": 1280, "height": 2400})
    names = ("ratings export.csv", "customers.csv", "products.csv")
    for name, table in zip(names, samples.make_shop_frames(), strict=True):
        table.to_csv(tmp_path / name, sep=";", index=False)
    page.goto(f"{url}/data")
    page.locator("input[type=file]").set_input_files([tmp_path / name for name in names])
    expect(page.get_by_text("What was read: 60 users, 40 items, 826 interactions")).to_be_visible()
    wait_until_rendered(page)
    select_option(page, "region is", "left out")
    expect(page.locator(".wr-table").first).not_to_contain_text("region")
    page.get_by_role("button", name="Use this data").click()
    expect(page.get_by_text(re.compile(r"About \d+ (seconds|minutes)"))).to_be_visible()
    page.get_by_role("button", name="Start training").click()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    page.reload()
    page.get_by_role("button", name="See it explain").click(timeout=400_000)
    wait_for_charts(page, "waterfall", "graph")
    expect(page.locator(".wr-title")).to_contain_text("Thing")
    assert whyrec.load_run("my-data/gnna2").data.get_fields("user") == ["age"]


def test_markup_in_names_is_not_rendered_on_any_page(url, page):
    data = samples.make_hostile_shop()
    for model in ("lnnsr", "gnna2"):
        run = whyrec.train(data, model, config=samples.QUICK_CONFIG)
    run_index.rename_run(run.id, "<b>x</b> *run*")
    paths = [
        "?view=stakeholder",
        "?tab=fusion",
        "?tab=history",
        "recommend?k=20",
        "recommend?start=items&likes=i1|i2",
        "what-if?edits=" + quote('{"remove":[["user","id","u3"]]}'),
        "compare?tab=pair",
        "overview?tab=segment",
        "gallery?",
        "data?tab=runs",
        "?run=" + quote("![](http://x)"),
    ]
    page.goto(f"{url}/data")
    wait_until_rendered(page)
    for path in paths:
        navigate(page, f"/{path}&dataset=hostile&user=u3&item=i1")
        wait_until_rendered(page, showing="<b>x</b>")
        formatted = page.locator("b, strong, em, code").filter(
            has_text=re.compile("^(x|A|run|code)$")
        )
        assert not formatted.count(), path
        assert not page.locator('a[href^="http://x"], img[src^="http://x"]').count(), path
        assert not page.get_by_test_id("stException").count(), path
