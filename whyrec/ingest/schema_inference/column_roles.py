"""Infers the role of each column of the interactions."""

import re
from dataclasses import replace
from typing import Any

from whyrec.data.dataset import SIDES, Side
from whyrec.errors import WhyRecError
from whyrec.ingest import aliases
from whyrec.ingest.aliases import ALIASES, normalize_name, split_words
from whyrec.ingest.columns import COLUMN_ROLES, FIRST_TIMESTAMP, NO_COLUMN, Columns, Owner
from whyrec.ingest.formats.cells import compute_match_share, is_missing_number
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.formats.timestamps import CLOCK_PATTERN, DATE_PATTERN
from whyrec.ingest.schema_inference import keys
from whyrec.ingest.schema_inference.dependence import DependenceTest, try_parse_timestamps
from whyrec.ingest.schema_inference.display_names import NAME_SEPARATOR

_LAST_WORDS = {
    "rating": ("rating", "stars"),
    "timestamp": ("timestamp", "date", "time", "at"),
    "quantity": ("quantity", "qty"),
}
_EXCLUSIVE_ROLES = {"rating": "label", "label": "rating", "event": "label", "quantity": "label"}
"""A role is not inferred if the role that it maps to has a column."""
_EVENT_NOUNS = {"event", "order", "purchase", "review", "invoice", "transaction", "sale", "date"}
_REVERSAL_WORDS = {"return", "returned", "refund", "refunded", "cancelled", "canceled", "disliked"}
_NEGATIVE_WORDS = _REVERSAL_WORDS | {"view", "viewed", "pageview", "pv", "impression", "cancel"}
_NEGATIVE_WORDS |= {"dislike", "remove", "removed", "skip", "skipped", "unlike", "hide"}
_NEGATIVE_WORDS |= {"downvote", "down"}
_MAX_EVENT_TYPES = 20
_COUNTED = "(?:purchase|order|play|listen|view|visit|click|unit|item)(?:s|d|ed)?|bought|sold"
_COUNT_PATTERN = re.compile(
    f"(?:total|count|number|num|no|n|qty|quantity|times|frequency)(?:of)?(?:{_COUNTED})"
    f"|(?:{_COUNTED})?(?:count|cnt|times|frequency|freq)|purchases|unitssold"
)
"""Normalized names such as `countofpurchases`. They may also be totals per user or item."""


def infer_column_roles(log: RawTable, id_columns: dict[Side, str], options: Columns) -> Columns:
    """Return `options` with every role set to a column of `log` or to NO_COLUMN.

    The result's `sides` has an entry for every column without a role.
    """
    if {"timestamp", FIRST_TIMESTAMP} <= set(log.columns) and options.timestamp != FIRST_TIMESTAMP:
        # These are a Dataset's own interactions. `parse_targets` reads the first times.
        log = replace(log, cells=log.cells.drop(columns=FIRST_TIMESTAMP))
    roles: dict[str, Any] = {}
    for role in COLUMN_ROLES:
        if (name := getattr(options, role)) is not None:
            roles[role] = name and log.require_column(name)
    roles |= {str(side): column for side, column in id_columns.items()}
    owners = _resolve_owners(log, options)
    dependence = DependenceTest(log, id_columns) if all(id_columns.values()) else None
    for role in COLUMN_ROLES:
        if role not in roles:
            # One column can be both the rating and the quantity.
            assigned = {c for other, c in roles.items() if (role, other) != ("quantity", "rating")}
            unassigned = [c for c in log.columns if c not in assigned and c not in owners]
            roles[role] = _select_column(role, log, unassigned, roles, dependence)
    sides: dict[str, Owner] = {}
    for column in log.columns:
        if column in roles.values():
            continue
        # An unparsable `time` column, such as "Weekday", still describes the interaction.
        is_time = normalize_name(column) in ("time", "timestamp", "date", "datetime")
        if column in owners or is_time or dependence is None:
            sides[column] = owners.get(column, "neither")
        else:
            sides[column] = dependence.infer_owner(column, roles["timestamp"], use_name=True)
    return replace(options, **roles, sides=sides)


def require_id_columns(log: RawTable, id_columns: dict[Side, str]) -> None:
    if not log.columns:
        raise WhyRecError(f"{log.file} is empty.")
    for side in SIDES:
        if not id_columns[side]:
            raise create_missing_id_error(log, side, side)
    if id_columns["user"] == id_columns["item"]:
        problem = f"column {id_columns['user']!r} cannot be both user and item."
        raise WhyRecError(f"{log.file}: {problem}")


def create_missing_id_error(table: RawTable, side: Side, option: str) -> WhyRecError:
    examples = [
        f"{name[:40]!r}" + "".join(f" ({cell[:20]})" for cell in table.cells[name].head(1))
        for name in table.columns
    ]
    return WhyRecError(
        f"{table.file}: no column is clearly the {side} id. Choose one with `{option}`: "
        f"{', '.join(examples)}. If this is the wrong file, set `roles`."
    )


def _resolve_owners(log: RawTable, options: Columns) -> dict[str, Owner]:
    """Return `options.sides`, plus the sides implied by attribute kinds and display names."""
    # Skip role columns: the option may refer to a feature table's column of the same name.
    role_columns = {log.find_column(*ALIASES.get(role, [])) for role in COLUMN_ROLES}
    owners: dict[str, Owner] = {}
    for side in SIDES:
        name_parts = (options.get_name_column(side) or "").split(NAME_SEPARATOR)
        for name in (*options.get_kinds(side), *name_parts):
            if (column := log.find_column(name)) and column not in role_columns:
                owners[column] = side
    return owners | {log.require_column(name): side for name, side in options.sides.items()}


