"""Packed node tables, so that per-node layers skip padding and masked nodes."""

import math

import torch
from torch import Tensor


def compute_weighted_sum(weights: Tensor, nodes: Tensor) -> Tensor:
    """[..., n, m] × [..., m, d] → [..., n, d]; one matrix product if the batch shares `nodes`."""
    if math.prod(nodes.shape[:-2]) == 1 and weights.dim() >= nodes.dim():
        nodes = nodes.reshape(nodes.shape[-2:])
    elif weights.shape[:-2] != nodes.shape[:-2] and not torch.is_grad_enabled():
        # For a users × items grid, `@` would copy `nodes` once per pair.
        return torch.einsum("...nm,...md->...nd", weights, nodes).contiguous()
    return weights @ nodes


class PackedNodes:
    """The L unmasked nodes of one side of a batch of pairs, as rows of a flat table.

    Padding and masked nodes are about half of a batch, and have no row.
    """

    def __init__(self, mask: Tensor, batch_shape: torch.Size) -> None:
        self.batch_shape = batch_shape
        self.shape = (*batch_shape, mask.shape[-1])
        flat_mask = mask.expand(self.shape).reshape(-1)
        # A mask that requires a gradient has one at 0 too, so every node is included.
        included = flat_mask.ge(0) if mask.requires_grad else flat_mask
        self.positions = included.nonzero().squeeze(1)
        self.graph_indices = self.positions // mask.shape[-1]
        self.weights = flat_mask.index_select(0, self.positions).unsqueeze(1)
        self._indices_by_shape: dict[tuple[int, ...], Tensor] = {}

    def pack_rows(self, values: Tensor) -> Tensor:
        """[..., n, w] → [L, w], without expanding `values` over the batch."""
        shape = values.shape[:-1]
        if shape not in self._indices_by_shape:
            indices = torch.arange(math.prod(shape), device=values.device).view(shape)
            indices = indices.expand(self.shape).reshape(-1)
            self._indices_by_shape[shape] = indices.index_select(0, self.positions)
        return values.reshape(-1, values.shape[-1]).index_select(0, self._indices_by_shape[shape])

    def is_shared(self, values: Tensor) -> bool:
        """Whether `values` has so few rows that computing on it before packing is cheaper."""
        return 2 * math.prod(values.shape[:-1]) < len(self.positions)

    def multiply_rows(self, nodes: Tensor, packed_nodes: Tensor, values: Tensor) -> Tensor:
        """`nodes` ⊙ `values` as [L, w], where `packed_nodes` is `pack_rows(nodes)`."""
        if self.is_shared(values):
            return self.pack_rows(nodes * values)
        return packed_nodes * self.pack_rows(values)

    def unpack_rows(self, rows: Tensor) -> Tensor:
        """[L, w] → [..., n, w], with zeros for masked nodes."""
        padded = rows.new_zeros(self.batch_shape.numel() * self.shape[-1], rows.shape[-1])
        return padded.index_copy(0, self.positions, rows).view(*self.shape, rows.shape[-1])

    def sum_graphs(self, rows: Tensor) -> Tensor:
        """[L, w] → [..., w]: each graph's sum over its nodes, weighted by the mask."""
        sums = rows.new_zeros(self.batch_shape.numel(), rows.shape[-1])
        sums.index_add_(0, self.graph_indices, rows * self.weights)
        return sums.view(*self.batch_shape, rows.shape[-1])

    def average_graphs(self, rows: Tensor) -> Tensor:
        """[L, w] → [L, 1]: the mean of all entries of each node's graph."""
        node_counts = self.sum_graphs(torch.ones_like(self.weights))
        means = self.sum_graphs(rows.mean(1, keepdim=True)) / node_counts
        return means.view(-1, 1).index_select(0, self.graph_indices)
