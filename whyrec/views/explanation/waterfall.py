"""The two steps from the base to the score, as bars that a reader can add up."""

from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from whyrec.data.dataset import SIDES
from whyrec.data.names import capitalize_first
from whyrec.models.scale import Scale
from whyrec.views.charts import style
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.charts.plot import Plot, Spec, create_axis, create_label_axis
from whyrec.views.charts.traces import create_bar_trace, create_text_trace
from whyrec.views.explanation import points
from whyrec.views.explanation.attribute_graph import Node, build_step_nodes
from whyrec.views.explanation.effect_charts import NO_PLAYERS, describe_side_markers
from whyrec.views.explanation.pair_view import PairView

Focus = str | Collection[str] | None
"""The labels of the nodes to highlight."""
_MIN_ATTRIBUTE_SHARE = 0.06
"""Of the largest bar. Smaller attributes share a bar, unless they are named."""
_LABEL_WIDTH, _AXIS_HEIGHT = 36, 40
_LINE_HEIGHT, _ROW_GAP = 1.3, 0.45
"""In font sizes, and in lines."""


class _Style(NamedTuple):
    uses_points: bool
    max_attribute_bars: int
    max_lines: float
    """The first screen's height. More attributes share a bar until the labels fit."""
    font_size: int
    min_height: int


_EXPERT_STYLE, _STAKEHOLDER_STYLE = _Style(False, 8, 25, 13, 400), _Style(True, 4, 21.5, 14, 380)


class _Row(NamedTuple):
    """A bar or, without a side, one of the three totals."""

    label: str
    side: str | None
    effect: float
    end: float
    text: str
    inferred: float = 0.0
    nodes: tuple[str, ...] = ()


def normalize_focus(focus: Focus) -> set[str]:
    return {focus} if isinstance(focus, str) else set(focus or ())


def build_waterfall_chart(
    view: PairView, by_field: bool = False, focus: Focus = None
) -> Chart | MissingChart:
    """The reasons in the model's unit. `by_field` sums the values of each field in one bar."""
    explainer = view.explainer
    if not explainer.players:
        return MissingChart("What moved the score?", NO_PLAYERS)
    rows = _build_rows(view, by_field, _EXPERT_STYLE)
    plot = _plot_rows(rows, view.scale.unit, normalize_focus(focus), _EXPERT_STYLE)
    axis = create_axis(view.scale.unit)
    axis["title"]["standoff"] = 12
    caption = "Each bar is set against what is typical, and they add up from ◆ to ◆. "
    return Chart(
        _write_title(view),
        caption + describe_side_markers(view) + _describe_hatching(view, rows),
        plot.with_layout(xaxis=axis, height=plot.layout["height"] + _AXIS_HEIGHT),
    )


def build_main_reasons_chart(view: PairView, focus: Focus = None) -> Chart | MissingChart:
    """The waterfall for a stakeholder, in points that add up to the score as printed."""
    if not view.explainer.players:
        return MissingChart("The main reasons", NO_PLAYERS)
    rows, unit = _build_rows(view, False, _STAKEHOLDER_STYLE), points.get_point_unit(view.scale)
    plot = _plot_rows(rows, unit, normalize_focus(focus), _STAKEHOLDER_STYLE)
    # The axis title is invisible; side-by-side charts use it to find axes of the same unit.
    axis = create_axis(unit, showgrid=False, showticklabels=False)
    axis["title"] |= {"font": {"size": 1, "color": "rgba(0,0,0,0)"}, "standoff": 0}
    return Chart(
        _write_title(view),
        f"The {unit} add up from ◆ to ◆.{_describe_hatching(view, rows)}",
        plot.with_layout(xaxis=axis),
    )


def _write_title(view: PairView) -> str:
    usual = capitalize_first(view.scale.format_score(view.explainer.for_everyone))
    return f"{usual} for everyone, {view.score_text} for {view.phraser.user}"


def _describe_hatching(view: PairView, rows: list[_Row]) -> str:
    if not any(row.inferred for row in rows):
        return ""
    return f" Stripes: typical of such {view.names.get_plural('item')}, not read by the model."