def _select_column(
    role: str,
    log: RawTable,
    unassigned: list[str],
    roles: dict[str, str],
    dependence: DependenceTest | None,
) -> str:
    """Return the first candidate that describes the interaction rather than a user or item."""
    if roles.get(_EXCLUSIVE_ROLES.get(role, "")):
        return NO_COLUMN
    candidates = list(dict.fromkeys(_list_candidates(role, log, unassigned, roles)))
    if dependence is None or role in ("split", "time_of_day") or candidates == [role]:
        return next(iter(candidates), NO_COLUMN)
    owners = {}
    for column in candidates:
        owners[column] = dependence.infer_owner(column)
        if owners[column] == "neither":
            return column
    for column, owner in owners.items():
        name = normalize_name(column)
        if role == "quantity" and name not in ALIASES[role] and _COUNT_PATTERN.fullmatch(name):
            continue
        is_alias = name in ALIASES[role] or not _EVENT_NOUNS.isdisjoint(split_words(column)[:1])
        # If few users return, per-interaction values appear to depend on the user.
        if owner == "user" and (is_alias or not dependence.is_constant_per_id(owner, column)):
            return column
        is_target = role in ("label", "quantity") and is_alias and name not in ("count", "plays")
        if is_target or name == role:
            return column
    return NO_COLUMN


def _list_candidates(
    role: str, log: RawTable, columns: list[str], roles: dict[str, str]
) -> list[str]:
    """Return the `columns` whose name or values fit `role`, in order of priority."""

    def compute_share(column: str, pattern: str) -> float:
        return compute_match_share(log.cells[column].head(200), pattern)

    matches = (aliases.find_column([alias], columns) for alias in ALIASES.get(role, []))
    named = list(filter(None, matches))
    for word in _LAST_WORDS.get(role, ()):
        named += [c for c in columns if split_words(c)[-1:] == [word] and not _is_duration(c)]
    unnamed = columns if log.header_row == 0 else []
    match role:
        case "rating":
            return named + [c for c in unnamed[:1] if keys.contains_ratings(log.cells[c])]
        case "timestamp":
            suffixed = [c for c in columns if normalize_name(c).endswith(("time", "date", "stamp"))]
            named += [c for c in unnamed + suffixed if keys.contains_timestamps(log.cells[c])]
            named += [c for c in columns if compute_share(c, DATE_PATTERN) == 1]
            named = [c for c in named if compute_share(c, r"\D*") <= 0.5]
            named = [c for c in named if compute_share(c, CLOCK_PATTERN) <= 0.5]
            return sorted(named, key=lambda column: len(named) > 1 and _is_unparsable(log, column))
        case "time_of_day" if roles["timestamp"] and not compute_share(roles["timestamp"], ".*:.*"):
            clocks = [c for c in columns if compute_share(c, CLOCK_PATTERN) == 1]
            named = [c for c in clocks if normalize_name(c) in ("time", "timeofday", "hour")]
            date_index = log.columns.index(roles["timestamp"])
            return named + [c for c in clocks if log.columns.index(c) == date_index + 1]
        case "event":
            events = [c for c in columns if _contains_events(log, c, c in named)]
            return sorted(events, key=lambda column: normalize_name(column) not in ALIASES[role])
        case "quantity":
            named += [c for c in columns if _COUNT_PATTERN.fullmatch(normalize_name(c))]
            numeric = [c for c in named if compute_share(c, r"[^A-Za-z]*") > 0.5]
            return [c for c in numeric if roles["rating"] in (c, NO_COLUMN)]
    return named


def _is_unparsable(log: RawTable, column: str) -> bool:
    """Whether none of the first cells is a timestamp. A single invalid cell is an error instead."""
    cells = log.cells[[column]].head(200)
    cells = cells[~is_missing_number(cells[column])].head(3)
    samples = (RawTable(log.file, cells.iloc[[index]]) for index in range(len(cells)))
    return all(try_parse_timestamps(sample, column) is None for sample in samples)


def _is_duration(column: str) -> bool:
    """Whether the name is like `delivery time` or `watch time`."""
    *qualifiers, last_word = split_words(column)
    return last_word == "time" and _EVENT_NOUNS.isdisjoint(qualifiers)


def _contains_events(log: RawTable, column: str, has_event_name: bool) -> bool:
    """Whether the column has few values, and its name or a value suggests non-positive rows."""
    if log.cells[column].head(1000).nunique() > _MAX_EVENT_TYPES:
        return False
    values = log.cells[column].unique().tolist()
    if not 1 < len(values) <= _MAX_EVENT_TYPES:
        return False
    # `Refunded` is a flag, whereas `Refunded Amount` holds prices, possibly only zeros.
    is_amount = any(re.search(r"\d[.,]\d\d", value) for value in values) or set(values) == {"", "0"}
    is_reversal_flag = not is_amount and not _REVERSAL_WORDS.isdisjoint(split_words(column))
    phrases = [words for value in values if len(words := split_words(value[:40])) < 4]
    has_negative = any(not _NEGATIVE_WORDS.isdisjoint(words) for words in phrases)
    return has_event_name or is_reversal_flag or has_negative
