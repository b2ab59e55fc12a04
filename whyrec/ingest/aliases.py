"""Common column and file names, and case-insensitive matching of names."""

import re
from collections.abc import Iterable, Mapping

from whyrec.errors import UnknownNameError
from whyrec.ingest.compression import strip_compression_suffix

_USER_NOUNS = (
    "user customer client member shopper buyer household account visitor reader viewer "
    "listener player student reviewer person contact subscriber patron kunde kunden cliente "
    "usuario utilisateur"
)
_ITEM_NOUNS = (
    "item product movie film book article song track game recipe course video anime listing "
    "business restaurant artist album part place prod lineitem "
    "artikel produkt producto produit articulo"
)
_ID_SUFFIXES = ("id", "no", "number", "code", "key", "nr", "ref", "")
NOUNS = {"user": _USER_NOUNS.split(), "item": _ITEM_NOUNS.split()}


def combine_nouns(side: str, suffixes: Iterable[str]) -> list[str]:
    """Normalized names such as `productname`, in the order of `suffixes`."""
    return [noun + suffix for suffix in suffixes for noun in NOUNS[side]]


_ROLE_NAMES = {
    "user": "uid custid username email",
    "item": "iid sku isbn asin stockcode ean upc",
    "rating": "rating ratings stars starrating userrating bookrating score overall "
    "feedback bewertung",
    "label": "label clicked click clk liked like purchased target",
    "timestamp": "timestamp time datetime date ts createdat ratedat unixtime epoch",
    "split": "split",
    "event": "event eventtype eventname action actiontype behavior behaviour behaviortype "
    "behaviourtype interaction interactiontype activity activitytype btag",
    "quantity": "quantity qty units count plays playcount listens listencount orderquantity "
    "quantityordered menge anzahl cantidad quantité",
}
ALIASES = {role: names.split() for role, names in _ROLE_NAMES.items()}
"""Normalized column names per role, in order of priority."""
ALIASES |= {side: combine_nouns(side, _ID_SUFFIXES) + ALIASES[side] for side in NOUNS}
GENERIC_NAME_ALIASES = ["name", "title", "displayname", "fullname"]
ALIASES["name"] = GENERIC_NAME_ALIASES + [
    noun + suffix for nouns in NOUNS.values() for noun in nouns for suffix in ("name", "title")
]
KEY_ALIASES = {
    side: [alias for alias in ALIASES[side] if alias == side or alias not in nouns]
    + combine_nouns(side, ["ids"])
    for side, nouns in NOUNS.items()
}
"""For a feature table's key. Excludes bare nouns such as `member`, which are often attributes."""
BASKET_ALIASES = [noun + suffix for noun in NOUNS["item"] for suffix in ("s", "ids", "list")]
BASKET_ALIASES += ["skus", "basket", "cart", "impressions"]
FILE_ALIASES = {
    "user": [*combine_nouns("user", ["s"]), "people", "kunden", "profile", "demographic"],
    "item": [*combine_nouns("item", ["s"]), "catalog", "stock", "inventory", "artikel"],
}
_ID_ALIASES = {*ALIASES["user"], *ALIASES["item"], *BASKET_ALIASES, "id"}


def normalize_name(name: str) -> str:
    """Map `UserID`, `User Id` and `user_id` to `userid`."""
    return re.sub(r"[\W_]+", "", name).casefold() or name


def split_words(name: str) -> list[str]:
    """Split `unitsSold` or `units_sold` into lower-case words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W_]+", spaced.casefold())


def find_column(candidates: Iterable[str], columns: list[str]) -> str | None:
    """Return the column that matches the first matching candidate, exactly or normalized."""
    by_normalized_name = {normalize_name(column): column for column in reversed(columns)}
    for candidate in candidates:
        if candidate in columns:
            return candidate
        if (column := by_normalized_name.get(normalize_name(candidate))) is not None:
            return column
    return None


def find_id_aliases(cells: list[str]) -> set[str]:
    """Return the normalized `cells` that are common names of an id column."""
    names = (normalize_name(cell[:40].lower().removesuffix(":token")) for cell in cells)
    return _ID_ALIASES.intersection(names)


def is_generated_name(column: str) -> bool:
    """Whether `column` is a placeholder such as `column 3`, given to an unnamed column."""
    return bool(re.fullmatch(r"column \d+", column))


def get_table_stem(file: str) -> str:
    """Return the normalized file name without suffixes, or the normalized worksheet name."""
    _, colon, worksheet = file.rpartition(": ")
    return normalize_name(worksheet if colon else strip_compression_suffix(file).stem)


def matches_file(name: str, file: str) -> bool:
    return normalize_name(name) in (normalize_name(file), get_table_stem(file))


def resolve_file_keys[Value](
    options: Mapping[str, Value], files: Iterable[str]
) -> dict[str, Value]:
    """Key `options` by full file name. The caller's keys may omit the suffix."""
    files = list(files)
    resolved: dict[str, Value] = {}
    for name, value in options.items():
        matches = [name] if name in files else [file for file in files if matches_file(name, file)]
        if not matches:
            raise UnknownNameError("file", name, files)
        resolved |= dict.fromkeys(matches, value)
    return resolved
