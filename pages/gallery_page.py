"""Gallery: which cases are worth showing?"""

from itertools import batched

import streamlit as st

from whyrec.analysis.gallery import GalleryCase, find_gallery_cases
from whyrec.run import Run
from whyrec.store.run_metadata import RunMetadata
from whyrec.ui import display, query_state, resources, sidebar, text, view_mode
from whyrec.views.explanation.view import ExplanationView
from whyrec.views.overview.gallery import (
    describe_case,
    describe_source,
    format_result,
    format_result_note,
)

run = sidebar.get_selection().run
context = run.context


def is_contrasting_run(other: RunMetadata) -> bool:
    """Whether `other` is another model, or for experts another variant, on the same test rows."""
    is_other_variant = other.variant != context.metadata.variant and not view_mode.is_stakeholder()
    is_different = other.model != context.metadata.model or is_other_variant
    return is_different and other.evaluation_key == context.metadata.evaluation_key


@st.cache_resource(max_entries=16, show_spinner="Looking for cases…", hash_funcs={Run: id})
def get_cases(run: Run, other: Run | None) -> list[GalleryCase]:
    return find_gallery_cases(run.overview, other.overview if other else None)


def open_case(case: GalleryCase) -> None:
    user, item, edits = case.pair.user, case.pair.item, case.pair.edits
    query_state.select_values(item=item, **({} if user is None else {"user": user}))
    query_state.set_values(start=None, edits=None)
    if edits:
        new_side = "user" if user is None else None
        query_state.navigate_to("what_if", new=new_side, edits=edits.to_json(), tab=None)
    elif case.contrast:
        runs = f"{context.id},{case.contrast.context.id}"
        query_state.navigate_to("compare", runs=runs, tab="pair")
    else:
        query_state.navigate_to("explain", tab=None)


def render_card(case: GalleryCase) -> None:
    view = ExplanationView(resources.get_explainer(context, case.pair.query), view_mode.get_mode())
    title, description = describe_case(case, view)
    text.render_text(title, "heading")
    st.html(
        text.format_block(format_result(case.pair), "figure")
        + text.format_block(format_result_note(view), "note")
        + text.format_block(view.format_title())
        + text.format_block(description, "note")
    )
    st.space("stretch")
    if st.button("Open", key=f"open_{case.kind}", width="stretch"):
        open_case(case)


text.render_text("Cases worth showing", "title", describe_source(context))
display.render_caveats(context)
entries = resources.list_entries(context.metadata.dataset)
other_runs = (resources.open_entry(e) for e in entries if is_contrasting_run(e.metadata))
cases = get_cases(run, next(other_runs, None))
if not cases:
    text.render_info("This model has no case that stands out.")
for row in batched(cases, 3, strict=False):
    for column, case in zip(st.columns(3), row, strict=False):
        with column, st.container(border=True, height="stretch", gap="xsmall"):
            render_card(case)
