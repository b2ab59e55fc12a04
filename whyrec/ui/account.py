"""The signed-in account."""

import streamlit as st

from whyrec.server.sign_in import get_sign_in
from whyrec.ui import text


def require_role() -> None:
    """With sign-in, end the script unless Streamlit itself knows a viewer or an editor."""
    sign_in = get_sign_in()
    if sign_in and sign_in.get_role(st.user.to_dict()) is None:
        text.render_alert(f"This session is not signed in. Open the app at {sign_in.app_url}")
        st.stop()


def render_account() -> None:
    if sign_in := get_sign_in():
        with st.sidebar:
            role = sign_in.get_role(st.user.to_dict())
            text.render_text(f"Signed in as {st.user['email']} ({role})", "note")
            st.button("Sign out", on_click=st.logout, icon=":material/logout:", type="tertiary")
