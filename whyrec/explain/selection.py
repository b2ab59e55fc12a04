"""The reasons that an explanation names. Sentences, bars and the graph all read this selection."""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np

from whyrec.data.dataset import Side
from whyrec.data.vocabulary import UNKNOWN
from whyrec.explain.pair import ScoredPair
from whyrec.explain.reasons import MIN_RELATIVE_EFFECT, Reason

_MAX_SUPPORTING, _MAX_ITEM_REASONS = 3, 2
_MIN_NOTABLE_EFFECT, _MIN_INTEREST_EFFECT = 0.1, 0.035
"""In standard deviations of the outputs. Unless a reason reaches the first, nothing stands out.
The history has many parts, so they are then named from a lower threshold than other reasons."""
_MAX_NEGLIGIBLE_GAP = 0.025
"""Where the probabilities differ by less, the step must be larger to count."""
_MIN_SHARE_OF_LARGEST = 0.2
"""Of the largest reason in the same direction, activity apart."""
_MIN_OPPOSING_SHARE = 0.3
"""Of the user's step."""


class ReasonSelection:
    """A run that does not beat popularity names none of the user's reasons."""

    def __init__(self, scored: ScoredPair, get_reasons: Callable[[Side], list[Reason]]) -> None:
        self._scored, self._get_reasons = scored, get_reasons
        self.step = scored.output - scored.for_everyone
        self.min_effect = MIN_RELATIVE_EFFECT * scored.context.baseline.output_std
        self._notable_effect = _MIN_NOTABLE_EFFECT * scored.context.baseline.output_std

    @property
    def direction(self) -> int:
        """The sign of the user's step, or 0 if it is negligible."""
        scale, min_step = self._scored.context.scale, self._notable_effect
        gap = abs(self._scored.score - scale.to_score(self._scored.for_everyone))
        if scale.kind == "probability" and not scale.is_rare and gap <= _MAX_NEGLIGIBLE_GAP:
            min_step *= 1.5
        return int(np.sign(self.step)) if abs(self.step) >= min_step else 0

    @cached_property
    def _candidates(self) -> list[Reason]:
        """The user's reasons that may be named, by descending absolute effect."""
        if self._scored.context.is_weak_model:
            return []
        min_interest_effect = _MIN_INTEREST_EFFECT * self._scored.context.baseline.output_std
        reasons = [
            reason
            for reason in self._get_reasons("user")
            if abs(reason.effect)
            >= (self.min_effect if reason.interest is None else min_interest_effect)
        ]
        informative = [reason for reason in reasons if not self._is_vague(reason)]
        # A vague reason is named only as the largest bar, beside a better one or if it is large.
        if informative and abs(informative[0].effect) >= self._notable_effect:
            return [reasons[0], *(r for r in informative if r is not reasons[0])]
        return [r for r in reasons[:1] if abs(r.effect) >= 3 * self._notable_effect]

    def _is_vague(self, reason: Reason) -> bool:
        """Whether `reason` is a typical history length, or the id beyond the history."""
        if reason.kind == "activity":
            return not reason.count_direction
        has_history = self._scored.context.model.reads_history and reason.record_count is None
        return reason.kind == "taste" and has_history

    def _select_user_reasons(
        self, sign: int, max_count: int, min_effect: float = 0
    ) -> list[Reason]:
        reasons = [reason for reason in self._candidates if sign * reason.effect >= min_effect]
        specific = [reason for reason in reasons if reason.kind != "activity"][:max_count]
        floor = _MIN_SHARE_OF_LARGEST * abs(specific[0].effect) if specific else 0
        return [
            r for r in reasons if abs(r.effect) >= floor and (r in specific or r.kind == "activity")
        ]

    @cached_property
    def supporting(self) -> list[Reason]:
        """The user's reasons in the direction of the step, or upward if it is negligible."""
        return self._select_user_reasons(
            self.direction or 1, _MAX_SUPPORTING if self.direction else 1
        )

    @cached_property
    def opposing(self) -> list[Reason]:
        """The user's strongest reasons in the other direction, where they matter."""
        if self.direction < 0:
            # A short history lowers every item's output, and does not explain this item's rank.
            return self._select_user_reasons(1, _MAX_SUPPORTING - 1)
        largest = self.supporting[0].effect if self.supporting else 0
        min_effect = max(_MIN_OPPOSING_SHARE * abs(self.step), self.min_effect)
        return self._select_user_reasons(-1, 1, min(min_effect, largest))

    @cached_property
    def user_reasons(self) -> list[Reason]:
        """The supporting and opposing reasons, by descending absolute effect."""
        return sorted([*self.supporting, *self.opposing], key=lambda reason: -abs(reason.effect))

    @property
    def lead(self) -> Reason | None:
        """The user's largest reason, which is named first."""
        return next(iter(self.user_reasons), None)

    @cached_property
    def item_reasons(self) -> list[Reason]:
        """The item's largest reasons. A missing value is named only as the largest."""
        reasons = [r for r in self._get_reasons("item") if abs(r.effect) >= self.min_effect]
        known = [reason for reason in reasons[1:] if reason.player.value != UNKNOWN]
        return [*reasons[:1], *known][:_MAX_ITEM_REASONS]

    @property
    def list_reasons(self) -> list[Reason]:
        """The named reasons that put this item above the user's others, if there is a net gain.

        Activity and the id beyond the history move all of a user's items alike.
        """
        reasons = [r for r in self.user_reasons if r.effect > 0 and r.kind != "activity"]
        specific = [reason for reason in reasons if not self._is_vague(reason)]
        if not reasons:
            return []
        activity = sum(r.effect for r in self._get_reasons("user") if r.kind == "activity")
        return (specific or reasons) if self.step - activity >= self.min_effect else []

    @property
    def named(self) -> list[Reason]:
        """Every reason in the summary."""
        return [*self.user_reasons, *self.item_reasons]

    def is_majority(self, reasons: Iterable[Reason]) -> bool:
        """Whether `reasons` are over half of the step, as are all the named ones together."""
        totals = (sum(r.effect for r in group) for group in (reasons, self.user_reasons))
        return bool(self.direction) and all(total / self.step > 0.5 for total in totals)
