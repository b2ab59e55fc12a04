"""Platt scaling of a ranking model's log-odds, with an offset for cold items."""

from typing import NamedTuple

import numpy as np

from whyrec.data.splits import VALIDATION
from whyrec.models.scale import to_probability
from whyrec.models.trainable import Recommender

MAX_CALIBRATION_ROWS = 100_000
_PRIOR_PRECISION = 2.0
_NEWTON_STEPS = 25


class Calibration(NamedTuple):
    """The defaults are the identity."""

    slope: float = 1.0
    intercept: float = 0.0
    cold_item_offset: float = 0.0

    def apply_to(self, model: Recommender) -> None:
        model.scale.mul_(self.slope)
        model.shift.mul_(self.slope).add_(self.intercept)
        if model.has_new_item_weight:
            model.new_item_weight = self.cold_item_offset / model.scale


def fit_calibration(model: Recommender) -> Calibration:
    """Fit on the validation rows of the model's split."""
    if model.split.task != "ranking" or not model.settings.calibrate:
        return Calibration()
    examples = model.split.get_examples(VALIDATION)
    order = np.random.default_rng(0).permutation(len(examples.users))
    examples = examples.take(order[:MAX_CALIBRATION_ROWS])
    outputs = model.score_pairs(examples.users, examples.items).astype(float)
    is_cold = (model.id_tokens["item"][examples.items] == 0) & model.has_new_item_weight
    features = np.stack([outputs, np.ones_like(outputs), is_cold], 1)
    calibration = _fit_logistic_regression(features, examples.targets)
    if calibration.cold_item_offset > 0:
        # Held-out cold items have a positive by construction; unsold items must not inherit that.
        calibration = _fit_logistic_regression(features * [1, 1, 0], examples.targets)
    return calibration if calibration.slope > 0 else Calibration()


def _fit_logistic_regression(features: np.ndarray, targets: np.ndarray) -> Calibration:
    """Newton's method, with a Gaussian prior at the identity to regularize small samples."""
    prior_mean, coefficients = np.array(Calibration()), np.zeros(3)
    for _ in range(_NEWTON_STEPS):
        probabilities = to_probability(features @ coefficients)
        gradient = features.T @ (probabilities - targets)
        gradient += _PRIOR_PRECISION * (coefficients - prior_mean)
        hessian = (features.T * probabilities * (1 - probabilities)) @ features
        coefficients -= np.linalg.solve(hessian + _PRIOR_PRECISION * np.eye(3), gradient)
    return Calibration(*coefficients)
