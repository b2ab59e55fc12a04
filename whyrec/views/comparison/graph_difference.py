"""A pair's attribute graph in one run, minus that in another."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from whyrec.comparison.alignment import have_same_unit
from whyrec.data.dataset import ID
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.explanation import attribute_graph
from whyrec.views.explanation.graph_chart import build_graph_chart
from whyrec.views.explanation.side_by_side import build_side_by_side_charts
from whyrec.views.explanation.view import ExplanationView

if TYPE_CHECKING:
    import networkx as nx


def build_graph_differences(views: Mapping[str, ExplanationView]) -> list[Chart | MissingChart]:
    """The first run's graph, and then each other run's difference from it."""
    (reference_title, reference), *others = views.items()
    graphs = {
        title: _subtract_graphs(view, reference)
        for title, view in others
        if have_same_unit(reference.context, view.context)
    }
    limit = max((abs(e) for graph in graphs.values() for _, e in graph.nodes("effect")), default=0)
    charts = build_side_by_side_charts({reference_title: reference}, "graph")
    for title, view in others:
        chart = MissingChart(
            title, f"Its unit is not that of {reference_title}: none is subtracted."
        )
        if title in graphs:
            chart = build_graph_chart(view, limit=limit, network=graphs[title])
        if isinstance(chart, MissingChart):
            charts.append(MissingChart(title, chart.reason))
            continue
        caption = _write_caption(chart, graphs[title], reference_title)
        charts.append(replace(chart, title=f"{title} less {reference_title}", caption=caption))
    return charts


def _write_caption(chart: Chart, graph: nx.Graph, reference_title: str) -> str:
    drawn_count, edge_count = len(chart.table) - len(graph), graph.number_of_edges()
    edges = f"Edges are differences in {graph.graph['weights']}, dashed where it has less"
    if drawn_count < edge_count:
        edges += f"; the {drawn_count} largest of {edge_count} are drawn"
    return (
        f"Colour and number are the effect less that in {reference_title}, with past records "
        f"taken together. {edges}."
    )


def _subtract_graphs(view: ExplanationView, reference: ExplanationView) -> nx.Graph:
    """A player that one run lacks has effect 0 there; an edge that one lacks is omitted."""
    import networkx as nx

    has_attention = all(attribute_graph.has_attention(v, "attention") for v in (view, reference))
    weights = "attention" if has_attention else "interactions"
    graph, players = (
        nx.Graph(weights=weights),
        list(dict.fromkeys(reference.explainer.players + view.explainer.players)),
    )
    effects, reference_effects = (
        dict(zip(v.explainer.players, v.explainer.effects, strict=True)) for v in (view, reference)
    )
    for index, player in enumerate(players):
        graph.add_node(
            index,
            label=view.context.names.format_player(player),
            side=player.side,
            kind="id" if player.field == ID else "attribute",
            effect=float(effects.get(player, 0) - reference_effects.get(player, 0)),
            error=0.0,
        )

    def get_edge_weights(source: ExplanationView) -> dict[frozenset[int], float]:
        nodes = [players.index(player) for player in source.explainer.players]
        # The history's nodes follow the players, and differ between runs.
        return {
            frozenset((nodes[a], nodes[b])): weight
            for a, b, weight in source.build_graph(weights).edges(data="weight")
            if max(a, b) < len(nodes)
        }

    edges, reference_edges = get_edge_weights(view), get_edge_weights(reference)
    gaps = {ends: edges[ends] - reference_edges[ends] for ends in edges if ends in reference_edges}
    max_gap = max(map(abs, gaps.values()), default=0)
    for (a, b), gap in gaps.items():
        if gap:
            note, strength = f"differs by {gap:+.3f}", abs(gap) / max_gap
            graph.add_edge(a, b, weight=gap, note=note, kind="interaction", strength=strength)
    return graph
