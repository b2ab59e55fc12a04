"""Reproduce docs/results.md: `python -m benchmarks.accuracy [STUDY ...]`.

A run whose id is in the results file is not trained again, and an interrupted study resumes from
the store.
"""

import argparse
from functools import cache
from statistics import fmean, stdev
from typing import Any, NamedTuple

import numpy as np

from benchmarks import report
from whyrec.cli.terminal import open_progress_bar
from whyrec.data.dataset import Dataset
from whyrec.evaluation.metrics import METRIC_LABELS
from whyrec.models.registry import MODELS
from whyrec.run import load_run
from whyrec.store import run_index
from whyrec.store.library import load_dataset
from whyrec.store.run_index import RunEntry
from whyrec.store.titles import get_published_metrics
from whyrec.training.sweep import TrainingRequest, run_sweep
from whyrec.training.trainer import compute_plan_id

THREE_SEEDS, ONE_SEED = range(3), range(1)
SAMPLED_METRICS = ("auc", "ndcg@5", "ndcg@10", "log_loss", "ece")
CATALOGUE_METRICS = ("recall@10", "catalogue_ndcg@10")
RANKING_METRICS = (*CATALOGUE_METRICS, *SAMPLED_METRICS)
RATING_METRICS, TOP_K_METRICS = ("rmse", "mae"), ("recall@10", "mrr@10", "hr@10")
HYBRID_METRICS = (*CATALOGUE_METRICS, "auc")


class Study(NamedTuple):
    dataset: str
    metrics: tuple[str, ...]
    requests: list[TrainingRequest]


def build_requests(
    *names: str, seeds: range = ONE_SEED, task: str | None = None, **settings: Any
) -> list[TrainingRequest]:
    """Each of `names` is MODEL or MODEL/VARIANT."""
    requests = []
    for name in names:
        model, _, variant = name.partition("/")
        requests += [TrainingRequest(model, variant or "full", s, task, settings) for s in seeds]
    return requests


def _build_hybrid_study(dataset: str, split: str, seeds: range, *references: str) -> Study:
    """`seeds` applies to the hybrids. EASE and popularity are deterministic."""
    options: dict[str, Any] = {"task": "ranking", "split": split}
    requests = build_requests("ease", "popularity", *references, **options)
    requests += build_requests("gnna2/hybrid", "lnnsr/hybrid", seeds=seeds, **options)
    return Study(dataset, HYBRID_METRICS, requests)


def _build_cold_start_study(split: str) -> Study:
    requests = build_requests("gnna2", "lnnsr", "fm", "popularity", task="ranking", split=split)
    return Study("ml-100k", SAMPLED_METRICS, requests)


def _build_dimension_requests(model: str) -> list[TrainingRequest]:
    return [request for dim in (8, 16, 64) for request in build_requests(model, dim=dim)]


_BIASES = build_requests("mf", task="rating", dim=0)
_TOP_K = build_requests("lnnsr", "popularity", "ease", task="ranking", split="random")

STUDIES = {
    "ml-100k-hybrid": _build_hybrid_study("ml-100k", "per-user", THREE_SEEDS, "gnna2", "lnnsr"),
    "ml-1m-hybrid": _build_hybrid_study("ml-1m", "per-user", ONE_SEED, "gnna2"),
    "books-hybrid": _build_hybrid_study("book-crossing", "random", ONE_SEED, "lnnsr"),
    "ml-1m-ranking": Study("ml-1m", RANKING_METRICS, [
        *build_requests("gnna2", seeds=THREE_SEEDS),
        *build_requests("gnna2/no-attention", "gnna2/no-fusion", "gnna2/no-broad"),
        # Plain Adam converges slowly, so it gets 50% more epochs than `full`.
        *build_requests("gnna2/paper", epochs=12),
        *build_requests("fm", seeds=THREE_SEEDS), *build_requests("fm", neighbour_ids=False),
        *build_requests("mf", "popularity"),
    ]),
    "ml-1m-rating": Study("ml-1m", RATING_METRICS, [
        *build_requests("lnnsr", seeds=THREE_SEEDS),
        *build_requests("lnnsr/no-user-attributes", "lnnsr/no-item-attributes"),
        *build_requests("lnnsr/even-granularity", "lnnsr/paper"),
        *build_requests("mf", task="rating"), *build_requests("mf", task="rating", decay=0.4),
        *_BIASES,
    ]),
    "ml-1m-top-10": Study("ml-1m", TOP_K_METRICS, _TOP_K),
    # This subset is read as plain files, so its protocol must be explicit.
    "books-ranking": Study("book-crossing-core", RANKING_METRICS, [
        *build_requests("gnna2", "fm", "popularity", split="per-user"),
        *build_requests("fm", neighbour_ids=False, split="per-user"),
    ]),
    "books-rating": Study("book-crossing", RATING_METRICS, [
        *build_requests("lnnsr", seeds=THREE_SEEDS), *build_requests("mf", task="rating"), *_BIASES,
    ]),
    "books-top-10": Study("book-crossing", TOP_K_METRICS, _TOP_K),
    "ml-100k-ranking": Study("ml-100k", RANKING_METRICS, [
        *build_requests("gnna2", "gnna2/sum-update", "gnna2/mlp-update", "gnna2/depth-0"),
        *build_requests("gnna2/depth-2", "gnna2/depth-3", "gnna2/paper"),
        *_build_dimension_requests("gnna2"), *build_requests("gnna2", neighbour_ids=False),
        *build_requests("lnnsr", task="ranking", split="per-user"),
        *build_requests("fm"), *build_requests("fm", neighbour_ids=False),
        *build_requests("mf", "gmcf", "popularity"),
    ]),
    "ml-100k-rating": Study("ml-100k", RATING_METRICS, [
        *build_requests("lnnsr"), *_build_dimension_requests("lnnsr"),
        *build_requests("lnnsr", neighbour_ids=False), *build_requests("lnnsr/hybrid"),
        *build_requests("fm", "mf", "ease", task="rating"), *_BIASES,
    ]),
    "new-users": _build_cold_start_study("new-users"),
    "new-items": _build_cold_start_study("new-items"),
}  # fmt: skip


