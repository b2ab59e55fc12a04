"""A re-ranking policy: offsets to the items' outputs, and constraints on what a list contains."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from whyrec.data.dataset import Dataset
from whyrec.data.filters import compute_filter_mask
from whyrec.data.vocabulary import get_attribute_values, lookup_indices
from whyrec.errors import UnknownNameError, WhyRecError

ITEM_ID = "item_id"
"""The pseudo-field whose values are item ids."""
MAX_BOOST = 1e6

type BoostLike = Mapping[Any, float | Mapping[str, float]]
"""Item id → amount, (field, value) → amount, or field → value → amount."""
type ExclusionLike = Mapping[str, Any] | Iterable[object]
"""Field → a value or several, or item ids."""


class Rule(NamedTuple):
    """One rule of a policy, as it applies to an item."""

    kind: str
    """The name of the `Policy` field that it comes from."""
    field: str = ""
    value: str = ""
    amount: float = 0.0
    """The offset to the output, or the limit of `max_per_value`."""


class ListConstraints(NamedTuple):
    eligible_mask: np.ndarray
    """Per item, whether a list may contain it."""
    value_indices: np.ndarray
    """[items, W]: each item's values in `limits`, padded with −1."""
    limits: np.ndarray
    """The maximum number of entries per value. The last limit, for the padding, is infinite."""


class Policy(BaseModel):
    """The normalised arguments of `Run.with_policy`, as a run stores them."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    popularity_penalty: Annotated[float, Field(ge=0, le=1, strict=True)] = 0.0
    boost: dict[str, dict[str, Annotated[float, Field(ge=-MAX_BOOST, le=MAX_BOOST)]]] = {}
    """Field → value → amount."""
    exclude: dict[str, list[str]] = {}
    max_per_value: dict[str, Annotated[int, Field(ge=1)]] = {}

    @classmethod
    def from_dict(cls, arguments: Mapping[str, Any]) -> Policy:
        try:
            return cls.model_validate(arguments)
        except ValidationError as error:
            detail = error.errors()[0]
            name, *keys = detail["loc"] or ["policy"]
            parameter = str(name) + "".join(f"[{key!r}]" for key in keys if key != ITEM_ID)
            raise WhyRecError(f"{parameter} is {detail['input']!r}: {detail['msg']}.") from None

    @classmethod
    def from_arguments(
        cls,
        popularity_penalty: float = 0.0,
        boost: BoostLike | None = None,
        exclude: ExclusionLike | None = None,
        max_per_value: Mapping[str, int] | None = None,
    ) -> Policy:
        arguments = {
            "popularity_penalty": popularity_penalty,
            "boost": _normalize_boost(boost),
            "exclude": _normalize_exclusions(exclude),
            "max_per_value": {} if max_per_value is None else max_per_value,
        }
        return cls.from_dict(arguments)

    @property
    def boost_rules(self) -> list[Rule]:
        return [
            Rule("boost", field, value, amount)
            for field, amounts in self.boost.items()
            for value, amount in amounts.items()
        ]

    @property
    def exclusion_rules(self) -> list[Rule]:
        return [
            Rule("exclude", field, value) for field in self.exclude for value in self.exclude[field]
        ]

    def merge(self, other: Policy) -> Policy:
        """Return the rules of both policies; those of `other` win on the same key."""
        return Policy(
            popularity_penalty=other.popularity_penalty or self.popularity_penalty,
            boost={
                field: self.boost.get(field, {}) | other.boost.get(field, {})
                for field in self.boost | other.boost
            },
            exclude={
                field: sorted({*self.exclude.get(field, ()), *other.exclude.get(field, ())})
                for field in self.exclude | other.exclude
            },
            max_per_value=self.max_per_value | other.max_per_value,
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the rules that are set; an empty policy gives an empty dict."""
        return self.model_dump(exclude_defaults=True)


def _normalize_boost(boost: BoostLike | None) -> Any:
    if not isinstance(boost, Mapping):
        return {} if boost is None else boost
    amounts: dict[str, dict[str, Any]] = {}
    for key, amount in boost.items():
        if isinstance(amount, Mapping):
            field, entries = key, amount
        elif isinstance(key, tuple) and len(key) in (2, 3):
            field, entries = key[-2], {key[-1]: amount}
        else:
            field, entries = ITEM_ID, {key: amount}
        amounts.setdefault(field, {}).update({str(value): entries[value] for value in entries})
    return amounts


