"""The tab "Each module"."""

import streamlit as st

from whyrec.comparison.analysis import ComparisonAnalysis
from whyrec.ingest.sources.registry import BUILT_IN_DATASETS, KNOWN_DATASETS
from whyrec.ui import display, query_state, resources, text
from whyrec.views.comparison.modules import ModulesView


def render_modules_tab(comparison: ComparisonAnalysis) -> None:
    assert comparison.full_run is not None
    context = comparison.full_run.context
    with display.show_progress() as progress:
        view = ModulesView(context, comparison.compare_modules(progress))
    text.render_text(view.headline, "heading", view.note)
    text.render_table(view.format_table())
    display.render_chart(view.build_chart(), "modules")
    model, current_dataset = context.metadata.model, context.metadata.dataset
    runs = (entry.metadata for entry in resources.list_entries() if entry.is_shipped)
    datasets = {run.dataset for run in runs if run.model == model} - {current_dataset}
    with st.container(horizontal=True):
        for name in (name for name in BUILT_IN_DATASETS if name in datasets):
            st.button(
                f"The same on “{KNOWN_DATASETS[name].title}”",
                key=f"modules_on_{name}",
                on_click=query_state.select_values,
                kwargs={"dataset": name, "model": model},
            )
