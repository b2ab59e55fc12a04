"""How the top-k lists changed between two runs."""

from functools import cached_property

import numpy as np
import pandas as pd

from whyrec.comparison.alignment import SharedCatalogue, compute_replaced_shares, diff_interactions
from whyrec.context import RunContext
from whyrec.data.vocabulary import get_attribute_values
from whyrec.errors import WhyRecError
from whyrec.evaluation.significance import compute_mean_difference
from whyrec.evaluation.top_k import PADDING_INDEX, validate_k
from whyrec.progress import ProgressCallback, ignore_progress

_DEFAULT_PAIR_BUDGET = 1_000_000
_MIN_USERS, _MAX_USERS = 30, 1_000
_SEED_TOLERANCE = 0.15
"""One pair of seeds is a rough estimate, so a change must exceed theirs by this share."""


class ListChanges:
    """The lists of two runs, on the users and items that their datasets share.

    An item that a user has in either dataset is no candidate, so only the models move a list.

    Attributes:
        users: Per user, the share of the list that was `replaced`, and the share that is replaced
            `by_seed` when one of the runs is retrained; NaN if no other seed is stored.
    """

    def __init__(
        self,
        before: RunContext,
        after: RunContext,
        seed_pair: tuple[RunContext, RunContext] | None = None,
        k: int = 10,
        user_count: int | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> None:
        """`seed_pair` is `before` or `after`, and another seed of it."""
        validate_k(k)
        if user_count is None:
            affordable_count = _DEFAULT_PAIR_BUDGET // len(after.data.items)
            user_count = int(np.clip(affordable_count, _MIN_USERS, _MAX_USERS))
        elif user_count < 1:
            raise WhyRecError(f"users must be at least 1, not {user_count}.")
        self.before, self.after = before, after
        contexts = [before, after, *(seed_pair or ())[1:]]
        self.catalogue = SharedCatalogue(contexts)
        self.k = min(k, len(self.catalogue.items))
        user_ids = self.catalogue.sample_users(user_count)
        self._lists = self.catalogue.rank_items(user_ids, self.k, progress)
        self._seed_lists = self._lists[[contexts.index(seed_pair[0]), 2]] if seed_pair else None
        replaced = compute_replaced_shares(*self._lists[:2])
        by_seed = np.nan if self._seed_lists is None else compute_replaced_shares(*self._seed_lists)
        self.users = pd.DataFrame({"user_id": user_ids, "replaced": replaced, "by_seed": by_seed})

    @property
    def replaced(self) -> float:
        """The mean share of a list that was replaced."""
        return float(self.users["replaced"].mean())

    @property
    def by_seed(self) -> float:
        """The mean share of a list that another seed replaces on unchanged data."""
        return float(self.users["by_seed"].mean())

    @property
    def exceeds_seed_noise(self) -> bool | None:
        """Whether `replaced` is significantly above `by_seed`; None without another seed."""
        if self._seed_lists is None:
            return None
        gap = compute_mean_difference((self.users["replaced"] - self.users["by_seed"]).to_numpy())
        return bool(gap.value - gap.margin > _SEED_TOLERANCE * self.by_seed)

    @cached_property
    def interactions(self) -> pd.DataFrame:
        """The interactions that are new, gone or revised."""
        return diff_interactions(self.before.data, self.after.data)

    @cached_property
    def items(self) -> pd.DataFrame:
        """Per shared item, by descending `change`: its list count `before` and `after`, the change
        `by_seed`, and its number of `new_records`."""
        catalogue = self.catalogue
        table = self.after.names.build_name_table("item", catalogue.item_indices[self.after])
        table["before"], table["after"] = map(self._count_exposures, self._lists[:2])
        table["change"], table["by_seed"] = table["after"] - table["before"], np.nan
        if self._seed_lists is not None:
            first_counts, second_counts = map(self._count_exposures, self._seed_lists)
            table["by_seed"] = second_counts - first_counts
        new_counts = self.interactions.query("change == 'new'")["item_id"].value_counts()
        table["new_records"] = new_counts.reindex(catalogue.items, fill_value=0).to_numpy()
        return table.sort_values("change", ascending=False, kind="stable", ignore_index=True)

    def _count_exposures(self, lists: np.ndarray) -> np.ndarray:
        return np.bincount(lists[lists != PADDING_INDEX], minlength=len(self.catalogue.items))

    @cached_property
    def values(self) -> pd.DataFrame:
        """Per item attribute value: its share of all list entries `before` and `after`, the
        `change`, and the change `by_seed`."""
        data, columns = self.after.data, ["before", "after", "change", "by_seed"]
        counts = self.items.set_index("item_id")[columns].reindex(data.items.index)
        shares = counts.reset_index(drop=True) / max(self.items["after"].sum(), 1)
        tables = [pd.DataFrame(columns=["field", "value", *columns], dtype=float)]
        for field in data.get_fields("item"):
            values = get_attribute_values(data, "item", field)
            sums = shares.loc[values.index].groupby(values.to_numpy()).sum(min_count=1)
            tables.append(
                sums.dropna(subset="change").reset_index(names="value").assign(field=field)
            )
        table = pd.concat(tables)
        return table.sort_values("change", ascending=False, kind="stable", ignore_index=True)
