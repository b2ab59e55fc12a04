"""Search of users, items and attribute values, by id or by words in any order."""

import re
from collections.abc import Mapping
from functools import cached_property

import pandas as pd
from cachetools.func import lru_cache

from whyrec.data.dataset import NAME, Dataset, Side
from whyrec.data.names import DisplayNames, capitalize_first
from whyrec.data.vocabulary import get_attribute_values

_MAX_RANKED_MATCHES = 2_000


class SearchIndex:
    """The options of a picker. `labels` maps id → label, with the most likely options first."""

    def __init__(self, labels: pd.Series | Mapping[str, str]) -> None:
        self.labels = pd.Series(labels, dtype="str")

    @cached_property
    def _documents(self) -> pd.Series:
        return _normalize_text(self.labels + " " + self.labels.index.to_series().astype("str"))

    def find_matches(self, query: str, limit: int) -> dict[str, str]:
        """Id → label of the first `limit` options whose label or id has every word of `query`.

        An exact id is first, and whole words precede substrings: "milk" before "buttermilk".
        """
        words = _normalize_text(pd.Series([query], dtype="str")).iloc[0].split()
        ids = self._rank_matches(words)[:limit] if words else self.labels.index[:limit].tolist()
        if query.strip() in self.labels.index:
            ids = list(dict.fromkeys([query.strip(), *ids]))[:limit]
        return dict(zip(ids, self.labels.loc[ids], strict=True))

    def _rank_matches(self, words: list[str]) -> list[str]:
        matches = self._documents
        for word in words:
            matches = matches[matches.str.contains(word, regex=False)]
        matches = matches.head(_MAX_RANKED_MATCHES)
        whole_word_counts = sum(matches.str.contains(rf"\b{re.escape(word)}\b") for word in words)
        return list(pd.Series(whole_word_counts).sort_values(ascending=False, kind="stable").index)


def _normalize_text(texts: pd.Series) -> pd.Series:
    """Lowercase and strip combining accents, so that "amelie" matches "Amélie"."""
    return texts.str.normalize("NFKD").str.replace("[\u0300-\u036f]", "", regex=True).str.lower()


@lru_cache(maxsize=8)
def get_entity_index(data: Dataset, side: Side) -> SearchIndex:
    """Users or items by descending interaction count. Users' labels include their attributes."""
    table = data.get_table(side)
    ids = table.index.to_series()
    labels = DisplayNames(data).format_ids(side, ids)
    if NAME in table:
        names = table[NAME]
        labels = names.where(~names.duplicated(keep=False), names + " (" + ids + ")").fillna(labels)
    if side == "user" or NAME not in table:
        for field in data.get_fields(side):
            labels += (" · " + table[field].str.replace("|", ", ", regex=False)).fillna("")
    counts = data.interactions[f"{side}_id"].value_counts().reindex(table.index, fill_value=0)
    return SearchIndex(labels.iloc[(-counts.to_numpy()).argsort(kind="stable")])


@lru_cache(maxsize=8)
def get_value_index(data: Dataset, side: Side) -> SearchIndex:
    """The attribute values of `side`, with ids "field=value", by descending frequency."""
    names, labels, counts = DisplayNames(data), {}, {}
    for field in data.get_fields(side):
        field_label = capitalize_first(names.format_field(side, field))
        for value, count in get_attribute_values(data, side, field).value_counts().items():
            labels[f"{field}={value}"] = f"{field_label}: {value}"
            counts[f"{field}={value}"] = count
    return SearchIndex({key: labels[key] for key in sorted(counts, key=lambda key: -counts[key])})
