"""The Dataset, which every reader produces, and its description."""

from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ConfigDict, TypeAdapter, with_config

from whyrec.data.fingerprint import compute_fingerprint
from whyrec.errors import WhyRecError

Side = Literal["user", "item"]
SIDES: tuple[Side, Side] = ("user", "item")

NAME = "name"
"""The column of display names; every other column of `users` and `items` is an attribute."""
ID, HISTORY = "id", "history"
"""Reserved field names, which models add to the attributes."""
SEPARATOR = "|"


@dataclass(frozen=True)
class Wording:
    """The nouns and verbs used in sentences about the dataset."""

    user: str = "user"
    users: str = "users"
    item: str = "item"
    items: str = "items"
    chose: str = "picked"
    """The verb for an interaction, such as "bought", "rated" or "clicked"."""
    rating: str = "rating"
    levels: dict[str, str] = field(default_factory=dict)
    """Meanings of rating values, keyed by the number as `format(value, "g")` writes it."""
    fields: dict[str, str] = field(default_factory=dict)
    """Readable names of columns, where replacing underscores is not enough."""


@dataclass(frozen=True)
class Protocol:
    """How interactions become examples. The filters apply to the split, not to the tables.

    The default of a new field must reproduce the behavior of datasets stored without it.
    """

    liked: int | float | None = None
    """The lowest positive rating. The fingerprint distinguishes 4 from 4.0."""
    every_row_positive: bool = False
    """For ranking, every interaction is a positive, whatever its rating."""
    sample_negatives: bool = False
    """With labels, ignore the zeros and sample negatives."""
    min_positives: int = 0
    """Per user, for the per-user split."""
    min_ratings: int = 0
    """Per user and per item, for the random split."""
    split_by_time: bool = True
    """Hold out the latest rows where there are timestamps. The papers' protocols do not."""


@dataclass(frozen=True)
class Note:
    """One line of the data report."""

    kind: Literal["left out", "changed", "warning"]
    table: str
    message: str
    rows: int = 0


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Description:
    """The metadata of a dataset."""

    name: str
    """Safe in paths and links: lower-case letters of any script, digits and hyphens."""
    title: str = ""
    about: str = ""
    terms: str = ""
    wording: Wording = field(default_factory=Wording)
    protocol: Protocol = field(default_factory=Protocol)
    notes: tuple[Note, ...] = ()
    reading: dict[str, Any] = field(default_factory=dict)
    """How the feature tables were parsed (columns, kinds, bins), for parsing their updates."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Description:
        """Raises pydantic's ValidationError, a ValueError, if `stored` has the wrong structure."""
        return _get_description_validator().validate_python(stored)


