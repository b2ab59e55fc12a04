"""GNN-A²'s weights grouped by field, and their distributions over background pairs."""

from typing import NamedTuple

import numpy as np

from gnna2 import Graphs, Trace
from whyrec.data.dataset import SIDES, Side
from whyrec.data.vocabulary import Vocabulary
from whyrec.models.reference_distribution import ReferenceDistribution

_MIN_STDS = {"user": 0.02, "item": 0.02, "cosine": 0.02, "fusion": 0.1}


class GroupedWeights(NamedTuple):
    groups: np.ndarray
    """[pairs, ...]: a number per field or pair of fields; −1 where there is no cell."""
    weights: np.ndarray


def group_weights(
    vocabulary: Vocabulary, trace: Trace, graphs: list[Graphs]
) -> dict[str, GroupedWeights]:
    """The self-attention of `user` and `item`, the `cosine` matrix, and the `fusion` weights.

    A fusion weight is the mean that a node receives, as a multiple of the uniform weight. The
    user's columns precede the item's.
    """
    field_count = len(vocabulary.attribute_fields) + len(SIDES)
    fields = {}
    for side_index, (side, graph) in enumerate(zip(SIDES, graphs, strict=True)):
        numbers = len(SIDES) + vocabulary.field_indices[graph.tokens.cpu().numpy()]
        numbers[:, 0] = side_index
        fields[side] = np.where(graph.mask.cpu().numpy() > 0, numbers, -1)

    def pair_fields(row_side: Side, column_side: Side) -> np.ndarray:
        rows, columns = fields[row_side][:, :, None], fields[column_side][:, None, :]
        return np.where((rows >= 0) & (columns >= 0), rows * field_count + columns, -1)

    tables = {"cosine": GroupedWeights(pair_fields("user", "item"), trace.cosine.cpu().numpy())}
    received = []
    for side, other_side in zip(SIDES, SIDES[::-1], strict=True):
        groups = pair_fields(side, side)
        # A self-loop has a constant weight, unlike an edge between two values of one field.
        groups[:, np.eye(groups.shape[1], dtype=bool)] = -1
        tables[side] = GroupedWeights(groups, getattr(trace, side).edge_weights.cpu().numpy())
        is_source = fields[other_side] >= 0
        totals = (getattr(trace, other_side).fusion.cpu().numpy() * is_source[:, :, None]).sum(1)
        node_counts = (fields[side] >= 0).sum(1, keepdims=True)
        received.append(totals * node_counts / is_source.sum(1, keepdims=True).clip(min=1))
    tables["fusion"] = GroupedWeights(np.hstack(list(fields.values())), np.hstack(received))
    return tables


def fit_distributions(tables: dict[str, GroupedWeights]) -> dict[str, ReferenceDistribution]:
    return {name: ReferenceDistribution(*table, _MIN_STDS[name]) for name, table in tables.items()}
