"""Changes to the forward pass that leave the parameters unchanged."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

MECHANISMS = ("self_attention", "fusion", "broad_attention")


@dataclass(frozen=True)
class Intervention:
    uniform: Collection[str] = ()
    """The mechanisms whose weights are replaced by their mean."""
    muted_edges: Mapping[str, Sequence[tuple[Tensor, Tensor]]] = field(default_factory=dict)
    """Under `user`, `item` or `cross`: pairs of token sets whose edges get weight 0."""
    shut_dimensions: Sequence[int] = ()
    """The indices at which every node's gate is 0."""

    def mute_edges(
        self, weights: Tensor, kind: str, row_tokens: Tensor, column_tokens: Tensor
    ) -> Tensor:
        """Set the muted edges of `kind` to 0 in `weights` [..., n, m], in both directions."""
        for source_tokens, target_tokens in self.muted_edges.get(kind, ()):
            is_source = torch.isin(row_tokens, source_tokens).unsqueeze(-1)
            is_muted = is_source & torch.isin(column_tokens, target_tokens).unsqueeze(-2)
            if kind != "cross":
                is_muted = is_muted | is_muted.mT
            weights = weights * ~is_muted
        return weights


NO_INTERVENTION = Intervention()
