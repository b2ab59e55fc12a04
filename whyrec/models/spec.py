"""The specification that registers a model: its constructor, settings and variants."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from whyrec.data.splits import SplitMethod, Task
from whyrec.errors import UnknownNameError
from whyrec.models.settings import HyperparameterDefaults, Settings

PublishedMetrics = Mapping[tuple[str, str, str, str], dict[str, float]]
"""A paper's metrics, keyed by (dataset, task, split method, variant)."""


class Variant(NamedTuple):
    """A named set of setting overrides."""

    description: str
    values: dict[str, Any]


@dataclass(frozen=True)
class ModelSpec:
    title: str
    build: Callable[..., Any]
    """Called with the split, the settings, and a stored run's vocabulary or None."""
    settings: Settings
    hyperparameter_defaults: HyperparameterDefaults
    variants: dict[str, Variant] = field(
        default_factory=lambda: {"full": Variant("a baseline", {})}
    )
    prefers_ratings: bool = False
    min_dim: int = 1
    published: PublishedMetrics = field(default_factory=dict)

    @property
    def is_baseline(self) -> bool:
        return len(self.variants) == 1

    def get_variant(self, name: str) -> Variant:
        if name not in self.variants:
            raise UnknownNameError(f"variant of {self.title}", name, self.variants)
        return self.variants[name]

    def get_preferred_split(self, task: Task) -> SplitMethod:
        """Return the split of the model's paper; for a baseline, that of the paper on `task`."""
        return "random" if task == "rating" or self.prefers_ratings else "per-user"


PAPER_TRAINING_SETTINGS = {
    **{"dim": 64, "learning_rate": 0.001, "schedule": "constant", "decay": 0, "dropout": 0},
    **{"tilt": 0, "odds": 1, "anonymous": 0, "calibrate": False},
    **{"neighbour_ids": False, "predicted_ids": False, "centred": False},
}
"""Shared by both `paper` variants: plain Adam, without the additions to training."""


def name_sampled_metrics(*values: float) -> dict[str, float]:
    return dict(zip(("auc", "ndcg@10", "ndcg@5", "log_loss"), values, strict=False))
