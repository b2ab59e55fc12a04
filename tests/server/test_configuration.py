"""Streamlit's options for each way to start. They are global, so each case gets a process."""

import json
import os
import subprocess
import sys

import pytest

from whyrec.locations import get_app_root

# The script starts no server, and Streamlit's address lookups are mocks.
SCRIPT = """
import json, sys
from unittest import mock
from streamlit import config, net_util
lookup = net_util.get_internal_ip = net_util.get_external_ip = mock.Mock(return_value=None)
if sys.argv[1:]:
    # What `streamlit run app.py --server.address ADDRESS` does before it imports the app.
    import streamlit.web.cli
    from streamlit.web.bootstrap import _print_url
    config._main_script_path = sys.argv[2]
    config.get_config_options(True, {"server.address": sys.argv[1], "server.headless": True})
    _print_url(False)
import app
from streamlit.web.server.starlette.starlette_websocket import is_host_allowed
from whyrec.server.access import resolve_access
print(json.dumps({
    "may_change": resolve_access(config.get_option("server.address")).may_change,
    "allows_any_host": is_host_allowed("recs.example.org"),
    "contacts_outside": lookup.called or config.get_option("browser.gatherUsageStats"),
}))
"""


def import_app(directory, address, **variables):
    arguments = [address, str(get_app_root() / "app.py")] if address else []
    environment = os.environ | {"PYTHONPATH": str(get_app_root())} | variables
    command = [sys.executable, "-c", SCRIPT, *arguments]
    return subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("address", "variables", "may_change", "allows_any_host"),
    [
        ("127.0.0.1", {}, True, False),
        ("0.0.0.0", {}, False, True),
        (None, {"STREAMLIT_SERVER_ADDRESS": "127.0.0.1"}, False, True),
        (None, {"WHYREC_ALLOW_CHANGES": "1", "WHYREC_PROXY_SIGN_IN": "1"}, True, False),
    ],
)
def test_options_fail_closed(tmp_path, address, variables, may_change, allows_any_host):
    output = import_app(tmp_path, address, **variables).stdout
    expected = {"may_change": may_change, "allows_any_host": allows_any_host}
    assert json.loads(output.splitlines()[-1]) == expected | {"contacts_outside": False}


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"WHYREC_DATASETS": "shop"}, "whyrec: No run is on a dataset called 'shop'."),
        ({"WHYREC_ALLOW_CHANGES": "1"}, "whyrec: --allow-changes would show private data"),
    ],
)
def test_invalid_deployment_exits_with_one_line(tmp_path, home, variables, message):
    process = import_app(tmp_path, None, **variables)
    assert process.returncode == 1
    assert process.stderr.startswith(message) and process.stderr.count("\n") == 1
