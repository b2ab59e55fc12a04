"""LNNSR's inference. An entity's id vector is its id's embedding followed by its pooled history."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

import lnnsr
from lnnsr.behaviour import PooledHistory
from lnnsr.granular import GranularNetwork, compute_field_ranges
from whyrec.data.dataset import ID, Dataset, Side
from whyrec.data.splits import TRAIN, Split
from whyrec.data.vocabulary import Vocabulary
from whyrec.errors import UnknownNameError, WhyRecError
from whyrec.models.inspector import get_cached
from whyrec.models.interaction_index import HistoryChanges, expand_ranges
from whyrec.models.intervenable import IntervenableRecommender, reject_parameter
from whyrec.models.intervention import EdgeKey, Intervention
from whyrec.models.lnnsr.histories import Histories, RatingLevels
from whyrec.models.profiles import Profiles
from whyrec.models.settings import Settings
from whyrec.models.tensor_scorer import Inputs

_MAX_TILE_PAIRS = 8_192
_MAX_BATCH_EDGES = 1_000_000
_ENCODING_BLOCK_SIZE = 64


@dataclass(frozen=True)
class LnnsrSettings(lnnsr.Config, Settings):
    patience: int = 10
    anonymous: float = 0.1
    tilt: float = 0.8
    odds: int = 20
    neighbour_ids: bool | None = None
    id_penalty: float = 0.1
    user_attributes: bool = True
    item_attributes: bool = True
    search: bool = True
    """Search for the granularity allocation; otherwise it is uniform."""
    history_share: float = 0.5
    """The fraction of the training rows outside the batch that a step reads as history."""


class PooledEdges(NamedTuple):
    history: PooledHistory
    neighbors: np.ndarray
    """[E]: each edge's index on the other side."""
    messages: Tensor
    """The message table, whose rows `message_rows` [E] selects."""
    message_rows: np.ndarray


