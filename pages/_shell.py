"""The entry script: navigation, sidebar and query state around the selected page."""

import streamlit as st

from whyrec.errors import WhyRecError
from whyrec.locations import get_app_root
from whyrec.server.warm_up import import_libraries

PAGES = {
    "explain": "Explain",
    "network": "Network",
    "recommend": "Recommend",
    "what_if": "What if",
    "served": "Served",
    "audit": "Audit",
    "compare": "Compare",
    "overview": "Overview",
    "gallery": "Gallery",
    "data": "Data and training",
}

assets = get_app_root() / "assets"
st.set_page_config("WhyRec", str(assets / "icon.svg"), "wide", initial_sidebar_state=280)
st.logo(str(assets / "logo.svg"), size="large", icon_image=str(assets / "icon.svg"))
st.html(assets / "style.css")
with st.container(key="script"):
    script = (assets / "app.js").read_text("utf-8")
    st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)
page = st.navigation(
    [
        st.Page(
            f"{name}_page.py",
            title=title,
            url_path=name.replace("_", "-"),
            default=name == "explain",
        )
        for name, title in PAGES.items()
    ],
    position="top",
)
with st.spinner("Starting WhyRec…"):
    import_libraries()

from whyrec.ui import (  # noqa: E402
    account,
    movielens_setup,
    query_state,
    sidebar,
    text,
    view_mode,
)

account.require_role()
query_state.read_url()
if view_mode.is_stakeholder():
    st.html(assets / "stakeholder.css")
with st.container():
    has_data = sidebar.render_sidebar()
    account.render_account()
query_state.write_url()
try:
    if has_data:
        page.run()
    else:
        movielens_setup.render_page()
except WhyRecError as error:
    text.render_alert(error)
query_state.write_url()
