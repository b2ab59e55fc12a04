"""Measures the time and memory to load one large order table."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.report import ROOT, Rows, format_duration
from whyrec.ingest.loading import load_dataset

ROW_COUNT, USER_COUNT, ITEM_COUNT = 10_000_000, 500_000, 50_000
_CHUNK_ROWS = 1_000_000
_CARDINALITIES = {
    "user": {"Tier": 3, "Region": 12, "City": 800, "Household": 5, "Channel": 4},
    "item": {"Aisle": 40, "Brand": 2_000, "Colour": 15, "Size": 6, "Origin": 30},
}
"""The number of distinct values of each attribute."""


def write_orders(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        for start in range(0, rows, _CHUNK_ROWS):
            count = min(_CHUNK_ROWS, rows - start)
            ids = {
                "user": rng.integers(USER_COUNT, size=count),
                "item": (ITEM_COUNT * rng.random(count) ** 3).astype(int),
            }
            seconds = 1_700_000_000 + 3 * (start + np.arange(count))
            columns = {"Order Date": pa.array(seconds, pa.timestamp("s"))}
            for side, noun in (("user", "Customer"), ("item", "Product")):
                columns[f"{noun} ID"] = _format_labels(noun[0], ids[side])
                for field, values in _CARDINALITIES[side].items():
                    columns[field] = _format_labels(
                        f"{field.lower()} ", ids[side] * 7919 // 13 % values
                    )
            columns["Quantity"] = pa.array(rng.choice([1, 1, 2, 3] * 12 + [-1], count))
            options = pyarrow.csv.WriteOptions(include_header=not start, quoting_style="none")
            pyarrow.csv.write_csv(pa.table(columns), file, options)


def _format_labels(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pa.array([f"{prefix}{number}" for number in range(numbers.max() + 1)]).take(numbers)


def measure_order_table(rows: int = ROW_COUNT) -> Rows:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "orders.csv"
        write_orders(path, rows)
        command = [sys.executable, "-m", "benchmarks.reading", str(path)]
        result = json.loads(subprocess.check_output(command, cwd=ROOT))
        size = path.stat().st_size
    return [
        {
            "rows": f"{rows:,}",
            "file": f"{size / 1e9:.1f} GB",
            "attributes result": result["attributes"],
            "time": format_duration(result["seconds"]),
            "CPU time": format_duration(result["cpu"]),
            "peak memory": f"{result['bytes'] / 1e9:.1f} GB",
        }
    ]


def _measure_loading(path: str) -> dict[str, float]:
    started = time.perf_counter()
    data = load_dataset(path)
    # Linux counts the peak in kibibytes, and macOS in bytes.
    unit = 1 if sys.platform == "darwin" else 1024
    return {
        "seconds": time.perf_counter() - started,
        "cpu": time.process_time(),
        "bytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit,
        "attributes": len(data.get_fields("user")) + len(data.get_fields("item")),
    }


if __name__ == "__main__":
    print(json.dumps(_measure_loading(sys.argv[1])))
