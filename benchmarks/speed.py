"""Reproduce docs/speed.md, on a quiet machine: `python -m benchmarks.speed [PART ...]`."""

import argparse
import os
import tempfile
from importlib import import_module

from benchmarks import report

# Per part: its module and function.
PARTS = {
    "effects": ("shapley", "measure_demo"),
    "explanations": ("release", "measure_explanations"),
    "many-players": ("shapley", "measure_many_players"),
    "lightgbm": ("shapley", "measure_lightgbm"),
    "gnna2-training": ("training", "measure_gnna2_throughput"),
    "lnnsr-training": ("training", "measure_lnnsr_convergence"),
    "growth": ("training", "measure_epoch_growth"),
    "reading": ("reading", "measure_order_table"),
    "api": ("features", "measure_python_api"),
    "cli": ("features", "measure_commands"),
    "http-routes": ("http_api", "measure_routes"),
    "http-load": ("http_api", "measure_mixed_load"),
    "retrieval": ("release", "measure_retrieval"),
    "genres": ("lists", "measure_genres"),
    "list-pages": ("lists", "measure_pages"),
    "pages": ("clicks", "measure_pages"),
    "other-pages": ("clicks", "measure_other_pages"),
    "film-pages": ("clicks", "measure_movielens_pages"),
    "large-pages": ("clicks", "measure_large_pages"),
    "demo-clicks": ("clicks", "measure_demo_clicks"),
    "clicks": ("clicks", "measure_clicks"),
    "catalogue-clicks": ("clicks", "measure_catalogue_clicks"),
    "large-clicks": ("clicks", "measure_large_clicks"),
    "network": ("network", "measure_network"),
    "cold-start": ("clicks", "measure_cold_start"),
    "films": ("clicks", "measure_movielens_setup"),
    "crowd": ("clicks", "measure_concurrent_sessions"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument(
        "--store", help="keep the benchmark's runs in this directory, to reuse them"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["WHYREC_HOME"] = options.store or temporary_directory
        for part in options.parts or PARTS:
            module, function = PARTS[part]
            rows = getattr(import_module(f"benchmarks.{module}"), function)()
            print(f"{part}\n{report.format_markdown_table(rows)}\n", flush=True)
            report.replace_docs_section("speed.md", part, report.format_markdown_table(rows))
    report.replace_docs_section("speed.md", "machine", f"Measured on {report.describe_machine()}.")


if __name__ == "__main__":
    main()
