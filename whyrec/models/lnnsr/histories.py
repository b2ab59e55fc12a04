"""One side's interactions, in the form that LNNSR reads."""

import numpy as np
import torch
from torch import Tensor, nn

from lnnsr import Edges
from whyrec.models.interaction_index import InteractionIndex

MAX_LEVEL_COUNT = 11


class RatingLevels:
    """Ratings quantized to a few ordered levels. Level 0 is an unrated interaction."""

    def __init__(self, ratings: np.ndarray) -> None:
        ratings = ratings[~np.isnan(ratings)]
        self.values = np.unique(ratings)
        if len(self.values) > MAX_LEVEL_COUNT:
            self.values = np.unique(np.quantile(ratings, np.linspace(0.05, 0.95, 10)))

    def __len__(self) -> int:
        return 1 + len(self.values)

    def encode_ratings(self, ratings: np.ndarray) -> np.ndarray:
        nearest = 1 + np.searchsorted((self.values[1:] + self.values[:-1]) / 2, ratings)
        return np.where(np.isnan(ratings) | (not len(self.values)), 0, nearest)


class Histories(nn.Module):
    """The interactions as `Edges`. It is a module so that its buffers move with the model."""

    entity: Tensor
    message: Tensor
    neighbor: Tensor
    level: Tensor

    def __init__(
        self, interactions: InteractionIndex, neighbor_tokens: np.ndarray, levels: RatingLevels
    ) -> None:
        """`neighbor_tokens` maps the other side's indices to id tokens."""
        super().__init__()
        keys = neighbor_tokens[interactions.neighbours] * len(levels)
        keys += levels.encode_ratings(interactions.ratings)
        is_used = np.bincount(keys) > 0
        unique_keys, self.message_rows = np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[keys]
        arrays = {
            "entity": interactions.owners,
            "message": self.message_rows,
            "neighbor": unique_keys // len(levels),
            "level": unique_keys % len(levels),
        }
        for name, array in arrays.items():
            self.register_buffer(name, torch.from_numpy(array), persistent=False)

    @property
    def edges(self) -> Edges:
        return Edges(self.entity, self.message, self.neighbor, self.level)
