"""Times against an earlier release, whose checkout is in WHYREC_RELEASE."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks.report import ROOT, Rows, format_duration, resolve_source

# The first stage depends on the weights, so these runs are trained, though briefly.
RETRIEVAL_CASES = {
    "a list on Book-Crossing's 340,549 books": ("single", "book-crossing", 3),
    "all lists of MovieLens 1M": ("all", "ml-1m", 4),
}
_TRAINING_CODE = """
import sys, whyrec
config = {"epochs": int(sys.argv[2]), "refit": False}
whyrec.train(sys.argv[1], config=config, store=False).save(sys.argv[3])
"""


def _run_python(checkout: Path, *arguments: str) -> str:
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    command = [sys.executable, "-P", *arguments]
    return subprocess.run(
        command, env=environment, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def _run_probe(case: str, run_name: str) -> list[dict[str, Any]]:
    """The probe's results in the earlier checkout, and in this one."""
    probe = str(ROOT / "benchmarks" / "release_probe.py"), case, run_name
    checkouts = Path(os.environ["WHYREC_RELEASE"]), ROOT
    return [json.loads(_run_python(checkout, *probe)) for checkout in checkouts]


def measure_retrieval() -> Rows:
    """Compare with the earlier checkout, which scores every item.

    That checkout trains the runs, so that both can open them. WHYREC_HOME keeps them.
    """
    release, rows = Path(os.environ["WHYREC_RELEASE"]), []
    for title, (case, dataset, epochs) in RETRIEVAL_CASES.items():
        directory = Path(os.environ["WHYREC_HOME"]) / f"retrieval-{dataset}"
        if not directory.exists():
            arguments = resolve_source(dataset), str(epochs), str(directory)
            _run_python(release, "-c", _TRAINING_CODE, *arguments)
        exact, current = _run_probe(case, str(directory))
        recall = len(set(exact["entries"]) & set(current["entries"])) / len(exact["entries"])
        row: dict[str, Any] = {
            "GNN-A²": title,
            "every item scored": format_duration(exact["seconds"]),
            "with retrieval": format_duration(current["seconds"]),
            "ratio": f"{exact['seconds'] / current['seconds']:.1f}",
            "recall": f"{recall:.2%} of {len(exact['entries']):,}",
        }
        if "first" in current:
            row["the first list, with the check"] = format_duration(current["first"])
        rows.append(row)
    return rows


def measure_explanations() -> Rows:
    """On the demo's shipped runs, which have the same weights in both checkouts."""
    rows = []
    for run_name in ("groceries/gnna2", "groceries/lnnsr"):
        earlier, current = _run_probe("explanations", run_name)
        rows += [
            {
                "run": run_name,
                "task": task,
                "0.2.0": format_duration(earlier[task]),
                "now": format_duration(seconds),
                "times as fast": f"{earlier[task] / seconds:.2f}",
            }
            for task, seconds in current.items()
        ]
    return rows
