"""Click latency in a browser, against a baseline page that renders the same charts prebuilt."""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from urllib.parse import parse_qsl, urlsplit

import numpy as np
from playwright.sync_api import Page

import whyrec
from benchmarks.browser import (
    create_page,
    find_match_button,
    launch_chromium,
    pick_match,
    start_server,
    wait_until_rendered,
)
from benchmarks.features import MODELS
from benchmarks.report import Rows, format_duration, measure_seconds, resolve_source
from benchmarks.stopwatch import BaselinePage, ClickTiming, Stopwatch, open_baseline_page
from benchmarks.subjects import ensure_stored_run, get_dataset
from whyrec.data.dataset import SIDES, Side
from whyrec.ui.movielens_setup import MOVIELENS_DATASET

LARGE_DATASET = "generated-10m"
SESSION_COUNT, PICKS_PER_SESSION = 8, 50
IMPORT_STATEMENT = (
    "import streamlit, torch, torch_geometric, pandas, plotly.graph_objects, networkx, captum.attr"
)
PAGE_PATHS = ("", "recommend", "what-if", "compare", "overview", "gallery", "data")

_CLICK_SURPRISE = """() => [...document.querySelectorAll('button')]
  .find(button => button.textContent.includes('Surprise me')).click()"""
_HAS_NEW_PAIR = """([user, item]) => {
  const parameters = new URLSearchParams(location.search);
  return (parameters.get('user') !== user || parameters.get('item') !== item)
    && document.querySelector('[data-test-script-state="notRunning"]');
}"""
_READ_PAGE = """() => [
  document.querySelector('.wr-title')?.textContent,
  document.querySelector('.wr-score')?.textContent,
  document.querySelectorAll('[data-testid="stException"], .wr-alert[role="alert"]').length]"""


@contextmanager
def _open_app_and_baseline() -> Generator[tuple[str, Stopwatch, BaselinePage]]:
    """Both are open at once, so that their clicks can alternate under the same machine load."""
    with (
        launch_chromium() as browser,
        start_server() as server,
        open_baseline_page(browser) as baseline,
    ):
        yield server.url, Stopwatch(create_page(browser, 1440, 900)), baseline


def _summarize_timings(timings: list[ClickTiming], baselines: list[ClickTiming]) -> dict[str, str]:
    chart_seconds = median(timing.chart_seconds for timing in timings)
    baseline_seconds = median(timing.chart_seconds for timing in baselines)
    return {
        "to its charts": format_duration(chart_seconds),
        "ready-made": format_duration(baseline_seconds),
        "ratio": f"{chart_seconds / baseline_seconds:.1f}",
        "to the whole page": format_duration(median(timing.page_seconds for timing in timings)),
        "most kB sent": f"{max(timing.received_bytes for timing in timings) / 1e3:.0f}",
    }


def _time_random_pick(app: Stopwatch, dataset: str, side: Side, seed: int) -> ClickTiming:
    """Search the sidebar's picker for a random id of `side`, and time the click on its match."""
    ids = get_dataset(dataset).get_table(side).index.drop(_get_parameters(app.page)[side])
    entity_id = np.random.default_rng(seed).choice(ids)
    button = find_match_button(app.page, side, entity_id, entity_id)
    button.wait_for()
    wait_until_rendered(app.page)
    return app.time_click(button)


def measure_clicks(datasets: tuple[str, ...] = ("groceries", "ml-1m"), count: int = 8) -> Rows:
    """A new pair from the sidebar's pickers, which alternate between user and item."""
    rows = []
    names = {ensure_stored_run(data, model): data for data in datasets for model in MODELS}
    with _open_app_and_baseline() as (url, app, baseline):
        for name, dataset in names.items():
            app.page.goto(f"{url}/?run={name}")
            wait_until_rendered(app.page, 2)
            timings, baselines = [], []
            for seed in range(count):
                timings.append(_time_random_pick(app, dataset, SIDES[seed % 2], seed))
                baselines.append(baseline.time_figures(timings[-1].figures))
            slowest = format_duration(max(timing.chart_seconds for timing in timings))
            row = {"run": name, "clicks": count, "slowest": slowest}
            rows.append(row | _summarize_timings(timings, baselines))
    return rows


def measure_demo_clicks() -> Rows:
    return measure_clicks(("groceries",), 6)


def measure_catalogue_clicks() -> Rows:
    return measure_clicks(("book-crossing", "taobao-shaped"), 4)


def measure_large_clicks() -> Rows:
    return measure_clicks((LARGE_DATASET,), 4)


def measure_pages(dataset: str = "groceries", paths: tuple[str, ...] = PAGE_PATHS[:2]) -> Rows:
    """Every tab of the pages at `paths`: on first use, and again for a new pair."""
    first_run, second_run = (ensure_stored_run(dataset, model) for model in MODELS)
    cases = [(first_run, path) for path in paths]
    if "" in paths:
        cases.append((second_run, ""))
    rows = []
    with _open_app_and_baseline() as (url, app, baseline):
        for name, path in cases:
            app.page.goto(f"{url}/{path}?run={name}")
            wait_until_rendered(app.page)
            tabs = app.page.get_by_role("tab")
            titles = tabs.all_inner_texts()
            # The first tab is already open, so it is clicked last.
            order = [*range(1, len(titles)), 0] if len(titles) > 1 else []
            cold_timings = [app.time_click(tabs.nth(index)) for index in order]
            app.time_click(app.page.get_by_role("button", name="Surprise me"))
            for index, cold_timing in zip(order, cold_timings, strict=True):
                timing = app.time_click(tabs.nth(index))
                row = {"run": name, "page": path or "explain", "tab": titles[index]}
                row["first time"] = format_duration(cold_timing.page_seconds)
                row["charts"] = str(len(timing.figures))
                if timing.figures:
                    row |= _summarize_timings([timing], [baseline.time_figures(timing.figures)])
                rows.append(row | {"to the whole page": format_duration(timing.page_seconds)})
    return rows


