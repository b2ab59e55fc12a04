"""Illustrative cases, selected from a run's top-10 lists and held-out interactions."""

from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from whyrec.analysis.disagreements import find_disagreements
from whyrec.analysis.overview.analysis import OverviewAnalysis
from whyrec.analysis.overview.samples import LIST_LENGTH, PAIR_COLUMNS
from whyrec.data.vocabulary import UNKNOWN, lookup_indices
from whyrec.explain.edits import Edits
from whyrec.explain.explainer import PairExplainer
from whyrec.explain.list_entries import explain_items
from whyrec.explain.pair import PairQuery, ScoredPair
from whyrec.progress import ProgressCallback, ignore_progress

type CaseKind = Literal[
    "personal", "interest", "record", "attribute", "hit", "miss", "disagreement", "new user"
]

_MAX_STORIES, _MAX_HIT_CANDIDATES = 8, 8
_MIN_RANK_AFTER_REMOVAL = 15
_MAX_HIT_RANK_SHARE = 0.01
"""A hit ranks within this share of the catalogue, or within the top 10."""


class GalleryCase(NamedTuple):
    kind: CaseKind
    pair: ScoredPair
    """What the case opens. If it has edits, the case is a what-if."""
    contrast: ScoredPair | None = None
    """The same pair before the edits, or in the other run."""


def find_gallery_cases(
    overview: OverviewAnalysis,
    other: OverviewAnalysis | None = None,
    progress: ProgressCallback = ignore_progress,
) -> list[GalleryCase]:
    """At most one case of each kind. `other` is a run on the same data, to disagree with."""
    return [
        *(() if overview.context.is_weak_model else _find_personal_cases(overview, progress)),
        *_find_hit_and_miss(overview),
        *(() if other is None else _find_disagreement(overview, other)),
        *_find_cold_start_case(overview),
    ]


def _find_personal_cases(
    overview: OverviewAnalysis, progress: ProgressCallback
) -> Iterator[GalleryCase]:
    """A top-10 entry with a personal reason, and entries that one removal takes out of the list."""
    context = overview.context
    stories = overview.get_table("stories", progress).head(_MAX_STORIES).to_numpy()
    explainers = [explain_items(context, user, [item])[0] for user, item in stories]
    explainers = [e for e in explainers if e.selection.direction > 0 and e.list_rank <= LIST_LENGTH]
    for explainer in explainers[:1]:
        yield GalleryCase("personal", ScoredPair(context, explainer.query))
    proposers: dict[CaseKind, Callable[[PairExplainer], Iterable[Edits]]] = {
        "interest": _propose_interest_removals,
        "record": _propose_record_removals,
        "attribute": _propose_attribute_removals,
    }
    unused = explainers[1:] or explainers
    for kind, propose_edits in proposers.items():
        cases = (
            GalleryCase(kind, ScoredPair(context, explainer.query).with_edits(edits), explainer)
            for explainer in unused
            for edits in propose_edits(explainer)
        )
        case = max(cases, key=lambda case: case.pair.list_rank, default=None)
        if case and case.pair.list_rank >= _MIN_RANK_AFTER_REMOVAL:
            unused = [explainer for explainer in unused if explainer is not case.contrast] or unused
            yield case


def _propose_interest_removals(explainer: PairExplainer) -> list[Edits]:
    reasons = [r for r in explainer.selection.supporting if r.kind == "interest" and r.record_count]
    return [Edits(remove_interests=(reason.label,)) for reason in reasons[:1]]


def _propose_record_removals(explainer: PairExplainer) -> list[Edits]:
    if (split := explainer.history_split) is None:
        return []
    strongest = int(np.nan_to_num(split.removal_effects).argmax())
    item_id = explainer.context.data.items.index[int(split.history.neighbours[strongest])]
    return [Edits(remove_history=(item_id,))]


def _propose_attribute_removals(explainer: PairExplainer) -> list[Edits]:
    if not explainer.context.model.accepts_unknown:
        return []
    reasons = [r for r in explainer.selection.supporting if r.kind == "attribute"]
    return [Edits(remove=(r.player,)) for r in reasons[:1] if r.player.value != UNKNOWN]


def _find_hit_and_miss(overview: OverviewAnalysis) -> Iterator[GalleryCase]:
    """Held-out positives that both the holdout model and the served model get right, or wrong."""
    context, scale = overview.context, overview.context.scale
    pairs = overview.get_table("held_out")
    pairs = pairs[pairs["target"] >= (scale.threshold if scale.is_rating else 1)]
    outputs = pairs[["output", "shown"]]
    pairs = pairs.assign(low=outputs.min(axis=1), high=outputs.max(axis=1))
    best = pairs[pairs["low"] >= scale.threshold].nlargest(_MAX_HIT_CANDIDATES, "low")
    worst = pairs[pairs["high"] < scale.threshold].nsmallest(1, "high")
    hits, misses = (
        [ScoredPair(context, PairQuery(*ids)) for ids in rows[PAIR_COLUMNS].to_numpy()]
        for rows in (best, worst)
    )
    if not scale.is_rating:
        max_rank = max(LIST_LENGTH, _MAX_HIT_RANK_SHARE * context.ranker.item_count)
        hits = sorted((p for p in hits if p.list_rank <= max_rank), key=lambda p: p.list_rank)
        misses = [pair for pair in misses if pair.list_rank > max_rank]
    yield from (GalleryCase("hit", pair) for pair in hits[:1])
    yield from (GalleryCase("miss", pair) for pair in misses)


def _find_disagreement(overview: OverviewAnalysis, other: OverviewAnalysis) -> list[GalleryCase]:
    """The first of the largest gaps on which the runs' verdicts differ, or their ranks twofold."""
    for user, item in find_disagreements(overview, other)[PAIR_COLUMNS].to_numpy():
        pairs = [ScoredPair(run.context, PairQuery(user, item)) for run in (overview, other)]
        if overview.context.scale.is_rating:
            is_different = pairs[0].verdict != pairs[1].verdict
        else:
            ranks = [pair.list_rank for pair in pairs]
            is_different = max(ranks) >= 2 * min(ranks)
        if is_different:
            return [GalleryCase("disagreement", pairs[0], pairs[1])]
    return []


def _find_cold_start_case(overview: OverviewAnalysis) -> Iterator[GalleryCase]:
    context, model = overview.context, overview.context.model
    user_index = lookup_indices(context.data, "user", overview.get_opening_pair()[0])[0]
    values = model.get_profile("user", user_index).values
    if values and model.accepts_unknown:
        edits = Edits(add=tuple(map(model.get_player, values)))
        user = ScoredPair(context, PairQuery(None, None, edits)).pair.user
        items, _ = context.ranker.select_top_items(user, context.ranker.get_unseen_mask(None), 1)
        item_id = context.data.items.index[int(items[0])]
        yield GalleryCase("new user", ScoredPair(context, PairQuery(None, item_id, edits)))
