"""The sidebar, which selects the dataset, run, user and item for every page."""

from collections import Counter
from functools import partial
from typing import NamedTuple

import streamlit as st

from whyrec.context import RunContext
from whyrec.data.dataset import SIDES, Side
from whyrec.data.names import capitalize_first
from whyrec.data.vocabulary import lookup_indices
from whyrec.errors import UnknownNameError, WhyRecError
from whyrec.explain.edits import Edits
from whyrec.explain.pair import PairQuery
from whyrec.ingest.sources.registry import DEMO_NAME, KNOWN_DATASETS
from whyrec.recommend.top_k import ListQuery, recommend_items
from whyrec.run import Run
from whyrec.server.runs import get_model_file_run
from whyrec.store.run_index import RunEntry, index_by_name
from whyrec.store.titles import format_run_title
from whyrec.ui import (
    cold_start_user,
    movielens_setup,
    pickers,
    query_state,
    resources,
    text,
    view_mode,
)
from whyrec.ui.time_picker import render_time_picker

_RANDOM_ENTRY_POOL_SIZE = 30


class Selection(NamedTuple):
    run: Run
    user: str
    """The dataset's user that the link names, even while the cold-start user is selected."""
    item: str
    query: PairQuery
    """The pair that pages explain: `user` as of the selected time, or the cold-start user."""

    def adapt_query(self, context: RunContext) -> PairQuery:
        """`query` for another run, whose model may read other parts of the cold-start user."""
        if self.query.user is None:
            return PairQuery(None, self.item, cold_start_user.get_edits(context))
        return self.query


def get_selection() -> Selection:
    """The sidebar's selection. Raises the WhyRecError that prevented one, if any."""
    selection = st.session_state["selection"]
    if isinstance(selection, WhyRecError):
        raise selection
    return selection


def get_run_labels(entries: list[RunEntry]) -> dict[str, str]:
    """Run id → title. Duplicate titles get the creation date and the id's suffix."""
    is_plain = view_mode.is_stakeholder()
    labels = {entry.metadata.id: format_run_title(entry.metadata, is_plain) for entry in entries}
    counts = Counter(labels.values())
    for metadata in (entry.metadata for entry in entries):
        if counts[labels[metadata.id]] > 1:
            labels[metadata.id] += f" ({metadata.created[:10]}, {metadata.id[-4:]})"
    return labels


def render_sidebar() -> bool:
    """Render the sidebar and store its selection. False if the MovieLens setup is selected."""
    st.session_state["selection"] = WhyRecError("There is no trained run to show yet.")
    entries, link_errors = resources.list_entries(), []
    datasets = sorted({entry.metadata.dataset for entry in entries})
    with st.sidebar:
        if movielens_setup.is_requested(datasets):
            _render_dataset_picker(datasets)
            return False
        try:
            if entries:
                entry = _resolve_run_entry(entries, datasets, link_errors)
                _render_dataset_picker(datasets)
                _render_run_picker(entries, entry)
                run = resources.open_entry(entry)
                st.session_state["selection"] = _render_pair_pickers(run, link_errors)
                view_mode.render_toggle()
                text.render_text(run.data.description.terms, "note")
        except WhyRecError as error:
            st.session_state["selection"] = error
    for error in link_errors:
        text.render_alert(f"{error} Showing another instead.")
    return True


def _resolve_run_entry(
    entries: list[RunEntry], datasets: list[str], link_errors: list[WhyRecError]
) -> RunEntry:
    """The run that the link names, else a default. Unknown names are added to `link_errors`."""
    dataset, run_name, model, variant = map(
        query_state.get_value, ("dataset", "run", "model", "variant")
    )
    if dataset not in datasets:
        if dataset:
            link_errors.append(UnknownNameError("dataset", dataset, datasets))
        dataset = DEMO_NAME if DEMO_NAME in datasets else datasets[0]
        if model_file_run := get_model_file_run():
            dataset = model_file_run.context.metadata.dataset
    if model and not run_name:
        run_name = "/".join(filter(None, (dataset, model, variant)))
    entries_by_name = index_by_name(entries)
    if run_name and run_name not in entries_by_name:
        link_errors.append(UnknownNameError("run", run_name, entries_by_name))
    default_entry = next(entry for entry in entries if entry.metadata.dataset == dataset)
    entry = entries_by_name.get(run_name, default_entry)
    metadata = entry.metadata
    query_state.set_values(dataset=metadata.dataset, run=metadata.id, model=None, variant=None)
    return entry


