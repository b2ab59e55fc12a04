"""The interaction of a user field with an item field, averaged over background pairs."""

import numpy as np
import pandas as pd

from whyrec.context import RunContext
from whyrec.data.dataset import SIDES, Side
from whyrec.data.vocabulary import Player, get_attribute_values
from whyrec.errors import UnknownNameError
from whyrec.models.profiles import Profiles

_MAX_FIELDS = 8
_BACKGROUND_SIZE = 12
_MAX_USER_VALUES, _MAX_ITEM_VALUES = 24, 400
_MIN_USER_VALUE_SHARE = 0.05


def count_value_support(context: RunContext, side: Side, field: str, limit: int) -> pd.Series:
    """The number of training interactions of the `limit` most frequent values of `field`."""
    if field not in (fields := context.get_fields(side)):
        raise UnknownNameError(f"{side} field of this run", field, fields)
    entities = context.data.pairs[SIDES.index(side)][context.model.rows]
    counts = np.bincount(entities, minlength=len(context.data.get_table(side)))
    values = get_attribute_values(context.data, side, field)
    support = pd.Series(counts[values.index], values.to_numpy()).groupby(level=0).sum()
    return support[support > 0].nlargest(limit)


def _build_profiles(context: RunContext, side: Side, field: str, values: pd.Index) -> Profiles:
    """For each of `values`, the background profiles with `field` set to that value."""
    model, background = context.model, context.baseline.background
    entities = (background.users if side == "user" else background.items)[:_BACKGROUND_SIZE]
    profiles = model.get_profiles(side, np.tile(entities, len(values)))
    field_index = model.vocabulary.attribute_fields.index((side, field))
    is_other_field = model.vocabulary.field_indices[profiles.values] != field_index
    tokens = [model.get_token(Player(side, field, value)) for value in values]
    columns = [profiles.values * is_other_field, np.repeat(tokens, len(entities))]
    return profiles.with_values(np.column_stack(columns))


def compute_affinity(context: RunContext, user_field: str, item_field: str) -> pd.DataFrame:
    """User values × item values: the mean output, minus the weighted row and column means."""
    user_support = count_value_support(context, "user", user_field, _MAX_USER_VALUES)
    item_support = count_value_support(context, "item", item_field, _MAX_ITEM_VALUES)
    users = _build_profiles(context, "user", user_field, user_support.index)
    items = _build_profiles(context, "item", item_field, item_support.index)
    background_size = len(users) // len(user_support)
    shape = len(user_support), len(item_support), background_size
    user_value, item_value, background_row = np.indices(shape).reshape(3, -1)
    outputs = context.model.score(
        users.take(user_value * background_size + background_row),
        items.take(item_value * background_size + background_row),
    )
    means = outputs.reshape(shape).mean(2).astype(float)
    means -= np.average(means, 0, user_support)
    means -= np.average(means, 1, item_support)[:, None]
    return pd.DataFrame(means, user_support.index, item_support.index)


def find_strongest_affinities(context: RunContext) -> pd.DataFrame:
    """Per pair of fields, the highest affinity among the user values that are not rare."""
    rows = []
    for user_field in context.get_fields("user")[:_MAX_FIELDS]:
        support = count_value_support(context, "user", user_field, _MAX_USER_VALUES)
        is_common = support >= min(_MIN_USER_VALUE_SHARE * support.sum(), support.max())
        for item_field in context.get_fields("item")[:_MAX_FIELDS]:
            table = compute_affinity(context, user_field, item_field)[is_common.to_numpy()]
            row, column = divmod(int(table.to_numpy().argmax()), table.shape[1])
            user_value, item_value = table.index[row], table.columns[column]
            rows.append((user_field, user_value, item_field, item_value, table.to_numpy().max()))
    columns = ["user_field", "user_value", "item_field", "item_value", "affinity"]
    return pd.DataFrame(rows, columns=columns)