@cache
def get_dataset(name: str) -> Dataset:
    return load_dataset(report.resolve_source(name))


def summarize_run(entry: RunEntry, with_mechanisms: bool) -> dict[str, Any]:
    metadata = entry.metadata
    overrides = {name: value for name, value in metadata.asked.items() if name != "split"}
    title_parts = [MODELS[metadata.model].title, metadata.variant]
    title_parts += [f"{name}={value}" for name, value in overrides.items()]
    is_biases = metadata.model == "mf" and not metadata.settings["dim"]
    summary = {
        "run": "Biases only" if is_biases else " ".join(p for p in title_parts if p != "full"),
        "seed": metadata.seed,
        "metrics": {name: round(value, 5) for name, value in metadata.metrics.items()},
        "paper": {} if "neighbour_ids" in overrides else get_published_metrics(metadata),
    }
    is_reference = (metadata.variant == "full" and not overrides) or metadata.variant == "paper"
    if with_mechanisms and metadata.model == "gnna2" and is_reference and not metadata.seed:
        summary["mechanisms"] = measure_mechanisms(entry)
    return summary


def measure_mechanisms(entry: RunEntry) -> dict[str, Any]:
    """Return the range of α, and the mean output change when each mechanism is made uniform."""
    run = load_run(entry.directory)
    pairs = run.overview.get_table("held_out").head(500)
    explanations = list(map(run.explain, pairs["user_id"], pairs["item_id"], strict=True))
    attention = (explanation.internals["self_attention"] for explanation in explanations)
    alphas = np.concatenate([matrix.ravel() for sides in attention for matrix in sides.values()])
    low, high = np.percentile(alphas, [5, 95])
    row = {"α, 5th to 95th percentile": f"{low:.2f} to {high:.2f}"}
    for name in run.context.model.mechanisms:
        shift = fmean(abs(each.if_uniform(name) - each.output) for each in explanations)
        row[f"uniform {name.replace('_', ' ')}"] = f"{shift:.3f}"
    return row


def format_study_table(runs: list[dict[str, Any]], metrics: tuple[str, ...]) -> str:
    rows = []
    ease = next((run["metrics"] for run in runs if run["run"] == "EASE"), None)
    for title in dict.fromkeys(run["run"] for run in runs):
        seeds = [run for run in runs if run["run"] == title]
        row = {"run": title, "seeds": len(seeds)}
        for name in metrics:
            values = [run["metrics"][name] for run in seeds]
            std = f" ± {stdev(values):.4f}" if len(values) > 1 else ""
            paper = f" ({seeds[0]['paper'][name]:.4f})" if name in seeds[0]["paper"] else ""
            row[METRIC_LABELS[name]] = (
                f"{fmean(values):.4f}{std}{paper * (metrics != HYBRID_METRICS)}"
            )
        if ease and metrics == HYBRID_METRICS:
            ndcg = fmean(run["metrics"]["catalogue_ndcg@10"] for run in seeds)
            row["NDCG@10 against EASE"] = f"{ndcg / ease['catalogue_ndcg@10'] - 1:+.1%}"
        rows.append(row)
    return report.format_markdown_table(rows)


def run_study(
    name: str, cached: dict[str, Any], train: bool, workers: int | None
) -> dict[str, Any]:
    """Return the summaries by run id, in the study's order. Runs in `cached` are not trained."""
    study = STUDIES[name]
    data = get_dataset(study.dataset)
    requests = {compute_plan_id(request.create_plan(data)): request for request in study.requests}
    if train:
        with open_progress_bar() as progress:
            missing = [request for run_id, request in requests.items() if run_id not in cached]
            run_sweep(data, missing, workers, progress=progress)
    stored = {entry.metadata.id: entry for entry in run_index.scan_runs()[0]}
    summaries = {
        run_id: cached.get(run_id)
        or summarize_run(stored[run_id], study.metrics == RANKING_METRICS)
        for run_id in requests
        if run_id in cached or run_id in stored
    }
    text = format_study_table(list(summaries.values()), study.metrics) if summaries else ""
    if missing_count := len(requests) - len(summaries):
        text += f"\n\n{missing_count} of this study's {len(requests)} runs are not measured."
    print(name, text, sep="\n", end="\n\n", flush=True)
    report.replace_docs_section("results.md", name, text)
    return summaries


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=", ".join(STUDIES))
    parser.add_argument("--fresh", action="store_true", help="ignore the results file")
    parser.add_argument("--no-training", action="store_true", help="report what the store has")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    results = report.read_results("accuracy")
    for name in options.studies or STUDIES:
        # Studies share runs, which are trained once.
        cached = {key: run for runs in results.values() for key, run in runs.items()}
        cached = {} if options.fresh else cached
        results[name] = run_study(name, cached, not options.no_training, options.workers)
        report.write_results("accuracy", results)
    mechanism_rows = [
        {"data": STUDIES[name].dataset, "run": run["run"]} | run["mechanisms"]
        for name, runs in results.items()
        if STUDIES[name].metrics == RANKING_METRICS
        for run in runs.values()
        if "mechanisms" in run
    ]
    report.replace_docs_section(
        "results.md", "mechanisms", report.format_markdown_table(mechanism_rows)
    )


if __name__ == "__main__":
    main()
