"""Items and attribute values whose exposure is far from their number of positives.

Every top-k list favours popular items, so nearly every item has a smaller share of the exposure
than of the positives. An item is therefore compared with its peers: its neighbours by popularity.
"""

import numpy as np
import pandas as pd

from whyrec.context import RunContext
from whyrec.data.vocabulary import get_attribute_values

UNDEREXPOSED, OVEREXPOSED = "too seldom", "too often"
PEER_COUNT = 10
ITEM_FACTOR, VALUE_FACTOR = 3, 2
"""The minimum ratio of actual to expected exposure, or its inverse, for a verdict."""
MIN_EXPOSURE_GAP = 10
"""The minimum difference in the number of lists, for a verdict."""
MIN_SHARE = 0.01
"""A value needs this share of either the exposure or the positives, for a verdict."""
_BURIED_Z = 2
"""A buried item is also underexposed against peers that have this many standard errors fewer
positives."""


def compute_item_exposure(
    context: RunContext, exposure_counts: np.ndarray, eligible_counts: np.ndarray
) -> pd.DataFrame:
    """Return `Audit.items`. `eligible_counts` is the number of lists that may contain each item."""
    table = context.names.build_name_table("item", np.arange(len(exposure_counts))).assign(
        shown=exposure_counts,
        chosen=context.item_statistics.item_user_counts,
        eligible=eligible_counts,
    )
    ordered = _sort_by_popularity(table)
    # To be conservative, underexposure is tested against less popular peers only, and
    # overexposure against more popular ones.
    lower_median, is_underexposed = _compare_with_lower_peers(ordered, np.arange(len(table)) + 1)
    upper_median, is_overexposed = _compare_with_upper_peers(ordered)
    counts = ordered["chosen"].to_numpy()
    first_distant_peers = np.searchsorted(-counts, _BURIED_Z * np.sqrt(counts) - counts, "right")
    _, is_below_distant_peers = _compare_with_lower_peers(ordered, first_distant_peers)
    expected = pd.concat([lower_median, upper_median], axis=1).mean(axis=1).fillna(table["shown"])
    return table.assign(
        expected=expected.mask(is_underexposed, lower_median).mask(is_overexposed, upper_median),
        verdict=np.select([is_underexposed, is_overexposed], [UNDEREXPOSED, OVEREXPOSED], ""),
        buried=is_underexposed & is_below_distant_peers,
    )


def _compare_with_lower_peers(
    ordered: pd.DataFrame, first_peers: np.ndarray
) -> tuple[pd.Series, pd.Series]:
    """Return each item's peer median and whether it is far below, with peers from `first_peers`."""
    windows = ordered["rate"][::-1].rolling(PEER_COUNT, PEER_COUNT // 2)
    lower_quartile, median = (
        ordered["eligible"] * np.append(windows.quantile(level)[::-1], np.nan)[first_peers]
        for level in (0.25, 0.5)
    )
    is_below = ITEM_FACTOR * ordered["shown"] < lower_quartile
    is_below &= median - ordered["shown"] >= MIN_EXPOSURE_GAP
    return median.sort_index(), is_below.sort_index()


def _compare_with_upper_peers(ordered: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Return the median of each item's more popular peers, and whether it is far above."""
    windows = ordered["rate"].shift().rolling(PEER_COUNT, PEER_COUNT // 2)
    median, upper_quartile = (ordered["eligible"] * windows.quantile(q) for q in (0.5, 0.75))
    is_above = ordered["shown"] > ITEM_FACTOR * upper_quartile
    is_above &= ordered["shown"] - median >= 2 * MIN_EXPOSURE_GAP
    is_above &= _normalize(ordered["shown"]) >= VALUE_FACTOR * _normalize(ordered["chosen"])
    return median.sort_index(), is_above.sort_index()


def _sort_by_popularity(items: pd.DataFrame) -> pd.DataFrame:
    """Sort by descending popularity, and add the exposure `rate` per eligible list."""
    rate = items["shown"] / items["eligible"].where(items["eligible"] > 0)
    return items.assign(rate=rate).sort_values("chosen", ascending=False, kind="stable")


def _normalize(counts: pd.Series) -> pd.Series:
    return counts / max(counts.sum(), 1)


def select_median_peers(items: pd.DataFrame, item: int, count: int = 3) -> np.ndarray:
    """Return the `count` peers of `item` whose exposure rates are nearest to the peers' median."""
    rates = _sort_by_popularity(items)["rate"]
    position, verdict = int(np.argmax(rates.index == item)), items.at[item, "verdict"]
    start = position if verdict == UNDEREXPOSED else max(0, position - PEER_COUNT)
    stop = position + 1 + (0 if verdict == OVEREXPOSED else PEER_COUNT)
    peer_rates = rates.iloc[start:stop].drop(item).dropna()
    return (peer_rates - peer_rates.median()).abs().nsmallest(count).index.to_numpy()


def compute_value_exposure(context: RunContext, items: pd.DataFrame) -> pd.DataFrame:
    """Return `Audit.values`, from the table `Audit.items`."""
    shares = items[["shown", "chosen", "expected"]].apply(_normalize).add_suffix("_share")
    shares["items"] = 1
    tables = [shares.head(0).assign(field="", value="")]
    for field in context.data.get_fields("item"):
        values = get_attribute_values(context.data, "item", field)
        sums = shares.take(values.index.to_numpy()).groupby(values.to_numpy()).sum()
        tables.append(sums.rename_axis("value").reset_index().assign(field=field))
    table = pd.concat(tables, ignore_index=True)[["field", "value", *shares.columns]]
    exposure, popularity = table["shown_share"], table["chosen_share"]
    is_large = (exposure >= MIN_SHARE) | (popularity >= MIN_SHARE)
    is_large &= (exposure - popularity).abs() * items["shown"].sum() >= 2 * MIN_EXPOSURE_GAP
    is_below = is_large & (VALUE_FACTOR * exposure <= popularity)
    is_above = is_large & (exposure >= VALUE_FACTOR * popularity)
    return table.assign(verdict=np.select([is_below, is_above], [UNDEREXPOSED, OVEREXPOSED], ""))


def select_outliers(table: pd.DataFrame, deviations: pd.Series, count: int) -> pd.DataFrame:
    """Return the `count` rows with the largest `deviations` per verdict, underexposed first."""
    ordered = table.loc[deviations.abs().sort_values(ascending=False, kind="stable").index]
    verdicts = (UNDEREXPOSED, OVEREXPOSED)
    groups = (ordered[ordered["verdict"] == verdict].head(count) for verdict in verdicts)
    return pd.concat(groups, ignore_index=True)
