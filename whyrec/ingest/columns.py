"""The options that control how input tables are read."""

import re
from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, get_args

from whyrec.data.dataset import Side
from whyrec.errors import UnknownNameError, WhyRecError
from whyrec.ingest.aliases import matches_file

Kind = Literal["category", "several", "number", "words", "ignore"]
Role = Literal[
    "interactions",
    "baskets",
    "users-by-items",
    "items-by-users",
    "users",
    "items",
    "lookup",
    "ignore",
]
Owner = Literal["user", "item", "neither"]
DateOrder = Literal["day", "month", "year"]
COLUMN_ROLES: tuple[str, ...] = ("user", "item", "rating", "label", "timestamp", "split")
COLUMN_ROLES += ("time_of_day", "event", "quantity")
"""The options that name a column of the interactions."""
FIRST_TIMESTAMP = "first_timestamp"
"""The column of `Dataset.interactions` with the earliest time of a repeated pair."""
NO_COLUMN = ""
"""The option value for a column that is absent. None means that it is inferred."""


@dataclass(frozen=True)
class Columns:
    """How your tables are read. An option that is None, or missing from a mapping, is inferred.

    Columns are named as in the file, in any letter case. An empty string says that there is no
    such column. A file is named with or without its suffix, and a workbook's sheet by its name.

    Args:
        user: The column of the interactions that holds user ids.
        item: The column of the interactions that holds item ids.
        rating: The column of ratings, on any scale. The `quantity` column gives each pair's total.
        label: The column that says yes or no, in place of a rating.
        timestamp: The column of dates or times.
        split: The column that says `train`, `validation` or `test`.
        user_key: The id column of the user sheets.
        item_key: The id column of the item sheets.
        user_name: The column of users' display names, or several as `"first + last"`.
        item_name: The column of items' display names.
        user_kinds: Per attribute column of the users: `category`, `several`, `number`, `words`
            or `ignore`.
        item_kinds: The same for the items.
        liked: The lowest rating that counts as a positive.
        every_row_positive: For ranking, any record is a positive, whatever its rating.
        frequency_as_rating: Rate each pair from 1 to 5 by its total quantity, or else by how
            often it repeats.
        min_positives: The minimum number of positives of a user that is trained on.
        min_ratings: The minimum number of ratings of a user or item that is trained on.
        drop_users: Users to remove, with their rows and attributes. By default, an evident
            guest account.
        encoding: Of the text files that are not Unicode, such as `cp1252`.
        decimal: The decimal mark, which disambiguates numbers such as 1,234.
        day_first: Disambiguates dates such as 01/02/2024.
        year_first: Disambiguates dates such as 23-12-30.
        separator: The field delimiter of text files, such as `;`.
        roles: Per file: `interactions`, `baskets`, `users`, `items`, `lookup` or `ignore`; for a
            rating matrix, `users-by-items` or `items-by-users`.
        header_rows: Per file: the number of the row that names the columns, or 0 if none does.
        sides: Per further column of the interactions: whether it describes the `user`, the
            `item` or `neither`.
        time_of_day: A column of clock times, which are added to the dates in `timestamp`.
        event: The column that says what happened, such as a view or a purchase.
        events: The values of `event` that count. Other rows are dropped.
        quantity: The column of amounts or plays. A pair whose total is 0 or less is dropped.
        where: Conditions that a row of the interactions must meet, such as `"country=UK|IE"`,
            `"status!=cancelled"` or `"date>=2024-01-01"`.
        rating_scale: The lowest and the highest rating. Any other value counts as missing.
        encodings: Per file: its encoding, where that differs from `encoding`.
        carry_over: Whether `load_dataset` starts from the options of the stored dataset with the
            same name. By default, it does.
    """

    user: str | None = None
    item: str | None = None
    rating: str | None = None
    label: str | None = None
    timestamp: str | None = None
    split: str | None = None
    user_key: str | None = None
    item_key: str | None = None
    user_name: str | None = None
    item_name: str | None = None
    user_kinds: dict[str, Kind] = field(default_factory=dict)
    item_kinds: dict[str, Kind] = field(default_factory=dict)
    liked: float | None = None
    every_row_positive: bool | None = None
    frequency_as_rating: bool = False
    min_positives: int | None = None
    min_ratings: int | None = None
    drop_users: tuple[str, ...] | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    year_first: bool | None = None
    separator: str | None = None
    roles: dict[str, Role] = field(default_factory=dict)
    header_rows: dict[str, int] = field(default_factory=dict)
    sides: dict[str, Owner] = field(default_factory=dict)
    time_of_day: str | None = None
    event: str | None = None
    events: tuple[str, ...] | None = None
    quantity: str | None = None
    where: tuple[str, ...] | None = None
    rating_scale: tuple[float, float] | None = None
    encodings: dict[str, str] = field(default_factory=dict)
    carry_over: bool | None = None

    def __post_init__(self) -> None:
        for description, values, literal in (
            ("attribute kind", (*self.user_kinds.values(), *self.item_kinds.values()), Kind),
            ("role", self.roles.values(), Role),
            ("side", self.sides.values(), Owner),
        ):
            for value in values:
                if value not in get_args(literal):
                    raise UnknownNameError(description, str(value), get_args(literal))
        if not all(str(row).isdecimal() for row in self.header_rows.values()):
            problem = f"takes a row number, or 0 for no header, not {self.header_rows}."
            raise WhyRecError(f"`header_rows` {problem}")
        scale = self.rating_scale
        if scale is not None and (len(scale) != 2 or not scale[0] < scale[1]):
            raise WhyRecError(f"`rating_scale` takes the lowest and highest rating, not {scale}.")
        if self.rating and self.label:
            raise WhyRecError("Set `rating` or `label`, not both.")
        if self.decimal not in (None, ".", ","):
            raise WhyRecError(f"`decimal` must be '.' or ',', not {self.decimal!r}.")
        if min(self.min_positives or 0, self.min_ratings or 0) < 0:
            raise WhyRecError("`min_positives` and `min_ratings` cannot be negative.")

        normalized: dict[str, Any] = {
            "header_rows": {file: int(row) for file, row in self.header_rows.items()},
            "rating_scale": scale and tuple(scale),
            "separator": "\t" if self.separator in ("tab", "\\t") else self.separator,
        }
        for option in ("drop_users", "events", "where"):
            if (value := getattr(self, option)) is not None:
                normalized[option] = tuple(map(str, [value] if isinstance(value, str) else value))
        vars(self).update(normalized)

    @property
    def date_order(self) -> DateOrder | None:
        """The first component of a date, or None to infer it from the values."""
        if self.year_first:
            return "year"
        return None if self.day_first is None else "day" if self.day_first else "month"

    def get_id_column(self, side: Side) -> str | None:
        return self.user if side == "user" else self.item

    def get_key_column(self, side: Side) -> str | None:
        return self.user_key if side == "user" else self.item_key

    def get_name_column(self, side: Side) -> str | None:
        return self.user_name if side == "user" else self.item_name

    def get_kinds(self, side: Side) -> dict[str, Kind]:
        return self.user_kinds if side == "user" else self.item_kinds

    def get_encoding(self, file: str) -> str | None:
        overrides = (codec for name, codec in self.encodings.items() if matches_file(name, file))
        return next(overrides, self.encoding)

    def fill_defaults(self, defaults: dict[str, Any]) -> Columns:
        """Return a copy with `defaults` for the options that are None."""
        unset = {key: value for key, value in defaults.items() if getattr(self, key) is None}
        return replace(self, **unset)


def rename_options(message: str, format_option: Callable[[str], str]) -> str:
    """Replace each backticked option name in `message` with `format_option(name)`."""
    names = "|".join(option.name for option in fields(Columns))
    return re.sub(f"`({names})`", lambda match: format_option(match[1]), message)


@contextmanager
def reword_errors(reword: Callable[[str], str]) -> Generator[None]:
    """Re-raise a WhyRecError with `reword` applied to its message."""
    try:
        yield
    except WhyRecError as error:
        raise WhyRecError(reword(str(error))) from error
