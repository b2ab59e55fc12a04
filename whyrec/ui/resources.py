"""Cached runs and results. They are immutable, so all sessions share them."""

from typing import Any

import streamlit as st
from cachetools.func import lru_cache

from whyrec.context import RunContext
from whyrec.errors import UnknownNameError
from whyrec.explain.explainer import PairExplainer
from whyrec.explain.pair import PairQuery
from whyrec.models.registry import STORABLE_MODELS
from whyrec.run import Run
from whyrec.server import runs
from whyrec.server.access import Access, resolve_access
from whyrec.store import run_index
from whyrec.store.run_index import RunEntry
from whyrec.store.run_metadata import create_unknown_model_error
from whyrec.ui import view_mode
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.explanation.view import ExplanationView
from whyrec.views.mode import ViewMode


def get_access() -> Access:
    return resolve_access(st.get_option("server.address"), st.context.headers, st.user.to_dict())


def list_entries(dataset: str | None = None) -> list[RunEntry]:
    """The runs that this session may open, optionally only those on `dataset`."""
    return runs.list_visible_runs(get_access(), dataset)


def list_unusable_runs() -> dict[str, str]:
    """Directory name → why that stored run cannot be opened."""
    entries, problems = run_index.scan_runs()
    for metadata in (entry.metadata for entry in entries):
        if metadata.model not in STORABLE_MODELS:
            problems[metadata.id] = str(create_unknown_model_error(metadata.id, metadata.model))
    return problems


def open_entry(entry: RunEntry) -> Run:
    with st.spinner("Opening the run…"):
        return runs.open_run(entry)


def open_run(run_id: str) -> Run:
    entries = {entry.metadata.id: entry for entry in list_entries()}
    if run_id not in entries:
        raise UnknownNameError("run", run_id, entries)
    return open_entry(entries[run_id])


@lru_cache(maxsize=128)
def get_explainer(context: RunContext, query: PairQuery) -> PairExplainer:
    return PairExplainer(context, query)


def get_view(context: RunContext, query: PairQuery) -> ExplanationView:
    """The view of `query` in the session's mode. A synthetic user is addressed as "you"."""
    return _get_view(get_explainer(context, query), view_mode.get_mode())


@lru_cache(maxsize=128)
def _get_view(explainer: PairExplainer, mode: ViewMode) -> ExplanationView:
    return ExplanationView(explainer, mode, is_visitor=explainer.user is None)


@lru_cache(maxsize=256)
def get_chart(view: ExplanationView, name: str, **options: Any) -> Chart | MissingChart:
    return view.build_chart(name, **options)
