"""The tab "Your runs" in a browser."""

from pathlib import Path

from playwright.sync_api import expect

from benchmarks.browser import start_server, wait_until_rendered

EXPORT = Path(__file__).parents[1] / "fixtures" / "format-2-gnna2.zip"


def test_expanders_stay_open_when_their_file_arrives(page, tmp_path):
    (tmp_path / "items.csv").write_text("item_id,kind\nnew,tea\n")
    steps = (
        ("Import a run", EXPORT, "Import", "Imported the run"),
        ("Update a sheet", tmp_path / "items.csv", "Make the updated run", "Made the run"),
    )
    with start_server(environment={"WHYREC_HOME": str(tmp_path / "home")}) as server:
        page.goto(f"{server.url}/data?tab=runs")
        for title, file, button_name, outcome in steps:
            wait_until_rendered(page)
            expander = page.get_by_test_id("stExpander").filter(has_text=title).first
            expander.get_by_text(title).click()
            wait_until_rendered(page)
            expander.locator("input[type=file]").set_input_files(file)
            button = expander.get_by_role("button", name=button_name, exact=True)
            expect(button).to_be_visible()
            wait_until_rendered(page)
            expect(expander.locator("details").first).to_have_attribute("open", "")
            button.click()
            expect(page.get_by_role("status").filter(has_text=outcome).first).to_be_visible()
        page.get_by_text("Stored datasets").click()
        expect(page.get_by_text("rows, updated sheet), with 1 run")).to_be_visible()