def _build_rows(view: PairView, by_field: bool, row_style: _Style) -> list[_Row]:
    groups: dict[object, list[Node]] = {}
    for node in (node for side in SIDES for node in build_step_nodes(view, side)):
        is_merged = by_field and node.kind == "attribute"
        groups.setdefault(node.player[:2] if is_merged else len(groups), []).append(node)
    bars = sorted(
        groups.values(), key=lambda nodes: (nodes[0].kind == "smaller", -_get_size(nodes))
    )
    optional = [b for b in bars if b[0].kind == "attribute" and not any(n.is_named for n in b)]
    min_size = _MIN_ATTRIBUTE_SHARE * max(map(_get_size, bars))
    visible_count = min(
        row_style.max_attribute_bars, sum(_get_size(b) >= min_size for b in optional)
    )
    for count in range(visible_count, -1, -1):
        rows = _build_step_rows(view, bars, optional[count:], row_style)
        if _compute_heights(rows).sum() <= row_style.max_lines:
            break
    return rows


def _get_size(nodes: list[Node]) -> float:
    return abs(sum(node.effect for node in nodes))


def _compute_heights(rows: list[_Row]) -> np.ndarray:
    """In lines of text."""
    labels = (style.format_label(row.label, width=_LABEL_WIDTH) for row in rows)
    return np.array([label.count("<br>") + 1 + _ROW_GAP for label in labels])


def _build_step_rows(
    view: PairView, bars: list[list[Node]], merged: list[list[Node]], row_style: _Style
) -> list[_Row]:
    explainer, scale, uses_points = view.explainer, view.scale, row_style.uses_points

    def create_total(label: str, output: float) -> _Row:
        end = points.convert_to_points(scale, output) if uses_points else output
        text = scale.format_score(output) if uses_points else _format_both_units(scale, output)
        return _Row(label, None, np.nan, end, text)

    rows = [create_total(f"A typical {view.names.get_noun('item')}", explainer.base)]
    for side, total_label, start, end in (
        ("item", "For everyone", explainer.base, explainer.for_everyone),
        ("user", f"For {view.phraser.user}", explainer.for_everyone, explainer.output),
    ):
        side_bars = [nodes for nodes in bars if nodes[0].player.side == side]
        labelled = _label_bars(view, side_bars, [nodes for nodes in side_bars if nodes in merged])
        effects = np.array([sum(node.effect for node in nodes) for _, nodes in labelled])
        lengths = points.allocate_points(scale, start, end, effects) if uses_points else effects
        for (label, nodes), effect, length in zip(labelled, effects, lengths.tolist(), strict=True):
            digits = points.get_point_digits(scale) if uses_points else scale.digits
            inferred = sum(node.reason.inferred for node in nodes if node.reason)
            inferred_length = length * float(np.clip(inferred / (effect or 1), 0, 1))
            text, labels = style.format_signed(length, digits), tuple(node.label for node in nodes)
            rows.append(
                _Row(label, side, length, rows[-1].end + length, text, inferred_length, labels)
            )
        rows.append(create_total(total_label, end))
    return rows


def _label_bars(
    view: PairView, bars: list[list[Node]], merged: list[list[Node]]
) -> list[tuple[str, list[Node]]]:
    """One step's bars with their labels. Two or more `merged` bars become one."""

    def format_label(nodes: list[Node]) -> str:
        player = nodes[0].player._replace(value=", ".join(node.player.value for node in nodes))
        return nodes[0].label if len(nodes) == 1 else view.names.format_player(player)

    if len(merged) < 2:
        return [(format_label(nodes), nodes) for nodes in bars]
    visible = [nodes for nodes in bars if nodes not in merged]
    possessive = view.phraser.their.capitalize() if bars[0][0].player.side == "user" else "Its"
    other = "other " if any(nodes[0].kind == "attribute" for nodes in visible) else ""
    remainder = (
        f"{possessive} {len(merged)} {other}attributes",
        [n for nodes in merged for n in nodes],
    )
    return [*((format_label(nodes), nodes) for nodes in visible), remainder]


def _format_both_units(scale: Scale, output: float) -> str:
    raw, score = f"{output:,.{scale.digits}f}".replace("-", "−"), scale.format_score(output)
    if raw == score:
        return raw
    if scale.is_rating:
        return f"{raw}, shown as {score}"
    return f"{raw} = {score.replace('>', 'over ').replace('<', 'under ')}"


