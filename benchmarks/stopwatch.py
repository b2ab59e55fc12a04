"""Times one click inside the browser, and counts what the server sends for it."""

import json
import tempfile
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from playwright.sync_api import Browser, Locator, Page
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from benchmarks.browser import create_page, start_server, wait_until_rendered

# The end time is the page's last mutation, which is known after 300 ms without another.
_TIMED_CLICK = """async target => {
  const app = document.querySelector('[data-testid="stApp"]');
  const state = () => app.dataset.testScriptState;
  const waiting = () => state() !== 'notRunning' || document.querySelector(
    '[data-testid="stSkeleton"], [data-testid="stPlotlyChart"]:not(:has(.main-svg))');
  let chart = 0, page = 0;
  const running = new MutationObserver(() => { page = performance.now(); });
  const drawing = new MutationObserver(changes => {
    page = performance.now();
    if (changes.some(change => change.target.closest?.('.js-plotly-plot'))) chart = page;
  });
  running.observe(app, {attributeFilter: ['data-test-script-state']});
  drawing.observe(document.querySelector('[data-testid="stMain"]'),
    {childList: true, subtree: true});
  const started = performance.now();
  target.click();
  do {
    await new Promise(wake => setTimeout(wake, 60));
    if (performance.now() - started > 120000) throw new Error('The page did not settle.');
  } while (!page || performance.now() - page < 300 || waiting());
  running.disconnect();
  drawing.disconnect();
  return [chart || page, page].map(end => (end - started) / 1000);
}"""


class ClickTiming(NamedTuple):
    chart_seconds: float
    """Seconds until the last chart is drawn."""
    page_seconds: float
    """Seconds until the whole page is rendered."""
    received_bytes: int
    """Bytes from the server."""
    figures: list[str]
    """The JSON of the charts that it showed."""


class Stopwatch:
    """Listens to `page`, which must not have opened the app yet."""

    def __init__(self, page: Page) -> None:
        self.page = page
        self._frames: list[bytes] = []
        self._figures: dict[str, str] = {}
        page.on("websocket", lambda socket: socket.on("framereceived", self._record_frame))

    def _record_frame(self, frame: bytes | str) -> None:
        if isinstance(frame, bytes):
            self._frames.append(frame)

    def time_click(self, target: Locator) -> ClickTiming:
        """Click `target`, which must change the page."""
        self._drain_figures()
        chart_seconds, page_seconds = target.evaluate(_TIMED_CLICK)
        return ClickTiming(
            chart_seconds, page_seconds, sum(map(len, self._frames)), self._drain_figures()
        )

    def _drain_figures(self) -> list[str]:
        """Return the figures since the last call. Streamlit sends a cached one as its hash."""
        figures = []
        for message in map(ForwardMsg.FromString, self._frames):
            if spec := message.delta.new_element.plotly_chart.spec:
                self._figures[message.hash] = spec
            if spec := spec or self._figures.get(message.ref_hash or "none"):
                figures.append(spec)
        self._frames.clear()
        return figures


class BaselinePage(NamedTuple):
    """The page of `ready_made.py`."""

    stopwatch: Stopwatch
    file: Path

    def time_figures(self, figures: list[str]) -> ClickTiming:
        """Load `figures`, and time the click that shows them."""
        self.file.write_text(json.dumps(figures), "utf-8")
        self.stopwatch.time_click(
            self.stopwatch.page.get_by_role("button", name="Load", exact=True)
        )
        return self.stopwatch.time_click(
            self.stopwatch.page.get_by_role("button", name="Show", exact=True)
        )


@contextmanager
def open_baseline_page(browser: Browser) -> Generator[BaselinePage]:
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory) / "figures.json"
        script = Path(__file__).with_name("ready_made.py")
        with start_server(script, {"READY_MADE": str(file)}) as server:
            stopwatch = Stopwatch(create_page(browser, 1440, 900))
            stopwatch.page.goto(server.url)
            wait_until_rendered(stopwatch.page)
            baseline_page = BaselinePage(stopwatch, file)
            # Its first chart also loads Plotly, which would bias the ratio.
            baseline_page.time_figures([json.dumps({"data": [{"type": "bar", "y": [1]}]})])
            yield baseline_page