@cache
def _get_description_validator() -> TypeAdapter[Description]:
    return TypeAdapter(Description)


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Users, items and their interactions.

    `users` and `items` are indexed by id, and hold every id that `interactions` names. Their
    cells are readable strings, with `a|b` for several values. `interactions` has one row per
    pair: `user_id`, `item_id`, and optionally `rating` or `label`, `timestamp` (seconds) and
    `split`. If a pair was repeated, `timestamp` is its latest time and `first_timestamp` its
    earliest. A missing rating marks an implicit interaction.
    """

    description: Description
    users: pd.DataFrame
    items: pd.DataFrame
    interactions: pd.DataFrame

    def __repr__(self) -> str:
        return (
            f"<Dataset {self.name}: {len(self.users):,} users, {len(self.items):,} items, "
            f"{len(self.interactions):,} interactions>"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # Cached properties would double the size of the pickle that a worker receives.
        return Dataset, (self.description, self.users, self.items, self.interactions)

    @property
    def name(self) -> str:
        return self.description.name

    @property
    def wording(self) -> Wording:
        return self.description.wording

    @property
    def has_ratings(self) -> bool:
        return "rating" in self.interactions

    @cached_property
    def rating_range(self) -> tuple[float, float]:
        """The lowest and the highest rating, of data that has ratings."""
        return float(self.interactions["rating"].min()), float(self.interactions["rating"].max())

    def get_table(self, side: Side) -> pd.DataFrame:
        return self.users if side == "user" else self.items

    def get_fields(self, side: Side) -> list[str]:
        return [column for column in self.get_table(side).columns if column != NAME]

    @cached_property
    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The user index and the item index of each interaction."""
        *entity_tables, rows = self._original_tables
        users, items = (
            pc.index_in(pa.array(rows[f"{side}_id"]), pa.array(table.index))
            for side, table in zip(SIDES, entity_tables, strict=True)
        )
        return np.asarray(users.fill_null(-1), np.int64), np.asarray(items.fill_null(-1), np.int64)

    @cached_property
    def _rows_by_user(self) -> tuple[np.ndarray, np.ndarray]:
        """The interaction rows sorted by user, and each user's start offset."""
        users = self.pairs[0]
        counts = np.bincount(users, minlength=len(self.users))
        # Sorting packed (user, row) keys is several times faster than a stable argsort.
        rows = np.sort((users << 32) + np.arange(len(users))) & 0xFFFFFFFF
        return rows, np.r_[0, np.cumsum(counts)]

    def get_user_rows(self, user: int) -> np.ndarray:
        """The interaction rows of the user with this index; none for a negative index."""
        rows, offsets = self._rows_by_user
        return rows[:0] if user < 0 else rows[offsets[user] : offsets[user + 1]]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the tables and protocol. Only `copy_validated` applies in-place edits."""
        return compute_fingerprint(self.description.protocol, *self._original_tables, self.pairs)

    @cached_property
    def _original_tables(self) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        """The tables at the first access of `pairs` or `fingerprint`."""
        return self._copy_tables()

    def _copy_tables(self) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        # pandas copies on write, so shallow copies share memory but not edits.
        return self.users.copy(False), self.items.copy(False), self.interactions.copy(False)

    def copy_unedited(self) -> Dataset:
        """Return the dataset that `fingerprint` identifies, without later in-place edits."""
        duplicate = Dataset(self.description, *self._original_tables)
        vars(duplicate).update(pairs=self.pairs)
        return duplicate

    def copy(self, description: Description | None = None) -> Dataset:
        """Return an independent copy. A new `description` must have the same protocol."""
        duplicate = Dataset(description or self.description, *self._copy_tables())
        vars(duplicate).update(pairs=self.pairs, fingerprint=self.fingerprint)
        vars(duplicate).update(_original_tables=self._original_tables)
        return duplicate

    def copy_validated(self) -> Dataset:
        """Return a validated copy of the current tables, including in-place edits."""
        users, items, rows = self._copy_tables()
        for side, table in zip(SIDES, (users, items), strict=True):
            table.index = table.index.astype("str")
            if table.index.has_duplicates or table.index.hasnans:
                raise WhyRecError(f"The {side}s of {self.name} have a repeated or missing id.")
            if {ID, HISTORY} & set(table.columns):
                raise WhyRecError(f"No {side} attribute may be called {ID!r} or {HISTORY!r}.")
            if f"{side}_id" not in rows:
                raise WhyRecError(f"The interactions of {self.name} lack the column {side}_id.")
            rows[f"{side}_id"] = rows[f"{side}_id"].astype("str")
        users, items = (table.astype("str").rename(columns=str) for table in (users, items))
        data = Dataset(self.description, users, items, rows.reset_index(drop=True))
        data._validate_interactions()
        return data.copy()

    def _validate_interactions(self) -> None:
        rows, subject = self.interactions, f"The interactions of {self.name}"
        for side, indexes in zip(SIDES, self.pairs, strict=True):
            if (indexes < 0).any():
                unknown_id = rows[f"{side}_id"].iloc[indexes.argmin()]
                raise WhyRecError(
                    f"{subject} name the {side} {unknown_id!r}, which its {side}s lack."
                )
        if pd.Index(self.pairs[0] * len(self.items) + self.pairs[1]).has_duplicates:
            raise WhyRecError(f"{subject} repeat a pair. Read such rows with from_frames.")
        for column in {"rating", "label", "timestamp", "first_timestamp"} & set(rows.columns):
            if not pd.api.types.is_numeric_dtype(rows[column]):
                raise WhyRecError(f"{subject} must have numbers in the column {column}.")
        if "split" in rows and not rows["split"].isin(("train", "validation", "test")).all():
            raise WhyRecError(f"{subject} must have train, validation or test in the column split.")
