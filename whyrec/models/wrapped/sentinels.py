"""Scores that mask or pin an item, such as −1e9 or a probability of exactly 0.

Averaged with ordinary scores, one such value would swamp every effect. It is replaced by an output
just outside the ordinary range, which preserves the ranking.
"""

import numpy as np

from whyrec.models.scale import Sentinel

_MIN_GAP_FACTOR = 100
"""A sentinel's magnitude is at least this many times that of any ordinary score."""
_MIN_MAGNITUDE = 1e8
_MIN_CONSTANT_MASK = 999
"""A negative value of this magnitude, such as −9999, is a sentinel if it is nearly constant."""
_CERTAINTY_LOG_ODDS = 16.0


def find_score_sentinels(scores: np.ndarray) -> tuple[Sentinel, ...]:
    """The sentinels among a sample of plain scores or ratings."""
    magnitudes = np.unique(np.abs(scores))
    is_gap = magnitudes[1:] / _MIN_GAP_FACTOR > magnitudes[:-1]
    for limit in magnitudes[1:][is_gap]:
        ordinary = scores[np.abs(scores) < limit]
        masks, pins = scores[scores <= -limit], scores[scores >= limit]
        is_constant_mask = not len(pins) and np.ptp(masks) <= 0.02 * limit
        if limit >= (_MIN_CONSTANT_MASK if is_constant_mask else _MIN_MAGNITUDE):
            margin = np.ptp(ordinary) / 4 or 1.0
            sides = (masks, -limit, ordinary.min() - margin), (pins, limit, ordinary.max() + margin)
            return tuple(
                Sentinel(float(np.quantile(values, 0.5, method="lower")), bound / 2, output)
                for values, bound, output in sides
                if len(values)
            )
    return ()


def find_probability_sentinels(log_odds: np.ndarray) -> tuple[Sentinel, ...]:
    """Finite outputs for probabilities of 0 and 1, beyond every other value of the sample."""
    finite = log_odds[np.isfinite(log_odds)]
    low = finite.min(initial=2 - _CERTAINTY_LOG_ODDS) - 2
    high = finite.max(initial=_CERTAINTY_LOG_ODDS - 2) + 2
    return Sentinel(0.0, -np.inf, float(low)), Sentinel(1.0, np.inf, float(high))


def replace_sentinels(outputs: np.ndarray, sentinels: tuple[Sentinel, ...]) -> np.ndarray:
    for sentinel in sentinels:
        is_beyond = outputs <= sentinel.bound if sentinel.is_mask else outputs >= sentinel.bound
        outputs = np.where(is_beyond, sentinel.output, outputs)
    return outputs
