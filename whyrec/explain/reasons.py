"""A step's effects as reasons: the players, with the user's id split into its parts."""

from typing import Literal, NamedTuple

import numpy as np

from whyrec.context import RunContext
from whyrec.data.dataset import ID, Side
from whyrec.data.names import capitalize_first
from whyrec.data.vocabulary import Player
from whyrec.explain.history_split import HistorySplit
from whyrec.explain.item_step import compute_policy_effect
from whyrec.explain.pair import ScoredPair
from whyrec.explain.players import SidePlayers
from whyrec.models.policy import Rule
from whyrec.shapley.estimators import Attributions

MIN_RELATIVE_EFFECT = 0.06
"""The smallest effect that is worth mentioning, in standard deviations of the run's outputs."""
HISTORY_KINDS = ("interest", "record", "activity")
_UNUSUAL_LENGTH_RATIO, _UNUSUAL_COUNT_RATIO = 1.25, 1.5
_MIN_EXAMPLE_Z_SCORE = 0.5
_UNLABELLED_EXAMPLE_WEIGHT = 0.2
"""Favours examples that have the attribute values in their interest's label."""
_MIN_IDENTITY_EFFECT = 1e-4
"""In standard deviations. Below it, the id consists of its history alone."""


class Reason(NamedTuple):
    """One row of `Explanation.reasons`. A step's reasons sum to that step."""

    side: Side
    kind: Literal["attribute", "popularity", "policy", "taste", "activity", "interest", "record"]
    label: str
    effect: float
    error: float
    player: Player
    """The player whose effect this is, or is a part of."""
    item_id: str | None = None
    """Of a record."""
    rating: float | None = None
    """Of a record; for an interest, the mean over its records."""
    interest: int | None = None
    """The index of an interest, or of a record's interest."""
    record_count: int | None = None
    """For an interest, without the records that are reasons themselves; for activity, all."""
    typical_count: float | None = None
    example_item_id: str | None = None
    """One of an interest's records that raises the output and co-occurs with the item."""
    inferred: float = 0.0
    """The part of an item attribute's effect that comes from the id regression."""

    @property
    def count_direction(self) -> int:
        """1 if `record_count` is clearly above `typical_count`, −1 if below, else 0."""
        count, typical = self.record_count or 0, round(self.typical_count or 0)
        smaller, larger = sorted((count, typical))
        if self.kind == "activity":
            is_unusual = larger > _UNUSUAL_LENGTH_RATIO * smaller
        else:
            # Large counts need a smaller ratio: two standard deviations of a Poisson count.
            min_gap = min((_UNUSUAL_COUNT_RATIO - 1) * smaller, 2 * smaller**0.5)
            is_unusual = larger - smaller >= max(min_gap, 2 if smaller else 1)
        return int(np.sign(count - typical)) * is_unusual

    @property
    def is_inferred(self) -> bool:
        """Whether over half of the effect is inferred."""
        return bool(self.effect) and self.inferred / self.effect > 0.5


def build_item_reasons(
    scored: ScoredPair, side: SidePlayers, attributions: Attributions, inferred: np.ndarray
) -> list[Reason]:
    """The item's step, by descending absolute effect."""
    reasons = [
        reason._replace(inferred=float(part))
        for reason, part in zip(
            _build_player_reasons(scored, side, attributions), inferred, strict=True
        )
    ]
    if side.has_id:
        identity, policy_effect = reasons[0], compute_policy_effect(scored.context, side.profile)
        effect = identity.effect - policy_effect
        label = _format_popularity_label(scored.context, side, effect)
        reasons[0] = identity._replace(kind="popularity", label=label, effect=effect)
        if policy_effect and (policy := scored.context.model.policy):
            label = _format_policy_label(policy.find_rules(side.profile.index))
            reasons.append(Reason("item", "policy", label, policy_effect, 0.0, identity.player))
    return sorted(reasons, key=lambda reason: -abs(reason.effect))


def build_user_reasons(
    scored: ScoredPair, side: SidePlayers, attributions: Attributions, split: HistorySplit | None
) -> list[Reason]:
    """The user's step, by descending absolute effect."""
    reasons, context = _build_player_reasons(scored, side, attributions), scored.context
    if side.has_id:
        identity = reasons.pop(0)._replace(kind="taste", label="Their own taste")
        if split is not None:
            reasons += _split_identity(scored, identity, split)
        elif context.model.reads_history:
            reasons.append(identity._replace(label="No past records", record_count=0))
        elif side.is_cold:
            label = f"A new {context.names.get_noun('user')}"
            reasons.append(identity._replace(label=label, record_count=0))
        else:
            reasons.append(identity)
    return sorted(reasons, key=lambda reason: -abs(reason.effect))


