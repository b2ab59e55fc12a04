"""The Network page in a real browser, with each score checked against the Python API."""

import json
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect

from benchmarks import browser


def open_network(page, url, model):
    page.goto(f"{url}/network?model={model}")
    for selector in (".diagram svg", ".wr-ranking"):
        page.locator(selector).wait_for()
    browser.wait_until_rendered(page)


def get_control(page, key):
    return page.locator(f'[data-key="{key}"]')


def assert_shows_intervention(page, run, **fields):
    """The URL has exactly the intervention `fields`, and the page has its score and rank."""
    page.wait_for_function(
        """expected => Object.keys(
             JSON.parse(new URLSearchParams(location.search).get('intervention') ?? '{}')
           ).join() === expected""",
        arg=",".join(fields),
    )
    query = dict(parse_qsl(urlsplit(page.evaluate("location.href")).query))
    pair = run.with_intervention(**fields).explain(query["user"], query["item"]).explainer
    score = run.context.scale.format_score(pair.output)
    expect(page.locator('[data-name="score"]')).to_contain_text(score)
    expect(page.locator(".wr-ranking .wr-figure")).to_have_text(f"#{pair.list_rank:,}")
    browser.wait_until_rendered(page)
    return json.loads(query.get("intervention", "{}"))


def test_hover_and_focus_light_a_path_without_a_server_request(page, url):
    sent_frames, requests = [], []
    page.on(
        "websocket", lambda socket: socket.on("framesent", lambda data: sent_frames.append(data))
    )
    open_network(page, url, "gnna2")
    box = page.locator(".wr-ranking").bounding_box()
    assert box["y"] + box["height"] <= 720 and box["x"] + box["width"] <= 1280
    sent_frames.clear()
    page.on("request", lambda request: requests.append(request.url))

    get_control(page, "user-0").hover()
    for module in ("graphs", "self_attention", "fusion", "broad_attention", "update"):
        expect(get_control(page, f"user-0-{module}")).to_have_class("lit")
        expect(get_control(page, f"item-0-{module}")).to_have_css("opacity", "0.13")
    expect(get_control(page, "match/user-0/item-0")).to_contain_class("lit")
    expect(page.locator('[data-name="fusion/user-0/item-0"]')).to_be_visible()
    expect(page.locator(".tip")).to_contain_text("This household")

    page.mouse.move(0, 0)
    expect(page.locator(".lit")).to_have_count(0)
    get_control(page, "user-0").focus()
    page.keyboard.press("ArrowDown")
    expect(page.locator(".label.lit")).to_be_focused()
    expect(get_control(page, "user-0")).not_to_contain_class("lit")
    assert not sent_frames and not requests


def test_gnna2_interventions_zoom_and_link(page, url, demo):
    run, edge = demo("gnna2"), (("user", "id"), ("item", "id"))
    open_network(page, url, "gnna2")
    get_control(page, "switch-self_attention").click()
    assert_shows_intervention(page, run, uniform=["self_attention"])
    expect(page.locator(".wr-ranking")).to_contain_text("was #")

    get_control(page, "fusion").press("Enter")
    get_control(page, "user/user-0/item-0").click()
    assert_shows_intervention(page, run, uniform=["self_attention"], mute=[edge])
    get_control(page, "equation").click()
    expect(page.locator(".formula").first).to_contain_text("softmax")
    page.keyboard.press("Escape")
    expect(get_control(page, "user/user-0/item-0")).to_contain_text("✕")
    page.keyboard.press("Escape")

    get_control(page, "broad_attention").press("Enter")
    get_control(page, "dimension-3").click()
    fields = {"uniform": ["self_attention"], "mute": [edge], "shut_dimensions": [3]}
    assert_shows_intervention(page, run, **fields)
    page.reload()
    assert_shows_intervention(page, run, **fields)
    expect(get_control(page, "dimension-3")).to_contain_text("✕")
    get_control(page, "reset").click()
    assert_shows_intervention(page, run)


def test_lnnsr_granularity_drag_and_tour(page, url, demo):
    run = demo("lnnsr")
    open_network(page, url, "lnnsr")
    slider = page.get_by_role("slider").first
    field = tuple(json.loads(slider.get_attribute("data-action"))["share"])
    track = slider.locator(".track").bounding_box()
    page.mouse.move(track["x"] + 1, track["y"] + 1)
    page.mouse.down()
    page.mouse.move(track["x"] + track["width"] + 20, track["y"], steps=3)
    page.mouse.up()
    assert_shows_intervention(page, run, granularity={field: 1})
    slider.press("ArrowLeft")
    expect(get_control(page, "undo-0")).to_contain_text("95%")
    assert_shows_intervention(page, run, granularity={field: 0.95})
    get_control(page, "undo-0").click()
    assert_shows_intervention(page, run)

    get_control(page, "tour").focus()
    for step in range(1, 7):
        page.keyboard.press("Enter")
        expect(page.locator(".tour")).to_contain_text(f"{step} of 6")
    expect(page.locator(".spotlight")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.locator(".tour")).to_have_count(0)
