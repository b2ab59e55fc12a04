"""The inner interaction module, Eq. 4–7."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from gnna2.config import Config


class SelfAttention(nn.Module):
    """qᵢ = eᵢ ⊙ Σₖ (1 + αᵢₖ) eₖ, with αᵢₖ = sigmoid(MLP(tᵢₖ)), within one graph."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.rescale, self.dim, self.gain = config.rescale, config.dim, config.attention_gain
        widths = [1, *[config.attention_width] * config.attention_depth, 1]
        layers = (nn.Linear(*layer_widths) for layer_widths in pairwise(widths))
        self.excite = nn.ModuleList(layers) if config.attention else None

    def forward(
        self, products: Tensor, cosine: Tensor, mask: Tensor, uniform: bool
    ) -> tuple[Tensor, Tensor | None]:
        """The nodes' dot products and cosines [..., n, n] → each edge's weight 1 + α, and α."""
        column_mask = mask.unsqueeze(-2)
        if self.excite is None:
            return column_mask * torch.ones_like(cosine), None
        similarity = self.gain * cosine if self.rescale else products / self.dim
        alpha = _compute_alpha(self.excite, similarity, centered=self.rescale)
        if uniform:
            edge_mask = column_mask * column_mask.mT
            edge_count = edge_mask.sum((-1, -2), keepdim=True).clamp(min=1e-12)
            mean = (alpha * edge_mask).sum((-1, -2), keepdim=True) / edge_count
            alpha = mean.expand_as(edge_mask)
        return (1 + alpha) * column_mask, alpha


def _compute_alpha(layers: nn.ModuleList, similarity: Tensor, centered: bool) -> Tensor:
    """sigmoid(MLP(t)) for every edge, evaluated once per undirected edge.

    If `centered`, it is sigmoid(MLP(t) − MLP(0)). Otherwise α tends to saturate at 0 on every
    edge, where its gradient vanishes.
    """
    node_count, device = similarity.shape[-1], similarity.device
    rows, columns = torch.triu_indices(node_count, node_count, device=device)
    edge_indices = torch.empty(node_count, node_count, dtype=torch.long, device=device)
    edge_indices[rows, columns] = torch.arange(len(rows), device=device)
    edge_indices[columns, rows] = edge_indices[rows, columns]
    flat = similarity.reshape(-1, node_count**2)
    upper = flat.gather(1, (rows * node_count + columns).expand(len(flat), -1))
    logits = _apply_mlp(layers, upper.view(1, -1))
    if centered:
        logits = logits - _apply_mlp(layers, upper.new_zeros(1, 1))
    alpha = logits.view_as(upper).sigmoid()
    return alpha.gather(1, edge_indices.view(1, -1).expand(len(flat), -1)).view_as(similarity)


def _apply_mlp(layers: nn.ModuleList, hidden: Tensor) -> Tensor:
    """[1, E] → [1, E]. Edges are the last dimension, because narrow matrix products are slow."""
    for depth, layer in enumerate(layers):
        weight, bias = layer.parameters()
        if depth:  # Equals `relu`, whose CPU gradient is five times slower.
            hidden = nn.functional.leaky_relu_(hidden, 0.0)
        hidden = torch.addmm(bias.unsqueeze(1), weight, hidden)
    return hidden