def _build_player_reasons(
    scored: ScoredPair, side: SidePlayers, attributions: Attributions
) -> list[Reason]:
    names, rows = scored.context.names, zip(side.players, *attributions[:2], strict=True)
    return [
        Reason(
            side.side, "attribute", names.format_player(player), float(effect), float(error), player
        )
        for player, effect, error in rows
    ]


def _format_popularity_label(context: RunContext, side: SidePlayers, effect: float) -> str:
    wording = context.data.wording
    if side.is_cold:
        return f"A new {wording.item}, with no records"
    if not context.scale.is_rating:
        comparison = "more popular" if effect >= 0 else "less popular"
    elif wording.levels:
        comparison = f"{wording.chose} {'more' if effect >= 0 else 'less'} often"
    else:
        comparison = "better rated" if effect >= 0 else "worse rated"
    others = "similar" if side.profile.values else "most"
    return capitalize_first(f"{comparison} than {others} {wording.items}")


def _format_policy_label(rules: list[Rule]) -> str:
    names = dict.fromkeys(rule.kind.replace("_", " ") for rule in rules if rule.kind != "exclude")
    return f"Policy: {' and '.join(names) or 'boosts of others'}"


def _split_identity(scored: ScoredPair, identity: Reason, split: HistorySplit) -> list[Reason]:
    context, interests = scored.context, scored.context.interests
    items, ratings = split.history
    is_single = np.isin(items, split.single_items)
    example_scores = _score_examples(scored, split)
    reasons = []
    for interest, label in enumerate(interests.labels):
        members = np.flatnonzero((interests.item_interests[items] == interest) & ~is_single)
        if not len(members) and not split.effects[interest]:
            continue
        example_id, known_ratings = None, ratings[members][~np.isnan(ratings[members])]
        if example_scores[members].any():
            example_id = context.data.items.index[items[members[example_scores[members].argmax()]]]
        reason = identity._replace(
            kind="interest",
            label=label,
            effect=float(split.effects[interest]),
            error=float(split.errors[interest]),
            rating=float(known_ratings.mean()) if len(known_ratings) else None,
            interest=interest,
            record_count=len(members),
            typical_count=float(split.typical_counts[interest]),
            example_item_id=example_id,
        )
        reasons.append(reason)
    for player, item in enumerate(split.single_items, len(interests)):
        item_id, rating = context.data.items.index[item], float(ratings[items == item][0])
        title = context.names.format_entity("item", item_id)
        reason = identity._replace(
            kind="record",
            label=context.names.format_interaction(title, rating),
            effect=float(split.effects[player]),
            error=float(split.errors[player]),
            item_id=item_id,
            rating=rating,
            interest=int(interests.item_interests[item]),
        )
        reasons.append(reason)
    activity_effect = identity.effect - float(split.effects.sum())
    if abs(split.identity_effect) > _MIN_IDENTITY_EFFECT * context.baseline.output_std:
        reasons.append(identity._replace(effect=split.identity_effect, error=split.identity_error))
        activity_effect -= split.identity_effect
    activity = identity._replace(
        kind="activity",
        effect=activity_effect,
        error=float(np.hypot(identity.error, split.total_error)),
        record_count=len(items),
        typical_count=float(context.peers.typical_length),
    )
    labels = {1: "Long history", 0: "History length", -1: "Short history"}
    return [*reasons, activity._replace(label=labels[activity.count_direction])]


def _score_examples(scored: ScoredPair, split: HistorySplit) -> np.ndarray:
    """Per interaction, its removal effect if it qualifies as an example, else 0."""
    context, target, (items, ratings) = scored.context, scored.indexes[1], split.history
    scores = np.nan_to_num(split.removal_effects).clip(min=0)
    scores *= context.item_statistics.is_positive_rating(ratings)
    if target is None:
        return np.zeros(len(items))
    rows = np.flatnonzero(scores)
    scores[rows] *= (
        context.cooccurrence.compute_z_scores(target, items[rows]) >= _MIN_EXAMPLE_Z_SCORE
    )
    return scores * np.where(context.interests.matches_label[items], 1, _UNLABELLED_EXAMPLE_WEIGHT)


def is_history_reason(reason: Reason) -> bool:
    """Whether `reason` is the user's id or a part of it."""
    return reason.player[:2] == ("user", ID)
