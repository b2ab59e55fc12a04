"""Display names of ids, fields, players and ratings, in the dataset's wording."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from whyrec.data.dataset import HISTORY, ID, NAME, SEPARATOR, Dataset, Wording
from whyrec.data.vocabulary import Player

# Ids that are codes, not names: one token with a digit, no letters, or two ASCII characters.
_CODE_PATTERN = r"[^ ]*[0-9][^ ]*|[ -@]*|[ -~]{0,2}"


def capitalize_first(text: str) -> str:
    return text[:1].upper() + text[1:]


def join_with_and(parts: Iterable[str]) -> str:
    *rest, last = parts
    return f"{', '.join(rest)} and {last}" if rest else last


@dataclass(frozen=True)
class DisplayNames:
    data: Dataset
    by_rating: bool = False
    """Whether the run predicts ratings."""

    @property
    def wording(self) -> Wording:
        return self.data.wording

    def get_noun(self, side: str) -> str:
        return self.data.wording.user if side == "user" else self.data.wording.item

    def get_plural(self, side: str) -> str:
        return self.data.wording.users if side == "user" else self.data.wording.items

    def get_table(self, side: str) -> pd.DataFrame:
        return self.data.users if side == "user" else self.data.items

    def format_entity(self, side: str, key: str | None, private: bool = False) -> str:
        """Return the display name, or "Household 12". `private` omits a user's display name."""
        if key is None:
            return f"a new {self.get_noun(side)}"
        table = self.get_table(side)
        name = table.at[key, NAME] if NAME in table and not (private and side == "user") else None
        if isinstance(name, str) and name:
            return name
        is_code = re.fullmatch(_CODE_PATTERN, key)
        return f"{capitalize_first(self.get_noun(side))} {key}" if is_code else key

    def format_ids(self, side: str, ids: pd.Series) -> pd.Series:
        """Prefix the `ids` that are codes with the noun: "Item 12", but "whole milk"."""
        prefixed_ids = f"{capitalize_first(self.get_noun(side))} " + ids
        return prefixed_ids.where(ids.str.fullmatch(_CODE_PATTERN), ids)

    def build_name_table(self, side: str, indexes: np.ndarray) -> pd.DataFrame:
        """Return the ids and labels at `indexes`. Users are labeled by id, for privacy."""
        table = self.get_table(side)
        ids = table.index.take(indexes)
        names = self.format_ids(side, pd.Series(ids))
        if side == "item" and NAME in table:
            names = pd.Series(table[NAME].array.take(indexes)).fillna(names)
        return pd.DataFrame({f"{side}_id": ids, "name": names})

    def format_interaction(self, name: str, rating: float | None) -> str:
        """Label a past interaction: "Bought twice: Tea", "Rated 4: Alien"."""
        return f"{capitalize_first(self.format_rating(rating))}: {name}"

    def list_attributes(self, side: str, key: str) -> list[tuple[str, str]]:
        table = self.get_table(side)
        cells = ((field, table.at[key, field]) for field in table.columns if field != NAME)
        return [
            (field, str(cell).replace(SEPARATOR, ", ")) for field, cell in cells if pd.notna(cell)
        ]

    def format_field(self, side: str, field: str) -> str:
        if field == ID:
            if side == "user":
                return f"{self.wording.user}'s past records"
            return f"{self.wording.item}'s {'reputation' if self.by_rating else 'popularity'}"
        if field == HISTORY:
            return f"{self.get_noun(side)}'s history"
        return self.data.wording.fields.get(field) or field.replace("_", " ")

    def format_qualified_field(self, side: str, field: str) -> str:
        """Prefix the side's noun if both sides have a field of this name."""
        is_ambiguous = field in self.data.users and field in self.data.items
        name = self.format_field(side, field)
        return f"{self.get_noun(side)} {name}" if is_ambiguous else name

    def format_player(self, player: Player) -> str:
        """For example "Age: 45-54", "No children" or "Household's past records"."""
        side, field, value = player
        name = self.format_qualified_field(side, field)
        if field in (ID, HISTORY):
            return capitalize_first(name)
        contains_field_name = name.casefold() in value.casefold().split()
        return capitalize_first(value if contains_field_name else f"{name}: {value}")

    def format_player_phrase(self, player: Player) -> str:
        """For use in a sentence: "the household's age (45-54)"."""
        side, field, value = player
        if field in (ID, HISTORY):
            return f"the {self.format_field(side, field)}"
        name = self.format_field(side, field).removeprefix(f"{self.get_noun(side)} ")
        return f"the {self.get_noun(side)}'s {name} ({value})"

    def format_rating(self, value: float | None) -> str:
        """Describe an interaction's rating: "bought twice", "rated 4"."""
        wording = self.data.wording
        if value is None or pd.isna(value):
            return wording.chose
        if "label" in self.data.interactions:
            return wording.chose if value else f"seen, not {wording.chose}"
        level = wording.levels.get(f"{value:g}")
        return f"{wording.chose} {level}" if level else f"rated {value:g}"
