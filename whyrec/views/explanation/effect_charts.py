"""Charts of interactions, past records, contrasts and edits."""

import numpy as np
import pandas as pd

from whyrec.data.names import capitalize_first
from whyrec.data.vocabulary import Player
from whyrec.explain.contrast import attribute_gap_to_edits, attribute_gap_to_fields
from whyrec.explain.edits import Edits
from whyrec.views.charts import style
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.charts.forms import plot_bars, plot_grouped_bars, plot_heatmap
from whyrec.views.charts.plot import create_label_axis
from whyrec.views.explanation import points
from whyrec.views.explanation.edit_text import describe_edit
from whyrec.views.explanation.pair_view import PairView
from whyrec.views.mode import ViewMode

NO_PLAYERS = "This run knows nothing about this pair, so the score is its base."
_MAX_BARS, _MIN_BARS, _MAX_RECORD_BARS = 14, 6, 10
_MIN_EFFECT_SHARE = 0.01
"""Of the sum of absolute effects. Smaller ones share a bar."""
_MIN_INTERACTION = 1e-5


def describe_side_markers(view: PairView) -> str:
    user, item = map(view.names.get_noun, ("user", "item"))
    return f"●\N{NO-BREAK SPACE}marks the {user}, ■\N{NO-BREAK SPACE}the {item}."


def build_interactions_chart(view: PairView) -> Chart | MissingChart:
    """The pairwise interactions, as the lower triangle of a matrix."""
    explainer, (included, matrix) = view.explainer, view.explainer.interaction_matrix
    if len(included) < 2:
        return MissingChart("What works together?", "An interaction takes two players.")
    labels = [explainer.labels[index] for index in included]
    sides = [explainer.players[index].side for index in included]
    first, second = sorted(divmod(int(np.abs(matrix).argmax()), len(matrix)))
    limit = abs(matrix[first, second])
    title = f"“{labels[first]}” × “{labels[second]}” is the strongest interaction"
    if limit < _MIN_INTERACTION:
        title, limit = "No two players interact", 0.01
    lower_triangle = np.where(np.tri(len(labels), k=-1, dtype=bool), matrix, np.nan)
    table = pd.DataFrame(lower_triangle, labels, labels).iloc[1:, :-1]
    caption = (
        "A cell is what the two add together, beyond the sum of what each adds without the other. "
    )
    if len(included) < len(explainer.players):
        caption += f"Only the {len(included)} strongest players are shown. "
    limits = -limit, limit
    plot = plot_heatmap(table, style.SIGNED_SCALE, limits, view.scale.unit, sides[1:], sides[:-1])
    return Chart(title, caption + describe_side_markers(view), plot)


def build_gradients_chart(view: PairView) -> Chart | MissingChart:
    """Integrated Gradients beside the Shapley values."""
    if not view.explainer.players:
        return MissingChart("Does a second method agree?", NO_PLAYERS)
    gradients, unit = view.explainer.integrated_gradients, view.scale.unit
    series = {"shapley": "Shapley effect", "effect": "Integrated Gradients"}
    table = gradients.sort_values("shapley", key=abs, ascending=False).head(_MAX_BARS)
    players = map(Player._make, table[list(Player._fields)].to_numpy())
    table = table.rename(columns=series).assign(label=list(map(view.names.format_player, players)))
    agrees = table.index[0] == 0
    return Chart(
        f"Integrated Gradients names {'the same' if agrees else 'another'} strongest player",
        "It fades from typical values to the real ones all at once, not one by one. Its sum is off "
        f"by {gradients.attrs['convergence_error']:.4f} {unit} (the convergence error).",
        plot_grouped_bars(table, list(series.values()), unit),
    )


def build_history_chart(view: PairView, grouped: bool = False) -> Chart | MissingChart:
    """The largest removal effects, of single records or, if `grouped`, of those sharing a value."""
    names, table = view.names, view.explainer.history_effects
    if table.empty:
        reason = f"This {names.get_noun('user')} has no history that the model reads."
        return MissingChart("Which past records moved the score?", reason)
    if grouped:
        return _build_history_groups_chart(view)
    strongest, rows = table.head(_MAX_RECORD_BARS), []
    for shared_value, group in strongest.groupby("shares", sort=False, dropna=False):
        if strongest["shares"].notna().any():
            rows.append(
                ("Others" if pd.isna(shared_value) else f"Like it in {shared_value}", np.nan)
            )
        labels = map(names.format_interaction, group["name"], group["rating"], strict=True)
        rows += zip(labels, group["effect"], strict=True)
    bars = pd.DataFrame(rows, columns=["label", "effect"])
    y_axis = create_label_axis(bars["label"], width=40)
    for heading in np.flatnonzero(bars["effect"].isna()):
        y_axis["ticktext"][heading] = f"<b>{y_axis['ticktext'][heading]}</b>"
    plot = plot_bars(bars, "effect", view.scale.unit)
    return Chart(
        f"“{table['name'].iloc[0]}” matters most",
        f"{_describe_truncation(table)}A bar is what the output loses if that one record is "
        "forgotten. The pair's own record is never among them.",
        plot.with_layout(yaxis=y_axis, height=70 + 26 * len(bars)),
    )


