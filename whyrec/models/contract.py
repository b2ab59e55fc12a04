"""The interface that effects, lists, what-ifs and comparisons require of a model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from whyrec.data.dataset import ID, Side
from whyrec.data.splits import Split
from whyrec.data.vocabulary import Player, Vocabulary
from whyrec.errors import WhyRecError
from whyrec.models.inspector import ModelInspector
from whyrec.models.intervention import NO_INTERVENTION, Intervention
from whyrec.models.policy import BoundPolicy
from whyrec.models.profiles import History, Pair, Profile, Profiles
from whyrec.models.scale import Scale

if TYPE_CHECKING:
    from torch import Tensor

InterpolationPath = Callable[["Tensor", "Tensor", "Tensor", "Tensor"], "Tensor"]
"""Outputs [N] between two batches of pairs, with gradients. The arguments are the rows [N], the
weights of one side's start values [N, W] and end values [N, W'], and the id's progress [N]."""
_MAX_PAIRS_PER_CALL = 5_000
"""Each call has a fixed overhead, so several users share one if the catalogue is small."""


class Scorer(ABC):
    """A model bound to its data. Scoring changes nothing, so threads can share one.

    Subclasses implement `get_attribute_tokens` and `score`. The other capabilities are optional.
    """

    is_storable = False
    """Whether it consists of weights alone, and so can be written to the store."""
    intervention: Intervention = NO_INTERVENTION
    policy: BoundPolicy | None = None
    """The re-ranking policy that its outputs include and that its lists must obey."""
    split: Split
    vocabulary: Vocabulary
    rows: np.ndarray
    """The row indices of its training interactions, ascending."""
    findings: dict[str, Any]
    """Results of training other than the weights; stored with the run."""

    @abstractmethod
    def get_attribute_tokens(self, side: Side) -> np.ndarray:
        """[entities, W]: each user's or item's attribute tokens, padded on the right with 0."""

    @abstractmethod
    def score(self, users: Profiles, items: Profiles) -> np.ndarray:
        """The output of each pair."""

    def get_profiles(self, side: Side, indexes: np.ndarray) -> Profiles:
        """The unedited profiles of the dataset's users or items at `indexes`."""
        unedited = np.zeros(len(indexes), np.int64)
        return Profiles(
            self.get_attribute_tokens(side)[indexes], indexes, indexes, unedited, as_stored=True
        )

    def get_profile(self, side: Side, index: int) -> Profile:
        values = tuple(token for token in self.get_attribute_tokens(side)[index].tolist() if token)
        return Profile(values, int(index), int(index))

    def score_pairs(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The outputs of known pairs, by index. A single index is paired with all the others."""
        return self.score(self.get_profiles("user", users), self.get_profiles("item", items))

    def score_grid(self, users: np.ndarray, candidate_mask: np.ndarray) -> np.ndarray:
        """[users, all items]: the outputs where `candidate_mask` is true, and −∞ elsewhere."""
        outputs = np.full(candidate_mask.shape, -np.inf)
        batch_size = max(1, _MAX_PAIRS_PER_CALL // candidate_mask.shape[1])
        for start in range(0, len(users), batch_size):
            batch = slice(start, start + batch_size)
            rows, items = np.nonzero(candidate_mask[batch])
            if len(items):
                batch_users = users[batch] if batch_size == 1 else users[batch][rows]
                outputs[batch][rows, items] = self.score_pairs(batch_users, items)
        return outputs

    def compute_retrieval_vectors(self, side: Side, profiles: Profiles) -> np.ndarray | None:
        """[N, d], if a dot product of user and item vectors is a cheap proxy for the output."""
        return None

    def get_scale(self) -> Scale:
        return Scale.from_split(self.split)

    def get_player(self, token: int) -> Player:
        return self.vocabulary.get_player(token)

    def add_value(self, values: tuple[int, ...], player: Player) -> tuple[int, ...]:
        """`values` plus the token of `player`."""
        return tuple(sorted({*values, self.get_token(player)}))

    def get_token(self, player: Player) -> int:
        """The token of an attribute value, as a caller spells it."""
        return self.vocabulary.get_token(player)

    def get_profile_token(self, profile: Profile, player: Player) -> int:
        """The token that represents `player` in `profile`."""
        return self.get_token(player)

    def reads_id(self, side: Side) -> bool:
        return (side, ID) in self.vocabulary.blocks

    @property
    def reads_attributes(self) -> bool:
        """False if attribute values act only through the id regression."""
        return True

    @property
    def has_id_regression(self) -> bool:
        """Whether a regression, fitted after training, predicts ids from attribute values."""
        return False

    def is_cold(self, side: Side, index: int) -> bool:
        """Whether this user or item has no trained id, and is scored from its attributes."""
        return False

    @property
    def accepts_unknown(self) -> bool:
        """Whether it scores a user or item that lacks values, or an id."""
        return True

    @property
    def holdout_model(self) -> Scorer:
        """The fit without the held-out rows: `self`, unless that was refitted on all rows."""
        return self

    @property
    def reads_history(self) -> bool:
        """Whether a profile's `history_edits` change its outputs."""
        return False

    def get_history(self, side: Side, index: int) -> History:
        """The stored interactions that it reads; empty unless it `reads_history`."""
        return History(np.empty(0, np.int64), np.empty(0))

    def reads_interaction(self, rating: float) -> bool:
        """Whether an interaction with this `rating` would enter a history."""
        return self.reads_history

    @property
    def reads_ratings(self) -> bool:
        """Whether outputs depend on the rating of a past interaction."""
        return False

    @property
    def mechanisms(self) -> tuple[str, ...]:
        """The weightings that an intervention can replace by their mean."""
        return ()

    def with_intervention(self, intervention: Intervention) -> Scorer:
        """A scorer with the same weights, whose forward pass also applies `intervention`."""
        if intervention:
            raise WhyRecError("Only GNN-A² and LNNSR have modules that an intervention can change.")
        return self

    def get_item_similarity_terms(self, pair: Pair) -> tuple[np.ndarray, np.ndarray] | None:
        """If the output has an item-to-item term: the past items' indices, and their addends."""
        return None

    def get_embeddings(self) -> np.ndarray | None:
        """[tokens, d], if attribute values have vectors."""
        return None

    @property
    def has_gradients(self) -> bool:
        """Whether it implements `build_interpolation_path`."""
        return False

    def build_interpolation_path(
        self, side: Side, start: tuple[Profiles, Profiles], end: tuple[Profiles, Profiles]
    ) -> InterpolationPath:
        """A differentiable path between two batches of (users, items) that differ in `side`."""
        raise NotImplementedError

    def create_inspector(self, pair: Pair) -> ModelInspector:
        """What it looked at for one pair."""
        return ModelInspector()
