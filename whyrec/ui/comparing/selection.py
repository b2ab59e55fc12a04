"""The picker of the runs to compare."""

import re
from functools import lru_cache

import streamlit as st

from whyrec.comparison.alignment import are_related
from whyrec.comparison.analysis import ComparisonAnalysis
from whyrec.comparison.stored_runs import StoredRuns
from whyrec.errors import WhyRecError
from whyrec.models.registry import MODELS
from whyrec.run import Run
from whyrec.server.runs import get_model_file_run
from whyrec.store import run_index
from whyrec.store.run_metadata import RunMetadata
from whyrec.ui import query_state, resources, text, view_mode
from whyrec.views.comparison.view import ComparisonView, format_unique_titles
from whyrec.views.mode import ViewMode

_MAX_RUNS = 4
_is_related_by_fingerprints: dict[frozenset[str], bool] = {}


def render_run_picker(run: Run) -> ComparisonView:
    """The default selection is `run` and its closest relatives."""
    visible = {entry.metadata.id: entry.metadata for entry in resources.list_entries()}
    options = {run_id: other for run_id, other in visible.items() if _is_comparable(run, other)}
    mode = view_mode.get_mode()
    run_ids = select_default_runs(run.metadata, list(options.values()), mode)
    if linked_ids := query_state.get_value("runs"):
        run_ids = list(dict.fromkeys(linked_ids.split(",")))
        if missing := [run_id for run_id in run_ids if run_id not in {*visible, "none"}]:
            text.render_alert(f"This link names runs that are not here: {', '.join(missing)}.")
        run_ids = [run_id for run_id in run_ids if run_id in visible][:_MAX_RUNS]
    options |= {run_id: visible[run_id] for run_id in run_ids}
    labels = dict(zip(options, format_unique_titles(list(options.values()), mode), strict=True))
    st.multiselect(
        f"{mode.choose('Runs', 'Models')}, with the others set against the first",
        labels,
        format_func=labels.__getitem__,
        max_selections=_MAX_RUNS,
        select_all=False,
        **query_state.bind_widget("runs", run_ids, lambda ids: ",".join(ids) or "none"),
    )
    if len(labels) < 2:
        raise WhyRecError("This data has only one run. Train a variant under “Data and training”.")
    analysis = _get_analysis(tuple(map(resources.open_run, run_ids)), frozenset(visible))
    return ComparisonView(analysis, mode)


def render_other_picker(label: str, view: ComparisonView, titles: list[str]) -> str:
    """Return one of `titles`; the picker appears only if there are several."""
    if len(titles) == 1:
        return titles[0]
    options = {view.runs[title].context.id: title for title in titles}
    return options[query_state.render_choice(st.selectbox, label, "rival", options)]


@lru_cache(maxsize=4)
def _get_analysis(runs: tuple[Run, ...], visible_ids: frozenset[str]) -> ComparisonAnalysis:
    entries = [
        entry
        for entry in run_index.scan_runs()[0]
        if entry.metadata.id in visible_ids or not entry.metadata.has_weights
    ]
    return ComparisonAnalysis([run.overview for run in runs], StoredRuns(entries))


def _is_comparable(run: Run, other: RunMetadata) -> bool:
    """A dataset with another name is opened only if it is likely to be related."""
    metadata = run.metadata
    if metadata.dataset == other.dataset or metadata.fingerprint == other.fingerprint:
        return True
    model_file_run = get_model_file_run()
    # The store numbers a second upload of the same name: shop, shop-2.
    stems = {re.sub(r"-\d+$", "", name) for name in (metadata.dataset, other.dataset)}
    if len(stems) > 1 and not (model_file_run and model_file_run.id in (metadata.id, other.id)):
        return False
    key = frozenset((metadata.fingerprint, other.fingerprint))
    if key not in _is_related_by_fingerprints:
        try:
            other_data = resources.open_run(other.id).data
        except WhyRecError:  # A damaged run is reported where it is selected.
            return False
        _is_related_by_fingerprints[key] = are_related(run.data, other_data)
    return _is_related_by_fingerprints[key]


def select_default_runs(run: RunMetadata, options: list[RunMetadata], mode: ViewMode) -> list[str]:
    """The same model on two dataset versions, the earlier first; or else `run` and two others."""
    others = [other for other in options if other.id != run.id]
    same_data = [other for other in others if other.fingerprint == run.fingerprint]
    # Two runs of an external model are unrelated uploads, and not one model that was retrained.
    versions = [
        other
        for other in (others if run.model in MODELS or not same_data else ())
        if (other.model, other.variant, other.task) == (run.model, run.variant, run.task)
        if other.fingerprint != run.fingerprint
    ]
    if versions:
        earlier = [other for other in versions if other.created < run.created]
        version = min(earlier or versions, key=lambda other: other.seed != run.seed)
        return [r.id for r in sorted((run, version), key=lambda r: r.created)]
    same_split = [other for other in others if other.evaluation_key == run.evaluation_key]
    variants = [r for r in same_split if r.model == run.model and r.variant != run.variant]
    models = [r for r in same_split if r.model != run.model and r.variant == "full"]
    # One seed per configuration, since a comparison adds the other seeds itself.
    first_seeds: dict[object, str] = {}
    for other in mode.choose(variants, models) or same_split or same_data or others:
        first_seeds.setdefault(other.configuration_key, other.id)
    return [run.id, *list(first_seeds.values())[:2]]
