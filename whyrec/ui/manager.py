"""The stored runs and datasets: add, list, rename, export, import, update and delete."""

from collections.abc import Callable, Sequence
from functools import partial

import pandas as pd
import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from whyrec.data.dataset import Dataset, Note, Side
from whyrec.errors import WhyRecError
from whyrec.evaluation.metrics import format_headline_metrics
from whyrec.ingest.columns import reword_errors
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.formats.readers import SUFFIXES
from whyrec.ingest.updating import CLEAR_MARKER, get_update_notes, update_feature_table
from whyrec.store import exports, run_index, runs, snapshots
from whyrec.store.deletion import (
    delete_dataset,
    delete_run,
    find_dependent_runs,
    format_count,
)
from whyrec.store.files import remove_stale_temporary_files
from whyrec.store.jobs import list_jobs
from whyrec.store.run_index import RunEntry
from whyrec.store.run_metadata import RunMetadata
from whyrec.store.titles import format_run_title
from whyrec.ui import (
    corrections,
    display,
    query_state,
    resources,
    sidebar,
    text,
    training,
    upload,
    view_mode,
)
from whyrec.views.overview.accuracy import describe_metrics_plainly

_MAX_MAPPED_COLUMNS = 24


def render_store_button(data: Dataset) -> None:
    """Render the button that stores `data`. It becomes a new version only on request."""
    if snapshots.is_name_taken(data):
        renamed = snapshots.assign_unused_name(data)
        choices = {
            "apart": f"Keep this apart, as {renamed.name}",
            "version": f"This is a newer version of {data.name}",
        }
        question = text.escape_markdown(f"Other data is already called {data.name}.")
        if st.radio(question, choices, format_func=choices.__getitem__) == "apart":
            data = renamed
    if st.button("Use this data", type="primary"):
        with st.spinner("Storing the data…"):
            snapshot = snapshots.store_dataset(data)
            snapshots.mark_newest(data)
        query_state.set_values(train=snapshot.name, tab="train")
        st.rerun()


def render_run_table(entries: list[RunEntry]) -> None:
    """Render a table of `entries`; in the stakeholder view, only each model's first run."""
    if view_mode.is_stakeholder():
        text.render_table(_build_stakeholder_table([entry.metadata for entry in entries]))
        return
    dataset_labels = training.get_dataset_labels()
    rows = []
    for entry in entries:
        metadata = entry.metadata
        rows.append(
            {
                "Dataset": dataset_labels.get(entry.snapshot.name, metadata.dataset),
                "Run": format_run_title(metadata),
                "Accuracy": format_headline_metrics(metadata.metrics, metadata.popularity),
                "Trained": "shipped"
                if entry.is_shipped
                else metadata.created[:16].replace("T", " "),
                "Id": metadata.id,
            }
        )
    column_config = {"Run": st.column_config.TextColumn(width=260)}
    height = min(290, 38 + 35 * len(rows))
    st.dataframe(pd.DataFrame(rows), hide_index=True, height=height, column_config=column_config)


def _build_stakeholder_table(runs: list[RunMetadata]) -> pd.DataFrame:
    rows = [
        (run.dataset, run.model, format_run_title(run), describe_metrics_plainly(run.metrics))
        for run in runs
    ]
    table = pd.DataFrame(rows, columns=["Dataset", "kind", "Model", "On records kept from it, it"])
    return table.drop_duplicates(["Dataset", "kind"]).drop(columns="kind")


def render_run_manager() -> None:
    """Render the tab "Your runs"."""
    remove_stale_temporary_files()
    # Streamlit identifies an expander by its position, and collapses it when that changes. So
    # everything whose number of elements varies is in a container.
    with st.container():
        _render_last_outcome()
        entries = sorted(resources.list_entries(), key=lambda entry: entry.is_shipped)
        render_run_table(entries)
        _render_unusable_runs()
    with st.container(border=bool(entries)):
        if entries:
            _render_run_actions(_render_run_picker(entries))
    with st.expander("Import a run", key="import_expander", on_change="rerun"):
        file = st.file_uploader("A zip that WhyRec exported", ["zip"])
        if file and st.button("Import"):
            _run_action(lambda: _import_run(file))
    with st.expander("Stored datasets", key="datasets_expander", on_change="rerun"):
        _render_datasets()


def _render_last_outcome() -> None:
    if "outcome" in st.session_state:
        outcome, notes = st.session_state.pop("outcome")
        text.render_info(outcome)
        # The message above may be scrolled out of view, so a toast repeats it.
        st.toast(text.escape_markdown(outcome))
        _render_update_notes(notes)


def _render_unusable_runs() -> None:
    for name, error_message in resources.list_unusable_runs().items():
        with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
            text.render_alert(error_message)
            if st.button("Delete", key=f"delete_{name}"):
                _confirm_deletion(f"The folder {name} will be deleted.", partial(delete_run, name))


def _render_run_picker(entries: list[RunEntry]) -> RunEntry:
    entries_by_id = {entry.metadata.id: entry for entry in entries}
    labels = {
        run_id: f"{entries_by_id[run_id].metadata.dataset} · {label}"
        for run_id, label in sidebar.get_run_labels(entries).items()
    }
    open_id = query_state.get_value("run")
    default_id = open_id if open_id in labels else entries[0].metadata.id
    run_id = query_state.render_choice(st.selectbox, "Run", "manage", labels, default=default_id)
    return entries_by_id[run_id]


def _import_run(file: UploadedFile) -> str:
    entry, outcome = runs.import_run(*exports.read_zip(file, file.name))
    query_state.set_values(manage=entry.metadata.id)
    return outcome


