"""Neighbor aggregation as one sparse product, with a sparse backward pass."""

import warnings
from typing import Any

import torch
from torch import Tensor

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
# Importing PyG emits this warning from modules that are not used here.
warnings.filterwarnings("ignore", "`torch.jit.script`", module="torch.jit")


def aggregate_neighbors(
    weights: Tensor, rows: Tensor, columns: Tensor, table: Tensor, row_count: int
) -> Tensor:
    """Per row, Σ weight × table[column] over its edges. The edges [E] are sorted by row."""
    return _WeightedSum.apply(weights, rows, columns, table, row_count)


def create_sparse_matrix(
    weights: Tensor, rows: Tensor, columns: Tensor, shape: tuple[int, int]
) -> Tensor:
    """A CSR matrix from entries that are sorted by row."""
    offsets = torch.searchsorted(rows, torch.arange(shape[0] + 1, device=rows.device))
    return torch.sparse_csr_tensor(offsets, columns, weights, shape, check_invariants=False)


class _WeightedSum(torch.autograd.Function):
    """PyG's `spmm`. Autograd's default gradient for the weights is dense, and 40 times slower."""

    @staticmethod
    def forward(
        ctx: Any, weights: Tensor, rows: Tensor, columns: Tensor, table: Tensor, row_count: int
    ) -> Tensor:
        from torch_geometric.utils import spmm  # Deferred: the import takes seconds.

        ctx.matrix = create_sparse_matrix(weights, rows, columns, (row_count, len(table)))
        ctx.save_for_backward(weights, rows, columns, table)
        return spmm(ctx.matrix, table)

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Tensor) -> tuple[Tensor | None, ...]:
        weights, rows, columns, table = ctx.saved_tensors
        gradient = grad_outputs[0].contiguous()
        weight_gradient = torch.sparse.sampled_addmm(ctx.matrix, gradient, table.T, beta=0).values()
        if not ctx.needs_input_grad[3]:
            return weight_gradient, None, None, None, None
        sorted_columns, order = columns.int().sort(stable=True)
        transposed = create_sparse_matrix(
            weights.index_select(0, order),
            sorted_columns.long(),
            rows.index_select(0, order),
            (len(table), len(gradient)),
        )
        return weight_gradient, None, None, transposed @ gradient, None
