"""A file input that keeps its file across tab and page changes."""

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from whyrec.ingest.formats.readers import SUFFIXES
from whyrec.ui import text


def render_file_input(label: str, key: str, help_text: str | None = None) -> UploadedFile | None:
    """An uploader of one table, or a removable chip for the file that was uploaded under `key`.

    Streamlit discards an uploader's file in any run that does not render the uploader, so the
    file is moved to the session state.
    """
    file_key, uploader_key = f"file_{key}", f"uploader_{key}"

    def store_file(file: UploadedFile | None) -> None:
        st.session_state[file_key] = file

    file = st.session_state.get(file_key)
    if file is None:
        st.file_uploader(
            label,
            list(SUFFIXES),
            key=uploader_key,
            help=help_text,
            on_change=lambda: store_file(st.session_state[uploader_key]),
        )
        return None
    with st.container(gap="xxsmall"):
        text.render_text(label, "label")
        file_name = text.escape_markdown(file.name)
        st.button(
            file_name,
            key=f"drop_{file_key}",
            on_click=store_file,
            args=(None,),
            icon=":material/close:",
        )
    return file
