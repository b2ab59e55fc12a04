"""Diagnoses of an item's or a value's exposure, and of a cohort's low accuracy."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from whyrec.analysis.audit.analysis import AuditAnalysis
from whyrec.analysis.audit.exposure import select_median_peers
from whyrec.context import RunContext
from whyrec.data.dataset import ID
from whyrec.data.filters import compute_filter_mask
from whyrec.evaluation.cohorts import compare_cohorts
from whyrec.explain.item_step import get_item_attributions
from whyrec.explain.list_entries import ITEM_PERMUTATIONS
from whyrec.explain.players import SidePlayers
from whyrec.explain.reasons import MIN_RELATIVE_EFFECT

_UPPER_QUANTILE = 0.9
"""Whether an item is listed depends on its outputs for the users above this quantile."""
_EXPLAINED_ITEM_COUNT = 3
_MIN_RELATIVE_GAP = 0.04


class Gap(NamedTuple):
    """A statistic of an item, and its mean over the item's peers."""

    item: float
    peers: float


class ItemCause(NamedTuple):
    """Why an item's exposure differs from that of its peers."""

    kind: Literal["mean_output", "upper_quantile", "already_seen", "competition"]
    gap: Gap | None = None
    """Of the statistic that `kind` names."""
    attributes: tuple[tuple[str, list[str]], ...] = ()
    """The fields that account for a gap in the mean output, with the item's values."""
    interaction_gap: Gap | None = None
    """Of the mean rating, or of the training positives, if that accounts for the id's effect."""
    seen_share: float = 0.0
    """Among the users with the highest outputs, the share who have the item."""


class ValueCause(NamedTuple):
    kind: Literal["popularity", "value_effect", "items"]
    example_name: str = ""


def _compute_item_effects(context: RunContext, item: int) -> pd.DataFrame:
    """Return side, field, value and effect for each player of the item's step."""
    profile = context.model.get_profile("item", item)
    attributions = get_item_attributions(context, profile, None, ITEM_PERMUTATIONS)
    players = pd.DataFrame(SidePlayers(context.model, "item", profile).players)
    return players.assign(effect=attributions.values)


def _get_min_effect(context: RunContext) -> float:
    return MIN_RELATIVE_EFFECT * context.baseline.output_std


def diagnose_item(audit: AuditAnalysis, item: int, sign: int) -> ItemCause | None:
    """Explain exposure above (`sign` 1) or below (−1) that of the peers; None without peers."""
    context, baseline = audit.context, audit.context.baseline
    peers = select_median_peers(audit.items, item)
    if not len(peers):
        return None
    profiles = (context.model.get_profile("item", index) for index in (item, *peers))
    outputs = [baseline.get_item_outputs(profile) for profile in profiles]
    means = np.array([baseline.compute_mean(item_outputs) for item_outputs in outputs])
    quantiles = np.quantile(outputs, _UPPER_QUANTILE, axis=1)
    mean, quantile = (Gap(values[0], values[1:].mean()) for values in (means, quantiles))
    mean_gap, quantile_gap = (sign * (gap.item - gap.peers) for gap in (mean, quantile))
    interaction_gap = _find_interaction_gap(context, item, peers, sign)
    if mean_gap >= _get_min_effect(context) and (mean_gap >= quantile_gap / 2 or interaction_gap):
        attributes, has_id_gap = _find_attribute_gaps(context, item, peers, sign)
        is_from_id = has_id_gap or not attributes
        return ItemCause("mean_output", mean, attributes, interaction_gap if is_from_id else None)
    if quantile_gap >= _get_min_effect(context):
        return ItemCause("upper_quantile", quantile)
    top_users = baseline.background.users[outputs[0] >= quantile.item]
    seen_share = context.ranker.get_seen_user_mask(item)[top_users].mean()
    if sign < 0 and seen_share >= 0.5:
        return ItemCause("already_seen", seen_share=seen_share)
    return ItemCause("competition")


def _find_attribute_gaps(
    context: RunContext, item: int, peers: np.ndarray, sign: int
) -> tuple[tuple[tuple[str, list[str]], ...], bool]:
    """Return up to two fields whose effects differ most from the peers', and if the id's does."""
    effects = _compute_item_effects(context, item)
    peer_effects = pd.concat([_compute_item_effects(context, peer) for peer in peers])
    peer_means = peer_effects.groupby("field")["effect"].sum() / len(peers)
    gaps = sign * effects.groupby("field")["effect"].sum().sub(peer_means, fill_value=0)
    gaps = gaps[gaps >= max(_get_min_effect(context), gaps.sum() / 4)]
    fields = gaps.drop(ID, errors="ignore").nlargest(2).index
    attributes = ((field, list(effects["value"][effects["field"] == field])) for field in fields)
    return tuple(attributes), ID in gaps.index


def _find_interaction_gap(
    context: RunContext, item: int, peers: np.ndarray, sign: int
) -> Gap | None:
    """Return the gap in mean rating or in training positives, if it is large in this direction."""
    model, statistics, scale = context.model, context.item_statistics, context.scale
    if scale.is_rating:
        values = statistics.item_rating_statistics[1]
        min_gap = _MIN_RELATIVE_GAP * (scale.high - scale.low)
    elif model.holdout_model.split.has_held_out:
        rows = model.rows[statistics.positive_mask[model.rows]]
        values = np.bincount(context.data.pairs[1][rows], minlength=len(context.data.items))
        min_gap = max(_MIN_RELATIVE_GAP * values[peers].mean(), 1)
    else:
        return None
    gap = Gap(float(values[item]), values[peers].mean())
    return gap if sign * (gap.item - gap.peers) >= min_gap else None


def diagnose_value(audit: AuditAnalysis, row: pd.Series) -> ValueCause:
    """Explain the gap between exposure and positives in a `row` of `audit.values`."""
    context, field, value = audit.context, row["field"], row["value"]
    gap = row["shown_share"] - row["chosen_share"]
    if (row["expected_share"] - row["chosen_share"]) / gap >= 0.5:
        return ValueCause("popularity")
    items = audit.items[compute_filter_mask(context.data, "item", {field: value})]
    deviations = np.sign(gap) * (items["shown"] - items["expected"])
    examples = deviations.nlargest(_EXPLAINED_ITEM_COUNT).index
    effects = pd.concat([_compute_item_effects(context, item) for item in examples])
    mean_effect = effects["effect"][
        (effects["field"] == field) & (effects["value"] == value)
    ].mean()
    kind = "value_effect" if np.sign(gap) * mean_effect >= _get_min_effect(context) else "items"
    return ValueCause(kind, items["name"][examples[0]])


def diagnose_cohort(
    audit: AuditAnalysis, field: str, value: str
) -> Literal["activity", "niche_taste", "model"]:
    """Explain the low NDCG of the users with this `value` of `field`."""
    users, members = audit.users.set_index("user_id").dropna(subset="ndcg"), audit.cohort_members
    members = members[(members["field"] == field) & (members["value"] == value)]
    strata = pd.qcut(users["held_out"], 8, labels=False, duplicates="drop").fillna(0)
    residuals = users["ndcg"] - users["ndcg"].groupby(strata).transform("mean")
    raw, adjusted, popularity = (
        compare_cohorts(values, members).iloc[0]
        for values in (users["ndcg"], residuals, users["popularity_ndcg"])
    )
    if (adjusted["mean"] - adjusted["others"]) / (raw["mean"] - raw["others"]) <= 0.5:
        return "activity"
    return "niche_taste" if popularity["z"] <= -2 else "model"
