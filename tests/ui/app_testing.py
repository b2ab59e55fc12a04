"""Helpers that run the app's pages under AppTest and extract their text."""

import html
import json
import re

from streamlit import config
from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash

from whyrec.locations import get_app_root

PAGES = sorted(path.stem.removesuffix("_page") for path in get_app_root().glob("pages/*_page.py"))
JARGON = re.compile(
    r"\b(log[- ]odds|logits?|AUC|NDCG|RMSE|MAE|log[- ]?loss|(recall|precision)@\d+|Shapley|SHAP"
    r"|integrated gradients|gradients?|embeddings?|cosine|softmax|epochs?|seeds?|ablations?"
    r"|held[- ]out|calibration|percentiles?|standard errors?|players?|correlation|variance)\b",
    re.IGNORECASE,
)
# Shared, as in a server process. Otherwise each AppTest scans every installed distribution.
_COMPONENT_MANAGER = BidiComponentManager()


def open_page(page="explain", **parameters):
    """Run `page` in a new session with the query `parameters`."""
    app = AppTest.from_file(str(get_app_root() / "pages" / "_shell.py"), default_timeout=120)
    app._bidi_component_manager = _COMPONENT_MANAGER
    config.set_option("client.showErrorDetails", "full")
    # AppTest.switch_page would first need a full run of the default page.
    app._page_hash = calc_hash(page.replace("_", "-"))
    return follow_link(app, **parameters)


def follow_link(app, **parameters):
    """Rerun the current page of `app` with other query `parameters`."""
    app.query_params = parameters
    app.run()
    assert not app.exception, "\n".join([*app.exception[0].stack_trace, app.exception[0].value])
    return app


def iterate_tabs(page, **parameters):
    """Yield (tab value, app) for each tab of `page`, so that new tabs are covered automatically."""
    app = open_page(page, **parameters)
    if not app.tabs:
        yield None, app
        return
    values = app.session_state["tab_values"]
    assert len(values) == len(app.tabs)
    for index, value in enumerate(values):
        if index:
            follow_link(app, **parameters, tab=value)
        assert app.tabs[index].children or get_alerts(app), f"The tab {value!r} is empty."
        yield value, app


def get_html(app):
    """The bodies of the page's `st.html` elements, without styles and scripts."""
    bodies = (element.proto.body for element in app.get("html"))
    return " ".join(body for body in bodies if not body.startswith(("<style", "<script")))


def get_alerts(app):
    alerts = re.findall(r'role="alert">(.*?)</p>', get_html(app), re.S)
    return [html.unescape(alert) for alert in alerts]


def get_visible_text(app):
    """The text of all HTML, widgets, options, tables and charts."""
    parts = [get_html(app)]
    for node in (*app.main, *app.sidebar):
        proto = getattr(node, "proto", None)
        if node.type == "plotly_chart":
            parts += _iterate_figure_text(json.loads(proto.spec))
        elif node.type == "dataframe":
            parts.append(node.value.to_csv())
        elif node.type != "html":
            parts += [getattr(node, "label", ""), *getattr(node, "options", ())]
            parts += [getattr(proto, name, "") for name in ("label", "help", "body", "placeholder")]
    return _strip_tags("\n".join(map(str, parts)))


def get_report_text(report):
    """The visible text of the HTML `report`, including its charts."""
    decode, parts = json.JSONDecoder().raw_decode, []
    for match in re.finditer(r'Plotly\.newPlot\(\s*"[^"]+",\s*', report):
        traces, end = decode(report, match.end())
        layout, _ = decode(report, report.index("{", end))
        parts += _iterate_figure_text([traces, layout])
    prose = re.sub(r"<(script|style)\b.*?</\1>", " ", report, flags=re.S)
    return _strip_tags("\n".join([prose, *parts]))


def assert_no_jargon(output):
    """`output` is an AppTest in the stakeholder view, or a report's HTML."""
    text = get_report_text(output) if isinstance(output, str) else get_visible_text(output)
    excerpts = [text[max(0, m.start() - 30) : m.end() + 30] for m in JARGON.finditer(text)]
    assert not excerpts, f"Jargon: {excerpts}"


def _iterate_figure_text(node, is_text=False):
    if isinstance(node, dict):
        for key, value in node.items():
            is_text_key = key.endswith("text") or key in ("name", "hovertemplate")
            yield from _iterate_figure_text(value, is_text_key)
    elif isinstance(node, list):
        for value in node:
            yield from _iterate_figure_text(value, is_text)
    elif is_text and isinstance(node, str):
        yield node


def _strip_tags(text):
    return html.unescape(re.sub(r"<[^>]*>", " ", text))


def get_parameters(app):
    """A copy of the session's query parameters."""
    return dict(app.session_state["link"])


def get_scores(app):
    """The text of each score on the page."""
    return [html.unescape(score) for score in re.findall(r'"wr-score">(.*?)<', get_html(app))]


def pick_first_match(app, key, query):
    """Search the picker `key` for `query`, and click the first match."""
    app.text_input(key=f"search_{key}").input(query).run()
    next(b for b in app.button if (b.key or "").startswith(f"match_{key}_")).click().run()
    assert not app.exception and app.session_state[f"search_{key}"] == ""
    return app


def click_button(app, label):
    next(button for button in app.button if button.label == label).click().run()
    assert not app.exception
    return app
