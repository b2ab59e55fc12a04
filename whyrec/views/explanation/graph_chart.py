"""The attribute graph as a chart: the user's nodes on the left, and the item's on the right."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from whyrec.data.dataset import SIDES
from whyrec.views.charts import style
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.charts.plot import Plot, Spec
from whyrec.views.explanation.attribute_graph import build_networkx_graph, has_attention
from whyrec.views.explanation.effect_charts import NO_PLAYERS
from whyrec.views.explanation.graph_layout import compute_layout, select_overflow_nodes
from whyrec.views.explanation.pair_view import PairView
from whyrec.views.explanation.waterfall import Focus, normalize_focus
from whyrec.views.mode import ViewMode

if TYPE_CHECKING:
    import networkx as nx

_WIDTH_LEVELS = 5
_MAX_EDGES = {"cross": 16, "user": 7, "item": 7, "interaction": 20}
_MAX_STAKEHOLDER_EDGES, _MAX_FOCUSED_EDGES = 8, 60
_MAX_STAKEHOLDER_LINES = 20
_HISTORY_EDGE_KINDS = ("record", "shares")
_LABEL_WIDTHS = {"user": 29, "item": 17}
_CHARACTER_WIDTH, _LINE_HEIGHT = 0.49, 1.3
"""In font sizes."""


def build_graph_chart(
    view: PairView,
    weights: str = "attention",
    focus: Focus = None,
    limit: float | None = None,
    network: nx.Graph | None = None,
) -> Chart | MissingChart:
    """The reasons as nodes. A stakeholder gets a few interactions, and no numbers.

    Args:
        view: The pair.
        weights: What the edges show: `attention`, or measured `interactions`.
        focus: The labels of the nodes whose edges alone are drawn.
        limit: The effect that gets the full colour, to share a scale between charts.
        network: A graph to draw instead of the pair's own.
    """
    if not view.explainer.players:
        return MissingChart("The attribute graphs", NO_PLAYERS)
    weights = view.mode.choose(weights, "interactions")
    drawing = _GraphDrawing(view, network or build_networkx_graph(view, weights), focus)
    title = "How the reasons connect"
    if len(drawing.focused) == 1:
        title = f"What “{drawing.graph.nodes[drawing.focused[0]]['label']}” connects to"
    elif drawing.focused:
        title = f"What these {len(drawing.focused)} connect to"
    return Chart(title, drawing.write_caption(has_attention(view, weights)), drawing.plot(limit))


class _GraphDrawing:
    def __init__(self, view: PairView, graph: nx.Graph, focus: Focus) -> None:
        self.view, self.graph, self.is_expert = view, graph, view.mode is ViewMode.EXPERT
        self.font_size = view.mode.choose(12, 14)
        self.texts = {node: self._format_node(data) for node, data in graph.nodes.data()}
        line_counts = {node: 1 + text.count("<br>") for node, text in self.texts.items()}
        self.omitted_nodes = []
        if not self.is_expert:
            self.omitted_nodes = select_overflow_nodes(graph, line_counts, _MAX_STAKEHOLDER_LINES)
            graph.remove_nodes_from(self.omitted_nodes)
        labels = normalize_focus(focus)
        self.focused = [node for node, label in graph.nodes("label") if label in labels]
        self.positions, self.line_count = compute_layout(graph, line_counts)
        candidates = list(graph.edges(self.focused or None, data=True))
        self.edges = self._select_edges(candidates)
        self.omitted_edge_count = len(candidates) - len(self.edges)

    def _format_node(self, node: dict[str, Any]) -> str:
        width = _LABEL_WIDTHS[node["side"]]
        label = style.format_label(node["label"], width=width)
        if not self.is_expert:
            return label
        effect = style.format_signed(node["effect"], self.view.scale.digits)
        last_line = style.parse_label(label.rpartition("<br>")[2])[0]
        return f"{label}{'<br>' if len(last_line + effect) > width + 2 else ' '}<b>{effect}</b>"

    def _select_edges(self, candidates: list[tuple[int, int, Spec]]) -> list[tuple[int, int, Spec]]:
        """The strongest edges of each kind."""
        by_kind, selected = defaultdict(list), []
        for edge in sorted(candidates, key=lambda edge: -abs(edge[2]["weight"])):
            by_kind[edge[2]["kind"]].append(edge)
        for kind, edges in by_kind.items():
            max_count = _MAX_FOCUSED_EDGES if self.focused else _MAX_EDGES.get(kind)
            if not self.is_expert and kind not in _HISTORY_EDGE_KINDS:
                max_count = _MAX_STAKEHOLDER_EDGES
            selected += edges[:max_count]
        return selected

    def write_caption(self, uses_attention: bool) -> str:
        kinds = [edge["kind"] for *_, edge in self.edges]
        count = sum(kind not in _HISTORY_EDGE_KINDS for kind in kinds)
        if not self.is_expert:
            lines = f"The {count} strongest lines" if self.omitted_edge_count else "Lines"
            dots = "; dots, what is alike" if "shares" in kinds else ""
            caption = f"Green raises, orange lowers. {lines} show what acts together{dots}."
            if omitted := len(self.omitted_nodes):
                caption += f" Left out: {omitted} weak attribute{'' if omitted == 1 else 's'}."
            return caption
        edges = "Thicker edges get more attention"
        if not uses_attention:
            edges = "Edges are interactions, dashed if they lower"
        if self.omitted_edge_count:
            edges += f"; the {count} strongest of {count + self.omitted_edge_count} are drawn"
        dots = " Dots join what is alike." if "shares" in kinds else ""
        return f"Colour and number are the effect. {edges}.{dots}"

    def plot(self, limit: float | None) -> Plot:
        limit = limit or max(abs(effect) for _, effect in self.graph.nodes("effect")) or 1.0
        node_traces = [self._create_node_trace(side, limit) for side in SIDES]
        left, right = (self._compute_margin(trace["text"]) for trace in node_traces)
        axis = {"visible": False, "fixedrange": True, "range": [-1.02, 1.02]}
        text_height = 24 + round(self.line_count * _LINE_HEIGHT * self.font_size)
        layout = {
            "xaxis": axis,
            "yaxis": dict(axis),
            "margin": {"l": left, "r": right, "t": 22, "b": 2},
            "annotations": [self._create_heading(side) for side in SIDES],
            "height": max(420 if self.is_expert else 380, text_height),
        }
        return Plot(self._build_table(), [*self._create_edge_traces(), *node_traces], layout)

    def _compute_margin(self, texts: list[str]) -> int:
        """The width of the longest line in pixels. Capitals and CJK characters are wider."""
        lines = [style.parse_label(line)[0] for text in texts for line in text.split("<br>")]
        widths = (sum(2.1 if c > "\u2e7f" else 1.3 if c.isupper() else 1 for c in t) for t in lines)
        return round(20 + max(widths, default=4) * _CHARACTER_WIDTH * self.font_size)

    def _create_heading(self, side: str) -> Spec:
        name = "you" if side == "user" and self.view.is_visitor else self.view.names.get_noun(side)
        return {
            "text": f"<b>{style.SIDE_MARKS[side]} {style.escape_text(name.upper())}</b>",
            "x": int(side == "item"),
            "y": 1,
            "xref": "paper",
            "yref": "paper",
            "xanchor": "right" if side == "user" else "left",
            "yanchor": "bottom",
            "showarrow": False,
            "font": {"color": style.SIDE_COLOURS[side], "size": 13},
        }

    def _build_table(self) -> pd.DataFrame:
        """A row per node, and one per drawn edge."""
        nodes = self.graph.nodes
        rows = [
            {key: node[key] for key in ("label", "side", "kind", "effect")}
            for node in nodes.values()
        ]
        rows += [
            {"label": nodes[a]["label"], "kind": f"edge: {edge['kind']}"}
            | {"joined to": nodes[b]["label"], "weight": edge["weight"]}
            for a, b, edge in self.edges
        ]
        table = pd.DataFrame(rows)
        if not self.is_expert:
            values = table.pop("effect").fillna(table.pop("weight") if self.edges else 0)
            directions = np.where(values >= 0, "raises", "lowers")
            table["direction"] = np.where(table["kind"] == "edge: shares", "", directions)
        return table

    def _create_edge_traces(self) -> list[Spec]:
        """One trace per line style, since a Plotly line has one width; then the hover targets."""
        points_by_style: dict[tuple[int, str, str], list[list[float | None]]] = defaultdict(list)
        nodes, midpoints, notes = self.graph.nodes, [], []
        for a, b, edge in self.edges:
            kind, weight, note = edge["kind"], edge["weight"], edge["note"]
            colour, dash = style.SIDE_COLOURS.get(kind, style.NEUTRAL_COLOUR), "solid"
            if kind == "interaction":
                colour, dash = style.get_sign_colour(weight), "dash" if weight < 0 else "solid"
                if not self.is_expert:
                    note = f"together they count for {'less' if weight < 0 else 'more'}"
            elif kind in _HISTORY_EDGE_KINDS:
                colour = style.SIDE_COLOURS["user" if kind == "record" else "item"]
                dash = "solid" if kind == "record" else "dot"
                a, b = max(a, b), min(a, b)
            path = self._compute_path(a, b, kind).round(3).tolist()
            level = round(min(1.0, edge["strength"]) * _WIDTH_LEVELS)
            points_by_style[level, colour, dash] += [*path, [None, None]]
            midpoints.append(path[len(path) // 2])
            ends = " – ".join(style.escape_text(nodes[node]["label"]) for node in (a, b))
            notes.append(f"{ends}<br>{style.escape_text(note)}")
        traces = []
        for (level, colour, dash), points in sorted(points_by_style.items()):
            strength = (level / _WIDTH_LEVELS) ** 1.4
            opacity = 0.9 if dash == "dot" else (0.45 if self.focused else 0.3) + 0.5 * strength
            line = {"color": style.apply_opacity(colour, opacity), "width": 0.9 + 4 * strength}
            line |= {"dash": dash, "shape": "spline"}
            traces.append(_create_scatter(points, mode="lines", line=line, hoverinfo="skip"))
        invisible = {"size": 9, "color": style.apply_opacity(style.NEUTRAL_COLOUR, 0)}
        return [
            *traces,
            _create_scatter(midpoints, mode="markers", marker=invisible, hovertext=notes),
        ]

    def _compute_path(self, source: int, target: int, kind: str) -> np.ndarray:
        """A straight line between the sides, or a quadratic Bézier curve within one."""
        start, end = self.positions[source], self.positions[target]
        control = (start + end) / 2
        if kind == "record":
            # The curve meets the user's id vertically, clear of that node's label.
            control = np.array([end[0], start[1]])
        elif self.graph.nodes[source]["side"] == self.graph.nodes[target]["side"]:
            inner_x = min(start[0], end[0], key=abs)
            control[0] = inner_x - np.sign(inner_x) * (0.16 + 0.3 * abs(start[1] - end[1]))
        else:
            return np.array([start, control, end])
        t = np.linspace(0, 1, 7)[:, None]
        return (1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end

    def _create_node_trace(self, side: str, limit: float) -> Spec:
        nodes = {node: data for node, data in self.graph.nodes.data() if data["side"] == side}
        shares = np.array([data["effect"] for data in nodes.values()]) / limit
        is_focused, texts = np.isin(list(nodes), self.focused), [self.texts[node] for node in nodes]
        marker = {
            "color": [style.get_effect_colour(share) for share in shares],
            "size": (12 + 13 * np.abs(shares).clip(max=1) ** 0.5 + 5 * is_focused).round().tolist(),
            "symbol": style.SIDE_SYMBOLS[side],
            "opacity": 1,
            "line": {
                "color": np.where(
                    is_focused, style.ATTENTION_COLOUR, style.SIDE_COLOURS[side]
                ).tolist(),
                "width": np.where(is_focused, 4, 1.5).tolist(),
            },
        }
        return _create_scatter(
            [self.positions[node].tolist() for node in nodes],
            mode="markers+text",
            marker=marker,
            text=[f" {text.replace('<br>', ' <br> ')} " for text in texts],
            textposition="middle left" if side == "user" else "middle right",
            textfont={"size": self.font_size},
            cliponaxis=False,
            hovertext=texts,
            customdata=[[data["label"]] for data in nodes.values()],
            selected={"marker": {"opacity": 1}},
            unselected={"marker": {"opacity": 1}},
        )


def _create_scatter(points: list[Any], **options: Any) -> Spec:
    coordinates = {"x": [x for x, _ in points], "y": [y for _, y in points]}
    return {"type": "scatter", "hoverinfo": "text"} | coordinates | options