def _normalize_exclusions(exclude: ExclusionLike | None) -> dict[Any, list[str]]:
    by_field = exclude if isinstance(exclude, Mapping) else {ITEM_ID: exclude}
    normalized = {}
    for field, values in by_field.items():
        is_collection = isinstance(values, Iterable) and not isinstance(values, str)
        values = values if is_collection else [] if values is None else [values]
        normalized[field] = sorted(set(map(str, values)))
    return {field: values for field, values in normalized.items() if values}


COLD_START_PENALTY = 0.5
"""The share of each output for everyone that a list from a few items subtracts by default."""


def compute_popularity_offsets(item_means: np.ndarray, share: float) -> np.ndarray:
    """Return the offsets that subtract `share` of each item's output for everyone."""
    return -share * item_means


class BoundPolicy:
    """A `policy` resolved against the items of `data`. An unknown field, value or id is refused."""

    def __init__(
        self, policy: Policy, data: Dataset, get_item_means: Callable[[], np.ndarray]
    ) -> None:
        self.policy, self.data, self._get_item_means = policy, data, get_item_means
        self._boosted_items = {rule: self._find_items(rule) for rule in policy.boost_rules}
        self._excluded_items = {rule: self._find_items(rule) for rule in policy.exclusion_rules}
        eligible_mask = np.ones(len(data.items), bool)
        for items in self._excluded_items.values():
            eligible_mask[items] = False
        if not eligible_mask.any():
            raise WhyRecError("exclude matches every item, so all lists would be empty.")
        self.limit_rules, value_indices = self._index_limited_values()
        limits = np.array([*(rule.amount for rule in self.limit_rules), np.inf])
        self.constraints = ListConstraints(eligible_mask, value_indices, limits)

    def _find_items(self, rule: Rule) -> np.ndarray:
        if rule.field == ITEM_ID:
            return lookup_indices(self.data, "item", [rule.value])
        return np.flatnonzero(compute_filter_mask(self.data, "item", {rule.field: rule.value}))

    def _index_limited_values(self) -> tuple[list[Rule], np.ndarray]:
        """Return a rule per value of each limited field, and each item's indices into them."""
        rules, item_count = [], len(self.data.items)
        columns = [np.empty((item_count, 0), int)]
        for field, limit in self.policy.max_per_value.items():
            if field not in self.data.get_fields("item"):
                raise UnknownNameError("item field", field, self.data.get_fields("item"))
            values = get_attribute_values(self.data, "item", field)
            codes, unique_values = pd.factorize(values)
            positions = values.groupby(level=0).cumcount().to_numpy()
            columns.append(np.full((item_count, positions.max(initial=0) + 1), -1))
            columns[-1][values.index, positions] = len(rules) + codes
            rules += [Rule("max_per_value", field, value, limit) for value in unique_values]
        return rules, np.hstack(columns)

    @cached_property
    def _popularity_offsets(self) -> np.ndarray:
        """Per item, with the mean last: an item without an id has `UNKNOWN_INDEX`, which is −1."""
        if not self.policy.popularity_penalty:
            return np.zeros(len(self.data.items) + 1)
        offsets = compute_popularity_offsets(self._get_item_means(), self.policy.popularity_penalty)
        return np.append(offsets, offsets.mean())

    @cached_property
    def offsets(self) -> np.ndarray:
        """[items + 1]: what the policy adds to each item's outputs."""
        offsets = self._popularity_offsets.copy()
        for rule, items in self._boosted_items.items():
            offsets[items] += rule.amount
        return offsets

    def find_rules(self, item: int) -> list[Rule]:
        """Return the rules that exclude `item` or change its output."""
        items_by_rule = self._excluded_items | self._boosted_items
        rules = [rule for rule, items in items_by_rule.items() if item in items]
        if self.policy.popularity_penalty:
            rules.append(Rule("popularity_penalty", amount=float(self._popularity_offsets[item])))
        return rules

    def find_reached_limits(self, item: int, listed_items: np.ndarray) -> list[Rule]:
        """Return the limits on the values of `item` that `listed_items` already reach."""
        _, value_indices, limits = self.constraints
        return [
            self.limit_rules[value]
            for value in value_indices[item]
            if np.count_nonzero(value_indices[listed_items] == value) >= limits[value]
        ]
