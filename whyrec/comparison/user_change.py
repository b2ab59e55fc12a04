"""The change in one user's list, attributed to their new interactions or to retraining."""

import numpy as np
import pandas as pd

from whyrec.comparison.alignment import have_same_unit
from whyrec.comparison.list_changes import ListChanges
from whyrec.data.vocabulary import lookup_indices
from whyrec.errors import WhyRecError
from whyrec.explain.edits import Edits

_RECORDS, _MODEL = "new records", "retraining"


class UserListChange:
    """Compares both lists with an intermediate one: the earlier model's, given the later history.

    Attributes:
        interactions: The user's new, revised and gone interactions.
        edits: Those of them that the earlier model can read.
        items: A row per item of either list, with its `rank_before`, `rank_with_records` and
            `rank_after`, its `move` (`came`, `left` or `stayed`) and the move's `cause`. If the
            runs have the same unit, `from_records + from_model` is the change in its output.
    """

    def __init__(self, changes: ListChanges, user: str) -> None:
        self.user, self.k = str(user), changes.k
        self.before, self.after, catalogue = changes.before, changes.after, changes.catalogue
        for version, context in (("earlier", self.before), ("later", self.after)):
            if self.user not in context.data.users.index:
                noun = context.names.get_noun("user")
                raise WhyRecError(f"The {version} data has no {noun} {self.user[:80]!r}.")
        self.interactions = changes.interactions[changes.interactions["user_id"] == self.user]
        self.edits = self._build_edits() if self.before.model.reads_history else Edits()
        stages = {
            "before": catalogue.score_items(self.before, self.user, Edits()),
            "with_records": catalogue.score_items(self.before, self.user, self.edits),
            "after": catalogue.score_items(self.after, self.user, Edits()),
        }
        outputs = pd.DataFrame(stages, dtype=float)[catalogue.get_candidate_mask([self.user])[0]]
        ranks = outputs.rank(ascending=False, method="first").astype(int)
        ranks = ranks[ranks[["before", "after"]].min(axis=1) <= self.k].sort_values("after")
        was_listed, would_be_listed, is_listed = (ranks.to_numpy() <= self.k).T
        from_records, from_model = np.diff(outputs.loc[ranks.index].to_numpy()).T
        items = catalogue.item_indices[self.after][ranks.index]
        table = self.after.names.build_name_table("item", items)
        has_stayed = was_listed == is_listed
        self.items = table.join(ranks.add_prefix("rank_").reset_index(drop=True)).assign(
            move=np.select([has_stayed, is_listed], ["stayed", "came"], "left"),
            cause=np.select([has_stayed, would_be_listed == is_listed], ["", _RECORDS], _MODEL),
            from_records=from_records,
            from_model=from_model if have_same_unit(self.before, self.after) else np.nan,
        )

    @property
    def from_records(self) -> int:
        """The number of new entries that the earlier model also lists, given the later history."""
        return int((self.items["move"].eq("came") & self.items["cause"].eq(_RECORDS)).sum())

    @property
    def from_model(self) -> int:
        """The number of new entries that only the retrained model lists."""
        return int(self.items["move"].eq("came").sum()) - self.from_records

    def _build_edits(self) -> Edits:
        """An interaction that the later model was not trained on cannot have changed its list."""
        before, after = self.before, self.after
        old_index, new_index = (
            lookup_indices(c.data, "user", self.user)[0] for c in (before, after)
        )
        training_rows = np.intersect1d(after.ranker.get_user_rows(new_index), after.model.rows)
        trained_items = set(after.data.interactions["item_id"].iloc[training_rows])
        old_history = before.data.items.index[
            before.model.get_history("user", old_index).neighbours
        ]
        removed, added = [], {}
        for item, value, change in self.interactions[["item_id", "value", "change"]].to_numpy():
            if change != "gone" and item in trained_items and self._is_readable(item, value):
                added[item] = value
            elif item in old_history:
                removed.append(item)
        return Edits.from_arguments(remove_history=removed, add_history=added)

    def _is_readable(self, item: str, value: float) -> bool:
        data, model = self.before.data, self.before.model
        if item not in data.items.index or model.is_cold(
            "item", lookup_indices(data, "item", item)[0]
        ):
            return False
        if data.has_ratings and (value < data.rating_range[0] or value > data.rating_range[1]):
            return False
        return model.reads_interaction(value)
