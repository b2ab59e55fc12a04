"""Benchmark results: stored as JSON, and written into marked sections of the docs."""

import json
import os
import platform
import re
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
Rows = list[dict[str, Any]]
FILES = {
    "ml-100k": "ml-100k.zip",
    "ml-1m": "ml-1m.zip",
    "book-crossing": "book-crossing.zip",
    "book-crossing-core": "book-crossing-core.zip",
}


def resolve_source(name: str) -> str:
    """Return the archive's path in WHYREC_TEST_DATA, or `name` if it must be downloaded."""
    path = Path(os.environ.get("WHYREC_TEST_DATA", "")) / FILES.get(name, "none")
    return str(path) if path.is_file() else name


def measure_seconds(function: Callable[[], object], repeats: int = 1) -> float:
    """Return the median wall-clock time of `function`."""
    times = []
    for _ in range(repeats):
        start_time = time.perf_counter()
        function()
        times.append(time.perf_counter() - start_time)
    return median(times)


def format_duration(value: float) -> str:
    return f"{value * 1e3:.0f} ms" if value < 0.9995 else f"{value:.1f} s"


def describe_machine() -> str:
    system = f"{platform.machine()} {platform.system()}"
    return f"{os.cpu_count()} cores, {system}, Python {platform.python_version()}"


def read_results(name: str) -> dict[str, Any]:
    path = ROOT / "benchmarks" / "results" / f"{name}.json"
    return json.loads(path.read_text("utf-8")) if path.exists() else {}


def write_results(name: str, results: Mapping[str, Any]) -> None:
    path = ROOT / "benchmarks" / "results" / f"{name}.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(results, indent=1, ensure_ascii=False) + "\n", "utf-8")


def format_markdown_table(rows: Sequence[Mapping[str, Any]]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns), *([row.get(c, "") for c in columns] for row in rows)]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def replace_docs_section(page: str, marker: str, text: str) -> None:
    """Replace the text between `<!-- marker -->` and `<!-- end -->` in a docs page."""
    path = ROOT / "docs" / page
    pattern = re.compile(rf"(<!-- {marker} -->\n).*?(<!-- end -->)", re.DOTALL)
    path.write_text(
        pattern.sub(lambda m: f"{m[1]}{text}\n{m[2]}", path.read_text("utf-8")), "utf-8"
    )
