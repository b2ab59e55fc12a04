"""Infers which tables hold the interactions, the users and the items."""

from collections.abc import Sequence

from whyrec.data.dataset import SIDES, Side
from whyrec.ingest import aliases
from whyrec.ingest.aliases import get_table_stem, is_generated_name, normalize_name, split_words
from whyrec.ingest.columns import Columns, Role
from whyrec.ingest.formats.files import get_format_suffix
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.schema_inference import keys
from whyrec.ingest.schema_inference.lookups import find_lookup_key, join_lookups
from whyrec.ingest.schema_inference.reshaping import LOG_ROLES, infer_log_role, reshape_log

FEATURE_ROLES: dict[Side, Role] = {"user": "users", "item": "items"}
_STANDARD_NAMES: dict[str, Role] = {role: role for role in ("interactions", "users", "items")}
_STANDARD_NAMES |= {".inter": "interactions", ".user": "users", ".item": "items"}
_SPLIT_NAMES = ("train", "training", "valid", "validation", "val", "dev", "test", "testing")
_ORDER_WORDS = {"order", "invoice", "transaction", "basket", "receipt", "session"}

type TableRoles = dict[str, Role | None]
"""By file name. None marks a log whose role the user must choose."""


def get_standard_role(file: str) -> Role | None:
    """Return the role of a file with a documented name or a RecBole suffix."""
    return _STANDARD_NAMES.get(get_table_stem(file)) or _STANDARD_NAMES.get(get_format_suffix(file))


def is_split_file(table: RawTable) -> bool:
    return get_table_stem(table.file) in _SPLIT_NAMES


def infer_table_roles(
    tables: Sequence[RawTable], overrides: dict[str, Role], options: Columns
) -> TableRoles:
    """Assign roles from `overrides`, then file names, column names and shared ids."""
    roles: TableRoles = {}
    has_log_override = any(role in LOG_ROLES for role in overrides.values())
    for table in tables if len(tables) > 1 else ():
        role = get_standard_role(table.file)
        if role and not (role == "interactions" and has_log_override):
            roles[table.file] = role
    roles |= overrides

    def list_unassigned() -> list[RawTable]:
        return [table for table in tables if table.file not in roles]

    def list_feature_tables() -> list[RawTable]:
        return [table for table in tables if roles.get(table.file) in FEATURE_ROLES.values()]

    logs = [table for table in tables if roles.get(table.file) in LOG_ROLES]
    is_log_settled = len(logs) == 1 or has_log_override
    if not logs and not list_unassigned():
        return roles
    logs = logs or [max(list_unassigned(), key=_rank_as_log)]
    primary = logs[0]
    if primary.file not in overrides:
        roles[primary.file] = infer_log_role(primary, options)
    if roles[primary.file] is None:
        return roles
    log = reshape_log(primary, roles[primary.file], options)
    lookups = [table for table in tables if roles.get(table.file) == "lookup"]
    lookups += [table for table in list_unassigned() if _is_order_table(table, log)][:1]
    # An id column that the user names may be in a table that joins the log, even indirectly.
    for name in filter(None, (options.user, options.item)):
        if not any(table.find_column(name) for table in (log, *lookups)):
            lookups += [t for t in tables if t.file not in overrides and t.find_column(name)][:1]
    log, joined = join_lookups(log, lookups)
    roles |= {table.file: "lookup" for table in joined}
    candidates = [t for t in tables if t.file not in roles or t in list_feature_tables()]
    table_sides = {table: infer_side(table, roles.get(table.file)) for table in candidates}
    id_columns, _ = keys.infer_id_columns(log, table_sides, options)

    other_logs = [t for t in list_unassigned() if _is_other_log(t, primary, log, id_columns)]
    if is_log_settled:
        roles |= {table.file: "ignore" for table in other_logs}
    elif len(logs := logs + other_logs) > 1:
        log_role = roles[primary.file] if all(map(is_split_file, logs)) else None
        roles |= {table.file: log_role for table in logs}

    scores = [
        (_score_feature_table(table, side, log, id_columns[side]), FEATURE_ROLES[side], table)
        for table in list_unassigned()
        for side in SIDES
    ]
    for score, role, table in sorted(scores, key=lambda entry: -entry[0]):
        # A score under 1 may be a chance match, so it counts only if the side has no table yet.
        if score >= 1 or (score > 0 and role not in roles.values()):
            roles.setdefault(table.file, role)
    joinable = [log, *list_feature_tables()]
    for table in list_unassigned():
        is_lookup = any(find_lookup_key(other, table) in table.columns[:1] for other in joinable)
        roles[table.file] = "lookup" if is_lookup else "ignore"
    return roles


