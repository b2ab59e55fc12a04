"""Retake explain.png and the tutorial's pictures: python -m assets.screenshot [PART ...]"""

import sys
import tempfile
from io import BytesIO
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page

from benchmarks.browser import (
    create_page,
    launch_chromium,
    navigate,
    start_server,
    wait_until_rendered,
)

ROOT = Path(__file__).parents[1]
PALETTE_SIZE, SIDEBAR_WIDTH = 256, 281
TRAINING_TIMEOUT_MS = 600_000


def save_screenshot(page: Page, path: str, y_range: tuple[int, int] | None = None) -> None:
    """Save the viewport; with `y_range`, only those pixel rows, without the sidebar."""
    wait_until_rendered(page)
    page.mouse.move(SIDEBAR_WIDTH + 5, 2)
    page.wait_for_timeout(1_000)
    image = Image.open(BytesIO(page.screenshot())).convert("RGB")
    if y_range:
        image = image.crop((SIDEBAR_WIDTH, y_range[0], image.width, y_range[1]))
    image.quantize(PALETTE_SIZE, dither=Image.Dither.NONE).save(ROOT / path, optimize=True)


def capture_first_screen(page: Page) -> None:
    page.set_viewport_size({"width": 1440, "height": 900})
    navigate(page, "/?dataset=groceries")
    wait_until_rendered(page, charts=2)
    save_screenshot(page, "assets/explain.png")


def click_button(page: Page, name: str) -> None:
    page.get_by_role("button", name=name).first.click(timeout=TRAINING_TIMEOUT_MS)


def capture_demo_steps(page: Page) -> None:
    page.set_viewport_size({"width": 1280, "height": 1000})
    navigate(page, "/?dataset=groceries&tab=history")
    save_screenshot(page, "docs/images/interests.png", (280, 890))
    click_button(page, "What if it were dropped?")
    wait_until_rendered(page, 1, showing="Dropped:")
    save_screenshot(page, "docs/images/what-if.png", (50, 570))
    navigate(page, "/recommend?dataset=groceries&start=items")
    page.locator("[class*=st-key-suggested_] button").first.click()
    wait_until_rendered(page, showing="This list as CSV")
    save_screenshot(page, "docs/images/your-list.png", (50, 497))


def capture_upload_steps(page: Page) -> None:
    page.set_viewport_size({"width": 1280, "height": 1000})
    navigate(page, "/data?dataset=groceries")
    click_button(page, "Try a sample of orders")
    wait_until_rendered(page, showing="What was read")
    save_screenshot(page, "docs/images/upload.png", (300, 940))
    for name in ("Use this data", "Start training", "See it explain"):
        click_button(page, name)
    wait_until_rendered(page, 2, showing="Over time")
    save_screenshot(page, "docs/images/own-data.png", (50, 800))


PARTS = {
    "first-screen": capture_first_screen,
    "demo": capture_demo_steps,
    "upload": capture_upload_steps,
}

if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as home,
        start_server(environment={"WHYREC_HOME": home}) as server,
        launch_chromium() as chromium,
    ):
        app_page = create_page(chromium)
        app_page.goto(f"{server.url}/data")
        wait_until_rendered(app_page)
        for part in sys.argv[1:] or PARTS:
            PARTS[part](app_page)
