"""The baseline for click latency: a Streamlit page that only renders prebuilt figures."""

import json
import os
from pathlib import Path

import plotly.graph_objects as go
import streamlit as st

from whyrec.views.charts.report import PLOT_CONFIG

st.set_page_config(layout="wide")
state = st.session_state
state.setdefault("load_count", 0)
state.setdefault("show_count", 0)
if st.sidebar.button("Load"):
    specs = json.loads(Path(os.environ["READY_MADE"]).read_text("utf-8"))
    state["loaded_figures"] = [go.Figure(json.loads(spec)) for spec in specs]
    state["load_count"] += 1
if st.sidebar.button("Show"):
    state["visible_figures"] = state["loaded_figures"]
    state["show_count"] += 1
st.html(f'<h1 class="wr-title">{state["load_count"]} loaded, {state["show_count"]} shown</h1>')
for index, figure in enumerate(state.get("visible_figures", [])):
    st.plotly_chart(figure, key=f"plot_{state['show_count']}_{index}", config=PLOT_CONFIG)
