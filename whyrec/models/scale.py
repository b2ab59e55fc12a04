"""From a network's output to the score that people read."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isclose
from typing import Literal, NamedTuple

import numpy as np

from whyrec.data.splits import TRAIN, Split

ScoreKind = Literal["probability", "rating", "score"]


class Sentinel(NamedTuple):
    """A special score of a wrapped function, and the output that stands in for it."""

    score: float
    bound: float
    """Raw outputs at or beyond this value count as the sentinel."""
    output: float

    @property
    def is_mask(self) -> bool:
        return self.bound < 0


@dataclass(frozen=True)
class Scale:
    kind: ScoreKind
    """A probability's output is its log-odds; other kinds' outputs are the scores."""
    low: float
    high: float
    threshold: float
    """The output from which the verdict is yes: even odds, or the liked rating."""
    base_rate: float | None = None
    """The share of positives, where labels are real and not sampled."""
    sentinels: tuple[Sentinel, ...] = ()
    is_rare: bool = False
    """Whether nearly all probabilities are under 1%, and so are written as "1 in N"."""

    @classmethod
    def from_split(cls, split: Split) -> Scale:
        targets = split.get_interactions(TRAIN).targets
        if split.task == "ranking":
            base_rate = None if split.has_sampled_negatives else float(targets.mean())
            return cls("probability", 0.0, 1.0, 0.0, base_rate)
        liked = split.data.description.protocol.liked
        threshold = float(np.median(targets)) if liked is None else liked
        return cls("rating", float(targets.min()), float(targets.max()), threshold)

    @classmethod
    def from_plain_scores(
        cls,
        split: Split,
        score_pairs: Callable[[np.ndarray, np.ndarray], np.ndarray],
        sentinels: tuple[Sentinel, ...] = (),
    ) -> Scale:
        """A plain score has no natural threshold: use the midpoint of positive and random pairs."""
        random, interactions = np.random.RandomState(0), split.get_interactions(TRAIN)
        is_positive = interactions.targets >= interactions.targets.mean()
        rows = random.choice(np.flatnonzero(is_positive), 1_000)
        users, items = interactions.users[rows], np.unique(interactions.items)
        positive_outputs = score_pairs(users, interactions.items[rows])
        random_outputs = score_pairs(users, random.choice(items, len(users)))
        low, high = np.quantile(np.r_[positive_outputs, random_outputs], [0.005, 0.995])
        threshold = float(positive_outputs.mean() + random_outputs.mean()) / 2
        return cls("score", float(low), float(high), threshold, sentinels=sentinels)

    @property
    def is_rating(self) -> bool:
        return self.kind == "rating"

    @property
    def unit(self) -> str:
        """The unit of outputs and effects."""
        return {"probability": "log-odds", "rating": "rating points"}.get(self.kind, "score points")

    def to_score(self, outputs: np.ndarray | float) -> np.ndarray:
        outputs = np.asarray(outputs, float)
        if self.is_rating:
            return outputs.clip(self.low, self.high)
        scores = to_probability(outputs) if self.kind == "probability" else outputs
        for sentinel in self.sentinels:
            scores = np.where(outputs == sentinel.output, sentinel.score, scores)
        return scores

    def find_sentinel(self, output: float) -> Sentinel | None:
        """The sentinel that `output`, or a mean of equal outputs, stands in for."""
        matches = (each for each in self.sentinels if isclose(each.output, output, rel_tol=1e-12))
        return next(matches, None)

    def format_score(self, output: float) -> str:
        """The score as people read it."""
        score, sentinel = float(self.to_score(output)), self.find_sentinel(output)
        if self.kind == "probability":
            if self.is_rare and score < 0.1:
                return "0%" if sentinel or not score else f"1 in {float(f'{1 / score:.2g}'):,.0f}"
            return ">99%" if score > 0.995 else "<1%" if score < 0.005 else f"{score:.0%}"
        if sentinel:
            return "lowest (masked)" if sentinel.is_mask else "highest (pinned)"
        return f"{score:,.{self.digits}f}".replace("-", "−")

    @property
    def digits(self) -> int:
        """The number of decimals that distinguishes outputs."""
        span = self.high - self.low
        return max(0, 2 - int(np.floor(np.log10(span)))) if self.kind == "score" and span else 2


def to_probability(log_odds: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -np.asarray(log_odds, float)))
