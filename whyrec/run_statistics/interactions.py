"""What each user has seen, and how a run used each interaction."""

from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from whyrec.data.splits import TRAIN
from whyrec.data.times import require_first_times
from whyrec.data.vocabulary import lookup_indices
from whyrec.models.contract import Scorer
from whyrec.models.profiles import UNKNOWN_INDEX

TRAINED_ON, HELD_OUT, NOT_USED, NO_RECORD = "trained on", "held out", "not used", "no record"
RECORDED = "recorded"
"""The status of every interaction of an external model that has no declared held-out rows."""


class Outcome(NamedTuple):
    status: str
    value: float | None = None
    """The recorded rating or label, if there is one."""
    is_held_out: bool = False
    """Whether the holdout model was trained without it."""


class HistoryChanges(Protocol):
    """The fields of `Edits` that change which items a user has seen."""

    @property
    def remove_history(self) -> tuple[str, ...]: ...

    @property
    def add_history(self) -> tuple[tuple[str, float | None], ...]: ...

    @property
    def as_of(self) -> float | None: ...


class InteractionLookup:
    def __init__(self, model: Scorer) -> None:
        self.model, self.data = model, model.split.data
        self.item_count = len(self.data.items)

    def get_user_rows(self, user: int | None, as_of: float | None = None) -> np.ndarray:
        """Return the rows of the user's interactions before `as_of`, in every part of the split."""
        rows = self.data.get_user_rows(UNKNOWN_INDEX if user is None else user)
        return rows if as_of is None else rows[require_first_times(self.data)[rows] < as_of]

    @cached_property
    def seen_row_mask(self) -> np.ndarray:
        """Per interaction, whether its item counts as seen. A row with label 0 does not."""
        if "label" in self.data.interactions:
            return self.data.interactions["label"].to_numpy(float) > 0
        return np.ones(len(self.data.interactions), bool)

    def get_unseen_mask(self, user: int | None, edits: HistoryChanges | None = None) -> np.ndarray:
        """Return, per item, whether it is new to `user` after the `edits`."""
        rows = self.get_user_rows(user, None if edits is None else edits.as_of)
        unseen_mask = np.ones(self.item_count, bool)
        unseen_mask[self.data.pairs[1][rows[self.seen_row_mask[rows]]]] = False
        if edits:
            added_ids = [item_id for item_id, _ in edits.add_history]
            unseen_mask[lookup_indices(self.data, "item", edits.remove_history)] = True
            unseen_mask[lookup_indices(self.data, "item", added_ids)] = False
        return unseen_mask

    def stack_unseen_masks(self, users: np.ndarray) -> np.ndarray:
        """Return `get_unseen_mask` for each of `users`, as [users, items]."""
        return np.stack([self.get_unseen_mask(user) for user in users])

    def get_seen_user_mask(self, item: int) -> np.ndarray:
        """Return, per user, whether they have seen `item`, so that their list excludes it."""
        users, items = self.data.pairs
        seen_users = users[(items == item) & self.seen_row_mask]
        return np.bincount(seen_users, minlength=len(self.data.users)) > 0

    def get_holdout_mask(self, rows: np.ndarray) -> np.ndarray:
        """Return whether each of the interaction `rows` was held out for evaluation."""
        split = self.model.holdout_model.split
        is_evaluated = split.targets[rows] > 0 if split.has_sampled_negatives else True
        return (split.parts[rows] > TRAIN) & is_evaluated

    def get_statuses(self, rows: np.ndarray) -> np.ndarray:
        """Return the status, such as `TRAINED_ON`, of each of the interaction `rows`."""
        if not self.model.holdout_model.split.has_held_out:
            return np.full(len(rows), RECORDED)
        training_rows = self.model.rows
        positions = np.searchsorted(training_rows, rows).clip(max=len(training_rows) - 1)
        conditions = [training_rows[positions] == rows, self.get_holdout_mask(rows)]
        return np.select(conditions, [TRAINED_ON, HELD_OUT], NOT_USED)

    def get_outcome(self, user: int | None, item: int | None) -> Outcome:
        """Return what the dataset records for this pair of indices."""
        rows = self.get_user_rows(user)
        rows = rows[self.data.pairs[1][rows] == item]
        if not len(rows):
            return Outcome(NO_RECORD)
        column = self.data.interactions.get("rating", self.data.interactions.get("label"))
        value = np.nan if column is None else float(column.iloc[rows[0]])
        status, is_held_out = str(self.get_statuses(rows)[0]), bool(self.get_holdout_mask(rows)[0])
        return Outcome(status, None if np.isnan(value) else value, is_held_out)
