"""The partition of a dataset's items into interests."""

import threading
from dataclasses import dataclass

import numpy as np
from cachetools import LRUCache, cached

from whyrec.data.dataset import Dataset
from whyrec.data.names import DisplayNames
from whyrec.data.splits import compute_targets
from whyrec.data.vocabulary import Vocabulary
from whyrec.errors import UnknownNameError
from whyrec.run_statistics.interests import clustering
from whyrec.run_statistics.interests.labels import LabelRule, RuleSearch, format_labels

MAX_INTERESTS = 12
_MIN_ITEMS_PER_INTEREST = 6
_CENTRAL_ITEM_COUNT = 5
_LABEL_BONUS = 0.25


@dataclass(frozen=True, eq=False)
class Interests:
    """Interests are numbered from the one with the most weight.

    Attributes:
        labels: One distinct label per interest.
        item_interests: [items], each item's interest.
        matches_label: [items], whether an item has the attribute values in its interest's label.
        central_items: Per interest, the indices of its most representative items.
        embeddings: [items, rank], the unit vectors that were clustered.
    """

    labels: list[str]
    item_interests: np.ndarray
    matches_label: np.ndarray
    central_items: list[np.ndarray]
    embeddings: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)

    def get_index(self, label: str) -> int:
        """The number of the interest with this `label`."""
        if label not in self.labels:
            raise UnknownNameError("interest", label, self.labels)
        return self.labels.index(label)

    def count_items(self, items: np.ndarray) -> np.ndarray:
        """Per interest, how many of the item indices `items` are in it."""
        return np.bincount(self.item_interests[items], minlength=len(self))


@cached(LRUCache(4), lambda data: (data.fingerprint, repr(data.wording)), threading.Lock())
def find_interests(data: Dataset) -> Interests:
    """Cluster the items by who interacts with them and by their attributes. No model is used."""
    is_positive = compute_targets(data, "ranking") > 0
    if not is_positive.any():
        is_positive = ~is_positive
    users, items = (indices[is_positive] for indices in data.pairs)
    item_counts = np.bincount(items, minlength=len(data.items))
    fitted = clustering.select_fitted_items(item_counts)
    vocabulary = Vocabulary.build(
        data, {"user": users[:0], "item": fitted}, {"user": [], "item": data.get_fields("item")}
    )
    tokens = vocabulary.encode(data, "item")[:, 1:]
    embeddings = clustering.embed_cooccurrence(users, items, item_counts)
    embeddings = clustering.blend_attributes(
        embeddings, item_counts, tokens, vocabulary.field_indices
    )
    cluster_count = int(np.clip(len(fitted) // _MIN_ITEMS_PER_INTEREST, 2, MAX_INTERESTS))
    weights = np.sqrt(item_counts[fitted])
    centroids = clustering.fit_centroids(embeddings[fitted], weights, cluster_count)
    similarities = embeddings @ centroids.T
    search = RuleSearch(tokens[fitted], item_counts[fitted].astype(float), vocabulary)

    def find_rules(assignments: np.ndarray, is_final: bool = False) -> list[LabelRule]:
        return [
            search.find_rule(assignments[fitted] == k, is_final)
            for k in np.unique(assignments[fitted])
        ]

    # Items near a boundary move to the cluster whose label describes them.
    for cluster, rule in enumerate(find_rules(similarities.argmax(1))):
        if rule.is_specific:
            similarities[:, cluster] += _LABEL_BONUS * rule.match_items(tokens)
    similarities = similarities[:, np.unique(similarities[fitted].argmax(1))]
    item_interests = similarities.argmax(1)
    rules = find_rules(item_interests, is_final=True)

    centrality = similarities.max(1).clip(min=1e-3) ** 2 * item_counts
    central_items, matches_label = [], np.zeros(len(data.items), bool)
    for interest, rule in enumerate(rules):
        members = np.flatnonzero(item_interests == interest)
        matches_label[members] = rule.match_items(tokens[members]) | rule.is_partial
        order = np.lexsort((-centrality[members], ~matches_label[members]))
        central_items.append(members[order[:_CENTRAL_ITEM_COUNT]])
    names = DisplayNames(data)
    titles = [list(names.build_name_table("item", central)["name"]) for central in central_items]
    labels = format_labels(names, vocabulary, rules, titles)
    return Interests(
        labels, item_interests, matches_label, central_items, embeddings.astype(np.float32)
    )
