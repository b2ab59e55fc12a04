"""The command-line option for each field of `Columns`."""

from argparse import BooleanOptionalAction
from typing import Any

Option = tuple[str, dict[str, Any]]
"""The flag and the keyword arguments of `add_argument`."""
_KIND_HELP = "category, several, number, words or ignore"
_ROLE_HELP = "interactions, baskets, users-by-items, items-by-users, users, items, lookup or ignore"


def _define(flag: str, metavar: str, help_text: str, **arguments: Any) -> Option:
    return flag, {"metavar": metavar, "help": help_text, **arguments}


def _define_list(flag: str, metavar: str, help_text: str) -> Option:
    return _define(flag, metavar, help_text, action="append")


def _define_flag(flag: str, help_text: str) -> Option:
    return flag, {"action": BooleanOptionalAction, "help": help_text}


DATA_OPTIONS: dict[str, Option] = {
    "roles": _define_list("--role", "FILE=ROLE", _ROLE_HELP),
    "header_rows": _define_list(
        "--header-row", "FILE=N", "the row that names the columns; 0 for none"
    ),
    "user": _define("--user-column", "COLUMN", "user ids"),
    "item": _define("--item-column", "COLUMN", "item ids"),
    "rating": _define("--rating-column", "COLUMN", "ratings; '' for none, as with any column"),
    "label": _define("--label-column", "COLUMN", "yes or no"),
    "timestamp": _define("--timestamp-column", "COLUMN", "dates or times"),
    "time_of_day": _define("--time-of-day-column", "COLUMN", "clock times, to add to the dates"),
    "split": _define("--split-column", "COLUMN", "train, validation or test"),
    "event": _define("--event-column", "COLUMN", "what happened, such as a view or a purchase"),
    "quantity": _define("--quantity-column", "COLUMN", "amounts or plays; returns are negative"),
    "events": _define("--events", "EVENT", "the events that count", nargs="+"),
    "where": _define_list("--where", "CONDITION", "keep only rows such as country=UK or 'price>0'"),
    "sides": _define_list(
        "--side", "COLUMN=SIDE", "whose a further column is: user, item or neither"
    ),
    "user_key": _define("--user-key", "COLUMN", "the user sheets' id column"),
    "user_name": _define("--user-name", "COLUMN", "users' display names, or 'FIRST + LAST'"),
    "user_kinds": _define_list("--user-kind", "COLUMN=KIND", _KIND_HELP),
    "item_key": _define("--item-key", "COLUMN", "the item sheets' id column"),
    "item_name": _define("--item-name", "COLUMN", "items' display names"),
    "item_kinds": _define_list("--item-kind", "COLUMN=KIND", _KIND_HELP),
    "rating_scale": (
        "--rating-scale",
        {"nargs": 2, "type": float, "metavar": ("LOW", "HIGH"), "help": "others count as missing"},
    ),
    "liked": _define("--liked", "RATING", "the lowest positive rating", type=float),
    "every_row_positive": _define_flag("--every-row-positive", "for ranking, whatever its rating"),
    "frequency_as_rating": (
        "--frequency-as-rating",
        {"action": "store_true", "help": "rate pairs by their repeats or quantity"},
    ),
    "min_positives": _define("--min-positives", "N", "per user", type=int),
    "min_ratings": _define("--min-ratings", "N", "per user and per item", type=int),
    "drop_users": _define("--drop-users", "ID", "such as a guest account", nargs="*"),
    "encoding": _define("--encoding", "NAME", "such as cp1252"),
    "encodings": _define_list("--file-encoding", "FILE=NAME", "the encoding of one file"),
    "separator": _define("--separator", "MARK", "between cells, such as ';' or tab"),
    "decimal": (
        "--decimal",
        {"choices": (".", ","), "help": "disambiguates numbers such as 1,234"},
    ),
    "day_first": _define_flag("--day-first", "disambiguates dates such as 01/02/2024"),
    "year_first": _define_flag("--year-first", "disambiguates dates such as 23-12-30"),
    "carry_over": _define_flag("--carry-over", "reuse the options of the stored version"),
}
MAPPING_OPTIONS = ("roles", "header_rows", "sides", "user_kinds", "item_kinds", "encodings")
"""The options whose values are written NAME=VALUE."""


def format_option(name: str) -> str:
    """Format the field `name` for a message, such as `--role FILE=ROLE`."""
    flag, arguments = DATA_OPTIONS[name]
    if name in ("day_first", "carry_over"):
        return f"{flag} or --no-{flag[2:]}"
    return f"{flag} {arguments['metavar']}" if name in MAPPING_OPTIONS else flag
