"""Set WhyRec up in `.venv`, and run it.

python start.py          open the app; options such as --port 8600 are passed on
python start.py test     run the tests; options are passed on to pytest
python start.py setup    the set-up alone, test tools included
"""

import hashlib
import os
import platform
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# Tests of one file share their trained runs, so each file stays in one worker.
TEST_ARGUMENTS = ("pytest", "-n", "auto", "--maxprocesses", "4", "--dist", "loadfile")
MIN_PYTHON_VERSION = (3, 14)


def run_python(*arguments: str) -> int:
    return subprocess.call([str(PYTHON), *arguments], cwd=ROOT)


def install_packages(*arguments: str) -> str:
    """Run pip and echo its standard error. Return that text if pip failed, and "" otherwise."""
    command = [str(PYTHON), "-m", "pip", "install", *arguments]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, errors="replace") as pip:
        messages = []
        for line in pip.stderr or ():
            print(line, end="", file=sys.stderr, flush=True)
            messages.append(line)
    return ("".join(messages) or "no message") if pip.returncode else ""


def diagnose_install_error(messages: str) -> str:
    """Return the cause of the failure in pip's `messages`, and its remedy."""
    if "No space left" in messages or "not enough space" in messages:
        return "The disk is full; PyTorch needs several GB. Make room, and run this again."
    if "Long Path" in messages or "WinError 206" in messages:
        return (
            "PyTorch's file paths are too long for Windows here. Move this directory to a short "
            r"path, such as C:\whyrec, or turn on long paths."
        )
    # Without a network, pip also ends by saying that no distribution matches.
    if "CERTIFICATE_VERIFY_FAILED" in messages:
        return "The package index's certificate is not trusted. Set PIP_CERT to your proxy's."
    if "connection broken by" in messages or "Read timed out" in messages:
        return "The package index could not be reached. Check the network, and run this again."
    if "No matching distribution found for torch" in messages:
        platform_name = f"Python {platform.python_version()} on {platform.platform(terse=True)}"
        return (
            f"PyTorch has no suitable build for {platform_name} ({platform.machine()}). Version "
            "2.15 runs with Python 3.14 and 3.15 on Linux, on Windows on x86-64, and on macOS 14 "
            "or later on Apple silicon."
        )
    if "Failed building wheel" in messages or "Failed to build" in messages:
        return (
            f"A library has no ready build for Python {platform.python_version()}, and could not "
            "be compiled. Delete .venv, and run this with Python 3.14."
        )
    return "pip's message above says why."


def set_up_environment(with_tests: bool) -> None:
    """Install only if the requirements changed, so that later starts need no network."""
    requirement_files = [ROOT / "requirements.txt", ROOT / "pyproject.toml"]
    requirements = b"".join(path.read_bytes() for path in requirement_files)
    digest = hashlib.sha256(requirements + bytes(ROOT)).hexdigest()
    stamp_path = ENVIRONMENT / "installed.txt"
    expected_stamp = f"{digest} test" if with_tests else digest
    if (
        PYTHON.exists()
        and stamp_path.exists()
        and stamp_path.read_text().startswith(expected_stamp)
    ):
        return
    print("Installing WhyRec into .venv; the first time takes a few minutes.", flush=True)
    if not PYTHON.exists() or run_python("-c", "import pip"):
        try:
            venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
        except (OSError, subprocess.CalledProcessError) as error:
            sys.exit(f"Could not make .venv: {error}. Debian and Ubuntu need python3-venv for it.")
    extras = ["-e", ".[test]"] if with_tests else []
    if output := install_packages("-r", "requirements.txt", *extras):
        sys.exit(f"The install failed. {diagnose_install_error(output)}")
    stamp_path.write_text(expected_stamp)


def main(arguments: list[str]) -> int:
    if sys.version_info < MIN_PYTHON_VERSION:
        sys.exit(f"WhyRec needs Python 3.14 or newer, and this is {sys.version.split()[0]}.")
    has_command = bool(arguments) and not arguments[0].startswith("-")
    command, *options = arguments if has_command else ["app", *arguments]
    if command not in ("app", "test", "setup") or options[:1] in (["-h"], ["--help"]):
        print(__doc__)
        return int(command != "app")
    set_up_environment(with_tests=command != "app")
    if command == "setup":
        return 0
    module_arguments = TEST_ARGUMENTS if command == "test" else ("whyrec", "app")
    return run_python("-m", *module_arguments, *options)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
