"""The upload form: the files, their roles, and the resulting dataset or error."""

from collections.abc import Callable
from functools import partial
from itertools import batched

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from whyrec.data.dataset import Dataset, Description, Side
from whyrec.errors import WhyRecError
from whyrec.ingest import limits
from whyrec.ingest.columns import Columns
from whyrec.ingest.draft import DatasetDraft
from whyrec.ingest.formats.files import DECOMPRESSORS, File, expand_archive, sanitize_file_name
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.formats.readers import SUFFIXES
from whyrec.ingest.saved_options import (
    format_options,
    load_options,
    load_update_options,
    report_carried_options,
)
from whyrec.ingest.sources import sample
from whyrec.store.library import iterate_descriptions_with_options
from whyrec.ui import corrections, display, query_state, text

_ROLE_LABELS = {
    "interactions": "interactions",
    "baskets": "a basket per row",
    **corrections.MATRIX_LABELS,
    "users": "users",
    "items": "items",
    "lookup": "more columns for another file",
    "ignore": "nothing to read",
}
_MAX_LISTED_FILES = 24

type PreviewRenderer = Callable[[Dataset], None]
"""Renders a dataset's summary and the button that stores it."""


def render_upload(render_preview: PreviewRenderer) -> Dataset | None:
    # The draft holds the files, because Streamlit clears an uploader that is not rendered.
    draft = st.session_state.setdefault("upload", DatasetDraft("The upload"))
    key = f"upload_{st.session_state.setdefault('upload_count', 0)}"

    def add_uploaded_files() -> None:
        st.session_state["upload_count"] += 1
        for file in st.session_state[key]:
            try:
                draft.add_files(expand_archive(File.from_bytes(file.name, file.getvalue())))
            except WhyRecError as error:
                st.session_state["upload_error"] = error

    types = [*SUFFIXES, ".zip", *DECOMPRESSORS]
    st.file_uploader("Files", types, True, key=key, on_change=add_uploaded_files)
    if error := st.session_state.pop("upload_error", None):
        text.render_alert(error)
    if draft.files:
        return render_draft(draft, render_preview)
    text.render_text(
        "One table of orders is enough: columns that describe the customer or the product become "
        "their attributes. You can also add sheets of users and items, or a zip of everything. "
        f"Up to {limits.MAX_ROWS:,} rows.",
        "note",
    )
    with st.container(horizontal=True):
        if st.button("Try a sample of orders"):
            draft.add_files([File.from_bytes(sample.FILE_NAME, sample.generate_orders_csv())])
            st.rerun()
        display.render_download_button(
            "Download the sample", sample.generate_orders_csv, sample.FILE_NAME, type="tertiary"
        )
    return None


def render_draft(draft: DatasetDraft, render_preview: PreviewRenderer) -> Dataset | None:
    """Render a control per option, and return the dataset unless it cannot be built yet."""
    files_area, result_area, columns_area = (st.container() for _ in range(3))
    data, error_message = None, ""
    try:
        with files_area:
            is_published = _render_files(draft)
        if not is_published:
            with columns_area:
                corrections.render_column_controls(draft)
        with st.spinner("Checking the data…"):
            data = draft.build_dataset()
    except WhyRecError as error:
        error_message = str(error)
    with result_area:
        if data:
            render_preview(data)
        else:
            text.render_alert(corrections.rename_options_as_labels(error_message))
    corrections.render_format_controls(draft, error_message)
    return data


def render_feature_table_upload(
    file: UploadedFile, description: Description, side: Side
) -> tuple[RawTable, Columns]:
    """Render the format controls of one uploaded table, and return it with their options."""
    saved = load_update_options(description, side, sanitize_file_name(file.name))
    draft_key, draft = st.session_state.get("sheet_draft", (None, None))
    if draft is None or draft_key != (file.file_id, side):
        draft = DatasetDraft("The sheet", [File.from_bytes(file.name, file.getvalue())], saved)
        st.session_state["sheet_draft"] = (file.file_id, side), draft
    for note in report_carried_options(file.name, description.name, saved, Columns()):
        text.render_text(corrections.rename_options_as_labels(note.message), "note")
    tables = draft.assign_roles().tables
    with st.container(horizontal=True):
        name = st.selectbox("Sheet to read", tables) if len(tables) > 1 else next(iter(tables))
        table = tables[name]
        corrections.render_header_row_input(draft, name, getattr(table, "header_row", None))
    corrections.render_format_controls(draft, is_single_table=True)
    if isinstance(table, WhyRecError):
        raise WhyRecError(corrections.rename_options_as_labels(str(table)))
    return table, draft.options


