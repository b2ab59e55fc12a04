"""A user's history over time, and a pair's output at each point of it."""

import numpy as np
import pandas as pd

from whyrec.context import RunContext
from whyrec.data.times import TimeLike, get_first_times, parse_time, require_first_times
from whyrec.data.vocabulary import lookup_indices
from whyrec.errors import WhyRecError
from whyrec.explain.edits import Edits, build_profile
from whyrec.explain.pair import ScoredPair
from whyrec.models.profiles import Profiles

MAX_TIMELINE_POINTS = 200


def build_history_table(context: RunContext, user: str, as_of: TimeLike | None) -> pd.DataFrame:
    """The table of `Run.history`."""
    data, cutoff = context.data, None if as_of is None else parse_time(as_of)
    rows = context.ranker.get_user_rows(int(lookup_indices(data, "user", [user])[0]), cutoff)
    table = context.names.build_name_table("item", data.pairs[1][rows])
    value_columns = [name for name in ("rating", "label") if name in data.interactions]
    for name in value_columns:
        table[name] = data.interactions[name].to_numpy()[rows]
    table["status"] = context.ranker.get_statuses(rows)
    if (times := get_first_times(data)) is not None:
        table["date"] = pd.to_datetime(times[rows], unit="s")
    return table.sort_values(value_columns, ascending=False, kind="stable", ignore_index=True)


def compute_score_timeline(scored: ScoredPair) -> pd.DataFrame:
    """The output with no history, and then after each time at which the user has interactions.

    The columns are `timestamp` (NaN in the first row), `record_count`, `output`, and `item_ids`,
    the items since the previous row. It ends at the query's `as_of`, and ignores edits of the user.
    Beyond `MAX_TIMELINE_POINTS` distinct times, evenly spaced ones are used.
    """
    context, (user, item) = scored.context, scored.indexes
    model, data = context.model, context.data
    if user is None or not model.reads_history:
        raise WhyRecError("A timeline needs a user of the dataset, and a model that reads history.")
    rows = context.ranker.get_user_rows(user, scored.edits.as_of)
    items = data.pairs[1][rows]
    is_read = np.isin(items, model.get_history("user", user).neighbours) & (items != item)
    times, items = require_first_times(data)[rows[is_read]], items[is_read]
    order = np.argsort(times, kind="stable")
    times, items = times[order], items[order]

    points = np.unique(times)
    if len(points) > MAX_TIMELINE_POINTS:
        points = points[np.linspace(0, len(points) - 1, MAX_TIMELINE_POINTS).round().astype(int)]
    cutoffs = np.r_[-np.inf, np.nextafter(points, np.inf)]
    users = [build_profile(model, "user", scored.user, Edits(as_of=cutoff)) for cutoff in cutoffs]
    counts = np.searchsorted(times, cutoffs)
    item_ids = np.split(data.items.index[items].to_numpy(), counts[:-1])
    return pd.DataFrame(
        {
            "timestamp": np.r_[np.nan, points],
            "record_count": counts,
            "output": model.score(Profiles.from_profiles(users), scored.pair.batch[1]),
            "item_ids": [tuple(ids) for ids in item_ids],
        }
    )
