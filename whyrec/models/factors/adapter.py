"""Factors as a Scorer: the score is their dot product."""

from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from whyrec.data.dataset import ID, SIDES, Side
from whyrec.data.splits import TRAIN, Split
from whyrec.data.vocabulary import Vocabulary
from whyrec.models.profiles import Profiles
from whyrec.models.scale import Scale
from whyrec.models.settings import HyperparameterDefaults, Settings
from whyrec.models.spec import ModelSpec
from whyrec.models.tensor_scorer import Inputs, TensorScorer


class FactorScorer(TensorScorer):
    """The factors are the id vectors, so attributes act only through the id regression."""

    OPTIONAL_BUFFERS = (*TensorScorer.OPTIONAL_BUFFERS, "user_factors", "item_factors")
    """The factors have a row per id of the vocabulary, in its order."""
    output_type = np.float64

    @classmethod
    def from_tables(cls, split: Split, tables: dict[Side, pd.DataFrame]) -> FactorScorer:
        """From each side's factors, indexed by ids of the split's data."""
        data = split.data
        entities = {
            side: data.get_table(side).index.get_indexer(tables[side].index) for side in SIDES
        }
        fields = {side: [ID, *data.get_fields(side)] for side in SIDES}
        model = cls(split, FACTORS.settings, Vocabulary.build(data, entities, fields))
        for side in SIDES:
            ordered = tables[side].loc[model.vocabulary.blocks[side, ID][1]]
            setattr(model, f"{side}_factors", model.to_tensor(ordered.to_numpy(), torch.double))
        model.fit_id_regression()
        return model.eval()

    @classmethod
    def select_training_rows(cls, split: Split) -> np.ndarray:
        return np.flatnonzero(split.parts == TRAIN)

    def get_id_embeddings(self, side: Side, indexes: np.ndarray) -> Tensor:
        rows = self.id_tokens[side][indexes] - self.vocabulary.blocks[side, ID][0]
        return getattr(self, f"{side}_factors")[self.to_tensor(rows)]

    def compute_outputs(self, users: Inputs, items: Inputs) -> Tensor:
        return (users.id_vectors * items.id_vectors).sum(-1)

    def compute_raw_outputs(self, users: Profiles, items: Profiles, related: bool) -> Tensor:
        user, item = self._get_vectors("user", users), self._get_vectors("item", items)
        return item @ user[0] if len(user) == 1 else (user * item).sum(-1)

    def _get_vectors(self, side: Side, profiles: Profiles) -> Tensor:
        """Unedited entities' vectors are cached, so that ranking costs one matrix product."""
        if not profiles.as_stored:
            return self.build_inputs(side, profiles, None).id_vectors
        if ("vectors", side) not in self.cache:
            all_profiles = self.get_profiles(side, np.arange(len(self.get_attribute_tokens(side))))
            self.cache["vectors", side] = self.build_inputs(side, all_profiles, None).id_vectors
        return self.cache["vectors", side].index_select(0, self.to_tensor(profiles.index))

    @property
    def reads_attributes(self) -> bool:
        return False

    def get_scale(self) -> Scale:
        return self._plain_scale

    @cached_property
    def _plain_scale(self) -> Scale:
        return Scale.from_plain_scores(self.split, self.score_pairs)


FACTORS = ModelSpec(
    "Factors",
    FactorScorer,
    Settings(split="given"),
    HyperparameterDefaults(decay=0, epochs=0, min_total_steps=0),
)
