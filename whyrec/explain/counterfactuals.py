"""The smallest changes that flip a verdict, or move an item into or out of the top 10.

Every single change is scored, and a beam search then combines the best. Each result is confirmed
by scoring it as an ordinary edit.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from whyrec.errors import UnknownNameError
from whyrec.explain.candidate_changes import (
    Change,
    apply_changes,
    convert_to_edits,
    list_candidate_changes,
)
from whyrec.explain.pair import ScoredPair
from whyrec.models.profiles import Profile, Profiles

GOALS = ("verdict", "top-10")
TOP_K = 10
MAX_CHANGES = 3
MAX_HISTORY_CHANGES = 10
"""Single interactions have small effects, so more of them may be combined."""
_BEAM_WIDTH, _MAX_EXTENSIONS = 6, 60
_MAX_CONFIRMATIONS = 24
_COMPETITOR_COUNT = 24
"""The best other items, which are rescored because a change of the user reorders them."""
_MIN_PLAUSIBILITY, _MIN_RELATIVE_GAIN = 0.1, 1e-3


class Counterfactual(NamedTuple):
    changes: tuple[Change, ...]
    result: ScoredPair
    """The pair after the changes."""
    is_plausible: bool


class SearchResult(NamedTuple):
    solutions: list[Counterfactual]
    closest: Counterfactual | None = None
    """If there are no solutions, the changes with the best margin."""


class _Candidate(NamedTuple):
    changes: tuple[Change, ...]
    margin: float
    """Positive if the changes reach the goal."""

    @property
    def plausibility(self) -> float:
        return min(change.plausibility for change in self.changes)

    @property
    def is_plausible(self) -> bool:
        return self.plausibility >= _MIN_PLAUSIBILITY

    @property
    def targets(self) -> frozenset[tuple[str, str]]:
        return frozenset(change.target for change in self.changes)


def meets_goal(scored: ScoredPair, goal: str) -> bool:
    """Whether the verdict is yes, or the item is in the top 10."""
    return scored.verdict if goal == "verdict" else scored.list_rank <= TOP_K


def search_counterfactuals(scored: ScoredPair, goal: str, max_count: int = 3) -> SearchResult:
    """Up to `max_count` solutions: the smallest plausible ones, then a smaller implausible one."""
    if goal not in GOALS:
        raise UnknownNameError("goal", goal, GOALS)
    is_met = meets_goal(scored, goal)
    search = _BeamSearch(scored, goal, direction=-1 if is_met else 1)

    def confirm_candidates(candidates: list[_Candidate], count: int) -> list[Counterfactual]:
        # One solution per set of fields, so that they differ in more than a value.
        solutions: dict[object, Counterfactual] = {}
        pending = (c for c in candidates if c.targets not in solutions and len(solutions) < count)
        for candidate in islice(pending, _MAX_CONFIRMATIONS):
            counterfactual = _build_counterfactual(scored, candidate)
            if meets_goal(counterfactual.result, goal) != is_met:
                solutions[candidate.targets] = counterfactual
        return list(solutions.values())

    implausible: list[Counterfactual] = []
    for candidates in search.iterate_by_size():
        if plausible := confirm_candidates([c for c in candidates if c.is_plausible], max_count):
            plausible = plausible[: max(1, max_count - len(implausible))]
            return SearchResult([*plausible, *implausible][:max_count])
        if not implausible:
            implausible = confirm_candidates([c for c in candidates if not c.is_plausible], 1)
    if implausible or not search.closest.changes:
        return SearchResult(implausible[:max_count])
    return SearchResult([], _build_counterfactual(scored, search.closest))


def _build_counterfactual(scored: ScoredPair, candidate: _Candidate) -> Counterfactual:
    result = scored.with_edits(convert_to_edits(scored, candidate.changes))
    return Counterfactual(candidate.changes, result, candidate.is_plausible)


class _BeamSearch:
    def __init__(self, scored: ScoredPair, goal: str, direction: int) -> None:
        self.scored, self.context, self.direction = scored, scored.context, direction
        self.competitors = _find_competitors(scored) if goal == "top-10" else None
        self.is_feasible = self.competitors is None or len(self.competitors) >= TOP_K
        self.closest = self._score_sets([()])[0] if self.is_feasible else _Candidate((), 0)

    def iterate_by_size(self) -> Iterator[list[_Candidate]]:
        """For 1, 2, … changes: the sets with a positive margin, the most plausible first."""
        changes = list_candidate_changes(self.scored) if self.is_feasible else []
        singles = candidates = self._score_sets([(change,) for change in changes])
        plausible = [single for single in singles if single.is_plausible]
        best = [*_deduplicate(singles), *_deduplicate(plausible), *plausible[:_MAX_EXTENSIONS]]
        extensions = [single.changes[0] for single in dict.fromkeys(best)]
        min_gain = _MIN_RELATIVE_GAIN * self.context.baseline.output_std
        for size in range(1, MAX_HISTORY_CHANGES + 1):
            if size > 1:
                extended = _extend_beam(candidates, extensions) if size <= MAX_CHANGES else []
                candidates = self._score_sets([*extended, *_select_history_sets(singles, size)])
            closest = next((c for c in candidates if c.is_plausible), self.closest)
            if closest.margin > self.closest.margin + min_gain:
                self.closest = closest
            successful = [candidate for candidate in candidates if candidate.margin > 0]
            yield sorted(successful, key=lambda candidate: -round(candidate.plausibility, 1))

    def _score_sets(self, change_sets: list[tuple[Change, ...]]) -> list[_Candidate]:
        """The sets as candidates, by descending margin."""
        if not change_sets:
            return []
        pairs = [apply_changes(self.scored.pair, changes) for changes in change_sets]
        users, items = zip(*pairs, strict=True)
        outputs = self.context.model.score(*map(Profiles.from_profiles, (users, items)))
        threshold = self.context.scale.threshold
        if self.competitors is not None:
            threshold = self._compute_list_thresholds(users, self.competitors)
        margins = self.direction * (outputs - threshold)
        order = np.argsort(-margins, kind="stable")
        return [_Candidate(change_sets[row], margins[row]) for row in order]

    def _compute_list_thresholds(self, users: Sequence[Profile], items: np.ndarray) -> np.ndarray:
        """Per user, the `TOP_K`-th highest output among `items`."""
        model = self.context.model
        rows = {user: row for row, user in enumerate(dict.fromkeys(users))}
        repeated_rows = np.repeat(np.arange(len(rows)), len(items))
        user_batch = Profiles.from_profiles(list(rows)).take(repeated_rows)
        outputs = model.score(user_batch, model.get_profiles("item", np.tile(items, len(rows))))
        outputs = outputs.reshape(len(rows), -1) + _get_rival_offsets(self.scored, items)
        if self.scored.is_new_to_user:
            for user, row in rows.items():
                added_items = [item for item, _ in user.history_edits.added]
                outputs[row, np.isin(items, added_items)] = -np.inf
        return np.sort(outputs, axis=1)[[rows[user] for user in users], -TOP_K]


def _extend_beam(
    candidates: list[_Candidate], extensions: list[Change]
) -> list[tuple[Change, ...]]:
    """The best `candidates`, each with one more compatible change."""
    plausible = _deduplicate([candidate for candidate in candidates if candidate.is_plausible])
    change_sets = {
        frozenset((*candidate.changes, change)): (*candidate.changes, change)
        for candidate in (*plausible[:_BEAM_WIDTH], *candidates[:2])
        for change in extensions
        if all(map(change.is_compatible_with, candidate.changes))
    }
    return list(change_sets.values())


def _select_history_sets(singles: list[_Candidate], size: int) -> list[tuple[Change, ...]]:
    """The best `size` removals from the history, and the best `size` additions."""
    change_sets = [
        tuple(single.changes[0] for single in singles if single.changes[0].kind == kind)[:size]
        for kind in ("remove_history", "add_history")
    ]
    return [changes for changes in change_sets if len(changes) == size]


def _deduplicate(candidates: list[_Candidate]) -> list[_Candidate]:
    """The first candidate for each set of fields."""
    first_by_targets: dict[object, _Candidate] = {}
    for candidate in candidates:
        first_by_targets.setdefault(candidate.targets, candidate)
    return list(first_by_targets.values())


def _get_rival_offsets(scored: ScoredPair, items: np.ndarray) -> np.ndarray:
    """The list's offsets of `items`, relative to that of the pair's item."""
    offsets = scored.list_offsets * scored.is_new_to_user
    return offsets[items] - offsets[scored.pair.item.origin]


def _find_competitors(scored: ScoredPair) -> np.ndarray:
    """The indices of the best other items in the user's list."""
    ranker, (user, item) = scored.context.ranker, scored.indexes
    candidate_mask = ranker.get_unseen_mask(user, scored.edits) | (not scored.is_new_to_user)
    others = np.flatnonzero(candidate_mask & (np.arange(ranker.item_count) != item))
    outputs = ranker.score_catalogue(scored.pair.user)[others] + _get_rival_offsets(scored, others)
    return others[np.argsort(-outputs, kind="stable")[:_COMPETITOR_COUNT]]