class LnnsrScorer(IntervenableRecommender):
    pools_histories = True
    settings: LnnsrSettings
    network: lnnsr.Network
    network_intervention = lnnsr.Intervention()

    def __init__(
        self, split: Split, settings: LnnsrSettings, vocabulary: Vocabulary | None = None
    ) -> None:
        super().__init__(split, settings, vocabulary)
        self.levels = RatingLevels(self.ratings[self.rows])
        interactions = self.interaction_indices
        self.user_histories = Histories(interactions["user"], self.id_tokens["item"], self.levels)
        self.item_histories = Histories(interactions["item"], self.id_tokens["user"], self.levels)
        token_field = torch.from_numpy(self.vocabulary.field_indices.clip(min=0))
        field_count = len(self.vocabulary.attribute_fields)
        self.network = lnnsr.Network(token_field, field_count, len(self.levels), settings)

    @classmethod
    def select_training_rows(cls, split: Split) -> np.ndarray:
        """Include low ratings, which are history although they are not positives."""
        return np.flatnonzero(split.parts == TRAIN)

    def get_fields(self, data: Dataset, side: Side) -> list[str]:
        enabled = self.settings.user_attributes if side == "user" else self.settings.item_attributes
        return super().get_fields(data, side) if enabled else [ID]

    @property
    def mechanisms(self) -> tuple[str, ...]:
        has_attributes = bool(self.vocabulary.attribute_fields)
        flags = (has_attributes, True, has_attributes and self.settings.search)
        return tuple(name for name, enabled in zip(lnnsr.MECHANISMS, flags, strict=True) if enabled)

    @property
    def granularity(self) -> Tensor:
        """Each field's ε under the intervention, scaled to mean 1."""
        return self.network.get_granularity(self.network_intervention)

    def get_histories(self, side: Side) -> Histories:
        return self.user_histories if side == "user" else self.item_histories

    def get_id_embeddings(self, side: Side, indexes: np.ndarray) -> Tensor:
        empty = np.empty(0, np.int64)
        no_changes = HistoryChanges(empty, empty, np.empty(0), empty)
        return self.compute_edited_embeddings(side, indexes, no_changes)

    def compute_edited_embeddings(
        self, side: Side, indexes: np.ndarray, changes: HistoryChanges
    ) -> Tensor:
        id_embeddings = self.compute_id_embeddings(side, indexes, changes)
        # The history attention depends on the id, so an edited history is pooled again in full.
        batch_numbers = (
            np.cumsum(self.interaction_indices[side].counts[indexes]) // _MAX_BATCH_EDGES
        )
        means = []
        for rows in np.split(np.arange(len(indexes)), np.flatnonzero(np.diff(batch_numbers)) + 1):
            in_batch = np.isin(changes.history, rows)
            batch_changes = HistoryChanges(*(column[in_batch] for column in changes))
            batch_changes = batch_changes._replace(history=batch_changes.history - rows[0])
            batch_ids = id_embeddings[self.to_tensor(rows)]
            pooled = self.pool_histories(side, indexes[rows], batch_changes, batch_ids)
            means.append(pooled.history.mean)
        return torch.cat([id_embeddings, torch.cat(means)], 1)

    def pool_histories(
        self, side: Side, indexes: np.ndarray, changes: HistoryChanges, id_embeddings: Tensor
    ) -> PooledEdges:
        """Attend over the histories of the entities at `indexes`, after `changes`."""
        interactions, histories = self.interaction_indices[side], self.get_histories(side)
        attention, embedding = self.network.get_encoder(side).behaviour, self.network.embedding
        messages = get_cached(
            self.cache,
            ("messages", side),
            lambda: attention.compute_messages(
                embedding(histories.neighbor), histories.level
            ).detach(),
        )
        counts = interactions.counts[indexes]
        entities, positions = expand_ranges(interactions.starts[indexes], counts)
        removed = HistoryChanges(*(column[changes.sign < 0] for column in changes))
        offsets = interactions.find_positions(indexes[removed.history], removed.neighbour)
        offsets -= interactions.starts[indexes[removed.history]]
        keep_mask = np.ones(len(entities), bool)
        keep_mask[(np.cumsum(counts) - counts)[removed.history] + offsets] = False
        entities, positions = entities[keep_mask], positions[keep_mask]
        message_rows = histories.message_rows[positions]
        neighbors, table_tokens = interactions.neighbours[positions], histories.neighbor
        added = HistoryChanges(*(column[changes.sign > 0] for column in changes))
        if len(added.sign):
            other_side = "item" if side == "user" else "user"
            # Mixed histories repeat their interactions, and each distinct message is computed once.
            keys = self.id_tokens[other_side][added.neighbour] * len(self.levels)
            added_rows, keys = pd.factorize(keys + self.levels.encode_ratings(added.rating))
            tokens, levels = map(self.to_tensor, np.divmod(keys, len(self.levels)))
            entities = np.append(entities, added.history)
            order = np.argsort(entities, kind="stable")
            message_rows = np.append(message_rows, len(messages) + added_rows)[order]
            entities, neighbors = entities[order], np.append(neighbors, added.neighbour)[order]
            messages = torch.cat([messages, attention.compute_messages(embedding(tokens), levels)])
            table_tokens = torch.cat([table_tokens, tokens])
        edges = histories.edges._replace(
            entity=self.to_tensor(entities),
            message=self.to_tensor(message_rows),
            neighbor=table_tokens,
        )
        history = attention.pool_messages(messages, id_embeddings, edges, self.network_intervention)
        return PooledEdges(history, neighbors, messages, message_rows)

    def create_pooled_entities(self, inputs: Inputs) -> lnnsr.PooledEntities:
        return lnnsr.PooledEntities(inputs.values, inputs.mask, *inputs.id_vectors.chunk(2, 1))

    def encode_inputs(self, side: Side, inputs: Inputs) -> Tensor:
        entities = self.create_pooled_entities(inputs)
        return self.network.encode_entities(side, entities, self.network_intervention)

    def compute_outputs(self, users: Inputs, items: Inputs) -> Tensor:
        return self._score_in_tiles(
            self.encode_inputs("user", users), self.encode_inputs("item", items)
        )

    def compute_raw_outputs(self, users: Profiles, items: Profiles, related: bool) -> Tensor:
        if related:
            return super().compute_raw_outputs(users, items, related)
        return self._score_in_tiles(
            self.get_vectors("user", users), self.get_vectors("item", items)
        )

    @torch.no_grad()
    def compute_retrieval_vectors(self, side: Side, profiles: Profiles) -> np.ndarray:
        return self.get_vectors(side, profiles).cpu().numpy()

    def _score_in_tiles(self, users: Tensor, items: Tensor) -> Tensor:
        tiles = (side.split(_MAX_TILE_PAIRS) for side in torch.broadcast_tensors(users, items))
        return torch.cat([self.network.score_vectors(*tile) for tile in zip(*tiles, strict=True)])

    def get_vectors(self, side: Side, profiles: Profiles) -> Tensor:
        """[N, d]. The vectors of unedited entities are cached, since every list needs them."""
        if not profiles.as_stored:
            return self.encode_inputs(side, self.build_inputs(side, profiles, None))
        count = len(self.get_attribute_tokens(side))
        vectors, is_cached = get_cached(
            self.cache,
            ("vectors", side),
            lambda: (self.scale.new_empty(count, self.settings.dim), np.zeros(count, bool)),
        )
        missing = np.unique(profiles.index[~is_cached[profiles.index]])
        if len(missing):
            # Small batches use other kernels, so rounding would depend on the order of requests.
            padded = np.resize(missing, len(missing) + -len(missing) % _ENCODING_BLOCK_SIZE)
            inputs = self.build_inputs(side, self.get_profiles(side, padded), None)
            vectors[self.to_tensor(missing)] = self.encode_inputs(side, inputs)[: len(missing)]
            is_cached[missing] = True
        return vectors.index_select(0, self.to_tensor(profiles.index))

    @torch.no_grad()
    def create_granular_network(self, users: Profiles, items: Profiles) -> GranularNetwork:
        return self.bind_granular_network(self.build_pair_inputs(users, items))

    def bind_granular_network(self, inputs: tuple[Inputs, Inputs]) -> GranularNetwork:
        user, item = map(self.create_pooled_entities, inputs)
        tokens = self.to_tensor(np.flatnonzero(self.vocabulary.field_indices >= 0))
        ranges = compute_field_ranges(self.network, tokens)
        return GranularNetwork(self.network, user, item, ranges, self.network_intervention)

    def changes_id_vectors(self, intervention: Intervention) -> bool:
        mutes_history = any(source[0] != target[0] for source, target in intervention.mute)
        return mutes_history or "history_attention" in intervention.uniform

    def compile_intervention(self, intervention: Intervention) -> lnnsr.Intervention:
        reject_parameter("shut_dimensions", intervention.shut_dimensions, "only GNN-A² has a gate")
        muted_tokens = granularity = None
        if intervention.mute:
            tokens = [self._get_muted_tokens(edge) for edge in intervention.mute]
            muted_tokens = self.to_tensor(np.concatenate(tokens))
        if intervention.granularity:
            shares = self._reallocate_granularity(intervention)
            granularity = self.to_tensor(shares * len(shares), torch.float)
        return lnnsr.Intervention(intervention.uniform, muted_tokens, granularity)

    def _get_muted_tokens(self, edge: EdgeKey) -> np.ndarray:
        """Every edge joins an id to one of its attribute values, or a user to a past item."""
        for center, leaf in (edge, edge[::-1]):
            is_attribute = leaf[0] == center[0] and leaf[1] != ID
            is_past_item = center[0] == "user" and leaf[:2] == ("item", ID) and len(leaf) > 2
            if center[1:] == (ID,) and (is_attribute or is_past_item):
                return self.get_node_tokens(leaf)
        raise WhyRecError(
            "An LNNSR edge in mute joins (side, 'id') to an attribute of that side, or "
            f"('user', 'id') to ('item', 'id', item_id); got {edge}."
        )

    def _reallocate_granularity(self, intervention: Intervention) -> np.ndarray:
        """Set the requested shares, and scale the other fields' shares so that all sum to 1."""
        fields = self.vocabulary.attribute_fields
        base = self.network.get_granularity(lnnsr.Intervention(intervention.uniform))
        shares, is_free = base.double().cpu().numpy().copy(), np.ones(len(base), bool)
        for field, share in intervention.granularity:
            if field not in fields:
                choices = [name for side, name in fields if side == field[0]]
                raise UnknownNameError(f"{field[0]} field in granularity", field[1], choices)
            shares[fields.index(field)], is_free[fields.index(field)] = share, False
        total = shares[~is_free].sum()
        if total > 1 + 1e-6 or (not is_free.any() and total < 1 - 1e-6):
            limit = "at most 1" if is_free.any() else "1 when every field is given"
            raise WhyRecError(f"The shares in granularity sum to {total:g}; expected {limit}.")
        if is_free.any():
            proportions = shares[is_free] if shares[is_free].any() else np.ones(is_free.sum())
            shares[is_free] = max(0.0, 1 - total) * proportions / proportions.sum()
        return shares
