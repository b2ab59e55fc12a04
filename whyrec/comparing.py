"""The public functions that compare runs."""

from whyrec.comparison.ablation import AblationAnalysis
from whyrec.comparison.analysis import ComparisonAnalysis
from whyrec.comparison.stored_runs import StoredRuns
from whyrec.progress import ProgressCallback, ignore_progress
from whyrec.results.ablation import Ablation
from whyrec.results.comparison import Comparison
from whyrec.run import Run, load_run
from whyrec.store.run_index import scan_runs


def _resolve_run(run: Run | str) -> Run:
    return run if isinstance(run, Run) else load_run(run)


def compare(*runs: Run | str) -> Comparison:
    """Compare two to four runs with the first.

    Args:
        runs: The runs, or their names. If they are on different versions of a dataset, pass the
            earlier one first.
    """
    overviews = [_resolve_run(run).overview for run in runs]
    return Comparison(ComparisonAnalysis(overviews, StoredRuns(scan_runs()[0])))


def ablation(run: Run | str, progress: ProgressCallback = ignore_progress) -> Ablation:
    """Compare all stored variants of a model that share their data, split and settings.

    Args:
        run: Any one of the variants, or its name.
        progress: Called with the fraction done and the step's name.
    """
    stored = StoredRuns(scan_runs()[0])
    return Ablation(AblationAnalysis(_resolve_run(run).context, stored, progress))