def _describe_truncation(table: pd.DataFrame) -> str:
    is_truncated = len(table) > _MAX_RECORD_BARS
    return f"The {_MAX_RECORD_BARS} strongest of {len(table):,}. " if is_truncated else ""


def _build_history_groups_chart(view: PairView) -> Chart | MissingChart:
    names, table = view.names, view.explainer.history_groups
    title = f"What do the records that are like this {names.get_noun('item')} do together?"
    if table.empty:
        return MissingChart(title, "No two of them share one of its less common values.")
    bars = table.head(_MAX_RECORD_BARS)
    labels = [
        f"{count:,} with {names.format_player(Player('item', field, value))}"
        for field, value, count in bars[["field", "value", "records"]].to_numpy()
    ]
    return Chart(
        title,
        f"{_describe_truncation(table)}A bar is what the output loses if all the records with that "
        "value are forgotten. A record can be in several groups, so the bars do not add up.",
        plot_bars(bars.assign(label=labels), "effect", view.scale.unit),
    )


def build_contrast_chart(
    first: PairView, second: PairView, first_name: str, second_name: str
) -> Chart:
    """Why `first` and not `second`, in the mode of `first`."""
    scores = f"{first.score_text} against {second.score_text}"
    title = f"{capitalize_first(first_name)} against {second_name}: {scores}"
    note = "Plus favours the first. A value that both share can count, by suiting one better."
    table = attribute_gap_to_fields(first.explainer, second.explainer)
    table["label"] = table["label"].str.replace(
        "^Their", first.phraser.their.capitalize(), regex=True
    )
    return _build_gap_chart(second, first, table, title, note)


def build_edit_chart(before: PairView, after: PairView, edits: Edits | None = None) -> Chart:
    """The effect of each of the `edits` that lead from `before` to `after`; by default, all."""
    edits = after.explainer.edits if edits is None else edits
    groups, attributions = attribute_gap_to_edits(before.explainer, edits)
    players = [(*group.remove, *group.add) for group in groups]
    table = pd.DataFrame(
        {
            "side": [group[0].side if group else "user" for group in players],
            "label": [capitalize_first(describe_edit(after.context, group)) for group in groups],
            "effect": attributions.values,
            "error": attributions.errors,
        }
    )
    table = table.sort_values("effect", key=abs, ascending=False, ignore_index=True)
    score_change = _describe_change(before.score_text, after.score_text)
    if after.shows_verdict:
        old, new = ("yes" if view.explainer.verdict else "no" for view in (before, after))
        verdict_change = f"stays {new}" if old == new else f"turns from {old} to {new}"
        title = f"The score {score_change}, and the verdict {verdict_change}"
    else:
        old, new = (f"#{view.explainer.list_rank:,}" for view in (before, after))
        title = f"The rank {_describe_change(old, new)}, and the score {score_change}"
    note = "What edits do only together is shared among them." if len(table) > 1 else ""
    return _build_gap_chart(before, after, table, title, note)


def _describe_change(old: str, new: str) -> str:
    return f"stays at {new}" if old == new else f"goes from {old} to {new}"


def _build_gap_chart(
    start: PairView, end: PairView, table: pd.DataFrame, title: str, note: str
) -> Chart:
    scale, outputs = end.scale, (start.explainer.output, end.explainer.output)
    bars = _merge_smallest_rows(table, end.mode.choose(_MAX_BARS, _MIN_BARS))
    if end.mode is ViewMode.STAKEHOLDER:
        values, unit = (
            points.allocate_points(scale, *outputs, bars["effect"]),
            points.get_point_unit(scale),
        )
        total, number_format = (
            points.format_points(scale, values.sum()),
            f"+.{points.get_point_digits(scale)}f",
        )
        plot = plot_bars(bars.assign(effect=values), "effect", unit, number_format=number_format)
    else:
        total, unit = style.format_signed(outputs[1] - outputs[0], scale.digits), scale.unit
        plot = plot_bars(bars, "effect", unit, error="error")
    return Chart(title, f"The bars add up to the gap of {total} {unit}. {note}".strip(), plot)


def _merge_smallest_rows(table: pd.DataFrame, max_count: int) -> pd.DataFrame:
    """At most `max_count` rows of a sorted table, of which the last sums all that follow."""
    sizes = table["effect"].abs()
    count = min(max_count, max(_MIN_BARS, 1 + int((sizes > _MIN_EFFECT_SHARE * sizes.sum()).sum())))
    if len(table) <= count:
        return table
    smallest = table.iloc[count - 1 :]
    remainder = {
        "label": f"{len(smallest)} others",
        "effect": smallest["effect"].sum(),
        "error": float(np.linalg.norm(smallest["error"])),
    }
    return pd.concat([table.head(count - 1), pd.DataFrame([remainder])], ignore_index=True)
