"""Sets Streamlit's options consistently, however the server was started."""

import sys
import tomllib
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from streamlit import config

from whyrec.errors import WhyRecError
from whyrec.locations import get_app_root
from whyrec.server import access
from whyrec.server.sign_in import get_sign_in
from whyrec.server.validation import validate_deployment


def configure_streamlit() -> None:
    """Call this before creating the app. It exits the process if the options are unsafe."""
    config_text = (get_app_root() / ".streamlit/config.toml").read_text("utf-8")
    defaults = dict(_flatten_options(tomllib.loads(config_text)))
    # Another server, such as uvicorn, binds its own address and does not find config.toml.
    is_streamlit_run = "streamlit.web.cli" in sys.modules
    if not is_streamlit_run:
        for key, value in defaults.items():
            if not config.is_manually_set(key):
                config.set_option(key, value)
        config.set_option("server.address", None)
        config.set_option("browser.gatherUsageStats", False)

    address = config.get_option("server.address")
    try:
        validate_deployment(address, config.get_option("server.baseUrlPath"))
    except WhyRecError as error:
        sys.exit(f"whyrec: {error}")

    # The default hosts stop DNS rebinding against a private app. A shared app has other names.
    loopback_hosts = defaults["server.allowedHosts"]
    if config.get_option("server.allowedHosts") != loopback_hosts:
        return
    is_public = is_streamlit_run and not access.is_loopback(address)
    if sign_in := get_sign_in():
        public_host = urlsplit(sign_in.app_url).hostname
        config.set_option("server.allowedHosts", [*loopback_hosts, public_host])
    elif is_public or not access.resolve_access(address).may_change:
        config.set_option("server.allowedHosts", ["*"])


def _flatten_options(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten_options(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
