"""The attribute attention, Eq. 9–13 and 22–26."""

import torch
from torch import Tensor, nn

from lnnsr.layers import apply_relu


class AttributeAttention(nn.Module):
    """a = softmax(εₖ × MLP([attribute ‖ id])) over an entity's attribute values."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.of_value, self.of_id = nn.Linear(dim, dim), nn.Linear(dim, dim, bias=False)
        self.logit = nn.Linear(dim, 1)

    def compute_logits(self, values: Tensor, id_embedding: Tensor) -> Tensor:
        """Value embeddings [N, n, d] and `id_embedding` [N, d] → MLP([attribute ‖ id]) [N, n]."""
        hidden = apply_relu(self.of_value(values) + self.of_id(id_embedding).unsqueeze(1))
        return self.logit(hidden).squeeze(-1)

    def forward(
        self, values: Tensor, id_embedding: Tensor, granularity: Tensor, mask: Tensor, uniform: bool
    ) -> Tensor:
        """The attention weights [N, n]. `granularity` (ε) and `mask` are [N, n]."""
        if not values.shape[1]:
            return mask
        logits = granularity * self.compute_logits(values, id_embedding)
        if uniform:
            logits = torch.zeros_like(logits)
        shifted = logits - logits.detach().masked_fill(mask == 0, -1e4).amax(1, keepdim=True)
        # Only masked logits can overflow. Clamping the others would zero the maximum's gradient.
        weights = mask * torch.where(mask == 0, shifted.clamp(max=0), shifted).exp()
        total = weights.sum(1, keepdim=True)
        # The last factor is 1 for a binary mask. It makes the weights continuous in a fractional
        # mask, which Integrated Gradients requires.
        return weights / (total + (total == 0)) * mask.sum(1, keepdim=True).clamp(max=1)
