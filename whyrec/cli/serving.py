"""`whyrec app`."""

import os
import runpy
import sys
from argparse import Namespace
from pathlib import Path

from whyrec.errors import WhyRecError
from whyrec.locations import get_app_root
from whyrec.server import access
from whyrec.server.sign_in import SIGN_IN_VARIABLE, get_sign_in
from whyrec.server.validation import validate_deployment

_MAX_PORT = 2**16 - 1
_WILDCARD_ADDRESSES = ("0.0.0.0", "::")


def handle_app(options: Namespace) -> None:
    if not 0 <= (options.port or 0) <= _MAX_PORT:
        raise WhyRecError(f"--port must be from 1 to {_MAX_PORT}, not {options.port}.")
    _export_variables(options)
    if not all(name.strip(", ") for name in options.dataset):
        raise WhyRecError("--dataset needs the name of a dataset.")
    if options.model:
        from whyrec.wrapping import load_run_from_script

        # The app runs in this process, so the file runs once, and its errors are reported now.
        load_run_from_script(os.environ[access.MODEL_FILE_VARIABLE])
    sign_in = get_sign_in()
    base_path = options.base_path or (sign_in.base_path if sign_in else "")
    # The app validates too, but only after Streamlit has printed its URL.
    validate_deployment(options.address or "127.0.0.1", base_path)
    settings = {
        "server.port": options.port,
        "server.address": options.address,
        "server.baseUrlPath": base_path,
        "server.headless": options.no_browser,
        "browser.serverAddress": options.address not in _WILDCARD_ADDRESSES and options.address,
    }
    flags = [f"--{key}={value}" for key, value in settings.items() if value]
    flags += [f"--server.allowedHosts={host}" for host in options.host_name]
    sys.argv = ["streamlit", "run", str(get_app_root() / "app.py"), *flags]
    runpy.run_module("streamlit", run_name="__main__")


def _export_variables(options: Namespace) -> None:
    variables = {
        access.DATASETS_VARIABLE: ",".join(options.dataset),
        access.ALLOW_CHANGES_VARIABLE: options.allow_changes and "1",
        access.PROXY_SIGN_IN_VARIABLE: options.proxy_sign_in and "1",
        access.MODEL_FILE_VARIABLE: options.model and _resolve_path(options.model),
        SIGN_IN_VARIABLE: options.sign_in and _resolve_path(options.sign_in),
    }
    os.environ.update({name: value for name, value in variables.items() if value})


def _resolve_path(path: str) -> str:
    return str(Path(path).expanduser().resolve())
