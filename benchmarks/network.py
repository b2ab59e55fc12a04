"""The Network page in a browser: requests on hover, and the latency of an intervention."""

import tempfile
from pathlib import Path
from statistics import median

from playwright.sync_api import Browser, Page

import whyrec
from benchmarks.browser import create_page, launch_chromium, start_server, wait_until_rendered
from benchmarks.report import Rows, format_duration
from whyrec.explain.pair import PairQuery, ScoredPair
from whyrec.models.intervention import NO_INTERVENTION, Intervention
from whyrec.ui.diagram import serialize_diagram
from whyrec.views.diagram.registry import create_diagram
from whyrec.views.diagram.state import DiagramState

MECHANISMS = {"gnna2": "fusion", "lnnsr": "attribute_attention"}
# Each click has the intervention of a control that was not clicked before, so nothing is cached.
_NEW_INTERVENTIONS = '[data-action*="mute"]:not([data-tip*="is muted"])'
_TIMED_CLICK = """async target => {
  const root = target.closest('.diagram'), start = performance.now();
  await new Promise(resolve => {
    const observer = new MutationObserver(() => { observer.disconnect(); resolve(); });
    observer.observe(root, {childList: true});
    target.dispatchEvent(new MouseEvent('click', {bubbles: true}));
  });
  await new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve)));
  return (performance.now() - start) / 1000;
}"""


def _time_click(page: Page, selector: str) -> float:
    """Seconds from a click until the new diagram, with its score, is painted."""
    seconds = page.locator(selector).first.evaluate(_TIMED_CLICK)
    wait_until_rendered(page)
    page.wait_for_timeout(300)
    return seconds


def _count_hover_requests(page: Page, url: str) -> tuple[int, int]:
    """Open `url`, and return the number of hovered nodes and of the messages that they caused."""
    messages: list[object] = []
    page.on("websocket", lambda socket: socket.on("framesent", lambda data: messages.append(data)))
    page.goto(url)
    for selector in (".diagram svg", ".wr-ranking"):
        page.locator(selector).wait_for()
    wait_until_rendered(page)
    page.on("request", lambda request: messages.append(request))
    messages.clear()
    nodes = page.locator(".label[data-trace]").all()
    for node in nodes:
        node.hover()
    page.mouse.move(0, 0)
    return len(nodes), len(messages)


def _measure_model(browser: Browser, url: str, model: str, click_count: int) -> dict[str, object]:
    run = whyrec.load_run(f"groceries/{model}")
    user, item = run.data.users.index[0], run.data.items.index[0]
    pair, trees = ScoredPair(run.context, PairQuery(user, item)), []
    for intervention in (NO_INTERVENTION, Intervention(uniform=(MECHANISMS[model],))):
        diagram = create_diagram(pair, DiagramState(intervention=intervention))
        assert diagram is not None
        trees.append(serialize_diagram(diagram))
    page, baseline_page = create_page(browser), create_page(browser)
    node_count, request_count = _count_hover_requests(
        page, f"{url}/network?run={run.id}&user={user}&item={item}"
    )
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory) / "trees.jsonl"
        file.write_text("\n".join(trees), "utf-8")
        script = Path(__file__).with_name("ready_made_diagram.py")
        with start_server(script, {"READY_MADE": str(file)}) as server:
            baseline_page.goto(server.url)
            wait_until_rendered(baseline_page)
            timings = [
                (_time_click(page, _NEW_INTERVENTIONS), _time_click(baseline_page, "[role=switch]"))
                for _ in range(click_count)
            ]
    seconds, baseline_seconds = map(median, zip(*timings, strict=True))
    return {
        "run": run.title,
        "nodes hovered": node_count,
        "requests on hover": request_count,
        "intervention to its score": format_duration(seconds),
        "ready-made": format_duration(baseline_seconds),
        "ratio": f"{seconds / baseline_seconds:.1f}",
    }


def measure_network(click_count: int = 9) -> Rows:
    """Clicks on the app and on the ready-made page alternate, so both have the same load."""
    with launch_chromium() as browser, start_server() as server:
        return [_measure_model(browser, server.url, model, click_count) for model in MECHANISMS]
