"""Starts WhyRec: `streamlit run app.py`."""

from pathlib import Path

import streamlit as st

from whyrec.server.application import prepare_app_arguments

# Without an `st.App` in this file, a link to a page would run that page alone on a cold server.
app = st.App(Path(__file__).parent / "pages" / "_shell.py", **prepare_app_arguments())
