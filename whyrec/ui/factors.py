"""The form that imports an externally trained model as factors or as an item similarity matrix."""

import pandas as pd
import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from whyrec.data.dataset import Side
from whyrec.errors import WhyRecError
from whyrec.factors import from_factors
from whyrec.ingest.formats.tables import read_table
from whyrec.ingest.pair_table import read_pair_table
from whyrec.item_similarity import from_item_similarity
from whyrec.models.factors.tables import read_factor_table
from whyrec.store.run_index import MAX_LABEL_LENGTH
from whyrec.store.titles import format_run_title
from whyrec.ui import query_state, text, training
from whyrec.ui.file_input import render_file_input

_MODEL_KINDS = {
    "factors": (
        "Factors, as from ALS, BPR, LightFM or a two-tower model",
        "A file for users and one for items, each with a column of ids and then the numbers.",
    ),
    "item-similarity": (
        "An item-to-item matrix, as from item-kNN, EASE or SLIM",
        "A row per past item and a column per target item; or the three columns past item, "
        "target item and weight.",
    ),
}


def render_form() -> None:
    text.render_text(
        "Do you have a model already?",
        "heading",
        "Add the data that it was trained on under “Choose data” first. Then upload its weights.",
    )
    kind = st.radio(
        "The model is",
        _MODEL_KINDS,
        format_func=lambda kind: _MODEL_KINDS[kind][0],
        captions=[caption for _, caption in _MODEL_KINDS.values()],
        key="external_model_kind",
        persist_state="session",
    )
    dataset_cell, name_cell = st.columns(2)
    with dataset_cell:
        dataset_key = training.render_dataset_picker()
    name = name_cell.text_input(
        "Call this model",
        max_chars=MAX_LABEL_LENGTH,
        placeholder="Optional",
        key="external_model_name",
        persist_state="session",
    )
    labels = {"item_similarity": "Similarity matrix"}
    if kind == "factors":
        labels = {"user_factors": "User factors", "item_factors": "Item factors"}
    *model_cells, holdout_cell = st.columns(len(labels) + 1)
    files = []
    for cell, (key, label) in zip(model_cells, labels.items(), strict=True):
        with cell:
            if file := render_file_input(label, key):
                files.append(file)
    with holdout_cell:
        help_text = "Columns user_id and item_id. Accuracy is measured on these pairs alone."
        holdout_file = render_file_input("Pairs that it never saw (optional)", "holdout", help_text)
    if st.button("Add this model", type="primary", disabled=len(files) < len(labels)):
        st.session_state["imported_run"] = None
        with st.spinner("Reading the model…"):
            data = training.get_dataset(dataset_key, False)
            held_out = read_pair_table(holdout_file) if holdout_file else None
            if kind == "factors":
                users, items = _read_factors("user", files[0]), _read_factors("item", files[1])
                run = from_factors(users, items, data, held_out, name)
            else:
                run = from_item_similarity(files[0], data, held_out, name)
        if run.context.directory is None:
            raise WhyRecError("The store is not writable, so the model was not added.")
        st.session_state["imported_run"] = run.context.metadata
    _render_result()


def _read_factors(side: Side, file: UploadedFile) -> pd.DataFrame:
    return read_factor_table(side, read_table(file.name, file.getvalue()))


def _render_result() -> None:
    metadata = st.session_state.get("imported_run")
    if metadata is None:
        return
    text.render_info(f"Added “{format_run_title(metadata)}” to the runs on {metadata.dataset}.")
    for note in metadata.findings["unmatched"]:
        text.render_alert(note)
    if st.button("See it explain"):
        st.session_state["imported_run"] = None
        query_state.navigate_to("explain", dataset=metadata.dataset, run=metadata.id, tab=None)
