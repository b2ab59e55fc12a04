"""The node update, Eq. 15, and the two alternatives that the paper evaluates.

Each maps the embeddings [..., n, d], their packed rows and the messages Γ [L, d] to [L, d].
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from gnna2.nodes import PackedNodes


class GruUpdate(nn.Module):
    """A GRU cell with the embedding as its state and the message as its input.

    `nn.GRUCell` is not used because it cannot share the state's projection between pairs, and
    because it slices its gates from one matrix, which makes later operations strided and slow.
    """

    def __init__(self, dim: int) -> None:
        super().__init__()
        gates = ("reset", "keep", "new")
        self.of_state = nn.ModuleDict({gate: nn.Linear(dim, dim) for gate in gates})
        self.of_input = nn.ModuleDict({gate: nn.Linear(dim, dim, bias=False) for gate in gates})
        self.new_bias = nn.Parameter(torch.zeros(dim))

    def initialize_as_identity(self) -> None:
        """Initialize near ê = e, a factorization machine, which trains to a higher accuracy."""
        nn.init.constant_(self.of_state["keep"].get_parameter("bias"), 2.0)
        nn.init.zeros_(self.of_state["new"].get_parameter("bias"))

    def forward(
        self, embeddings: Tensor, state: Tensor, message: Tensor, nodes: PackedNodes
    ) -> Tensor:
        if nodes.is_shared(embeddings):
            return self.compute_next_state(
                state, message, lambda layer: nodes.pack_rows(layer(embeddings))
            )
        return self.compute_next_state(state, message)

    def compute_next_state(
        self, state: Tensor, message: Tensor, project: Callable[[nn.Module], Tensor] | None = None
    ) -> Tensor:
        """`state` and `message` [L, d] → [L, d]. `project` applies a layer to the state."""
        projections = {
            gate: project(layer) if project else layer(state)
            for gate, layer in self.of_state.items()
        }
        weights = {gate: layer.get_parameter("weight").T for gate, layer in self.of_input.items()}
        reset = projections["reset"].addmm_(message, weights["reset"]).sigmoid_()
        keep = projections["keep"].addmm_(message, weights["keep"]).sigmoid_()
        # tanh(x) = 2 sigmoid(2x) − 1, which is three times faster on a CPU.
        doubled = torch.addmm(self.new_bias, message, weights["new"], beta=2, alpha=2)
        sigmoid = doubled.addcmul_(reset, projections["new"], value=2).sigmoid_()
        candidate = torch.add(sigmoid.new_tensor(-1), sigmoid, alpha=2)
        return torch.lerp(candidate, state, keep)


class SumUpdate(nn.Module):
    """e + Γ."""

    def __init__(self, dim: int) -> None:
        super().__init__()

    def forward(
        self, embeddings: Tensor, state: Tensor, message: Tensor, nodes: PackedNodes
    ) -> Tensor:
        return state + message


class MlpUpdate(nn.Module):
    """An MLP on [e‖Γ]."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.mlp = nn.Sequential(nn.Linear(2 * dim, 2 * dim), nn.ReLU(), nn.Linear(2 * dim, dim))

    def forward(
        self, embeddings: Tensor, state: Tensor, message: Tensor, nodes: PackedNodes
    ) -> Tensor:
        return self.mlp(torch.cat([state, message], 1))


UPDATES = {"gru": GruUpdate, "sum": SumUpdate, "mlp": MlpUpdate}
