"""A scorer with a policy's offsets added to its outputs."""

from typing import TYPE_CHECKING, Any, cast

import numpy as np

from whyrec.data.dataset import Side
from whyrec.models.contract import InterpolationPath, Scorer
from whyrec.models.intervention import Intervention
from whyrec.models.policy import BoundPolicy
from whyrec.models.profiles import Profiles

if TYPE_CHECKING:
    from torch import Tensor


def apply_policy(model: Scorer, policy: BoundPolicy, holdout_policy: BoundPolicy) -> Scorer:
    """Wrap `model`. Its holdout model gets `holdout_policy`, which has seen no held-out row."""
    holdout_model = None
    if model.holdout_model is not model:
        holdout_model = apply_policy(model.holdout_model, holdout_policy, holdout_policy)
    return cast(Scorer, _PolicyScorer(model, policy, holdout_model))


class _PolicyScorer:
    """A proxy with every other capability of `model`. An offset follows the item's id."""

    def __init__(self, model: Scorer, policy: BoundPolicy, holdout_model: Scorer | None) -> None:
        self._model, self.policy = model, policy
        self.holdout_model = self if holdout_model is None else holdout_model

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def with_intervention(self, intervention: Intervention) -> _PolicyScorer:
        holdout_model = None
        if self.holdout_model is not self:
            holdout_model = cast(Scorer, self.holdout_model.with_intervention(intervention))
        model = self._model.with_intervention(intervention)
        return _PolicyScorer(model, self.policy, holdout_model)

    def score(self, users: Profiles, items: Profiles) -> np.ndarray:
        return self._model.score(users, items) + self.policy.offsets[items.index]

    def score_pairs(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self._model.score_pairs(users, items) + self.policy.offsets[items]

    def score_grid(self, users: np.ndarray, candidate_mask: np.ndarray) -> np.ndarray:
        return self._model.score_grid(users, candidate_mask) + self.policy.offsets[:-1]

    def build_interpolation_path(
        self, side: Side, start: tuple[Profiles, Profiles], end: tuple[Profiles, Profiles]
    ) -> InterpolationPath:
        path = self._model.build_interpolation_path(side, start, end)
        pair_count = max(map(len, (*start, *end)))
        offsets = [
            self.policy.offsets[items.broadcast_to(pair_count).index] for _, items in (start, end)
        ]

        def compute_outputs(
            rows: Tensor, start_weights: Tensor, end_weights: Tensor, id_progress: Tensor
        ) -> Tensor:
            start_offsets, end_offsets = id_progress.new_tensor(np.array(offsets))[:, rows]
            outputs = path(rows, start_weights, end_weights, id_progress)
            return outputs + start_offsets.lerp(end_offsets, id_progress)

        return compute_outputs
