"""The tab "All variants"."""

from functools import partial

import streamlit as st

from whyrec.comparison.analysis import ComparisonAnalysis
from whyrec.ui import display, query_state, text
from whyrec.ui.comparing.runs import render_metric_picker
from whyrec.views.comparison.ablation import AblationView
from whyrec.views.comparison.latex import render_latex_table


def render_variants_tab(comparison: ComparisonAnalysis) -> None:
    with display.show_progress() as progress:
        ablation = comparison.get_ablation(progress)
    assert ablation is not None
    view = AblationView(ablation)
    with st.container(horizontal=True, wrap=False):
        text.render_text(view.title, "heading", view.accuracy.protocol_note)
        display.render_csv_button(ablation.table, "variants")
        render_latex = partial(render_latex_table, view)
        display.render_download_button("LaTeX", render_latex, "variants.tex", type="tertiary")
    metric = render_metric_picker("metric", view.accuracy.metrics)
    text.render_table(view.format_table(metric))
    names = ("differences", "lists")
    display.render_charts({f"variants_{name}": view.build_chart(name, metric) for name in names})
    label = "Where does it matter? Group by"
    field = query_state.render_choice(st.selectbox, label, "by", view.cohort_fields, width=320)
    display.render_chart(view.build_chart("cohorts", field), "variants_cohorts")
