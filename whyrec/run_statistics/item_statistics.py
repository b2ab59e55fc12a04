"""Counts and shares of the dataset, which do not depend on the model's weights."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from whyrec.data.splits import compute_targets
from whyrec.data.vocabulary import Player
from whyrec.models.contract import Scorer

MAX_INFORMATIVE_SHARE = 0.16
"""A value is informative if at most this share of the items have it."""
_MAX_POPULAR_ITEMS = 30


def format_share(share: float) -> str:
    """A percentage, with one decimal below 1%."""
    return f"{share:.1%}" if share < 0.0095 else f"{share:.0%}"


class ItemStatistics:
    """Computed over all interactions, whatever their part of the split."""

    def __init__(self, model: Scorer) -> None:
        self.model, self.data = model, model.split.data

    @cached_property
    def positive_mask(self) -> np.ndarray:
        """Per interaction, whether it is a positive."""
        return compute_targets(self.data, "ranking") > 0

    @cached_property
    def verb(self) -> str:
        """The past-tense verb for a positive interaction, such as "bought" or "liked"."""
        is_implicit = self.data.description.protocol.every_row_positive
        return "liked" if self.data.has_ratings and not is_implicit else self.data.wording.chose

    @cached_property
    def item_user_counts(self) -> np.ndarray:
        """Per item, the number of positive interactions."""
        return np.bincount(self.data.pairs[1][self.positive_mask], minlength=len(self.data.items))

    @cached_property
    def user_item_counts(self) -> np.ndarray:
        """Per user, the number of positive interactions."""
        return np.bincount(self.data.pairs[0][self.positive_mask], minlength=len(self.data.users))

    @cached_property
    def median_user_item_count(self) -> int:
        """Among the users with a positive interaction."""
        counts = self.user_item_counts
        return round(np.median(counts[counts > 0])) if counts.any() else 0

    @cached_property
    def active_user_count(self) -> int:
        """The number of users with any interaction."""
        return int(np.count_nonzero(np.bincount(self.data.pairs[0])))

    @cached_property
    def item_rating_statistics(self) -> tuple[np.ndarray, np.ndarray]:
        """Per item, the number of its ratings and their mean."""
        ratings = self.data.interactions["rating"].to_numpy(float)
        is_rated = ~np.isnan(ratings)
        items = self.data.pairs[1][is_rated]
        counts = np.bincount(items, minlength=len(self.data.items))
        return counts, np.bincount(items, ratings[is_rated], len(counts)) / counts.clip(min=1)

    @cached_property
    def value_shares(self) -> np.ndarray:
        """Per token, the share of the items that have it."""
        tokens = self.model.get_attribute_tokens("item")
        return np.bincount(tokens.ravel(), minlength=len(self.model.vocabulary)) / len(tokens)

    def is_informative(self, field: str, value: str) -> bool:
        """Whether the item value is rare enough to make two items similar."""
        token = self.model.get_token(Player("item", field, value))
        return bool(self.value_shares[token] <= MAX_INFORMATIVE_SHARE)

    def are_mostly_popular(self, item_ids: Iterable[str]) -> bool:
        """Whether over half of `item_ids` are among the most popular items."""
        count = min(_MAX_POPULAR_ITEMS, len(self.item_user_counts) // 10)
        popular_items = np.argsort(-self.item_user_counts, kind="stable")[:count]
        return bool(np.isin(list(item_ids), self.data.items.index[popular_items]).mean() > 0.5)

    def is_positive_rating(self, ratings: np.ndarray) -> np.ndarray:
        """Whether interactions with these ratings or labels are positives."""
        protocol = self.data.description.protocol
        if "label" in self.data.interactions:
            return ratings > 0
        if protocol.every_row_positive or protocol.liked is None or not self.data.has_ratings:
            return np.ones(len(ratings), bool)
        return ratings >= protocol.liked
