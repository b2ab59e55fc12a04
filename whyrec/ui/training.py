"""The training form, and the status of background jobs."""

import json
from collections import Counter
from dataclasses import fields
from functools import lru_cache

import streamlit as st

from whyrec.data.dataset import Dataset
from whyrec.data.sampling import sample_users
from whyrec.errors import WhyRecError
from whyrec.evaluation.metrics import METRIC_LABELS
from whyrec.ingest.sources.registry import DEMO_NAME
from whyrec.models.registry import MODELS
from whyrec.store import jobs, snapshots
from whyrec.store.deletion import format_count
from whyrec.store.library import build_ranked_table, load_dataset
from whyrec.store.run_index import RunEntry
from whyrec.training.jobs import start_job
from whyrec.training.sweep import TrainingRequest, build_grid
from whyrec.training.trainer import estimate_seconds
from whyrec.ui import display, query_state, resources, text, view_mode
from whyrec.views.comparison.accuracy_charts import build_learning_curves_chart

LARGE_ROWS, SAMPLE_ROWS = 300_000, 100_000


@lru_cache(maxsize=2)
def get_dataset(key: str, sampled: bool) -> Dataset:
    stored = {directory.name: directory for directory in snapshots.list_snapshots()}
    data = snapshots.open_snapshot(stored[key]) if key in stored else load_dataset(DEMO_NAME)
    return sample_users(data, SAMPLE_ROWS) if sampled else data


@lru_cache(maxsize=32)
def _estimate_seconds(key: str, sampled: bool, request: str) -> float:
    return estimate_seconds(
        TrainingRequest(*json.loads(request)).create_plan(get_dataset(key, sampled))
    )


def _format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(10, round(seconds, -1)):.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 5_400 else f"{seconds / 3_600:.1f} hours"


def _render_settings_input(model: str) -> dict[str, str]:
    names = ", ".join(field.name for field in fields(MODELS[model].settings))
    settings_text = st.text_input(
        "Other settings",
        placeholder="For example: dim=64, epochs=12",
        help=text.escape_markdown(names),
    )
    parts = [part.partition("=") for part in settings_text.split(",") if part.strip()]
    if not all(separator for _, separator, _ in parts):
        raise WhyRecError("Write settings as name=value, with commas between them.")
    return {name.strip(): value.strip() for name, _, value in parts}


def get_dataset_labels() -> dict[str, str]:
    """Label each snapshot by its name; with its date and row count if it has several versions."""
    names = {path: snapshots.get_dataset_name(path) for path in snapshots.list_snapshots()}
    version_counts = Counter(names.values())
    return {
        path.name: name if version_counts[name] == 1 else snapshots.get_version_label(path)
        for path, name in names.items()
    }


def render_dataset_picker() -> str:
    """Default to the open run's dataset, so that the new run is comparable with it."""
    labels = get_dataset_labels()
    open_keys = (
        entry.snapshot.name
        for entry in resources.list_entries()
        if entry.metadata.id == query_state.get_value("run")
    )
    default_key = next((key for key in open_keys if key in labels), DEMO_NAME)
    return query_state.render_choice(
        st.selectbox, "Data", "train", labels | {DEMO_NAME: "The demo"}, default=default_key
    )


def render_training_form() -> None:
    columns = st.columns([3, 1.3, 2.2, 1.2, 1])
    with columns[0]:
        key = render_dataset_picker()
    data = get_dataset(key, False)
    model = columns[1].selectbox("Train", MODELS, format_func=lambda name: MODELS[name].title)
    available_variants = MODELS[model].variants
    variant_help = "\n\n".join(
        f"{name}: {variant.description}" for name, variant in available_variants.items()
    )
    variants = columns[2].multiselect(
        "Variants", available_variants, ["full"], help=variant_help, placeholder="All of them"
    )
    tasks = ["ranking", "rating"] if data.has_ratings else ["ranking"]
    if MODELS[model].prefers_ratings:
        tasks.reverse()
    task = columns[3].selectbox(
        "Task", tasks, help="Ranking scores what a user would pick; rating predicts the rating."
    )
    seeds = columns[4].number_input("Seeds", 1, 10, 1)
    config = _render_settings_input(model)
    sample_label = f"Start with a quick run on a sample of users (about {SAMPLE_ROWS:,} rows)"
    sampled = len(data.interactions) > LARGE_ROWS and st.checkbox(sample_label, True)
    requests = build_grid(
        model, variants, range(seeds), task, {name: [value] for name, value in config.items()}
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("Start training", type="primary"):
            requests[0].create_plan(get_dataset(key, sampled))
            title = f"{MODELS[model].title} on {get_dataset(key, sampled).name}"
            title += f", {len(requests)} runs" if len(requests) > 1 else ""
            start_job(get_dataset(key, sampled), requests, title)
            st.rerun()
        with st.spinner("Estimating the time…"):
            seconds = len(requests) * _estimate_seconds(key, sampled, json.dumps(requests[0]))
        text.render_text(
            f"About {_format_duration(seconds)}. It goes on if you leave or reload this page.",
            "note",
        )


def render_jobs() -> None:
    running = {job.directory for job in jobs.list_jobs() if job.state == "running"}

    @st.fragment(run_every=1 if running else None)
    def render_job_list() -> None:
        current = jobs.list_jobs()
        if running - {job.directory for job in current if job.state == "running"}:
            st.rerun()
        for job in current:
            _render_job(job)

    render_job_list()


def _render_job(job: jobs.Job) -> None:
    key = job.directory.name
    with st.container(border=True, gap="xsmall"):
        with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
            reused = f"Reused {format_count(job.reused, 'run')} that the store had already."
            note = job.step if job.state == "running" else reused if job.reused else ""
            text.render_text(f"{job.title}: {job.state}", "heading", note)
            if job.state == "running":
                st.button("Cancel", key=f"cancel_{key}", on_click=job.cancel)
            else:
                stored = {entry.metadata.id: entry for entry in resources.list_entries()}
                for metadata in [stored[run].metadata for run in job.run_ids if run in stored][:1]:
                    if st.button("See it explain", key=f"open_{key}", type="primary"):
                        query_state.navigate_to(
                            "explain", dataset=metadata.dataset, run=metadata.id, tab=None
                        )
                st.button("Dismiss", key=f"dismiss_{key}", on_click=job.dismiss)
        if job.state != "running" and len(job.run_ids) > 1:
            _render_ranking(
                [entry for entry in resources.list_entries() if entry.metadata.id in job.run_ids]
            )
        if job.state == "failed":
            text.render_alert(job.step)
        if job.state == "running":
            st.progress(min(job.done, 1.0))
            if job.curve:
                display.render_chart(
                    build_learning_curves_chart({job.title: job.curve}), f"curve_{key}"
                )


def _render_ranking(entries: list[RunEntry]) -> None:
    table = build_ranked_table(entries) if entries else None
    if table is None or "ranked_by" not in table.attrs:
        return
    metric = table.attrs["ranked_by"]
    metric_title = view_mode.select_for_mode(
        f"Validation {METRIC_LABELS[metric]}", "Result on the tuning records"
    )
    means = table.groupby(["rank", "variant"])[f"validation_{metric}"].agg(["size", "mean"])
    summary = means.assign(mean=means["mean"].map("{:.4f}".format)).reset_index()
    text.render_table(summary.set_axis(["Rank", "Variant", "Runs", metric_title], axis=1))
    text.render_text("Choose by these figures, so that those on the test rows stay fair.", "note")
