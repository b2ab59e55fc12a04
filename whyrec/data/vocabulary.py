"""The mapping from ids and attribute values to integers.

An *id* is the user's string, an *index* is its row in the dataset, and a *token* is a row of a
model's embedding table. Token 0 is padding.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from whyrec.data.dataset import ID, NAME, SEPARATOR, SIDES, Dataset, Side
from whyrec.errors import UnknownNameError, WhyRecError

UNKNOWN = "unknown"
"""The value of the player that stands for an empty field."""


class Player(NamedTuple):
    """One part of a pair that gets an effect: an attribute value, or an id with its history."""

    side: str
    field: str
    value: str


def lookup_indices(data: Dataset, side: Side, ids: Iterable[object]) -> np.ndarray:
    if isinstance(ids, str) or not isinstance(ids, Iterable):
        ids = [ids]
    id_index = pd.Index(
        ids if isinstance(ids, pd.Index | pd.Series | np.ndarray) else list(ids)
    ).astype(str)
    positions = data.get_table(side).index.get_indexer(id_index)
    if (positions < 0).any():
        raise _create_unknown_id_error(data, side, str(id_index[positions < 0][0]))
    return positions


def _create_unknown_id_error(data: Dataset, side: Side, entity_id: str) -> WhyRecError:
    table = data.get_table(side)
    if NAME in table and entity_id.strip() and not entity_id.isdigit():
        matches = table[NAME][
            table[NAME].str.contains(entity_id, case=False, regex=False, na=False)
        ]
        if len(matches):
            suggestions = " or ".join(f"{key!r} ({name})" for key, name in matches.head(3).items())
            return UnknownNameError(side, entity_id, (), hint=f"Did you mean {suggestions}?")
    return UnknownNameError(side, entity_id, table.index)


def get_attribute_values(data: Dataset, side: Side, field: str) -> pd.Series:
    """Return one entry per attribute value, indexed by entity index."""
    cells = data.get_table(side)[field].reset_index(drop=True).dropna()
    if not cells.str.contains(SEPARATOR, regex=False).any():
        return cells
    values = cells.str.split(SEPARATOR).explode().astype(str)
    return values[(values != "") & ~values.reset_index().duplicated().to_numpy()]


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The ids and attribute values that occur in a model's training rows."""

    table: pd.DataFrame
    """Columns `side`, `field` and `value`; row t is token t."""

    @classmethod
    def build(
        cls, data: Dataset, trained: dict[Side, np.ndarray], fields: dict[Side, list[str]]
    ) -> Vocabulary:
        blocks = [pd.DataFrame({"side": [""], "field": "", "value": ""})]
        for side in SIDES:
            is_trained = np.bincount(trained[side], minlength=len(data.get_table(side))) > 0
            for field in fields[side]:
                if field == ID:
                    values = data.get_table(side).index[is_trained].to_numpy()
                else:
                    cells = get_attribute_values(data, side, field)
                    values = (
                        cells[is_trained[cells.index]].drop_duplicates().sort_values().to_numpy()
                    )
                blocks.append(pd.DataFrame({"side": side, "field": field, "value": values}))
        return cls(pd.concat(blocks, ignore_index=True).astype(str))

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def blocks(self) -> dict[tuple[str, str], tuple[int, pd.Index]]:
        """Per (side, field): its first token, and its values in token order."""
        groups = self.table.iloc[1:].groupby(["side", "field"], sort=False)["value"]
        return {
            (str(side), str(field)): (int(values.index[0]), pd.Index(values))
            for (side, field), values in groups
        }

    @cached_property
    def attribute_fields(self) -> list[tuple[str, str]]:
        return [key for key in self.blocks if key[1] != ID]

    @cached_property
    def field_indices(self) -> np.ndarray:
        """Per token, its index in `attribute_fields`; −1 for an id, and for padding."""
        indices = np.full(len(self), -1)
        for index, key in enumerate(self.attribute_fields):
            first, values = self.blocks[key]
            indices[first : first + len(values)] = index
        return indices

    @cached_property
    def _columns(self) -> list[np.ndarray]:
        return [self.table[column].to_numpy(object) for column in Player._fields]

    def get_player(self, token: int) -> Player:
        return Player(*(column[token] for column in self._columns))

    def get_token(self, player: Player) -> int:
        side, field, value = player
        if (side, field) not in self.blocks:
            raise UnknownNameError(f"{side} field", field, (f for s, f in self.blocks if s == side))
        first, values = self.blocks[side, field]
        if value not in values:
            raise UnknownNameError(f"value of {field}", value, values)
        return first + cast(int, values.get_loc(value))

    def encode(self, data: Dataset, side: Side) -> np.ndarray:
        """Return [entities, 1 + n] tokens: the id's or 0, then attribute values', then zeros."""
        table = data.get_table(side)
        entity_blocks, token_blocks = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for field in (f for s, f in self.attribute_fields if s == side and f in table):
            first, values = self.blocks[side, field]
            cells = get_attribute_values(data, side, field)
            positions = values.get_indexer(pd.Index(cells))
            entity_blocks.append(cells.index.to_numpy()[positions >= 0])
            token_blocks.append(first + positions[positions >= 0])
        entities, tokens = np.concatenate(entity_blocks), np.concatenate(token_blocks)
        order = np.argsort(entities, kind="stable")
        counts = np.bincount(entities, minlength=len(table))
        column = np.arange(len(entities)) - (np.cumsum(counts) - counts)[entities[order]]
        encoded = np.zeros((len(table), 1 + counts.max()), np.int64)
        encoded[entities[order], 1 + column] = tokens[order]
        if (side, ID) in self.blocks:
            first, values = self.blocks[side, ID]
            positions = values.get_indexer(table.index)
            encoded[:, 0] = np.where(positions >= 0, first + positions, 0)
        return encoded
