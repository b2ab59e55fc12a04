"""Changes to the forward pass that leave the parameters unchanged."""

from collections.abc import Collection
from dataclasses import dataclass

from torch import Tensor

MECHANISMS = ("attribute_attention", "history_attention", "granularity")


@dataclass(frozen=True)
class Intervention:
    uniform: Collection[str] = ()
    """The mechanisms whose weights are replaced by their mean."""
    muted_tokens: Tensor | None = None
    """The attribute values, and the ids in histories, whose attention weight is 0."""
    granularity: Tensor | None = None
    """[fields], with mean 1: replaces the network's allocation."""


NO_INTERVENTION = Intervention()
