"""GNN-A²'s trace of one pair, as arrays with a row per node."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import torch

from gnna2.nodes import PackedNodes
from whyrec.data.dataset import SIDES, Side
from whyrec.data.names import DisplayNames
from whyrec.models.gnna2.lift import ObservedLift
from whyrec.models.gnna2.reference_weights import fit_distributions, group_weights
from whyrec.models.gnna2.scorer import GnnA2Scorer
from whyrec.models.inspector import (
    AttentionEdge,
    Background,
    LoadingItems,
    ModelInspector,
    Node,
    find_loading_items,
    get_cached,
)
from whyrec.models.profiles import Pair
from whyrec.models.reference_distribution import Deviation

_FULL_STRENGTH_FUSION = 0.6


@dataclass(frozen=True)
class SideValues:
    """`gnna2.SideTrace` for one pair, without masked nodes."""

    nodes: list[Node]
    linear_weights: np.ndarray
    """[n], in the run's output unit."""
    embedding: np.ndarray
    cosine: np.ndarray
    self_attention: np.ndarray | None
    edge_weights: np.ndarray
    inner: np.ndarray
    fusion: np.ndarray
    cross: np.ndarray
    ungated: np.ndarray
    gate: np.ndarray | None
    message: np.ndarray
    updated: np.ndarray


