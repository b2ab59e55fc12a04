"""The data source selector and the data report."""

from typing import Any

import pandas as pd
import streamlit as st

from whyrec.data.dataset import Dataset
from whyrec.ingest.draft import DatasetDraft
from whyrec.ingest.formats.files import list_files, sanitize_file_name
from whyrec.ingest.loading import get_default_name, resolve_source
from whyrec.ingest.report import summarize_dataset
from whyrec.ingest.sources.registry import KNOWN_DATASETS, is_downloaded
from whyrec.store.library import load_dataset
from whyrec.ui import display, manager, query_state, resources, text, upload
from whyrec.ui.corrections import rename_options_as_labels


def render_data_source() -> None:
    labels = {"upload": "Upload files", "known": "A known dataset"}
    if resources.get_access().is_local:
        labels["path"] = "A folder or zip on this computer"
    source = query_state.render_segments("Source", "source", labels)
    renderers = {"upload": upload.render_upload, "known": _render_known, "path": _render_path}
    if data := renderers[source](_render_preview):
        _render_report(_get_summary(data))


def _render_known(render_preview: upload.PreviewRenderer) -> Dataset | None:
    titles = {name: known.title for name, known in KNOWN_DATASETS.items()}
    name = query_state.render_choice(st.selectbox, "Known dataset", "known", titles)
    known = KNOWN_DATASETS[name]
    text.render_text(known.about, "text", f"Terms: {known.terms}")
    if not is_downloaded(name) and known.url is None:
        text.render_info(known.manual_instructions)
        return None
    if st.button("Load" if is_downloaded(name) else "Accept the terms and download"):
        with display.show_progress() as progress, st.spinner("Loading…"):
            st.session_state["loaded"] = {name: load_dataset(name, progress=progress)}
    if data := st.session_state.get("loaded", {}).get(name):
        render_preview(data)
    return data


def _render_path(render_preview: upload.PreviewRenderer) -> Dataset | None:
    previous_path, draft = st.session_state.get("path_draft", ("", None))
    with st.form("path", border=False):
        path_text = st.text_input("Path", previous_path).strip().strip('"')
        is_submitted = st.form_submit_button("Read")
    if is_submitted and path_text:
        with display.show_progress() as progress:
            path = resolve_source(path_text, progress)
        if draft is None or path_text != previous_path:
            draft = DatasetDraft(sanitize_file_name(path.name), name=get_default_name(path))
        draft.files = list_files(path)
        st.session_state["path_draft"] = path_text, draft
    return upload.render_draft(draft, render_preview) if draft and draft.files else None


def _get_summary(data: Dataset) -> dict[str, Any]:
    """Cache the summary of the current dataset across reruns."""
    if st.session_state.get("summary", (None,))[0] is not data:
        st.session_state["summary"] = data, summarize_dataset(data)
    return st.session_state["summary"][1]


def _render_preview(data: Dataset) -> None:
    summary = _get_summary(data)
    counts = ", ".join(f"{summary[key]:,} {key}" for key in ("users", "items", "interactions"))
    scale = "Ratings run from {:g} to {:g}.".format(*summary["scale"]) if summary["scale"] else ""
    text.render_text(f"What was read: {counts}", "heading", scale)
    for note in summary["warnings"]:
        text.render_alert(f"{note['table']}: {rename_options_as_labels(note['message'])}")
    for cell, (side, example) in zip(st.columns(2), summary["examples"].items(), strict=True):
        cell.container(border=True).html(_format_example(side, example))
    manager.render_store_button(data)


def _format_example(side: str, example: dict[str, Any]) -> str:
    attributes = example["attributes"].items()
    chips = [(f"{field}: {value}", side) for field, values in attributes for value in values]
    title = f"{example['name']} ({example['id']})" if example["name"] else example["id"]
    body = text.format_chips(chips) if chips else text.format_block("No attributes.", "note")
    return text.format_block(f"One {side}, as understood", "note") + text.format_block(title) + body


def _render_report(summary: dict[str, Any]) -> None:
    text.render_text("The data report", "heading")
    if summary["attributes"]:
        attributes = pd.DataFrame(summary["attributes"]).rename(columns=str.capitalize)
        text.render_table(attributes.assign(Commonest=attributes["Commonest"].str.join(", ")))
    rows = [
        (label, note["table"], rename_options_as_labels(note["message"]), note["rows"])
        for key, label in (("left_out", "Left out"), ("changed", "Changed"))
        for note in summary[key]
    ]
    if not rows:
        text.render_text("Nothing was left out.", "note")
        return
    notes = pd.DataFrame(rows, columns=["What happened", "Table", "Why", "Rows"])
    text.render_table(notes.assign(Rows=[f"{count:,}" if count else "" for count in notes["Rows"]]))
