"""Id embeddings as sums over neighbours in the interaction graph.

A user's embedding is 2 Σ tᵢ / √(n + 1) over the neighbour embeddings tᵢ of its n items, and an
item's likewise over its users. Interactions can thus be added or removed without retraining.
"""

import numpy as np
import torch
from torch import Tensor

from whyrec.models.interaction_index import sort_edges


def compute_degree_normalization(counts: Tensor) -> Tensor:
    """The factor on a sum over `counts` neighbours."""
    return 2 * (counts + 1.0).rsqrt()


class NeighborAggregator:
    """The interactions as a symmetric CSR adjacency matrix over the id tokens in use.

    Attributes:
        ids: The token of each node.
        counts: The degree of each node.
        edge_interactions: Each edge's position in the constructor's arrays.
    """

    def __init__(self, users: np.ndarray, items: np.ndarray, device: torch.device) -> None:
        """The arrays hold each interaction's id tokens. User tokens precede all item tokens."""
        counts = np.bincount(np.concatenate([users, items]))
        nodes = np.cumsum(counts > 0, dtype=np.int32) - 1
        ids = np.flatnonzero(counts)
        by_user = sort_edges(nodes[users], nodes[items], len(ids))
        by_item = by_user.tocsc()
        self.edge_interactions = np.concatenate([by_user.data, by_item.data])
        self.ids, self.counts, self._offsets, self._neighbors = (
            torch.from_numpy(array).to(device)
            for array in (
                ids,
                counts[ids],
                (by_user.indptr + by_item.indptr).astype(np.int32),
                np.concatenate([by_user.indices, by_item.indices], dtype=np.int32),
            )
        )

    def count_neighbors(self, edges: Tensor) -> Tensor:
        """Each node's degree within `edges`, which must include both directions."""
        return self._neighbors[edges].bincount(minlength=len(self.ids))

    def sum_neighbors(self, rows: Tensor, edge_mask: Tensor | None = None) -> Tensor:
        """Per node, the sum of its neighbors' `rows`, over the edges where `edge_mask` is 1."""
        values = rows.new_ones(len(self._neighbors)) if edge_mask is None else edge_mask
        shape = len(self.ids), len(self.ids)
        matrix = torch.sparse_csr_tensor(
            self._offsets, self._neighbors, values, shape, check_invariants=False
        )
        return matrix @ rows
