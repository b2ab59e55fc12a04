"""The attribute fusion module, Eq. 8–10."""

import math

import torch
from torch import Tensor, nn

from gnna2.config import Config

INITIAL_TEMPERATURE = 4.0
# A cosine is at most 1, so this bound keeps the softmax's exponentials finite.
MAX_TEMPERATURE = 20.0


class Fusion(nn.Module):
    """zᵢ = eᵢ ⊙ Σⱼ γᵢⱼ eⱼ, with γ a softmax of cosines over the other graph's nodes."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.is_weighted = config.fusion
        self.log_temperature = (
            nn.Parameter(torch.tensor(math.log(INITIAL_TEMPERATURE)))
            if config.rescale and config.fusion
            else None
        )

    @property
    def temperature(self) -> Tensor | float:
        """τ, the factor on the cosines."""
        if self.log_temperature is None:
            return 1.0
        return self.log_temperature.exp().clamp(max=MAX_TEMPERATURE)

    def compute_affinity(self, cosine: Tensor, uniform: bool) -> Tensor:
        """The softmax's numerators [..., n, m], which both directions share."""
        if uniform or not self.is_weighted:
            return torch.ones_like(cosine)
        return (cosine * self.temperature).exp()

    def forward(self, affinity: Tensor, other_mask: Tensor) -> Tensor:
        """γ [..., n, m] over the other graph's unmasked nodes; zeros if there are none."""
        masked = affinity * other_mask.unsqueeze(-2)
        total = masked.sum(-1, keepdim=True)
        return masked / (total + (total == 0))
