"""Lists in the app, and from a few items."""

from statistics import mean, median

import numpy as np

import whyrec
from benchmarks.browser import (
    create_page,
    find_match_button,
    launch_chromium,
    start_server,
    wait_until_rendered,
)
from benchmarks.features import MODELS
from benchmarks.report import Rows, format_duration, resolve_source
from benchmarks.stopwatch import Stopwatch
from benchmarks.subjects import ensure_stored_run
from whyrec.data.filters import compute_filter_mask

PICK_COUNT = 5
GENRES = ("Horror", "Children's", "Musical", "Sci-Fi", "War")


def measure_genres() -> Rows:
    """On MovieLens 100K: entries of a genre in the top 10, from five films of that genre."""
    run = whyrec.train(resolve_source("ml-100k"), "gnna2")
    counts, item_ids, rows = run.context.item_statistics.item_user_counts, run.data.items.index, []
    for start in (0, PICK_COUNT):
        for order in ("score", "personal"):
            hit_counts = {}
            for genre in GENRES:
                films = np.flatnonzero(compute_filter_mask(run.data, "item", {"genres": genre}))
                picks = films[np.argsort(-counts[films], kind="stable")][start : start + PICK_COUNT]
                entries = run.recommend(None, add_history=item_ids[picks], order=order)
                hit_counts[genre] = int(entries["item_id"].isin(item_ids[films]).sum())
            row = {"picks, by popularity": f"{start + 1} to {start + PICK_COUNT}", "order": order}
            rows.append(row | hit_counts | {"mean": f"{mean(hit_counts.values()):.1f}"})
    return rows


def _select_picks(run_name: str) -> list[str]:
    """Return well-known items, as a visitor would pick."""
    run = whyrec.load_run(run_name)
    order = np.argsort(-run.context.item_statistics.item_user_counts)
    return list(run.data.items.index[order[40::40][:PICK_COUNT]])


def measure_pages() -> Rows:
    """On the demo, in a browser: the time from a click until the whole page is rendered."""
    rows = []
    with launch_chromium() as browser, start_server() as server:
        stopwatch = Stopwatch(page := create_page(browser, 1440, 900))
        for name in (ensure_stored_run("groceries", model) for model in MODELS):
            page.goto(f"{server.url}/recommend?run={name}")
            wait_until_rendered(page)
            targets = {
                "most particular": page.get_by_text("Most particular"),
                "Audit, first opened": page.get_by_role("link", name="Audit"),
                "Try a fix, first opened": page.get_by_role("tab", name="Try a fix"),
            }
            seconds = {
                key: stopwatch.time_click(target).page_seconds for key, target in targets.items()
            }
            page.goto(f"{server.url}/recommend?run={name}&start=items")
            pick_seconds = []
            for item_id in _select_picks(name):
                wait_until_rendered(page)
                (match := find_match_button(page, "likes", item_id, item_id)).wait_for()
                wait_until_rendered(page)
                pick_seconds.append(stopwatch.time_click(match).page_seconds)
            seconds["a visitor adds an item, with reasons"] = median(pick_seconds)
            rows.append({"run": name} | {key: format_duration(s) for key, s in seconds.items()})
    return rows
