"""LNNSR's attention, vectors and output interval for one pair."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from whyrec.data.dataset import SIDES, Side
from whyrec.data.names import DisplayNames
from whyrec.models.inspector import (
    AttentionEdge,
    Background,
    LoadingItems,
    ModelInspector,
    Node,
    find_loading_items,
    get_cached,
)
from whyrec.models.lnnsr.scorer import LnnsrScorer
from whyrec.models.profiles import Pair
from whyrec.models.reference_distribution import Deviation, ReferenceDistribution
from whyrec.models.tensor_scorer import Inputs

_FULL_STRENGTH_ATTENTION = 0.6
_MIN_RELATIVE_STD = 0.1


@dataclass(frozen=True)
class HistoryValues:
    """A row per pooled interaction, by descending weight."""

    items: np.ndarray | None
    """The item indices in a user's history. An item's history does not identify its users."""
    ratings: np.ndarray
    weights: np.ndarray
    exponentials: np.ndarray
    messages: np.ndarray


@dataclass(frozen=True)
class SideValues:
    nodes: list[Node]
    """The attribute values, without the id."""
    embeddings: np.ndarray
    logits: np.ndarray
    """[n]: the attention MLP's outputs, before the factor ε."""
    epsilon: np.ndarray
    attention: np.ndarray
    attribute_sum: np.ndarray
    history: HistoryValues
    history_sum: np.ndarray
    """The network's input: the weighted sum, plus the change that edited attributes predict."""
    vector: np.ndarray


def _to_array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()


