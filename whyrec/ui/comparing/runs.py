"""The tabs "Accuracy" and "Where they disagree"."""

import streamlit as st

from whyrec.evaluation.metrics import METRIC_LABELS
from whyrec.ui import display, query_state, text
from whyrec.ui.comparing.selection import render_other_picker
from whyrec.views.comparison.accuracy import list_accuracy_notes
from whyrec.views.comparison.view import ComparisonView


def render_metric_picker(key: str, metrics: list[str]) -> str:
    if len(metrics) == 1:
        return metrics[0]
    return query_state.render_segments("Metric", key, {m: METRIC_LABELS[m] for m in metrics})


def render_accuracy_tab(view: ComparisonView) -> None:
    for note in list_accuracy_notes(view.accuracy):
        text.render_info(note)
    for index, group in enumerate(group for group in view.accuracy_views if group.metrics):
        metric = render_metric_picker(f"metric{index or ''}", group.metrics)
        text.render_table(group.format_table(metric))
        text.render_text(group.protocol_note, "note")
        charts = group.build_charts(metric)
        display.render_charts({f"{name}_{index}": chart for name, chart in charts.items()})
    if view.accuracy_views:
        seeds = view.accuracy.seeds
        display.render_csv_button(seeds, "per-seed-results", "Per-seed results as CSV")


def render_disagreement_tab(view: ComparisonView) -> None:
    with display.show_progress() as progress:
        agreement = view.format_agreement(progress)
    heading = f"How alike are they to {view.first_title}?"
    text.render_text(heading, "heading", view.describe_agreement())
    text.render_table(agreement)

    title = render_other_picker("Largest gaps against", view, view.other_titles)
    gaps, note = view.format_disagreements(title)
    text.render_text(f"Where it is furthest from {title}", "heading", note)
    with st.container(gap="xxsmall"):
        for index, (user, item, pair_title, first, other) in enumerate(gaps.to_numpy()):
            with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
                scores = f"{first} in {view.first_title}, {other} in {title}"
                text.render_text(pair_title, "text", scores)
                st.button(
                    "Explain both",
                    key=f"gap_{index}",
                    on_click=query_state.select_values,
                    kwargs={"user": user, "item": item, "tab": "pair"},
                )