def infer_side(table: RawTable, role: Role | None = None) -> Side | None:
    """Return the side that `role` implies, or else the side that the file name implies."""
    stem = get_table_stem(table.file)
    sides = [side for side in SIDES if role == FEATURE_ROLES[side]]
    sides += [side for side in SIDES if any(alias in stem for alias in aliases.FILE_ALIASES[side])]
    return next(iter(sides), None)


def is_entity_table(table: RawTable) -> bool:
    """Whether the file is named after a side, and has about one row per id."""
    side = infer_side(table)
    if not side or not table.columns:
        return False
    key = keys.find_key_by_name(side, table, "") or table.columns[0]
    return table.cells[key].nunique() >= 0.9 * len(table.cells)


def _rank_as_log(table: RawTable) -> tuple[bool, bool, bool, int]:
    has_both_ids = all(keys.find_id_by_name(table, side) for side in SIDES)
    return not is_entity_table(table), has_both_ids, len(table.columns) > 1, len(table.cells)


def _is_order_table(table: RawTable, log: RawTable) -> bool:
    """Whether `log` holds order lines without a user, and `table` maps orders to users."""
    user = keys.find_id_by_name(table, "user")
    if not user or keys.find_id_by_name(log, "user") or not (key := find_lookup_key(log, table)):
        return False
    return not _ORDER_WORDS.isdisjoint(split_words(key)) or not table.cells[user].is_unique


def _is_other_log(
    table: RawTable, primary: RawTable, log: RawTable, id_columns: dict[Side, str]
) -> bool:
    """Whether `table` also holds interactions. `log` is `primary` after reshaping and lookups."""
    has_same_columns = table.columns == primary.columns
    if is_split_file(table) and is_split_file(primary):
        return True
    if has_same_columns and table.header_row != 0:
        return True
    if is_entity_table(table) or not all(id_columns.values()):
        return False
    matched_columns = set()
    for side, column in id_columns.items():
        key = keys.find_key_by_name(side, table, column) or keys.find_id_by_name(table, side)
        ids = keys.sample_ids(log.cells[column])
        if key and normalize_name(key) != "id" and keys.count_overlap(ids, table.cells[key])[0]:
            matched_columns.add(key)
        elif has_same_columns or not ids.str.isdigit().all():
            join = keys.find_best_join(log, [column], table)
            matched_columns |= {join.key} if join else set()
    return len(matched_columns) == len(SIDES)


def _score_feature_table(table: RawTable, side: Side, log: RawTable, id_column: str) -> float:
    """Score the evidence that `table` describes `side`: 0 is none, and under 1 is weak."""
    file_score = 2 * (infer_side(table) == side)
    if not id_column:
        return file_score
    if not (key := keys.infer_key(side, table, log, id_column)):
        return 0
    is_named = not is_generated_name(key)
    has_same_name = is_named and normalize_name(key) == normalize_name(id_column)
    ids = keys.sample_ids(log.cells[id_column])
    shared_count, key_count = keys.count_overlap(ids, table.cells[key])
    id_aliases = aliases.ALIASES[side] + aliases.KEY_ALIASES[side]
    key_score = 3 if has_same_name else 2 * (normalize_name(key) in id_aliases)
    if not (shared_count or has_same_name) or (not key_score and is_named and log.find_column(key)):
        return 0
    has_numeric_ids, has_repeats = ids.str.isdigit().all(), len(table.cells) > 1.5 * key_count
    is_foreign_key = split_words(key)[1:][-1:] == ["id"]
    if has_numeric_ids and not file_score and not key_score and (has_repeats or is_foreign_key):
        return 0
    if not file_score and not key_score and _is_named_after_other_side(table, key, side):
        return 0
    has_side_prefix = get_table_stem(table.file).startswith(tuple(aliases.NOUNS[side]))
    if has_repeats and len(table.columns) > 3 and not file_score and not has_side_prefix:
        # Many rows per id and many columns indicate an unrelated log, such as payments.
        return 0
    jaccard = shared_count / max(len(ids) + key_count - shared_count, 1)
    return file_score + key_score + 0.9 * jaccard + (not has_numeric_ids) + (not has_repeats) / 20


def _is_named_after_other_side(table: RawTable, key: str, side: Side) -> bool:
    """Whether the key or the file, such as `game_info`, is named only after the opposite side."""
    names = (normalize_name(key), get_table_stem(table.file))
    named_sides = {s for s in SIDES for name in names if name.startswith(tuple(aliases.NOUNS[s]))}
    return bool(named_sides) and side not in named_sides
