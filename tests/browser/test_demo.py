"""The three-minute demo of docs/sharing.md, step by step on the shipped runs."""

import re

from playwright.sync_api import expect

from benchmarks.browser import pick_match, wait_until_rendered
from tests.browser.test_first_screen import assert_fits_viewport
from tests.ui.app_testing import JARGON
from whyrec.locations import get_app_root


class DemoDriver:
    """Operates controls by their labels, and records the labels for comparison with the docs."""

    def __init__(self, page):
        self.page, self.labels = page, set()

    def click(self, label, role="button", expected_text=None):
        self.labels.add(label)
        self.page.get_by_role(role).filter(has_text=label).first.click()
        wait_until_rendered(self.page, showing=expected_text)
        assert not self.page.locator(".wr-alert[role=alert]").count(), label
        assert not JARGON.findall(self.page.get_by_test_id("stMain").inner_text()), label

    def switch_off_self_attention(self):
        """Return the rank before and after."""
        self.page.locator('[data-key="switch-self_attention"]').click()
        ranking = self.page.locator(".wr-ranking")
        expect(ranking).to_contain_text("was #")
        texts = re.findall(r"#([\d,]+)", ranking.inner_text())
        rank_after, rank_before = (int(text.replace(",", "")) for text in texts[:2])
        return rank_before, rank_after


def test_every_step_of_the_demo_works(url, page, demo):
    driver = DemoDriver(page)
    page.goto(f"{url}/?dataset=groceries")
    page.get_by_text("Stakeholder view").click()
    expect(page.locator(".st-key-plot_main_reasons .main-svg").first).to_be_visible()
    assert_fits_viewport(page)
    expect(page.locator(".wr-scope")).to_have_text("in their top 10")
    run, headline = demo("gnna2"), page.locator(".wr-lead").inner_text()
    labels = run.get_interests()["interest"].unique()
    interest = max((label for label in labels if label in headline), key=len)

    driver.click("Network", "link")
    page.locator('[data-key="user-0"]').hover()
    expect(page.locator('[data-key="user-0-update"]')).to_have_class("lit")
    driver.click("Take the tour")
    expect(page.locator(".tour")).to_contain_text("1 of")
    step_count = int(re.search(r"1 of (\d+)", page.locator(".tour").text_content())[1])
    for step in range(2, step_count + 1):
        driver.click("Next")
        expect(page.locator(".tour")).to_contain_text(f"{step} of")
    driver.click("Done")
    expect(page.locator(".tour")).to_have_count(0)

    rank_before, rank_after = driver.switch_off_self_attention()
    assert abs(rank_after - rank_before) <= 10
    driver.click("Reset")
    expect(page.locator(".wr-ranking")).not_to_contain_text("was #")

    driver.click("What if", "link", "Smallest change")
    driver.click("History", "radio", "Drop an interest")
    driver.labels.add("Drop an interest")
    pick_match(page, "interest", interest)
    wait_until_rendered(page, showing="Dropped:")
    expect(page.locator(".wr-scope").last).to_contain_text("new to them")

    driver.click("Recommend", "link", "Start from a few items")
    driver.click("Start from a few items", "radio", "that you like")
    page.locator("[class*=st-key-suggested_] button").first.click()
    entries = page.locator(".st-key-entries")
    expect(entries).to_contain_text("you like")
    wait_until_rendered(page)
    first_list = entries.inner_text()
    driver.click("I like it")
    expect(page.locator("[class*=st-key-drop_likes]")).to_have_count(2)
    expect(entries).not_to_have_text(first_list, use_inner_text=True)
    driver.click("Audit", "link", "Too seldom, too often")

    docs = (get_app_root() / "docs/sharing.md").read_text("utf-8")
    documented_labels = re.findall(r"\*\*(.+?)\*\*", docs.split("## A three-minute demo")[1])
    assert set(documented_labels) == {"Stakeholder view", "Explain", *driver.labels}
