"""Models that consist of the item-to-item term: EASE, and a matrix from outside WhyRec."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from scipy import sparse

from whyrec.data.dataset import ID, SIDES, Dataset, Side
from whyrec.data.splits import TRAIN, Split
from whyrec.data.vocabulary import Vocabulary
from whyrec.models.baselines import Factorization, Popularity
from whyrec.models.item_similarity.term import StoredTerm
from whyrec.models.scale import Scale
from whyrec.models.settings import HyperparameterDefaults, Settings
from whyrec.models.spec import ModelSpec
from whyrec.models.trainable import EpochRunner


class Ease(Popularity):
    """For ranking, the output is the term alone. For rating, it is added to the item's mean."""

    is_linear = True

    def __init__(
        self, split: Split, settings: Settings, vocabulary: Vocabulary | None = None
    ) -> None:
        super().__init__(split, settings, vocabulary)
        self.network = Factorization(len(self.vocabulary), dim=0)

    def get_fields(self, data: Dataset, side: Side) -> list[str]:
        return [ID]

    def run_training_phases(self, create_loop: Callable[[], EpochRunner]) -> None:
        if self.split.task == "rating":
            super().run_training_phases(create_loop)
        else:
            self.shift.zero_()

    def get_scale(self) -> Scale:
        return self._plain_scale if self.split.task == "ranking" else super().get_scale()

    @cached_property
    def _plain_scale(self) -> Scale:
        return Scale.from_plain_scores(self.split, self.score_pairs)


class ImportedSimilarity(Ease):
    @classmethod
    def from_matrix(
        cls, split: Split, items: np.ndarray, matrix: sparse.csr_array
    ) -> ImportedSimilarity:
        """`items` has the item index of each row and column. The diagonal must be zero."""
        interactions = split.get_interactions(TRAIN)
        entities = dict(zip(SIDES, (interactions.users, items), strict=True))
        vocabulary = Vocabulary.build(split.data, entities, {side: [ID] for side in SIDES})
        model = cls(split, ITEM_SIMILARITY.settings, vocabulary)
        model.similarity_weight = torch.ones(1)
        arrays = {name: getattr(matrix, name) for name in ("data", "indices", "indptr")}
        model.restore_term(arrays | {"items": items})
        return model.eval().requires_grad_(False)

    def restore_term(self, arrays: dict[str, np.ndarray]) -> None:
        item_count, interactions = len(self.split.data.items), self.interaction_indices["user"]
        term = StoredTerm(arrays["items"], item_count, interactions, self.compute_neighbor_weights)
        term.set_matrix(arrays["data"], arrays["indices"], arrays["indptr"])
        self.similarity = term


_CLOSED_FORM = HyperparameterDefaults(decay=0, epochs=2, min_total_steps=0)
EASE = ModelSpec(
    "EASE",
    Ease,
    Settings(dim=0, predicted_ids=False, calibrate=False, item_similarity=True),
    _CLOSED_FORM,
    min_dim=0,
)
ITEM_SIMILARITY = ModelSpec(
    "Item similarity", ImportedSimilarity, Settings(dim=0, split="given"), _CLOSED_FORM
)