def _render_dataset_picker(datasets: list[str]) -> None:
    labels = {
        name: KNOWN_DATASETS[name].title if name in KNOWN_DATASETS else name for name in datasets
    }
    labels |= movielens_setup.get_dataset_option(datasets)
    query_state.render_choice(st.selectbox, "Dataset", "dataset", labels)


def _render_run_picker(entries: list[RunEntry], selected: RunEntry) -> None:
    options = [entry for entry in entries if entry.metadata.dataset == selected.metadata.dataset]
    if view_mode.is_stakeholder():
        # Offer one run per model; variants and seeds are for the expert view.
        first_ids = {entry.metadata.model: entry.metadata.id for entry in reversed(options)}
        listed_ids = {*first_ids.values(), selected.metadata.id}
        options = [entry for entry in options if entry.metadata.id in listed_ids]
    query_state.render_choice(st.selectbox, "Model", "run", get_run_labels(options))


def _render_pair_pickers(run: Run, link_errors: list[WhyRecError]) -> Selection:
    context = run.context
    cold_start_user.import_linked_edits()
    user, item = (_resolve_id(run, side, link_errors) for side in SIDES)
    user_label, item_label = (capitalize_first(context.names.get_noun(side)) for side in SIDES)
    is_cold_start = cold_start_user.is_selected(context)
    pickers.render_entity_picker(
        run.data, "user", user_label, "user", None if is_cold_start else user
    )
    if not is_cold_start and cold_start_user.is_defined() and cold_start_user.is_supported(context):
        select_cold_start = partial(query_state.select_values, start=cold_start_user.START_VALUE)
        st.button(
            "Back to you", on_click=select_cold_start, icon=":material/undo:", type="tertiary"
        )
    pickers.render_entity_picker(run.data, "item", item_label, "item", item)
    if is_cold_start:
        query = PairQuery(None, item, cold_start_user.get_edits(context))
    else:
        query = PairQuery(user, item, Edits(as_of=render_time_picker(run.data, link_errors)))
    select_random = partial(_select_random_pair, run, query)
    st.button("Surprise me", on_click=select_random, icon=":material/casino:", width="stretch")
    return Selection(run, user, item, query)


def _resolve_id(run: Run, side: Side, link_errors: list[WhyRecError]) -> str:
    """The link's id for `side` if it is known, else that of the run's opening pair."""
    if entity_id := query_state.get_value(side):
        try:
            lookup_indices(run.data, side, entity_id)
            return entity_id
        except WhyRecError as error:
            link_errors.append(error)
    query_state.set_values(**{side: run.overview.get_opening_pair()[SIDES.index(side)]})
    return query_state.get_value(side)


def _select_random_pair(run: Run, current: PairQuery) -> None:
    """Select a held-out pair; for the cold-start user, an entry of their list."""
    if current.user is None:
        list_query = ListQuery(None, current.edits, _RANDOM_ENTRY_POOL_SIZE)
        pairs = recommend_items(run.context, list_query)
    else:
        pairs = run.overview.get_table("held_out")
    other_pairs = pairs[pairs["item_id"] != current.item]
    if len(other_pairs):
        pair = other_pairs.sample().iloc[0]
        query_state.select_values(item=pair["item_id"])
        if "user_id" in pair:
            query_state.select_values(user=pair["user_id"])


def render_user_switch(context: RunContext, cold_start_label: str) -> None:
    """A page's switch between the dataset's user and the cold-start user."""
    if cold_start_user.is_supported(context):
        labels = {
            "user": context.names.format_entity("user", get_selection().user),
            cold_start_user.START_VALUE: "You"
            if cold_start_user.is_defined()
            else cold_start_label,
        }
        options = {key: text.escape_markdown(label) for key, label in labels.items()}
        query_state.render_segments("Who", "start", options)
