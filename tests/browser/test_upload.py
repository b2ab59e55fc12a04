"""The upload form in a browser."""

import zipfile
from pathlib import Path

import pytest
from playwright.sync_api import expect

from benchmarks.browser import TIMEOUT_MS, select_option, start_server, wait_until_rendered

CASES = Path(__file__).parents[1] / "ingest" / "cases"
expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with start_server(environment={"WHYREC_HOME": str(tmp_path_factory.mktemp("home"))}) as server:
        yield server.url


def upload_files(page, *files):
    page.locator("input[type=file]").set_input_files(files)
    wait_until_rendered(page, showing=files[-1].name)


def test_one_table_of_orders_is_explained_by_its_attributes(url, page, tmp_path):
    page.goto(f"{url}/data")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the sample").click()
    download.value.save_as(tmp_path / "orders.csv")
    upload_files(page, tmp_path / "orders.csv")
    expect(page.get_by_text("What was read: 80 users, 40 items")).to_be_visible()
    expect(page.locator(".wr-chip")).to_contain_text(["Household:", "Tier:", "Aisle:", "Range:"])
    page.get_by_role("button", name="Use this data").click()
    page.get_by_role("button", name="Start training").click()
    page.get_by_role("button", name="See it explain").click(timeout=400_000)
    wait_until_rendered(page, charts=1)
    expect(page.locator(".wr-title")).to_contain_text("Shopper")
    for field in ("Household", "Tier", "Aisle", "Range"):
        expect(page.get_by_test_id("stPlotlyChart").first).to_contain_text(field, ignore_case=True)


def test_questions_name_their_control_and_answers_persist(url, page):
    # An open dropdown closes when the page scrolls.
    page.set_viewport_size({"width": 1280, "height": 2000})
    page.goto(f"{url}/data")
    upload_files(page, CASES / "events" / "events.csv")
    expect(page.get_by_role("alert")).to_contain_text("Choose with “Events that count”")
    wait_until_rendered(page)
    page.get_by_placeholder("Choose an event").click()
    page.get_by_role("option", name="purchase").click()
    page.keyboard.press("Escape")
    wait_until_rendered(page, showing="24 interactions")
    page.get_by_label("Call this dataset").fill("Corner shop")
    page.keyboard.press("Enter")
    wait_until_rendered(page)

    upload_files(page, CASES / "tag-rows" / "items.csv", CASES / "tag-rows" / "item_tags.csv")
    select_option(page, "aisle is", "left out")
    wait_until_rendered(page, showing="you chose to ignore it")
    page.get_by_role("button", name="Remove", exact=True).last.click()
    expect(page.get_by_text("item_tags.csv")).to_have_count(0)
    page.get_by_role("tab", name="Your runs").click()
    expect(page.get_by_text("24 interactions")).to_have_count(0)
    page.get_by_role("tab", name="Choose data").click()
    expect(page.get_by_text("24 interactions")).to_be_visible()
    expect(page.get_by_text("you chose to ignore it")).to_be_visible()
    expect(page.get_by_label("Call this dataset")).to_have_value("Corner shop")


def test_choices_carry_over_and_empty_files_are_reported(url, page, tmp_path):
    orders = tmp_path / "january.csv"
    rows = "".join(f"c{n % 9},{('Müsli', 'Tea', 'Jam', 'Figs')[n % 4]}\n" for n in range(36))
    orders.write_bytes(f"Kunde,Artikel\n{rows}".encode("cp850"))
    page.goto(f"{url}/data")
    upload_files(page, orders)
    page.get_by_label("Encoding").first.fill("cp850")
    page.keyboard.press("Enter")
    wait_until_rendered(page, showing="Read as cp850")
    page.get_by_role("button", name="Use this data").click()
    wait_until_rendered(page, showing="Start training")

    page.goto(f"{url}/data")
    upload_files(page, orders)
    expect(page.get_by_text("Start from the choices made for my-data")).to_be_visible()
    expect(page.get_by_text("Read as cp850: 'c0,Müsli'")).to_be_visible()
    orders.write_bytes(b"")
    upload_files(page, orders)
    expect(page.get_by_role("alert")).to_contain_text("is empty, so the earlier one is kept")
    zipfile.ZipFile(tmp_path / "nothing.zip", "w").close()
    upload_files(page, tmp_path / "nothing.zip")
    expect(page.get_by_text("36 interactions")).to_be_visible()
    page.get_by_text("Start from the choices made for").click()
    expect(page.get_by_text("Read as cp850")).to_have_count(0)
