"""The broad attentive cross module, Eq. 11–14."""

import torch
from torch import Tensor, nn

from gnna2.config import Config
from gnna2.intervention import Intervention
from gnna2.nodes import PackedNodes


def _create_feature_mlp(dim: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(dim, dim),
        nn.LeakyReLU(inplace=True),
        nn.Linear(dim, dim),
        nn.LeakyReLU(inplace=True),
    )


class BroadAttention(nn.Module):
    """Γ = W₂(q ⊙ z) ⊙ W₁(q + z) ⊙ sigmoid(ξ), with one gate value per node and dimension."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        dim = config.dim
        self.mapping_steps, self.enhancement_steps = config.mapping_steps, config.enhancement_steps
        self.ridge = config.ridge
        # The gate is initially near 0.5, so a scale of 2 preserves the message's magnitude.
        self.scale = 2.0 if config.rescale else 1.0
        self.mapping, self.enhancement = _create_feature_mlp(dim), _create_feature_mlp(dim)
        step_count = config.mapping_steps + config.enhancement_steps
        self.attend = nn.Linear(step_count * dim, dim, bias=False)
        self.of_sum, self.of_product = nn.Linear(dim, dim), nn.Linear(dim, dim)
        if config.rescale:
            nn.init.ones_(self.of_product.bias)
            nn.init.zeros_(self.of_sum.bias)

    def forward(
        self, inner: Tensor, cross: Tensor, nodes: PackedNodes, intervention: Intervention
    ) -> tuple[Tensor, Tensor]:
        """q (`inner`) and z (`cross`) [L, d] → the ungated message and the gate, both [L, d]."""
        summed = inner + cross
        features = [self.mapping(summed)]
        for _ in range(self.mapping_steps - 1):
            features.append(self.mapping(features[-1]))
        enhanced = features[0] if len(features) == 1 else torch.stack(features).mean(0)
        for _ in range(self.enhancement_steps):
            enhanced = self.enhancement(enhanced)
            features.append(enhanced)
        # [F‖P] W is computed block by block, which avoids the copy that concatenation makes.
        blocks = self.attend.weight.T.split(inner.shape[1])
        logits = features[0] @ blocks[0]
        for feature, block in zip(features[1:], blocks[1:], strict=True):
            logits = logits.addmm_(feature, block)
        if self.ridge:
            logits = self._apply_ridge_step(torch.cat(features, 1), logits, nodes)
        gate = logits.sigmoid_()
        if "broad_attention" in intervention.uniform:
            gate = nodes.average_graphs(gate).expand_as(gate)
        if intervention.shut_dimensions:
            indices = torch.tensor(intervention.shut_dimensions, device=gate.device)
            gate = gate.index_fill(1, indices, 0)
        projected_sum = nn.functional.linear(
            summed, self.scale * self.of_sum.weight, self.scale * self.of_sum.bias
        )
        return self.of_product(inner * cross).mul_(projected_sum), gate

    def _apply_ridge_step(self, features: Tensor, logits: Tensor, nodes: PackedNodes) -> Tensor:
        """ξ ← ΔΔᵀ(ΔΔᵀ + λI)⁻¹ξ within each graph, which equals ξ − λ(ΔΔᵀ + λI)⁻¹ξ."""
        padded = nodes.unpack_rows(features * nodes.weights)
        identity = torch.eye(padded.shape[-2], device=logits.device, dtype=logits.dtype)
        inverse = torch.linalg.inv(padded @ padded.mT + self.ridge * identity)
        return logits - self.ridge * nodes.pack_rows(inverse @ nodes.unpack_rows(logits))
