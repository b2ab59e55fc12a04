"""A recommender whose output can include an item-to-item term."""

import copy
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from whyrec.data.dataset import Side
from whyrec.data.splits import TRAIN
from whyrec.models.contract import InterpolationPath
from whyrec.models.item_similarity.ease import EaseTerm, select_items
from whyrec.models.item_similarity.term import SimilarityTerm
from whyrec.models.profiles import Pair, Profiles
from whyrec.models.trainable import Recommender

_KEY_PREFIX = "similarity."


class SimilarityRecommender(Recommender):
    """output = scale · (network + similarity_weight · term) + shift."""

    similarity: SimilarityTerm | None = None
    similarity_weight: Tensor | None
    similarity_penalty: Tensor | None
    OPTIONAL_BUFFERS = (*Recommender.OPTIONAL_BUFFERS, "similarity_weight", "similarity_penalty")
    is_linear = False
    """Whether the term is the whole model, so that effects must equal the matrix's entries."""

    def create_ease_term(self, penalty: float) -> EaseTerm:
        data = self.split.data
        items = select_items(data.pairs[1][self.id_rows], self.settings.similarity_items)
        interactions = self.interaction_indices["user"]
        term = EaseTerm(items, len(data.items), interactions, self.compute_similarity_weights)
        term.penalty, term.device = penalty, self.device
        term.excludes_own_interaction = not self.is_linear
        return term

    def set_ease_term(self, term: EaseTerm, weight: float) -> None:
        self.similarity = term
        self.similarity_penalty = self.to_tensor([term.penalty], torch.double)
        self.similarity_weight = self.to_tensor([weight], torch.float)

    def compute_similarity_weights(self, ratings: np.ndarray) -> np.ndarray:
        """For ranking, 1 for a positive. For rating, the deviation from the mean rating."""
        if self.split.task == "ranking":
            return self.compute_neighbor_weights(ratings)
        if "mean rating" not in self.cache:
            self.cache["mean rating"] = float(self.split.get_interactions(TRAIN).targets.mean())
        return np.nan_to_num(ratings - self.cache["mean rating"])

    @property
    def _term_factor(self) -> float:
        assert self.similarity_weight is not None
        return float(self.scale * self.similarity_weight)

    def score(self, users: Profiles, items: Profiles) -> np.ndarray:
        outputs = super().score(users, items)
        if self.similarity is not None:
            outputs += self._term_factor * self.similarity.score(users, items)
        return outputs

    def score_grid(self, users: np.ndarray, candidate_mask: np.ndarray) -> np.ndarray:
        if self.similarity is None:
            return super().score_grid(users, candidate_mask)
        network_only = copy.copy(self)
        network_only.similarity = None
        terms = self.similarity.score_grid(users)
        rows, columns = self.similarity.stored_histories[users].nonzero()
        items = self.similarity.items[columns]
        if (is_candidate := candidate_mask[rows, items]).any():
            rows, items = rows[is_candidate], items[is_candidate]
            profiles = self.get_profiles("user", users[rows]), self.get_profiles("item", items)
            terms[rows, items] = self.similarity.score(*profiles)
        return network_only.score_grid(users, candidate_mask) + self._term_factor * terms

    def get_item_similarity_terms(self, pair: Pair) -> tuple[np.ndarray, np.ndarray] | None:
        if self.similarity is None:
            return None
        user, item = pair.batch
        past_items = self.similarity.items[self.similarity.build_histories(user)[0].indices]
        past_items = past_items[~np.isin(past_items, [pair.item.index, pair.item.origin])]
        # The term is linear, so an item's addend is the effect of removing it.
        edits = [pair.user.history_edits.remove_neighbours([past]) for past in past_items.tolist()]
        users = [pair.user, *(replace(pair.user, history_edits=edit) for edit in edits)]
        terms = self.similarity.score(Profiles.from_profiles(users), item)
        return past_items, self._term_factor * (terms[0] - terms[1:])

    @property
    def reads_history(self) -> bool:
        return self.similarity is not None or super().reads_history

    @property
    def reads_ratings(self) -> bool:
        is_rating = self.split.task == "rating"
        return (self.similarity is not None and is_rating) or super().reads_ratings

    def build_interpolation_path(
        self, side: Side, start: tuple[Profiles, Profiles], end: tuple[Profiles, Profiles]
    ) -> InterpolationPath:
        network_path = super().build_interpolation_path(side, start, end)
        if self.similarity is None:
            return network_path
        start_terms, end_terms = (
            self.to_tensor(self._term_factor * self.similarity.score(*pairs), torch.float)
            for pairs in (start, end)
        )

        def interpolate(
            rows: Tensor, start_weights: Tensor, end_weights: Tensor, id_progress: Tensor
        ) -> Tensor:
            terms = start_terms[rows].lerp(end_terms[rows], id_progress)
            return network_path(rows, start_weights, end_weights, id_progress) + terms

        return interpolate

    def get_weights(self) -> dict[str, Tensor]:
        arrays = {} if self.similarity is None else self.similarity.get_arrays()
        tensors = {_KEY_PREFIX + name: torch.from_numpy(array) for name, array in arrays.items()}
        return super().get_weights() | tensors

    def load_weights(self, weights: dict[str, Tensor]) -> None:
        array_keys = [key for key in weights if key.startswith(_KEY_PREFIX)]
        super().load_weights({key: weights[key] for key in weights if key not in array_keys})
        self.restore_term(
            {key.removeprefix(_KEY_PREFIX): weights[key].numpy() for key in array_keys}
        )

    def restore_term(self, arrays: dict[str, np.ndarray]) -> None:
        """Restore the term from the buffers and the stored result of its `get_arrays`."""
        if self.similarity_penalty is None:
            return
        self.similarity = term = self.create_ease_term(self.similarity_penalty.item())
        if arrays:
            size = len(term.items)
            term.solution = arrays["matrix"].reshape(size, size), arrays["diagonal"].reshape(size)