class LnnsrInspector(ModelInspector):
    def __init__(self, model: LnnsrScorer, pair: Pair) -> None:
        self.model, self.pair = model, pair
        with torch.no_grad():
            self._inputs = model.build_pair_inputs(*pair.batch)
            inputs = zip(SIDES, self._inputs, strict=True)
            self.sides = {side: self._extract_side(side, values) for side, values in inputs}
        self.nodes = [node for side in SIDES for node in (Node(side, 0), *self.sides[side].nodes)]
        if "attribute_attention" in model.mechanisms:
            self.importance_mechanism = "attribute_attention"

    def _extract_side(self, side: Side, inputs: Inputs) -> SideValues:
        model, network = self.model, self.model.network
        entities = model.create_pooled_entities(inputs)
        attention, attribute_sum = network.attend_attributes(
            side, entities, model.granularity, model.network_intervention
        )
        embeddings = network.embedding(entities.values)
        logits = network.get_encoder(side).attention.compute_logits(
            embeddings, entities.id_embedding
        )
        tokens = entities.values[0]
        return SideValues(
            nodes=[Node(side, token, *model.get_player(token)[1:]) for token in tokens.tolist()],
            embeddings=_to_array(embeddings[0]),
            logits=_to_array(logits[0]),
            epsilon=_to_array(model.granularity[network.token_field[tokens]]),
            attention=_to_array(attention[0]),
            attribute_sum=_to_array(attribute_sum[0]),
            history=self._extract_history(side),
            history_sum=_to_array(entities.history[0]),
            vector=_to_array(model.encode_inputs(side, inputs)[0]),
        )

    def _extract_history(self, side: Side) -> HistoryValues:
        model, index = self.model, SIDES.index(side)
        profile, profiles = self.pair[index], self.pair.batch[index]
        left_out = np.array([self.pair[1 - index].origin])
        changes = model.interaction_indices[side].compute_changes(profiles, left_out)
        id_embeddings = model.compute_id_embeddings(side, profiles.index, changes)
        pooled = model.pool_histories(side, profiles.index, changes, id_embeddings)
        ratings = dict(zip(*model.get_history(side, profile.index), strict=True))
        ratings |= dict(profile.history_edits.added)
        weights = _to_array(pooled.history.attention)
        order = np.argsort(-weights, kind="stable")
        return HistoryValues(
            items=pooled.neighbors[order] if side == "user" else None,
            ratings=np.array([ratings[neighbor] for neighbor in pooled.neighbors[order]], float),
            weights=weights[order],
            exponentials=_to_array(pooled.history.exponentials)[order],
            messages=_to_array(pooled.messages[model.to_tensor(pooled.message_rows[order])]),
        )

    def get_history_table(self, side: Side, names: DisplayNames) -> pd.DataFrame:
        """`rating` and `weight` per interaction; for the user, also the item's `id` and `name`."""
        history = self.sides[side].history
        table = pd.DataFrame()
        if history.items is not None:
            table = names.build_name_table("item", history.items).rename(columns={"item_id": "id"})
        return table.assign(rating=history.ratings, weight=history.weights)

    @property
    def shares(self) -> np.ndarray:
        """Each field's share of the granularity."""
        allocation = _to_array(self.model.granularity.double())
        return allocation / allocation.sum()

    @property
    def granularity(self) -> pd.DataFrame:
        """Per field: its share, the range of that over the restarts, and its sensitivity."""
        table = pd.DataFrame(self.model.vocabulary.attribute_fields, columns=["side", "field"])
        if not (findings := self.model.findings.get("granularity")):
            return table.iloc[:0]
        restarts = np.array(findings.get("restarts", [self.shares]))
        return table.assign(
            share=self.shares,
            spread=np.ptp(restarts, axis=0),
            lowest=restarts.min(0),
            highest=restarts.max(0),
            sensitivity=findings["sensitivity"],
        )

    @cached_property
    def output(self) -> float:
        return float(self.model.score(*self.pair.batch)[0])

    @property
    def output_terms(self) -> dict[str, float]:
        """The network's `dot_product`, `mlp` and `intercept` addends, in the output unit."""
        model = self.model
        user, item = (model.to_tensor(self.sides[side].vector, torch.float) for side in SIDES)
        dot_product = (user @ item) * model.settings.shortcuts
        mlp = model.network.score_vectors(user, item).detach() - dot_product
        return {
            "dot_product": (dot_product * model.scale).item(),
            "mlp": (mlp * model.scale).item(),
            "intercept": model.shift.item(),
        }

    @property
    def loading_items(self) -> LoadingItems:
        """By each item's final vector."""
        model = self.model

        @torch.no_grad()
        def get_vectors(items: np.ndarray) -> np.ndarray:
            return _to_array(model.get_vectors("item", model.get_profiles("item", items)))

        return get_cached(
            model.cache,
            LoadingItems,
            lambda: find_loading_items(model.split.data.pairs[1], get_vectors),
        )

    @cached_property
    @torch.no_grad()
    def interval(self) -> dict[str, list[float]] | None:
        """The output's outer `bound` under the granularity, and the range `reached` within it."""
        model = self.model
        if "granularity" not in model.findings:
            return None
        granular = model.bind_granular_network(self._inputs)
        epsilon = model.granularity * model.findings["granularity"]["budget"]
        inputs = granular.compute_input_intervals(model.granularity, epsilon)
        outputs = {
            "bound": granular.compute_bound(inputs),
            "reached": granular.compute_reached_range(inputs),
        }
        item_terms = model.get_item_similarity_terms(self.pair)
        offset = 0.0 if item_terms is None else float(item_terms[1].sum())
        return {
            name: sorted(
                model.rescale_outputs(endpoint).item() + offset
                for endpoint in (interval.low, interval.high)
            )
            for name, interval in outputs.items()
        }

    def get_internals(self, names: DisplayNames) -> dict[str, Any]:
        return {
            "attribute_attention": {
                side: [
                    {"field": node.field, "value": node.value, "weight": weight}
                    for node, weight in zip(values.nodes, values.attention.tolist(), strict=True)
                ]
                for side, values in self.sides.items()
            },
            "history_attention": {
                side: self.get_history_table(side, names).to_dict("records") for side in SIDES
            },
            "granularity": self.granularity.to_dict("records"),
            "interval": self.interval,
            "search": self.model.findings.get("granularity", {}).get("search"),
        }

    def get_received_weights(self, mechanism: str) -> np.ndarray:
        if mechanism != "attribute_attention":
            return super().get_received_weights(mechanism)
        return np.concatenate([np.r_[np.nan, values.attention] for values in self.sides.values()])

    def compute_importance_deviation(self, background: Background) -> Deviation:
        distribution = get_cached(
            self.model.cache, "attention_distribution", lambda: self._fit_distribution(background)
        )
        fields = self.model.vocabulary.field_indices[[node.token for node in self.nodes]]
        counts = np.array([max(1, len(self.sides[node.side].nodes)) for node in self.nodes])
        weights = self.get_received_weights("attribute_attention") * counts
        return distribution.compute_deviation(fields, weights).scale_means(1 / counts)

    @torch.no_grad()
    def _fit_distribution(self, background: Background) -> ReferenceDistribution:
        """The background pairs' attention by field, as multiples of the uniform weight."""
        model, fields, weights = self.model, [], []
        for side, inputs in zip(SIDES, model.build_pair_inputs(*background()), strict=True):
            entities = model.create_pooled_entities(inputs)
            attention, _ = model.network.attend_attributes(
                side, entities, model.granularity, model.network_intervention
            )
            fields.append(model.vocabulary.field_indices[_to_array(inputs.values)])
            weights.append(_to_array(attention * inputs.mask.sum(1, keepdim=True)))
        return ReferenceDistribution(np.hstack(fields), np.hstack(weights), _MIN_RELATIVE_STD)

    def get_edges(self) -> list[AttentionEdge]:
        """Each side is a star graph with its id at the center."""
        centers = {side: int(self.get_node_indices(side)[0]) for side in SIDES}
        edges = []
        for side, values in self.sides.items():
            for index, weight in enumerate(values.attention.tolist(), centers[side] + 1):
                note = f"attention {weight:.1%}"
                strength = min(1, weight / _FULL_STRENGTH_ATTENTION)
                edges.append(AttentionEdge(index, centers[side], weight, side, note, strength))
        scored_pair = AttentionEdge(*centers.values(), 0.0, "cross", "the pair being scored", 0)
        return [*edges, scored_pair]
