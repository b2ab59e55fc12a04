"""A model's intermediate values for one pair, as typed data."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from whyrec.data.dataset import ID, SIDES, Side
from whyrec.data.names import DisplayNames
from whyrec.data.vocabulary import Player
from whyrec.errors import WhyRecError
from whyrec.models.intervention import NodeKey
from whyrec.models.profiles import Profiles
from whyrec.models.reference_distribution import Deviation

_LOADING_COUNT, _MAX_LOADING_CANDIDATES = 3, 1_000

type Background = Callable[[], tuple[Profiles, Profiles]]
"""Returns the users and the items of the background pairs."""


class Node(NamedTuple):
    """An attribute value, or with token 0 the id, as the network reads it."""

    side: Side
    token: int
    field: str = ID
    value: str = ""

    @property
    def key(self) -> NodeKey:
        return (self.side, self.field, self.value) if self.token else (self.side, ID)

    def format_label(self, names: DisplayNames) -> str:
        if not self.token:
            return f"This {names.get_noun(self.side)}"
        return names.format_player(Player(self.side, self.field, self.value))


class AttentionEdge(NamedTuple):
    source: int
    target: int
    weight: float
    kind: str
    """`user` or `item` within a side, `cross` between the sides, or `interaction`."""
    note: str
    strength: float
    """The weight normalized to the range 0 to 1."""


class LoadingItems(NamedTuple):
    """[d, k] twice: per dimension, the indices of the items with the extreme values."""

    highest: np.ndarray
    lowest: np.ndarray


def find_loading_items(
    interaction_items: np.ndarray, get_vectors: Callable[[np.ndarray], np.ndarray]
) -> LoadingItems:
    """Rank the most frequent of `interaction_items`; a rare item's vector is mostly noise."""
    items = np.argsort(-np.bincount(interaction_items), kind="stable")[:_MAX_LOADING_CANDIDATES]
    ascending = items[get_vectors(items).argsort(0).T]
    return LoadingItems(ascending[:, ::-1][:, :_LOADING_COUNT], ascending[:, :_LOADING_COUNT])


class ModelInspector:
    """The base class is the inspector of a model without mechanisms."""

    importance_mechanism: str | None = None
    """The mechanism whose weights are commonly interpreted as feature importance."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        """The user's nodes, then the item's. Each side's id is first."""

    def get_node_indices(self, side: Side) -> np.ndarray:
        return np.flatnonzero([node.side == side for node in self.nodes])

    def get_internals(self, names: DisplayNames) -> dict[str, Any]:
        """The documented `Explanation.internals`."""
        return {}

    def get_edges(self) -> list[AttentionEdge]:
        """The attention weights, with `source` and `target` as indices into `nodes`."""
        return []

    def get_received_weights(self, mechanism: str) -> np.ndarray:
        """Per node, the weight that it receives from `mechanism`; NaN if it receives none."""
        raise WhyRecError(f"This run has no mechanism {mechanism!r} that weights its attributes.")

    def get_relative_weights(self, mechanism: str) -> np.ndarray:
        """The received weights divided by their side's mean, which depends on its node count."""
        weights = self.get_received_weights(mechanism)
        for indices in map(self.get_node_indices, SIDES):
            if np.nansum(weights[indices]):
                weights[indices] /= np.nanmean(weights[indices])
        return weights

    def compute_importance_deviation(self, background: Background) -> Deviation:
        """Compare the weights received from fusion or attribute attention with `background`."""
        raise NotImplementedError


def get_cached[Value](cache: dict[Any, Any], key: object, compute: Callable[[], Value]) -> Value:
    """Return `cache[key]`, which is set to `compute()` on a miss."""
    if key not in cache:
        cache[key] = compute()
    return cache[key]
