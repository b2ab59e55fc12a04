"""Install the wheel and the git URL outside the checkout, and use each as a user would.

Each goes into a new environment. That reuses the libraries of the current environment,
unless `--fresh` asks for a full install of those too.
"""

import json
import os
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
import urllib.request
import venv
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
RENDER_SCRIPT = """
from streamlit.testing.v1 import AppTest
from whyrec.locations import get_app_root
assert get_app_root().name == "_app", get_app_root()
page = AppTest.from_file(str(get_app_root() / "pages" / "_shell.py"), default_timeout=120).run()
assert not page.exception and len(page.get("plotly_chart")) == 2
"""


def install_in_new_environment(source: str, directory: Path) -> Path:
    """Install `source` in a virtual environment at `directory`; return its scripts directory."""
    is_fresh = "--fresh" in sys.argv
    venv.create(directory, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", {"base": str(directory), "platbase": str(directory)})
    python = Path(paths["scripts"]) / "python"
    pip = [sys.executable, "-m", "pip", "--python", str(python), "install", "--quiet"]
    subprocess.run([*pip, source, *([] if is_fresh else ["--no-deps"])], check=True)
    if not is_fresh:
        (Path(paths["purelib"]) / "parent.pth").write_text(sysconfig.get_path("purelib"))
    return python.parent


def check_installation(scripts_directory: Path, directory: Path) -> None:
    process_options: dict[str, Any] = {
        "cwd": directory,
        "env": os.environ | {"WHYREC_HOME": str(directory / "home")},
    }
    whyrec = str(scripts_directory / "whyrec")
    pair = ["--user", "1", "--item", "129005"]
    output = subprocess.check_output(
        [whyrec, "explain", "groceries/gnna2", *pair, "--json"], **process_options
    )
    explanation = json.loads(output)
    total = explanation["base"] + sum(row["effect"] for row in explanation["contributions"])
    assert abs(total - explanation["output"]) < 1e-4
    subprocess.run(
        [scripts_directory / "python", "-c", RENDER_SCRIPT], check=True, **process_options
    )

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [whyrec, "app", "--no-browser", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **process_options) as server:
        try:
            wait_until_reachable(f"http://127.0.0.1:{port}/_stcore/health")
        finally:
            server.terminate()
        assert "Network URL" not in server.communicate()[0], "the wheel's config was not read"


def wait_until_reachable(url: str) -> None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(240):
        try:
            opener.open(url, timeout=5)
        except OSError:
            time.sleep(0.5)
        else:
            return
    raise TimeoutError(url)


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary_path:
        directory = Path(temporary_path)
        build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", temporary_path]
        subprocess.run([*build, str(ROOT)], check=True)
        sources = {"wheel": str(next(directory.glob("*.whl"))), "git": f"git+{ROOT.as_uri()}"}
        for name, source in sources.items():
            check_installation(install_in_new_environment(source, directory / name), directory)
            print(f"Installed from the {name}: the app serves, and explain works.")


if __name__ == "__main__":
    main()
