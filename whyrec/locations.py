"""The paths of the store and of the app's files."""

import os
import stat
from contextlib import suppress
from pathlib import Path

import platformdirs

PathArgument = str | os.PathLike[str]
STORE_SUBDIRECTORIES = ("runs", "datasets", "jobs", "downloads")


def get_store_directory() -> Path:
    """Return the directory of the user's runs, datasets and downloads."""
    path = os.environ.get("WHYREC_HOME") or platformdirs.user_data_dir("whyrec", False)
    return Path(path).expanduser().resolve()


def restrict_store_permissions() -> None:
    """Remove group and other permissions; from the root only if it has no unrelated entries."""
    with suppress(OSError):
        entries = list(get_store_directory().iterdir())
        directories = [path for path in entries if path.name in STORE_SUBDIRECTORIES]
        if directories and directories == entries:
            directories.append(get_store_directory())
        for directory in directories:
            mode = stat.S_IMODE(directory.stat().st_mode)
            if mode & (stat.S_IRWXG | stat.S_IRWXO):
                directory.chmod(mode & stat.S_IRWXU)


def get_app_root() -> Path:
    """Return the directory of `app.py`, `pages/` and `assets/`, in a checkout or in the wheel."""
    package = Path(__file__).resolve().parent
    return package.parent if (package.parent / "pages" / "_shell.py").exists() else package / "_app"
