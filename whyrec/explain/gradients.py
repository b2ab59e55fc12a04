"""Captum's Integrated Gradients, from the background pairs to the explained pair."""

import numpy as np
import torch
from torch import Tensor

from whyrec.data.dataset import Side
from whyrec.errors import WhyRecError
from whyrec.explain.game import Game
from whyrec.models.profiles import Profiles
from whyrec.shapley.estimators import enforce_efficiency

BACKGROUND_SIZE = 128
_STEP_COUNTS = (8, 64, 512)
"""Tried in order until the integral converges, which is slow where a vector crosses zero."""
_MAX_ROWS, _REFERENCE_WIDTH, _MIN_BACKGROUND_SIZE = 16_384, 24, 8
"""A row's cost is quadratic in its tokens, so the row limit shrinks above the reference width."""


def compute_integrated_gradients(
    game: Game, side: Side, total: float, background_size: int, tolerance: float
) -> np.ndarray:
    """One value per player of `side`. They sum to `total`, up to the convergence error."""
    from captum.attr import IntegratedGradients  # Deferred: the import is slow.

    if not game.model.has_gradients:
        raise WhyRecError("This model has no gradients, so Integrated Gradients is not available.")
    masker, weights = game.maskers[side], game.background.weights[:background_size]
    if not len(masker.side):
        return np.empty(0)
    rows, present = np.arange(len(weights)), np.ones((len(weights), len(masker.side)), bool)

    def build_endpoint(masks: np.ndarray) -> tuple[Profiles, Profiles]:
        users, items = game.build_inputs(rows, game.expand_coalitions(side, masks))
        return users.broadcast_to(len(rows)), items.broadcast_to(len(rows))

    start, end = build_endpoint(~present), build_endpoint(present)
    path = game.model.build_interpolation_path(side, start, end)
    background_players = torch.from_numpy(masker.background_players[rows])
    real_players = torch.from_numpy(masker.real_players)

    def compute_outputs(presence: Tensor, path_rows: Tensor) -> Tensor:
        id_presence = presence[:, 0] if masker.side.has_id else presence.new_ones(len(presence))
        background_presence = 1 - presence.gather(1, background_players[path_rows])
        return path(path_rows, background_presence, presence[:, real_players], id_presence).cpu()

    function = game.get_step_function(side)
    row_totals = function(rows, present) - function(rows, ~present)
    width = sum(profiles.values.shape[1] for profiles in (*start, *end))
    max_rows = _MAX_ROWS * (_REFERENCE_WIDTH / max(width, _REFERENCE_WIDTH)) ** 2
    for step_count in _STEP_COUNTS:
        used_rows = rows[: max(_MIN_BACKGROUND_SIZE, int(max_rows / step_count))]
        attributions = IntegratedGradients(compute_outputs).attribute(
            torch.ones(len(used_rows), len(masker.side), requires_grad=True),
            additional_forward_args=torch.from_numpy(used_rows),
            n_steps=step_count,
        )
        contributions = attributions.detach().numpy().astype(float)
        error = np.average(contributions.sum(1) - row_totals[used_rows], weights=weights[used_rows])
        if abs(error) <= tolerance:
            break
    return enforce_efficiency(contributions, weights[used_rows], total + error).values
