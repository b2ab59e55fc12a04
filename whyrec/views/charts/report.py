"""Renders a report as one self-contained HTML file, which opens offline and prints."""

from collections.abc import Iterable
from html import escape
from uuid import uuid4

import pandas as pd
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from whyrec.context import RunContext
from whyrec.version import __version__
from whyrec.views.charts import style
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.mode import ViewMode
from whyrec.views.run_summary import describe_provenance

PLOT_CONFIG = {
    "displaylogo": False,
    "responsive": True,
    "modeBarButtons": [["toImage"]],
    "toImageButtonOptions": {"format": "svg"},
}
DISCLAIMER = "Effects are statements about the model, not about people."

# Plots wait in a queue, since a notebook may render the output with Plotly's script last.
_DRAW_QUEUED_PLOTS = """
if (window.Plotly) for (const [id, draw] of window.whyrecPlots?.splice(0) ?? []) {
  const element = document.getElementById(id);
  if (element) { element.replaceChildren(); draw(); }
}
"""
_CSS = f"""
.whyrec {{ font-family: {style.FONT}; color: #1d2330; background: #fff; line-height: 1.45;
  max-width: 700px; margin: 0 auto; padding: 1.5rem 1rem; }}
.whyrec h1 {{ font-size: 1.6rem; margin: 0 0 .4rem; }}
.whyrec h2 {{ font-size: 1.25rem; margin: 2rem 0 .5rem; border-bottom: 1px solid #d8dce4;
  break-after: avoid; }}
.whyrec h3 {{ font-size: 1.02rem; margin: 0; }}
.whyrec figure {{ margin: 1.2rem 0; break-inside: avoid; }}
.whyrec .note {{ color: #5a6375; font-size: .9rem; margin: .2rem 0; }}
.whyrec .score {{ font-size: 3rem; font-weight: 700; margin: .4rem 0 0; line-height: 1.1; }}
.whyrec .warning {{ border-left: 4px solid {style.NEGATIVE_COLOUR}; padding-left: .6rem; }}
.whyrec table {{ border-collapse: collapse; font-size: .88rem; margin: .6rem 0; width: 100%; }}
.whyrec th, .whyrec td {{ text-align: left; padding: .25rem .5rem;
  border-bottom: 1px solid #e4e7ed; }}
@media print {{ .modebar {{ display: none !important; }} .whyrec {{ padding: 0; }} }}
"""


def render_heading(text: str, level: int = 2) -> str:
    return f"<h{level}>{escape(text)}</h{level}>"


def render_paragraph(text: str, kind: str = "") -> str:
    """`kind` is `note`, `score` or `warning`."""
    return f'<p class="{kind}">{escape(text)}</p>'


def render_table(rows: pd.DataFrame) -> str:
    return rows.to_html(index=False, border=0, na_rep="", float_format="{:.4g}".format)


def render_figure(chart: Chart | MissingChart) -> str:
    heading = render_heading(chart.title, 3)
    if isinstance(chart, MissingChart):
        return f"<figure>{heading}{render_paragraph(chart.reason, 'note')}</figure>"
    spec, element_id = chart.to_spec(titled=False), f"plot-{uuid4().hex}"
    arguments = ", ".join(map(to_json_plotly, (spec["data"], spec["layout"], PLOT_CONFIG)))
    # The table is for viewers that run no scripts, and the plot replaces it.
    table = "" if chart.is_diagram else render_table(chart.table.iloc[:20, :6])
    return (
        f"<figure>{heading}{render_paragraph(chart.caption, 'note')}"
        f'<div id="{element_id}" role="img" aria-label="{escape(chart.alt_text)}">{table}</div>'
        f'<script>(window.whyrecPlots ??= []).push(["{element_id}", '
        f'() => Plotly.newPlot("{element_id}", {arguments})])</script></figure>'
    )


def render_provenance(contexts: Iterable[RunContext], mode: ViewMode) -> list[str]:
    """Render the section on the runs and their data. Stakeholders get it without metrics."""
    contexts = list(contexts)
    describe_run = mode.choose(describe_provenance, _describe_origin)
    terms = dict.fromkeys(context.data.description.terms for context in contexts)
    footer = f"{' '.join(terms)} {DISCLAIMER} Made with WhyRec {__version__}."
    notes = [render_paragraph(note, "note") for note in (*map(describe_run, contexts), footer)]
    return [render_heading("Where this comes from"), *notes]


def _describe_origin(context: RunContext) -> str:
    description = context.data.description
    date, dataset_title = context.metadata.created[:10], description.title or description.name
    return f"Run {context.id}, made on {date} from {dataset_title}."


def render_body(title: str, parts: Iterable[str]) -> str:
    """Render `parts` with their scoped styles, for a page or a notebook that has loaded Plotly."""
    # The last two classes stop a notebook from typesetting users' text as TeX.
    return (
        f'<style>{_CSS}</style><article class="whyrec mathjax_ignore tex2jax_ignore">'
        f"{render_heading(title, 1)}{''.join(parts)}</article><script>{_DRAW_QUEUED_PLOTS}</script>"
    )


def render_page(title: str, parts: Iterable[str]) -> str:
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><script>{get_plotlyjs()}</script>"
        f"</head><body><main>{render_body(title, parts)}</main></body></html>"
    )
