"""See why a recommender scored this item for this user.

Names are imported on first use, so that `whyrec --help` does not wait for PyTorch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from whyrec.version import __version__ as __version__

if TYPE_CHECKING:  # So that editors know the real types.
    from whyrec.comparing import ablation as ablation
    from whyrec.comparing import compare as compare
    from whyrec.data.dataset import Dataset as Dataset
    from whyrec.errors import WhyRecError as WhyRecError
    from whyrec.factors import from_factors as from_factors
    from whyrec.ingest.columns import Columns as Columns
    from whyrec.ingest.loading import from_frames as from_frames
    from whyrec.item_similarity import from_item_similarity as from_item_similarity
    from whyrec.results.comparison import Comparison as Comparison
    from whyrec.results.explanation import Explanation as Explanation
    from whyrec.run import Run as Run
    from whyrec.run import load_run as load_run
    from whyrec.run_training import sweep as sweep
    from whyrec.run_training import train as train
    from whyrec.store.deletion import delete_dataset as delete_dataset
    from whyrec.store.deletion import delete_run as delete_run
    from whyrec.store.library import list_datasets as list_datasets
    from whyrec.store.library import list_runs as list_runs
    from whyrec.store.library import load_dataset as load_dataset
    from whyrec.wrapping import wrap as wrap

_MODULE_BY_NAME = {
    "Columns": "whyrec.ingest.columns",
    "Comparison": "whyrec.results.comparison",
    "Dataset": "whyrec.data.dataset",
    "Explanation": "whyrec.results.explanation",
    "Run": "whyrec.run",
    "WhyRecError": "whyrec.errors",
    "ablation": "whyrec.comparing",
    "compare": "whyrec.comparing",
    "delete_dataset": "whyrec.store.deletion",
    "delete_run": "whyrec.store.deletion",
    "from_factors": "whyrec.factors",
    "from_frames": "whyrec.ingest.loading",
    "from_item_similarity": "whyrec.item_similarity",
    "list_datasets": "whyrec.store.library",
    "list_runs": "whyrec.store.library",
    "load_dataset": "whyrec.store.library",
    "load_run": "whyrec.run",
    "sweep": "whyrec.run_training",
    "train": "whyrec.run_training",
    "wrap": "whyrec.wrapping",
}
__all__ = list(_MODULE_BY_NAME)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'whyrec' has no attribute {name!r}")
    return getattr(import_module(_MODULE_BY_NAME[name]), name)


def __dir__() -> list[str]:
    return __all__
