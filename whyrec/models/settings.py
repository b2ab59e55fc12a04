"""Training settings. None means that the value is derived from the size of the data."""

import typing
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, TypeAdapter, ValidationError

from whyrec.data.splits import SplitMethod
from whyrec.errors import UnknownNameError, WhyRecError


@dataclass(frozen=True)
class Settings:
    dim: int = 32
    """Embedding size."""
    epochs: int | None = None
    batch: int | None = None
    """Training interactions per step, not counting their sampled negatives."""
    learning_rate: float | None = None
    schedule: Literal["cycle", "constant"] = "cycle"
    decay: float | None = None
    """Decoupled weight decay on the embeddings."""
    layer_decay: float = 0.0
    """Decoupled weight decay on the matrices of linear layers."""
    l2: float = 0.0
    """An L2 penalty on every weight, added to the loss."""
    patience: int = 5
    """Stop early after this many epochs without a better validation metric."""
    dropout: float | None = None
    """The fraction of examples with player dropout, which keeps removals in distribution."""
    anonymous: float = 0.0
    """The fraction of examples whose user attributes are masked, as for a cold-start user."""
    negatives: int | None = None
    """Sampled negatives per positive."""
    fresh_negatives: bool = True
    """Resample the negatives in every epoch."""
    launched_negatives: bool | None = None
    """Never sample an item as a negative for an interaction that precedes the item's launch."""
    tilt: float = 0.6
    """Sample negatives in proportion to item count to this power, with importance weights."""
    odds: int = 1
    """The total weight of a positive's negatives; larger values favor top-k accuracy."""
    neighbour_ids: bool | None = False
    """Learn each id embedding as a sum of neighbor embeddings over its training interactions."""
    id_penalty: float = 0.6
    """An L2 penalty on the neighbor embeddings, relative to the loss summed over all rows."""
    predicted_ids: bool = True
    """Decompose each id vector into a ridge regression on its attributes and a residual."""
    centred: bool = True
    """Keep each field's mean embedding at zero."""
    item_similarity: bool = False
    """Add EASE's item-to-item term to the output."""
    similarity_penalty: float | None = None
    """EASE's L2 penalty. By default, it is tuned on validation rows."""
    similarity_items: int | None = None
    """Fit EASE on this many of the most frequent items. The term is 0 for the others."""
    refit: bool | None = None
    """After evaluation, train again on all interactions, and score with that model."""
    calibrate: bool = True
    """Apply Platt scaling, fitted on validation rows, to the log-odds."""
    split: SplitMethod | None = None
    split_seed: int = 0


class HyperparameterDefaults(NamedTuple):
    """The constants from which a model's unset settings are derived."""

    decay: float
    """Divided by (steps per epoch)^¾, which matched the tuned values at every data size."""
    epochs: int
    """For large data; small or sparse data gets down to half as many."""
    min_total_steps: int
    """Small data gets more epochs, to reach this number of steps."""
    steps: int = 130
    """Steps per epoch, until the batch size reaches `max_batch_size`."""
    max_batch_size: int = 1_024
    negatives: int = 1
    small_batch_negatives: int | None = None
    """Replaces `negatives` for batches below half of `max_batch_size`, where they are cheap."""
    learning_rate: float = 0.01
    neighbor_learning_rate: float = 0.01
    """With `neighbour_ids`. At a higher rate, the layers converge before the ids."""
    neighbor_ids_for_ratings: bool = True
    """Whether the rating task uses `neighbour_ids`, although the sums ignore ratings."""
    rating_decay: float = 1.0
    """The factor on `decay` for the rating task, which negative sampling does not regularize."""
    large_data_dim: int | None = None
    """The embedding size for large, dense data."""
    sparse_rating_settings: tuple[tuple[str, float], ...] = ()
    """Settings for the rating task on data with few ratings per user and item."""


GRAPH_DEFAULTS = HyperparameterDefaults(
    decay=25.5,
    epochs=8,
    min_total_steps=950,
    small_batch_negatives=2,
    neighbor_learning_rate=0.005,
    rating_decay=2,
)

_DEFAULT_RANGE = 0, 1_000_000
_RANGES = {
    **dict.fromkeys(("dropout", "anonymous", "history_share", "tilt"), (0, 1)),
    **dict.fromkeys(("attention_depth", "hidden_layers", "enhancement_steps"), (0, 16)),
    **dict.fromkeys(("attention_width", "history_width", "negatives", "odds"), (1, 1_024)),
    **dict.fromkeys(("epochs", "patience"), (1, 10_000)),
    "mapping_steps": (1, 16),
    "similarity_items": (2, 20_000),
    "similarity_penalty": (1, 1_000_000),
    "dim": (0, 1_024),
    "batch": (1, 2**31 - 1),
    "split_seed": (0, 2**31 - 1),
}


def update_settings[S: Settings](settings: S, values: Mapping[str, Any]) -> S:
    """Return `settings` with the validated `values`, which may be command-line strings."""
    annotations = typing.get_type_hints(type(settings))
    for name in values.keys() - annotations:
        raise UnknownNameError("setting", name, annotations)
    parsed = {name: _parse_value(name, values[name], annotations[name]) for name in values}
    return replace(settings, **parsed)


def _parse_value(name: str, value: Any, annotation: Any) -> Any:
    text = str(value).strip().lower()
    if typing.get_origin(annotation) is typing.Union:
        if text in ("none", "auto"):
            return None
        annotation = typing.get_args(annotation)[0]
    minimum, maximum = _RANGES.get(name, _DEFAULT_RANGE)
    try:
        return _create_validator(annotation, minimum, maximum).validate_python(text)
    except ValidationError:
        if typing.get_origin(annotation) is Literal:
            raise UnknownNameError(name, text, typing.get_args(annotation)) from None
        expected = {
            bool: "true or false",
            int: f"a whole number from {minimum} to {maximum:,}",
            float: f"a number from {minimum} to {maximum:,}",
        }[annotation]
        raise WhyRecError(f"The setting {name} must be {expected}, not {value!r}.") from None


@cache
def _create_validator(annotation: Any, minimum: int, maximum: int) -> TypeAdapter[Any]:
    bounds = Field(ge=minimum, le=maximum) if annotation in (int, float) else Field()
    return TypeAdapter(Annotated[annotation, bounds])