def _plot_rows(rows: list[_Row], unit: str, focus: set[str], row_style: _Style) -> Plot:
    """Each row is as high as its label, so that a long title costs only its own lines."""
    table, heights, font_size = pd.DataFrame(rows), _compute_heights(rows), row_style.font_size
    table["y"] = (np.cumsum(heights) - heights / 2).round(3)
    table["height"], table["is_focused"] = heights, [bool(focus & set(row.nodes)) for row in rows]
    is_total, ends = table["side"].isna(), table["end"].to_numpy()
    y_axis = create_label_axis(table["label"], table["side"], width=_LABEL_WIDTH)
    ticks = zip(y_axis["ticktext"], is_total, strict=True)
    y_axis |= {
        "ticktext": [f"<b>{text}</b>" if is_bold else text for text, is_bold in ticks],
        "tickvals": table["y"].tolist(),
        "range": [float(heights.sum()), 0],
        "tickfont": {"size": font_size},
    }
    connectors = {
        "type": "scatter",
        "mode": "lines",
        "x": [x for end in ends[:-1].tolist() for x in (end, end, None)],
        "y": [y for pair in pairwise(table["y"].tolist()) for y in (*pair, None)],
        "line": {"color": style.NEUTRAL_COLOUR, "width": 1, "dash": "dot"},
        "hoverinfo": "skip",
    }
    bars = table[~is_total]
    traces = [connectors, *_create_bar_traces(bars, font_size)]
    traces.append(_create_total_trace(table[is_total], (ends.min() + ends.max()) / 2, font_size))
    if bars["inferred"].any():
        traces.append(_create_hatching_trace(bars[bars["inferred"] != 0]))
    band: Spec = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "layer": "below"}
    band |= {"line": {"width": 0}, "fillcolor": style.apply_opacity(style.ATTENTION_COLOUR, 0.18)}
    padding = 0.04 * (np.ptp(ends) or 1)
    text_height = round(heights.sum() * _LINE_HEIGHT * font_size)
    layout = {
        "xaxis": {"range": [ends.min() - padding, ends.max() + padding], "zeroline": False},
        "yaxis": y_axis,
        "shapes": [
            band | {"y0": y - height / 2, "y1": y + height / 2}
            for y, height in table.loc[table["is_focused"], ["y", "height"]].to_numpy().tolist()
        ],
        "barmode": "overlay",
        "margin": {"l": 4, "r": 44, "t": 4, "b": 4},
        # The whole row responds to the pointer, since a small effect's bar is too thin to hit.
        "hovermode": "y",
        "hoverdistance": 2,
        "height": max(min(row_style.min_height, 44 * len(rows)), text_height),
    }
    columns = {"label": "label", "side": "side", "effect": unit, "end": "running total"}
    columns |= {"inferred": "of which inferred"} if bars["inferred"].any() else {}
    return Plot(table[list(columns)].rename(columns=columns), traces, layout)


def _create_bar_traces(bars: pd.DataFrame, font_size: int) -> list[Spec]:
    """The bars, and their values, which are all on the right to stay clear of the labels."""
    starts, texts = bars["end"] - bars["effect"], bars["text"].tolist()
    trace = create_bar_trace(bars["label"], bars["effect"], textposition="none", width=1)
    trace["marker"]["opacity"] = np.where(
        bars["is_focused"] | (not bars["is_focused"].any()), 1, 0.3
    ).tolist()
    trace |= {
        "y": bars["y"].tolist(),
        "base": starts.tolist(),
        "text": texts,
        "hovertext": texts,
        "customdata": [list(labels) for labels in bars["nodes"]],
        "unselected": {"marker": {"opacity": 0.3}},
    }
    values = create_text_trace(
        np.maximum(starts, bars["end"]),
        bars["y"],
        [f" {text}" for text in texts],
        textposition="middle right",
        textfont={"size": font_size},
        cliponaxis=False,
    )
    return [trace, values]


def _create_hatching_trace(bars: pd.DataFrame) -> Spec:
    pattern = {"shape": "/", "fgcolor": "rgba(255,255,255,0.75)", "size": 6, "solidity": 0.35}
    return {
        "type": "bar",
        "orientation": "h",
        "x": bars["inferred"].tolist(),
        "y": bars["y"].tolist(),
        "base": (bars["end"] - bars["inferred"]).tolist(),
        "width": 1,
        "marker": {"color": "rgba(0,0,0,0)", "pattern": pattern, "line": {"width": 0}},
        "hoverinfo": "skip",
    }


def _create_total_trace(totals: pd.DataFrame, center: float, font_size: int) -> Spec:
    return create_text_trace(
        totals["end"],
        totals["y"],
        [f" <b>{style.escape_text(text)}</b> " for text in totals["text"]],
        mode="markers+text",
        marker={"symbol": "diamond", "size": 11, "color": style.NEUTRAL_COLOUR},
        textfont={"size": font_size},
        textposition=[f"middle {'left' if end > center else 'right'}" for end in totals["end"]],
        hoverinfo="none",
        cliponaxis=False,
    )
