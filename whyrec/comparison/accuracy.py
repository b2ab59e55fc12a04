"""The metrics of several runs over their stored seeds, from their metadata alone."""

from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from whyrec.evaluation.cohorts import NOISE
from whyrec.evaluation.metrics import LOWER_IS_BETTER
from whyrec.evaluation.significance import compute_paired_difference
from whyrec.store.run_metadata import RunMetadata
from whyrec.store.titles import get_published_metrics

BETTER, WORSE = "better", "worse"
_COLUMNS = [
    *("run", "metric", "mean", "spread", "seeds", "published"),
    *("reference", "difference", "margin", "counts_seeds", "verdict"),
]


def list_seeds(run: RunMetadata, stored_runs: Iterable[RunMetadata]) -> list[RunMetadata]:
    """`run` and the `stored_runs` that differ from it only in their seed, by ascending seed."""
    key = run.dataset, run.configuration_key
    by_seed = {r.seed: r for r in (*stored_runs, run) if (r.dataset, r.configuration_key) == key}
    return [by_seed[seed] for seed in sorted(by_seed)]


class AccuracyComparison:
    """Among `runs` that share their test rows, the first is the reference for the others.

    Attributes:
        runs: By title.
    """

    def __init__(self, runs: Mapping[str, RunMetadata], stored_runs: list[RunMetadata]) -> None:
        self.runs = runs
        self._seeds = {title: list_seeds(run, stored_runs) for title, run in runs.items()}

    @property
    def groups(self) -> list[list[str]]:
        """The titles of the runs that have metrics, grouped by their test rows."""
        groups: dict[object, list[str]] = {}
        for title, run in self.runs.items():
            if run.metrics:
                groups.setdefault(run.evaluation_key, []).append(title)
        return list(groups.values())

    def list_metrics(self, titles: Iterable[str]) -> list[str]:
        """The metrics of any of these runs; those that all of them have come first."""
        metrics = [self.runs[title].metrics for title in titles]
        names = dict.fromkeys(name for run_metrics in metrics for name in run_metrics)
        return sorted(names, key=lambda name: any(name not in values for values in metrics))

    @cached_property
    def seeds(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"run": title, "seed": run.seed, "id": run.id, **run.metrics}
            | {"parameters": run.parameters, "seconds": run.seconds}
            for title, seeds in self._seeds.items()
            for run in seeds
        )

    @cached_property
    def metrics(self) -> pd.DataFrame:
        rows = []
        for group in self.groups:
            for metric in self.list_metrics(group):
                # A run from an older release may lack a metric.
                titles = [title for title in group if metric in self.runs[title].metrics]
                rows += [self._compare_metric(title, titles[0], metric) for title in titles]
        rows.sort(key=lambda row: list(self.runs).index(row["run"]))
        return pd.DataFrame(rows, columns=_COLUMNS)

    def _compare_metric(self, title: str, reference: str, metric: str) -> dict[str, object]:
        runs, reference_runs = (
            [run for run in self._seeds[key] if metric in run.metrics] for key in (title, reference)
        )
        values = pd.Series([run.metrics[metric] for run in runs])
        row = {
            "run": title,
            "metric": metric,
            "mean": values.mean(),
            "spread": values.std(),
            "seeds": len(runs),
            "published": get_published_metrics(runs[0]).get(metric, np.nan),
            "reference": reference,
            "difference": np.nan,
        }
        if runs[0].configuration_key == reference_runs[0].configuration_key:
            return row
        difference = compute_paired_difference(runs, reference_runs, metric)
        verdict = BETTER if (difference.value < 0) == (metric in LOWER_IS_BETTER) else WORSE
        return row | {
            "difference": difference.value,
            "margin": difference.margin,
            "counts_seeds": difference.counts_seeds,
            "verdict": verdict if difference.is_significant else NOISE,
        }

    @property
    def costs(self) -> pd.DataFrame:
        """Indexed by title: the number of `seeds` and `parameters`, and the training `seconds`."""
        return self.seeds.groupby("run", sort=False).agg(
            seeds=("seed", "size"), parameters=("parameters", "first"), seconds=("seconds", "mean")
        )

    def select_rows(self, titles: Iterable[str], metric: str) -> pd.DataFrame:
        """The rows of `metrics` for these runs and this `metric`."""
        return self.metrics[self.metrics["run"].isin(titles) & (self.metrics["metric"] == metric)]
