"""Two to four runs, compared with the first."""

from collections.abc import Sequence
from functools import cached_property

import pandas as pd

from whyrec.analysis.overview.analysis import OverviewAnalysis
from whyrec.comparison import modules
from whyrec.comparison.ablation import AblationAnalysis
from whyrec.comparison.agreement import Agreement, compute_agreement
from whyrec.comparison.alignment import are_related, are_versions
from whyrec.comparison.list_changes import ListChanges
from whyrec.comparison.stored_runs import StoredRuns
from whyrec.context import RunContext
from whyrec.errors import WhyRecError
from whyrec.progress import ProgressCallback, ignore_progress
from whyrec.store.run_metadata import RunMetadata


class ComparisonAnalysis:
    """Caches its slow results. A run is passed as its overview, which holds its stored tables.

    Attributes:
        versions: The runs that are on another version of the first run's dataset.
    """

    def __init__(self, runs: Sequence[OverviewAnalysis], stored: StoredRuns) -> None:
        if not 2 <= len(runs) <= 4 or len({run.context.id for run in runs}) < len(runs):
            raise WhyRecError("Pick two to four different runs to compare.")
        self.runs, self.first, self.stored = runs, runs[0], stored
        first_data = self.first.context.data
        for data in (run.context.data for run in runs[1:]):
            if not are_related(first_data, data):
                raise WhyRecError(
                    "These runs were trained on different data, so they cannot be compared: "
                    f"{first_data.name} and {data.name} do not share users and items."
                )
        self.versions = [run for run in runs[1:] if are_versions(first_data, run.context.data)]
        self._open_runs = {run.context.id: run for run in runs}
        self._agreements: dict[str, Agreement] = {}
        self._changes: dict[tuple[object, ...], ListChanges] = {}
        self._ablation: AblationAnalysis | None = None

    def get_other_seed(self, run: OverviewAnalysis) -> OverviewAnalysis | None:
        """Another seed of `run`, if one is stored."""
        metadata = self.stored.find_other_seed(run.context.metadata)
        return self._open_run(metadata) if metadata else None

    def _open_run(self, metadata: RunMetadata) -> OverviewAnalysis:
        if metadata.id not in self._open_runs:
            self._open_runs[metadata.id] = OverviewAnalysis(self.stored.open_context(metadata))
        return self._open_runs[metadata.id]

    def get_agreement(self, other: OverviewAnalysis, progress: ProgressCallback) -> Agreement:
        if other.context.id not in self._agreements:
            self._agreements[other.context.id] = compute_agreement(self.first, other, progress)
        return self._agreements[other.context.id]

    def get_changes(
        self,
        after: OverviewAnalysis,
        k: int = 10,
        user_count: int | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> ListChanges:
        key = after.context.id, k, user_count
        if key not in self._changes:
            seed_pairs = (
                (run.context, other_seed.context)
                for run in (self.first, after)
                if (other_seed := self.get_other_seed(run))
            )
            self._changes[key] = ListChanges(
                self.first.context, after.context, next(seed_pairs, None), k, user_count, progress
            )
        return self._changes[key]

    @cached_property
    def ablated_run(self) -> RunContext | None:
        """The first of the runs whose model has several stored variants."""
        contexts = (run.context for run in self.runs)
        return next((c for c in contexts if len(self.stored.find_variants(c.metadata)) > 1), None)

    @cached_property
    def full_run(self) -> OverviewAnalysis | None:
        """The full variant of the first run that has mechanisms; one of `runs` if possible."""
        for run in (run for run in self.runs if run.context.model.mechanisms):
            metadata = self.stored.find_variants(run.context.metadata).get("full")
            if metadata and run.context.metadata.variant == "full":
                return run
            if metadata:
                return self._open_run(metadata)
        return None

    def compare_modules(self, progress: ProgressCallback = ignore_progress) -> pd.DataFrame:
        """The result of `modules.compare_modules` for `full_run`; empty without that run."""
        if self.full_run is None:
            return pd.DataFrame()
        return modules.compare_modules(self.full_run, self.stored, progress)

    def get_ablation(self, progress: ProgressCallback = ignore_progress) -> AblationAnalysis | None:
        if self._ablation is None and self.ablated_run:
            self._ablation = AblationAnalysis(self.ablated_run, self.stored, progress)
        return self._ablation