def _run_action(action: Callable[[], str], notes: Sequence[Note] = ()) -> None:
    """Call `action`. Show its error in place, or rerun the page with its status message."""
    try:
        st.session_state["outcome"] = action(), notes
    except WhyRecError as error:
        text.render_alert(error)
    else:
        st.rerun()


@st.dialog("Delete for good?")
def _confirm_deletion(warning: str, delete: Callable[[], str]) -> None:
    text.render_text(f"{warning} This cannot be undone.")
    with st.container(horizontal=True):
        confirmed, cancelled = st.button("Yes, delete", type="primary"), st.button("Keep it")
    if confirmed:
        _run_action(lambda: _clear_deleted_selection(delete()))
    elif cancelled:
        st.rerun()


def _clear_deleted_selection(outcome: str) -> str:
    run_ids = {entry.metadata.id for entry in resources.list_entries()}
    if query_state.get_value("run") not in run_ids:
        query_state.select_values(dataset=None)
    return outcome


def _render_run_actions(entry: RunEntry) -> None:
    metadata = entry.metadata
    with st.container(horizontal=True):
        if st.button("Open", type="primary"):
            query_state.navigate_to("explain", dataset=metadata.dataset, run=metadata.id, tab=None)
        with (
            st.popover("Rename", disabled=entry.is_shipped),
            st.form(f"rename_{metadata.id}", border=False),
        ):
            name = st.text_input("Name", metadata.name, max_chars=run_index.MAX_LABEL_LENGTH)
            if st.form_submit_button("Save"):
                _run_action(partial(run_index.rename_run, metadata.id, name))
        export = st.popover("Export", key="export", on_change="rerun")
        if st.button("Delete", disabled=entry.is_shipped):
            version = snapshots.get_version_name(entry.snapshot)
            _confirm_deletion(
                f"The run “{format_run_title(metadata)}” will be deleted. Its data, {version}, "
                "stays until you delete it under Stored datasets.",
                partial(delete_run, metadata.id),
            )
    if export.open:
        with export:
            run = resources.open_entry(entry)
            terms = run.data.description.terms or "Share it only with people who may see that data."
            text.render_text(
                "The file contains all the data that this run was trained on.", "heading", terms
            )
            display.render_download_button(
                "Download the run with its data", run.to_zip, f"{metadata.id}.zip"
            )
    with st.expander("Update a sheet", key="update_expander", on_change="rerun"):
        try:
            _render_update_form(entry)
        except WhyRecError as error:
            text.render_alert(error)


def _render_update_form(entry: RunEntry) -> None:
    description = (
        "Newcomers are scored from their attributes. A blank cell keeps its value, and "
        f"{CLEAR_MARKER} removes it. This makes a new run; the one above stays."
    )
    text.render_text(description, "note")
    sides: tuple[Side, Side] = ("item", "user")
    side = st.radio("It is a sheet of", sides, format_func="{}s".format, horizontal=True)
    file = st.file_uploader("Sheet", list(SUFFIXES), key=f"sheet_{entry.metadata.id}")
    if not file:
        return
    run = resources.open_entry(entry)
    table, reading = upload.render_feature_table_upload(file, run.data.description, side)
    columns = _render_column_mapping(table, ["id", *run.data.get_table(side).columns])
    with reword_errors(corrections.rename_options_as_labels):
        notes = get_update_notes(
            run.data, update_feature_table(run.data, side, table, columns, reading)
        )
    _render_update_notes(notes)

    def create_updated_run() -> str:
        with st.spinner("Scoring with the new sheet…"):
            updated = run.with_sheet(side, table, columns, reading=reading)
        query_state.set_values(manage=updated.id)
        return f"Made the run “{updated.title}”, which is chosen below. Open it to use it."

    if st.button("Make the updated run", type="primary"):
        _run_action(create_updated_run, notes)


def _render_column_mapping(table: RawTable, fields: list[str]) -> dict[str, str]:
    mapping = {}
    with st.container(horizontal=True):
        for column in table.columns[:_MAX_MAPPED_COLUMNS]:
            label = text.escape_markdown(f"{column[:40]} is")
            mapping[column] = st.selectbox(
                label, fields, None, placeholder="Detected", width=160, key=f"field_of_{column}"
            )
    return {column: field for column, field in mapping.items() if field}


def _render_update_notes(notes: Sequence[Note]) -> None:
    rows = [
        (corrections.rename_options_as_labels(note.message), f"{note.rows:,}" if note.rows else "")
        for note in notes
    ]
    change_rows = [row for row, note in zip(rows, notes, strict=True) if note.kind != "warning"]
    if change_rows:
        text.render_table(pd.DataFrame(change_rows, columns=["What the sheet changes", "Rows"]))
    for note in notes:
        if note.kind == "warning":
            text.render_alert(note.message)


def _render_datasets() -> None:
    stored = snapshots.list_snapshots()
    if not stored:
        text.render_text("There are none.", "note")
    training_snapshots = {job.snapshot for job in list_jobs() if job.state == "running"}
    for snapshot in stored:
        version = snapshots.get_version_name(snapshot)
        run_count = len(find_dependent_runs(snapshot))
        with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
            label = snapshots.get_version_label(snapshot)
            text.render_text(f"{label}, with {format_count(run_count, 'run')}")
            if st.button("Delete", key=f"delete_{snapshot.name}"):
                warning = f"WhyRec's copy of {version} will be deleted"
                warning += f", and with it {format_count(run_count, 'run')}." if run_count else "."
                if is_training := snapshot in training_snapshots:
                    warning += " Its training will be cancelled."
                with_runs = bool(run_count) or is_training
                _confirm_deletion(warning, partial(delete_dataset, version, with_runs))
