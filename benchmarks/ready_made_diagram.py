"""The baseline for the Network page: a click only shows the other of two prebuilt diagrams."""

import os
from pathlib import Path

import streamlit as st

from whyrec.ui.diagram import mount_component

st.set_page_config(layout="wide")
state = st.session_state
if "trees" not in state:
    state["trees"] = Path(os.environ["READY_MADE"]).read_text("utf-8").split("\n")
st.html('<h1 class="wr-title">Ready-made</h1>')
mount_component(state["trees"][0], "diagram", state["trees"].reverse)