def _render_files(draft: DatasetDraft) -> bool:
    """Render the file list and the name. Return whether the files are read as published data."""
    with st.spinner("Reading the files…"):
        layout = draft.detect_known_layout()
        is_published = layout and draft.use_known_layout
        if not is_published:
            _render_carry_over(draft)
        assignment = None if is_published else draft.assign_roles()
    if layout and layout.known:
        label = text.escape_markdown(f"Read these files as {layout.known.title}")
        st.checkbox(label, **corrections.bind_attribute(draft, "use_known_layout"))
    if assignment:
        tables = assignment.tables
        names = sorted(tables, key=lambda name: not isinstance(tables[name], RawTable))
        for row in batched(names[:_MAX_LISTED_FILES], 2, strict=False):
            for cell, name in zip(st.columns(len(row)), row, strict=True):
                with cell, st.container(border=True, gap="xsmall"):
                    _render_file(draft, name, tables[name], assignment.roles[name])
    else:
        text.render_text(", ".join(file.name for file in draft.files[:_MAX_LISTED_FILES]), "note")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if assignment:
            binding = corrections.bind_attribute(draft, "name")
            st.text_input("Call this dataset", max_chars=60, width=320, **binding)
        st.button("Start again", type="tertiary", on_click=draft.reset)
    return assignment is None


def _render_carry_over(draft: DatasetDraft) -> None:
    """Apply the options of the draft's previous version, with a checkbox to discard them."""
    candidates = list(iterate_descriptions_with_options())
    previous = next((entry for entry in candidates if entry.name == draft.carried_from), None)
    if not (previous := previous or draft.find_previous_version(candidates)):
        return
    if draft.carried_from is None:
        draft.carry_over(previous)

    def set_enabled(is_enabled: bool) -> None:
        if is_enabled:
            draft.carry_over(previous)
        else:
            draft.options, draft.carried_from = Columns(), ""

    label = text.escape_markdown(f"Start from the choices made for {previous.name}")
    key = f"{draft.source}_carry_over"
    with st.container(gap="xxsmall"):
        st.checkbox(label, **query_state.bind_callback(key, bool(draft.carried_from), set_enabled))
        listing = format_options(load_options(previous))
        text.render_text(corrections.rename_options_as_labels(listing), "note")


def _render_file(
    draft: DatasetDraft, name: str, parsed: RawTable | WhyRecError, role: str | None
) -> None:
    table = parsed if isinstance(parsed, RawTable) else None
    with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
        text.render_text(name, "heading", f"{len(table.cells):,} rows" if table else "Not read")
        for file_name in {name, name.rpartition(": ")[0]} & {file.name for file in draft.files}:
            label = "Remove" if file_name == name else "Remove the workbook"
            remove = partial(draft.remove_file, file_name)
            st.button(label, f"remove_{name}", on_click=remove, type="tertiary")
    with st.container(horizontal=True):
        role = role if table or name in draft.options.roles else None
        corrections.render_select(
            draft, "roles", _ROLE_LABELS, role, name, width=250, placeholder="Choose"
        )
        if not table or table.schema_names is None:
            corrections.render_header_row_input(draft, name, table.header_row if table else None)
        if (table and table.legacy_encoding) or name in draft.options.encodings:
            corrections.render_encoding_input(draft, name, table.legacy_encoding if table else "")
    if table:
        preview = table.cells.head(3).map(lambda cell: cell[: limits.MAX_TEXT_LENGTH])
        st.dataframe(preview, hide_index=True)
    else:
        text.render_text(corrections.rename_options_as_labels(str(parsed)), "note")