def measure_other_pages() -> Rows:
    return measure_pages("groceries", PAGE_PATHS[2:])


def measure_movielens_pages() -> Rows:
    return measure_pages("ml-1m", PAGE_PATHS[:2])


def measure_large_pages() -> Rows:
    return measure_pages(LARGE_DATASET, PAGE_PATHS[:1])


def measure_cold_start() -> Rows:
    def time_first_chart(page: Page) -> float:
        start_time = time.perf_counter()
        with start_server() as server:
            page.goto(server.url)
            page.locator(".main-svg").first.wait_for()
            return time.perf_counter() - start_time

    command = [sys.executable, "-c", IMPORT_STATEMENT]
    import_seconds = measure_seconds(lambda: subprocess.run(command, check=True), 3)
    with launch_chromium() as browser:
        start_seconds = median(time_first_chart(create_page(browser)) for _ in range(3))
    steps = {
        "importing the libraries": import_seconds,
        "from `streamlit run` to the first chart": start_seconds,
    }
    return [
        {
            "step": step,
            "time": format_duration(seconds),
            "× import": f"{seconds / import_seconds:.2f}",
        }
        for step, seconds in steps.items()
    ]


def measure_movielens_setup() -> Rows:
    """From accepting the terms to the first chart, excluding the download if a copy exists."""
    with tempfile.TemporaryDirectory() as home, launch_chromium() as browser:
        if (archive := Path(resolve_source(MOVIELENS_DATASET))).is_file():
            (Path(home) / "downloads").mkdir()
            shutil.copy(archive, Path(home) / "downloads")
        with start_server(environment={"WHYREC_HOME": home}) as server:
            page = create_page(browser)
            page.goto(f"{server.url}/?dataset={MOVIELENS_DATASET}")
            page.get_by_role("button", name="Accept the terms").click()
            chart = page.locator(".main-svg").first
            seconds = measure_seconds(lambda: chart.wait_for(timeout=900_000))
    return [{"step": "training both models on MovieLens 100K", "time": format_duration(seconds)}]


def measure_concurrent_sessions(pick_count: int = PICKS_PER_SESSION) -> Rows:
    """All sessions click before any is awaited. Each must show the pair and run of its own URL."""
    runs = [whyrec.load_run(f"groceries/{MODELS[index % 2]}") for index in range(SESSION_COUNT)]
    memory_mb, error_count, mismatch_count = [], 0, 0
    with launch_chromium() as browser, start_server() as server:
        pages = [create_page(browser, 900, 600) for _ in runs]
        for page, run in zip(pages, runs, strict=True):
            page.goto(f"{server.url}/?run={run.id}")
            wait_until_rendered(page, 2)
        for iteration in range(pick_count):
            previous = [_get_parameters(page) for page in pages]
            # One session per iteration searches for an item, which must not change its user.
            searcher = iteration % SESSION_COUNT
            other_items = runs[0].data.items.drop(previous[searcher]["item"])
            item = other_items.sample(random_state=iteration).index[0]
            for page in pages[:searcher] + pages[searcher + 1 :]:
                page.evaluate(_CLICK_SURPRISE)
            pick_match(pages[searcher], "item", item, item)
            for page, run, old in zip(pages, runs, previous, strict=True):
                page.wait_for_function(_HAS_NEW_PAIR, arg=[old["user"], old["item"]])
                alert_count, is_consistent = _check_page(page, run)
                error_count += alert_count
                mismatch_count += not is_consistent
            mismatch_count += _get_parameters(pages[searcher]) != previous[searcher] | {
                "item": item
            }
            memory_mb.append(server.process.memory_info().rss / 1e6)
    peaks = (f"{quarter.max():.0f}" for quarter in np.array_split(np.array(memory_mb), 4))
    row = {"browsers": SESSION_COUNT, "picks": pick_count * SESSION_COUNT, "errors": error_count}
    row["pages showing another's choice"] = mismatch_count
    return [row | {"server MB, by quarter": " → ".join(peaks)}]


def _check_page(page: Page, run: whyrec.Run) -> tuple[int, bool]:
    """The number of unexpected alerts, and whether `page` shows the pair of its URL on `run`."""
    title, score, alert_count = page.evaluate(_READ_PAGE)
    parameters = _get_parameters(page)
    explanation = run.explain(parameters["user"], parameters["item"])
    expected_score = run.context.scale.format_score(explanation.output)
    is_consistent = (parameters["run"], title, score) == (
        run.id,
        explanation.get_view().format_title(),
        expected_score,
    )
    return alert_count - len(explanation.notes), is_consistent


def _get_parameters(page: Page) -> dict[str, str]:
    return dict(parse_qsl(urlsplit(page.evaluate("location.href")).query))
