"""Groups of users or items by attribute value or activity, and tests of their differences."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from whyrec.data.dataset import SIDES, Side
from whyrec.data.splits import TRAIN, Split
from whyrec.data.vocabulary import get_attribute_values
from whyrec.evaluation.significance import compute_critical_value

ACTIVITY, POPULARITY = "(activity)", "(popularity)"
ACTIVITY_FIELDS: dict[Side, str] = {"user": ACTIVITY, "item": POPULARITY}
"""Pseudo-fields for the number of training interactions. No real field has parentheses."""
MISSING_VALUE = "(not known)"
MAX_VALUES_PER_FIELD = 25
MIN_COHORT_SIZE = 10
"""A smaller cohort gets the verdict `TOO_FEW`."""
FAMILYWISE_ALPHA = 0.01
"""The probability that any cohort is reported as different when none is."""
MIN_RELATIVE_GAP = 0.05
"""A significant gap below this share of the other users' mean gets the verdict `SLIGHT`."""
LOWER, HIGHER, NOISE, SLIGHT, TOO_FEW = "lower", "higher", "within noise", "slight", "too few"


class Cohort(NamedTuple):
    field: str
    value: str
    mask: np.ndarray
    """Per user or item, whether it is a member."""


def iterate_cohorts(split: Split, side: Side) -> Iterator[Cohort]:
    """Yield the activity quartiles, then each field's most frequent values and missing value."""
    data, table = split.data, split.data.get_table(side)
    yield from _iterate_activity_cohorts(split, side)
    for field in data.get_fields(side):
        values = get_attribute_values(data, side, field)
        for value in values.value_counts().index[:MAX_VALUES_PER_FIELD]:
            members = values.index[values == value]
            yield Cohort(field, value, np.bincount(members, minlength=len(table)) > 0)
        yield Cohort(field, MISSING_VALUE, table[field].isna().to_numpy())


def _iterate_activity_cohorts(split: Split, side: Side) -> Iterator[Cohort]:
    field, entities = ACTIVITY_FIELDS[side], split.data.pairs[SIDES.index(side)]
    counts = np.bincount(entities[split.parts == TRAIN], minlength=len(split.data.get_table(side)))
    yield Cohort(field, "no training records", counts == 0)
    upper_bounds = np.unique(np.quantile(counts[counts > 0], [0.25, 0.5, 0.75, 1]).astype(int))
    for low, high in zip(np.r_[1, upper_bounds[:-1] + 1], upper_bounds, strict=True):
        span = f"{low:,}–{high:,}" if high > low else f"{low:,}"
        yield Cohort(field, f"{span} training records", (counts >= low) & (counts <= high))


def assign_cohorts(split: Split, users: np.ndarray) -> pd.DataFrame:
    """Return a row of user_id, field and value per membership of `users`, with activity last."""
    fields = [*split.data.get_fields("user"), ACTIVITY]
    cohorts = [cohort for cohort in iterate_cohorts(split, "user") if cohort.value != MISSING_VALUE]
    # The sort is stable, so the activity quartiles keep their numeric order.
    cohorts.sort(key=lambda c: (fields.index(c.field), "" if c.field == ACTIVITY else c.value))
    user_ids = split.data.users.index[users]
    tables = [
        pd.DataFrame({"user_id": user_ids[mask[users]], "field": field, "value": value})
        for field, value, mask in cohorts
    ]
    return pd.concat(tables, ignore_index=True)


def compare_cohorts(values: pd.Series, members: pd.DataFrame) -> pd.DataFrame:
    """Compare each cohort's mean of `values` with the mean of all other users.

    Args:
        values: A metric per user id. Users with NaN are ignored.
        members: The result of `assign_cohorts`.

    Returns:
        A row per field and value: `users`, `mean`, the `margin` of its 95% interval, the mean of
        the `others`, the gap in standard errors `z`, and a Bonferroni-corrected `verdict`.
    """
    values = values.dropna()
    member_values = members["user_id"].map(values).astype(float)
    groups = member_values.groupby([members["field"], members["value"]], sort=False)
    table = groups.agg(users="count", mean="mean", margin="sem").reset_index()
    sizes = table["users"]
    other_sizes = (len(values) - sizes).where(sizes < len(values))
    table["margin"] *= compute_critical_value(sizes - 1)
    table["others"] = (values.sum() - sizes * table["mean"]) / other_sizes
    gaps = table["mean"] - table["others"]
    # The pooled std, as in a permutation test: a small cohort's own is often an underestimate.
    table["z"] = gaps / (values.std() * np.sqrt(1 / sizes + 1 / other_sizes))
    is_tested = (sizes >= MIN_COHORT_SIZE) & (other_sizes >= MIN_COHORT_SIZE)
    threshold = compute_critical_value(test_count=int(is_tested.sum()), alpha=FAMILYWISE_ALPHA)
    is_significant = table["z"].abs() > threshold
    is_slight = gaps.abs() < MIN_RELATIVE_GAP * table["others"].abs()
    conditions = [~is_tested, ~is_significant, is_slight, gaps < 0]
    return table.assign(verdict=np.select(conditions, [TOO_FEW, NOISE, SLIGHT, LOWER], HIGHER))
