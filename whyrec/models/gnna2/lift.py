"""Observed lift: co-occurrences of a user value and an item value, relative to independence."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from whyrec.data.splits import compute_targets
from whyrec.models.contract import Scorer

SMOOTHING = 5
"""Added to the observed and the expected count, so that rare values have a log lift near 0."""
MIN_USER_COUNT, MIN_INTERACTION_COUNT = 30, 200
"""The minimum support of a user value, and of an item value, in `compute_cosine_and_lift`."""


class ObservedLift:
    """Counts over the positive interactions of `model`'s data, by attribute token."""

    def __init__(self, model: Scorer) -> None:
        data, token_count = model.split.data, len(model.vocabulary)
        users, items = (indices[compute_targets(data, "ranking") > 0] for indices in data.pairs)
        shape = len(data.users), len(data.items)
        self._interactions = sparse.csr_array((np.ones(len(users)), (users, items)), shape)
        self._users = _create_incidence_matrix(model.get_attribute_tokens("user"), token_count)
        self._items = _create_incidence_matrix(model.get_attribute_tokens("item"), token_count)
        self._user_totals = self._users @ self._interactions.sum(axis=1)
        self._item_totals = self._items @ self._interactions.sum(axis=0)
        self.frequent_user_tokens = np.flatnonzero(self._users.sum(axis=1) >= MIN_USER_COUNT)
        self.frequent_item_tokens = np.flatnonzero(self._item_totals >= MIN_INTERACTION_COUNT)

    def count_interactions(
        self, user_tokens: Sequence[int], item_tokens: Sequence[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """[n, m] twice: the observed counts, and those expected under independence."""
        rows, columns = np.asarray(user_tokens, int), np.asarray(item_tokens, int)
        observed = (self._users[rows] @ self._interactions @ self._items[columns].T).toarray()
        products = np.outer(self._user_totals[rows], self._item_totals[columns])
        return observed, products / max(self._interactions.nnz, 1)


def compute_log_lift(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return np.log((observed + SMOOTHING) / (expected + SMOOTHING))


def compute_cosine_and_lift(model: Scorer) -> pd.DataFrame:
    """Per frequent user value × item value: `user_token`, `item_token`, `lift` and `cosine`."""
    lift, embeddings = ObservedLift(model), model.get_embeddings()
    assert embeddings is not None
    user_tokens, item_tokens = lift.frequent_user_tokens, lift.frequent_item_tokens
    unit_vectors = embeddings / (np.linalg.norm(embeddings, axis=1, keepdims=True) + 1e-12)
    counts = lift.count_interactions(user_tokens.tolist(), item_tokens.tolist())
    columns = {
        "lift": compute_log_lift(*counts).ravel(),
        "cosine": (unit_vectors[user_tokens] @ unit_vectors[item_tokens].T).ravel(),
    }
    index = pd.MultiIndex.from_product(
        [user_tokens, item_tokens], names=["user_token", "item_token"]
    )
    return pd.DataFrame(columns, index).reset_index()


def _create_incidence_matrix(tokens: np.ndarray, token_count: int) -> sparse.csr_array:
    """[tokens, entities]: 1 where an entity has a value."""
    entities, columns = np.nonzero(tokens)
    coordinates = tokens[entities, columns], entities
    return sparse.csr_array((np.ones(len(entities)), coordinates), (token_count, len(tokens)))
