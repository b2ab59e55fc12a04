"""Writes the sign-in file of docs/sharing.md, so that tests use the documented format."""

import re

from whyrec.locations import get_app_root

API_TOKEN = "a-token-for-the-tests"
EDITOR, VIEWER, STRANGER = "ana@example.org", "ben@example.org", "eve@example.net"


def write_sign_in_file(directory, app_url, provider_url="http://127.0.0.1:1"):
    guide = (get_app_root() / "docs" / "sharing.md").read_text("utf-8")
    text = re.search(r"```toml\n(.*?)```", guide, re.DOTALL)[1]
    text = text.replace("https://recs.example.org/whyrec/", app_url)
    text = text.replace("https://login.example.org", provider_url)
    text = text.replace("RANDOM-1", "a-cookie-secret-for-the-tests").replace("RANDOM-2", API_TOKEN)
    path = directory / "sign-in.toml"
    path.write_text(text)
    return path
