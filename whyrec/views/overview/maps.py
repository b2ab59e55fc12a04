"""The affinity heatmap and the embedding map."""

import numpy as np
import pandas as pd

from whyrec.analysis.overview import embeddings
from whyrec.analysis.overview.analysis import OverviewAnalysis
from whyrec.analysis.overview.samples import list_players
from whyrec.data.dataset import SIDES
from whyrec.data.names import DisplayNames, capitalize_first
from whyrec.data.vocabulary import Player
from whyrec.views.charts import style
from whyrec.views.charts.chart import LARGE_FONT_SIZE, Chart
from whyrec.views.charts.forms import plot_heatmap
from whyrec.views.charts.leaders import find_leader
from whyrec.views.charts.plot import Plot, Spec, create_axis
from whyrec.views.mechanisms.attention_charts import MIN_RELATIVE_EFFECT
from whyrec.views.mode import ViewMode
from whyrec.views.overview.units import EffectUnit, get_natural_sort_key

_MAX_COLUMNS, _MAX_ROWS = 12, 16
_MIN_RELATIVE_LEAD, _MIN_COSINE_LEAD = 0.1, 0.02
_BOOLEAN_VALUES = {"yes", "no", "true", "false", "y", "n"}


def _format_value(names: DisplayNames, player: Player) -> str:
    needs_field = player.value.casefold() in _BOOLEAN_VALUES or len(player.value) < 3
    return names.format_player(player) if needs_field else player.value


def build_affinity_chart(
    overview: OverviewAnalysis, mode: ViewMode, user_field: str, item_field: str
) -> Chart:
    context, affinity = overview.context, overview.get_affinity(user_field, item_field)
    names, unit = context.names, EffectUnit(context, mode)
    table = affinity.loc[sorted(affinity.index[:_MAX_COLUMNS], key=get_natural_sort_key)]
    table = table[table.abs().max().nlargest(_MAX_ROWS).index].T
    table = table.iloc[np.argsort(table.to_numpy().argmax(1), kind="stable")]
    users = [Player("user", user_field, value) for value in table.columns]
    items = [Player("item", item_field, value) for value in table.index]
    user_name, item_name = (
        names.format_field("user", user_field),
        names.format_field("item", item_field),
    )

    values, min_effect = table.to_numpy(), MIN_RELATIVE_EFFECT * context.baseline.output_std
    row, column = divmod(int(values.argmax()), len(users))
    best_user, best_item = names.format_player(users[column]), names.format_player(items[row])
    title = f"“{best_user}” goes best with “{best_item}”"
    if values.max() < min_effect:
        title = f"{capitalize_first(user_name)} and {item_name} add little together"
    elif find_leader(values, _MIN_RELATIVE_LEAD * values.max()) is None:
        title = f"“{best_user}” with “{best_item}” is one of several good matches"
    caption = (
        f"What a {names.get_noun('user')}'s {user_name} and a {names.get_noun('item')}'s "
        f"{item_name} add together, for otherwise typical ones. "
        "Each row's and each column's average is subtracted."
    )
    if len(users) < len(affinity):
        caption += f" Columns are the {len(users)} commonest values."
    if len(items) < affinity.shape[1]:
        caption += f" Rows are the {len(items)} values on which the columns differ most."

    labels = ([_format_value(names, player) for player in players] for players in (items, users))
    matrix = pd.DataFrame(values * unit.factor, next(labels), next(labels))
    # The lower bound on the colour range keeps negligible values pale.
    limit = max(np.abs(values).max(), 2 * min_effect) * unit.factor
    sides = ["item"] * len(items), ["user"] * len(users)
    plot = plot_heatmap(matrix, style.SIGNED_SCALE, (-limit, limit), unit.name, *sides)
    if mode is ViewMode.STAKEHOLDER:
        texts = [style.format_signed(value, unit.digits) for value in matrix.to_numpy().ravel()]
        plot.traces[1] |= {"text": texts, "textfont": {"size": LARGE_FONT_SIZE}}
    return Chart(title, caption, plot)


def build_embeddings_chart(
    overview: OverviewAnalysis, mode: ViewMode, selected: Player | None = None
) -> Chart:
    """The embedding map, with the `selected` value and its nearest neighbours highlighted."""
    context, names = overview.context, overview.context.names
    neighbors, title = [], "Values that the model treats alike lie close together"
    if selected is not None and len(nearest := embeddings.find_neighbors(context, selected)):
        neighbors, name = list_players(nearest), names.format_player(selected)
        title = f"No single value is nearest to “{name}”"
        if find_leader(nearest["cosine"], _MIN_COSINE_LEAD) is not None:
            label = f"“{names.format_player(neighbors[0])}” (cosine {nearest['cosine'][0]:.2f})"
            title = f"The value nearest to “{name}” is {label}"
    projection = embeddings.project_embeddings(context, [selected, *neighbors] if selected else [])
    players = list_players(projection)
    table = projection[["side", "x", "y"]].assign(neighbour=[p in neighbors for p in players])
    table.insert(0, "label", list(map(names.format_player, players)))
    traces = []
    for side in SIDES:
        points = table[table["side"] == side]
        marker = {
            "color": style.SIDE_COLOURS[side],
            "symbol": style.SIDE_SYMBOLS[side],
            "size": np.where(points["neighbour"], 13, 7).tolist(),
            "opacity": np.where(points["neighbour"], 1, 0.45).tolist(),
        }
        traces.append(_create_point_trace(points, f"{names.get_noun(side)} values", marker))
    if selected in players:
        point = table.iloc[[players.index(selected)]]
        marker = {"symbol": "star", "size": 19, "color": style.SERIES_COLOURS[1]}
        traces.append(_create_point_trace(point, point["label"].iloc[0], marker))
    caption = (
        f"The directions of {len(table):,} common values' embeddings, flattened to two axes that "
        f"keep {projection.attrs['variance_shown']:.0%} of their variance."
    )
    if neighbors:
        caption += " The large marks are the star's true neighbours, measured in all dimensions."
    axis = create_axis(showticklabels=False, zeroline=False)
    layout = {"xaxis": axis, "yaxis": axis, "showlegend": True, "height": 440}
    return Chart(title, caption, Plot(table, traces, layout))


def _create_point_trace(points: pd.DataFrame, name: str, marker: Spec) -> Spec:
    return {
        "type": "scatter",
        "mode": "markers",
        "name": style.format_label(name, width=60),
        "x": list(points["x"]),
        "y": list(points["y"]),
        "marker": marker,
        "hovertext": list(map(style.escape_text, points["label"])),
        "hoverinfo": "text",
    }