class GnnA2Inspector(ModelInspector):
    def __init__(self, model: GnnA2Scorer, pair: Pair) -> None:
        self.model, self.pair = model, pair
        self._trace, self._graphs = model.compute_trace(*pair.batch)
        # An id that the model has no vector for is masked.
        self._columns: dict[str, np.ndarray] = {
            side: np.flatnonzero(graph.mask[0].cpu())
            for side, graph in zip(SIDES, self._graphs, strict=True)
        }
        self.sides: dict[Side, SideValues] = {side: self._extract_side(side) for side in SIDES}
        self.nodes = [node for values in self.sides.values() for node in values.nodes]
        self.cosine = self._trace.cosine[0].cpu().numpy()[np.ix_(*self._columns.values())]
        candidates = [name for name in ("fusion", "self_attention") if name in model.mechanisms]
        self.importance_mechanism = next(iter(candidates), None)

    @torch.no_grad()
    def _extract_side(self, side: Side) -> SideValues:
        graph, rows = self._graphs[SIDES.index(side)], self._columns[side]
        columns = dict.fromkeys(("cosine", "self_attention", "edge_weights"), rows)
        columns["fusion"] = self._columns["item" if side == "user" else "user"]
        arrays: dict[str, Any] = dict.fromkeys(("self_attention", "gate"))
        for name, tensor in vars(getattr(self._trace, side)).items():
            if tensor is not None:
                arrays[name] = tensor[0].cpu().numpy()[rows][:, columns.get(name, slice(None))]
        linear_weights = np.zeros(len(rows))
        if (table := self.model.network.linear) is not None:
            linear_weights = (graph.get_linear_weights(table) * self.model.scale).cpu().numpy()[0]
            linear_weights = linear_weights[rows]
        nodes = [
            Node(side, token, *self.model.get_player(token)[1:]) if token else Node(side, 0)
            for token in graph.tokens[0].cpu().numpy()[rows].tolist()
        ]
        return SideValues(nodes, linear_weights, **arrays)

    @property
    def match_table(self) -> np.ndarray:
        """[n, m]: the dot product of each updated user node and item node, in the output unit."""
        return self.sides["user"].updated @ self.sides["item"].updated.T * float(self.model.scale)

    @property
    def intercept(self) -> float:
        """The output minus the match table, the linear weights and any item-to-item term."""
        bias = self.model.network.bias if self.model.settings.linear else torch.zeros(())
        return self.model.rescale_outputs(bias.detach()).item()

    @property
    def lift(self) -> ObservedLift:
        return get_cached(self.model.cache, ObservedLift, lambda: ObservedLift(self.model))

    def get_internals(self, names: DisplayNames) -> dict[str, Any]:
        def collect_sides(attribute: str, mechanism: str) -> dict[Side, np.ndarray] | None:
            if mechanism not in self.model.mechanisms:
                return None
            return {side: getattr(values, attribute) for side, values in self.sides.items()}

        return {
            "nodes": {
                side: [node.format_label(names) for node in values.nodes]
                for side, values in self.sides.items()
            },
            "self_attention": collect_sides("self_attention", "self_attention"),
            "cosine": self.cosine if self.model.settings.fusion else None,
            "fusion": collect_sides("fusion", "fusion"),
            "broad_attention": collect_sides("gate", "broad_attention"),
        }

    def get_received_weights(self, mechanism: str) -> np.ndarray:
        if mechanism not in self.model.mechanisms:
            return super().get_received_weights(mechanism)
        weights = np.full(len(self.nodes), np.nan)
        for side, other_side in zip(SIDES, SIDES[::-1], strict=True):
            values = self.sides[side]
            table = self.sides[other_side].fusion if mechanism == "fusion" else values.edge_weights
            if mechanism == "broad_attention" and values.gate is not None:
                table = values.gate.T
            if table.size:
                weights[self.get_node_indices(side)] = table.mean(0)
        return weights

    def compute_deviation(self, name: str, background: Background) -> Deviation:
        """Compare the table `name` of `group_weights` with the `background` pairs."""
        model, columns = self.model, self._columns
        distributions = get_cached(
            model.cache,
            fit_distributions,
            lambda: fit_distributions(
                group_weights(model.vocabulary, *model.compute_trace(*background()))
            ),
        )
        groups, weights = group_weights(model.vocabulary, self._trace, self._graphs)[name]
        if name == "fusion":
            cells = np.r_[columns["user"], self._graphs[0].tokens.shape[1] + columns["item"]]
        else:
            cells = np.ix_(*(columns.values() if name == "cosine" else [columns[name]] * 2))
        return distributions[name].compute_deviation(groups[0][cells], weights[0][cells])

    def compute_importance_deviation(self, background: Background) -> Deviation:
        node_counts = np.array([len(self.sides[node.side].nodes) for node in self.nodes])
        return self.compute_deviation("fusion", background).scale_means(1 / node_counts)

    @cached_property
    @torch.no_grad()
    def gate_effects(self) -> np.ndarray:
        """Per dimension, the output minus the output with that dimension's gate at 0."""
        dim, vectors = self.model.settings.dim, []
        # Row 0 leaves every dimension open, and row k shuts dimension k.
        open_mask = 1 - torch.eye(dim + 1, device=self.model.device)[:, None, 1:]
        for graph, trace in zip(self._graphs, (self._trace.user, self._trace.item), strict=True):
            nodes = PackedNodes(graph.mask, torch.Size([dim + 1]))
            state = nodes.pack_rows(trace.embedding)
            message = nodes.pack_rows(trace.message * open_mask)
            updated = self.model.network.update(trace.embedding, state, message, nodes)
            vectors.append(nodes.sum_graphs(updated))
        outputs = (vectors[0] * vectors[1]).sum(1) * self.model.scale
        return (outputs[0] - outputs[1:]).double().cpu().numpy()

    @property
    def loading_items(self) -> LoadingItems:
        """By the sum of each item's node embeddings."""
        model = self.model

        @torch.no_grad()
        def sum_embeddings(items: np.ndarray) -> np.ndarray:
            inputs = model.build_inputs("item", model.get_profiles("item", items), None)
            graphs = model.create_graphs(inputs)
            embeddings = graphs.embed_nodes(model.network.embedding) * graphs.mask.unsqueeze(-1)
            return embeddings.sum(1).cpu().numpy()

        return get_cached(
            model.cache,
            LoadingItems,
            lambda: find_loading_items(model.split.data.pairs[1], sum_embeddings),
        )

    def get_edges(self) -> list[AttentionEdge]:
        """1 + α within each graph, and the mean of both fusion weights between the graphs."""
        settings, edges = self.model.settings, []
        for side, values in self.sides.items():
            indices = self.get_node_indices(side).tolist()
            for row, column in combinations(range(len(indices)), 2):
                weight = float(values.edge_weights[row, column])
                note = f"self-attention weight {weight:.2f}"
                note = note if settings.attention else "no self-attention"
                strength = max(0.0, weight - 1)
                edges.append(
                    AttentionEdge(indices[row], indices[column], weight, side, note, strength)
                )
        user, item = self.sides.values()
        for (row, column), forward in np.ndenumerate(user.fusion):
            backward = item.fusion[column, row]
            note = f"fusion weight {forward:.2f} one way, {backward:.2f} back"
            note = note if settings.fusion else "even weights"
            weight = float(forward + backward) / 2
            strength = min(1, weight / _FULL_STRENGTH_FUSION)
            target = len(user.nodes) + column
            edges.append(AttentionEdge(row, target, weight, "cross", note, strength))
        return edges
