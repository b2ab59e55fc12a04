"""LNNSR's history attention, compared with uniform weights."""

import numpy as np
import pandas as pd

from whyrec.data.dataset import Side
from whyrec.data.names import capitalize_first
from whyrec.explain.mechanisms import MechanismAnalysis
from whyrec.models.lnnsr.inspector import LnnsrInspector
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.charts.leaders import find_leader, find_significant_leader
from whyrec.views.mechanisms.attention_charts import (
    describe_agreement,
    describe_uniform_output,
    plot_weights,
)

TOP_COUNT, BOTTOM_COUNT = 7, 3
_MAX_UNIFORM_RATIO = 1.25
_RELATIVE_LEADER_MARGIN = 0.1
_MIN_GROUP_SIZE = 3
_UNIFORM_COLUMN = "an even share"


def _write_user_title(subject: str, table: pd.DataFrame) -> str:
    if len(table) == 1 or not table["weight"].any():
        return f"Attention over {subject} has nothing to choose between"
    ratios = table["weight"].to_numpy() / table["weight"].mean()
    if ratios.max() < _MAX_UNIFORM_RATIO and ratios.min() > 1 / _MAX_UNIFORM_RATIO:
        return f"Attention over {subject} is nearly even"
    if find_leader(ratios, _RELATIVE_LEADER_MARGIN * ratios[0]) is not None:
        return f"In {subject}, “{table['name'][0]}” leads, with {ratios[0]:.1f}× an even share"
    return (
        f"No single record leads {subject}: they get from {ratios.min():.1f}× to "
        f"{ratios.max():.1f}× an even share"
    )


def _build_user_chart(analysis: MechanismAnalysis, table: pd.DataFrame, subject: str) -> Chart:
    """The past items with the highest and the lowest weights, next to their effects."""
    names, weights = analysis.context.names, table["weight"]
    selected = table
    caption = f"These are all of the records, and they hold {weights.sum():.0%} of the weight."
    if len(table) > TOP_COUNT + BOTTOM_COUNT:
        selected = pd.concat([table.head(TOP_COUNT), table.tail(BOTTOM_COUNT)])
        caption = (
            f"The {TOP_COUNT} highest and {BOTTOM_COUNT} lowest hold "
            f"{selected['weight'].sum():.1%} of the weight, and all "
            f"{len(table):,} records {weights.sum():.0%}."
        )
    if weights.sum() < 0.995:
        caption += " The rest is held back, so that a short history says less."
    agreement = describe_agreement(analysis, "history_attention", weights.to_numpy())
    caption += f" {agreement}. {describe_uniform_output(analysis, 'history_attention')}"
    effects = analysis.explainer.history_effects.set_index("item_id")["effect"]
    weight, effect = "Looked at: attention", f"Moved: {analysis.context.scale.unit}"
    ratings = selected["rating"].map(names.format_rating)
    columns = {
        "label": selected["name"] + " (" + ratings + ")",
        "side": "item",
        weight: selected["weight"],
        _UNIFORM_COLUMN: weights.mean(),
        effect: selected["id"].map(effects),
    }
    number_format = ".1%" if weights.max() >= 0.03 else ".2%"
    plot = plot_weights(pd.DataFrame(columns), weight, _UNIFORM_COLUMN, number_format, effect)
    return Chart(_write_user_title(subject, table), caption, plot)


def _build_item_chart(
    analysis: MechanismAnalysis, inspector: LnnsrInspector, table: pd.DataFrame, subject: str
) -> Chart:
    """The weights summed by rating level, which identifies no user."""
    names, levels = analysis.context.names, inspector.model.levels
    groups = table["weight"].groupby(levels.encode_ratings(table["rating"].to_numpy()))
    groups = groups.agg(["sum", "mean", "sem", "size"]).sort_index(ascending=False)
    groups.index = pd.Index(map(names.format_rating, np.r_[np.nan, levels.values][groups.index]))
    title = f"Attention over {subject} favours no kind of record clearly"
    large_groups = groups[groups["size"] >= _MIN_GROUP_SIZE]
    if len(large_groups) > 1:
        index = find_significant_leader(large_groups["mean"], large_groups["sem"])
        ratio = large_groups["mean"].max() / table["weight"].mean()
        if index is not None and ratio >= 1 + _RELATIVE_LEADER_MARGIN:
            title = (
                f"{capitalize_first(subject)} favours “{large_groups.index[index]}”, with "
                f"{ratio:.1f}× an even share"
            )
    columns = {
        "label": [
            f"{capitalize_first(str(name))} ({size:,})" for name, size in groups["size"].items()
        ],
        "side": "user",
        "attention": groups["sum"],
        _UNIFORM_COLUMN: groups["size"] * table["weight"].mean(),
    }
    caption = (
        f"The records of other {names.get_plural('user')} are added up by kind, with their number "
        f"in brackets. Together they hold {table['weight'].sum():.0%} of the weight."
    )
    plot = plot_weights(pd.DataFrame(columns), "attention", _UNIFORM_COLUMN, ".1%")
    return Chart(title, caption, plot)


def build_history_chart(
    analysis: MechanismAnalysis, inspector: LnnsrInspector, side: Side
) -> Chart | MissingChart:
    names = analysis.context.names
    table, noun = inspector.get_history_table(side, names), names.get_noun(side)
    subject = f"the {noun}'s history"
    if table.empty:
        reason = f"This {noun} has no history that the model reads."
        return MissingChart(f"Attention over {subject}", reason)
    if side == "user":
        return _build_user_chart(analysis, table, subject)
    return _build_item_chart(analysis, inspector, table, subject)
