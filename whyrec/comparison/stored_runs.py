"""The stored runs that a comparison adds by itself: other seeds and other variants."""

from collections.abc import Sequence

from whyrec.comparison.accuracy import list_seeds
from whyrec.context import RunContext
from whyrec.models.device import choose_device
from whyrec.models.registry import MODELS
from whyrec.store.run_index import RunEntry
from whyrec.store.run_metadata import RunMetadata
from whyrec.store.runs import open_run_directory


class StoredRuns:
    """Only `entries` are ever opened, so a server passes those that its visitor may see."""

    def __init__(self, entries: Sequence[RunEntry]) -> None:
        self.metadata = [entry.metadata for entry in entries]
        self._directories = {entry.metadata.id: entry.directory for entry in entries}

    def open_context(self, run: RunMetadata) -> RunContext:
        directory = self._directories[run.id]
        metadata, model = open_run_directory(directory)
        return RunContext(metadata, model.to(choose_device("auto")), directory)

    def find_other_seed(self, run: RunMetadata) -> RunMetadata | None:
        """The lowest other seed of `run` whose weights are stored."""
        seeds = list_seeds(run, self.metadata)
        return next((other for other in seeds if other.has_weights and other is not run), None)

    def find_variants(self, run: RunMetadata) -> dict[str, RunMetadata]:
        """Per variant of the model of `run`, the lowest seed of its newest configuration.

        All of them share the data, split and user-specified settings of `run`.
        """

        def get_study_key(r: RunMetadata) -> tuple[object, ...]:
            return r.dataset, r.evaluation_key, r.model, r.asked, r.parent

        key = get_study_key(run)
        study = [run, *(r for r in self.metadata if r.has_weights and get_study_key(r) == key)]
        variants = {}
        for variant in MODELS[run.model].variants if run.model in MODELS else ():
            if runs := [r for r in study if r.variant == variant]:
                seeds = (r for r in runs if r.configuration_key == runs[0].configuration_key)
                variants[variant] = min(seeds, key=lambda r: r.seed)
        return variants
