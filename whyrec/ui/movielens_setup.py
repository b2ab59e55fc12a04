"""One-click setup of MovieLens 100K: accept its terms, download it, and train both networks."""

from collections.abc import Collection

import streamlit as st

from whyrec.ingest.sources.registry import KNOWN_DATASETS, is_downloaded
from whyrec.models.registry import MODELS
from whyrec.store import jobs
from whyrec.store.library import load_dataset
from whyrec.training.jobs import start_job
from whyrec.training.sweep import build_grid
from whyrec.ui import display, query_state, resources, text

MOVIELENS_DATASET = "ml-100k"
_MODEL_NAMES = ("gnna2", "lnnsr")


def get_dataset_option(trained_datasets: Collection[str]) -> dict[str, str]:
    """The dataset picker's option for the setup; empty if it is done or not permitted."""
    if MOVIELENS_DATASET in trained_datasets or not resources.get_access().may_change:
        return {}
    return {MOVIELENS_DATASET: f"{KNOWN_DATASETS[MOVIELENS_DATASET].title}: get films"}


def is_requested(trained_datasets: Collection[str]) -> bool:
    """Whether MovieLens is selected, and its setup is pending or in progress."""
    is_selected = query_state.get_value("dataset") == MOVIELENS_DATASET
    # The parameter `films` is set during training, so that a reload returns to the progress.
    is_pending = MOVIELENS_DATASET not in trained_datasets or bool(query_state.get_value("films"))
    return is_selected and is_pending and resources.get_access().may_change


def render_page() -> None:
    """Replaces the current page: the terms and the start button, or the jobs' progress."""
    dataset = KNOWN_DATASETS[MOVIELENS_DATASET]
    text.render_text(f"Try it on films: {dataset.title}", "title")
    text.render_text(dataset.about)
    text.render_info(f"Terms: {dataset.terms}")
    if any(job.state == "running" for job in _get_latest_jobs().values()):
        query_state.set_values(films="training")
        _render_progress()
        return
    stored_models = {entry.metadata.model for entry in resources.list_entries(MOVIELENS_DATASET)}
    missing_models = [model for model in _MODEL_NAMES if model not in stored_models]
    if not missing_models:
        query_state.navigate_to("explain", tab=None, films=None)
    for model, job in _get_latest_jobs().items():
        if job.state == "failed" and model in missing_models:
            text.render_alert(f"{job.title}: {job.step}")
    step = (
        "uses the copy that is here" if is_downloaded(MOVIELENS_DATASET) else "downloads the data"
    )
    text.render_text(
        f"This {step}, trains both models on this computer, and opens an example.", "note"
    )
    if st.button("Accept the terms and start", type="primary"):
        _start_jobs(missing_models)
        st.rerun()


def _format_job_title(model: str) -> str:
    return f"{MODELS[model].title} on {KNOWN_DATASETS[MOVIELENS_DATASET].title}"


def _get_latest_jobs() -> dict[str, jobs.Job]:
    """Model name → its most recent job."""
    models = {_format_job_title(model): model for model in _MODEL_NAMES}
    return {models[job.title]: job for job in reversed(jobs.list_jobs()) if job.title in models}


def _start_jobs(models: list[str]) -> None:
    with display.show_progress() as progress, st.spinner("Getting the films…"):
        data = load_dataset(MOVIELENS_DATASET, progress=progress)
        # One job per model, so that they train in parallel.
        for model in models:
            requests = build_grid(model, ["full"], [0], None, {})
            start_job(data, requests, _format_job_title(model))
    query_state.set_values(films="training")


@st.fragment(run_every=1)
def _render_progress() -> None:
    latest_jobs = _get_latest_jobs().values()
    running_jobs = [job for job in latest_jobs if job.state == "running"]
    if not running_jobs:
        st.rerun()
    for job in latest_jobs:
        text.render_text(job.title, "heading", job.step)
        st.progress(min(job.done, 1.0))
    text.render_text("It goes on if you leave or reload this page.", "note")
    if st.button("Cancel"):
        for job in running_jobs:
            job.cancel()
        st.rerun()
