"""One group of users compared with all other users, on a set of items."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from whyrec.analysis.segment_history import sample_history_contributions
from whyrec.context import RunContext
from whyrec.data.dataset import ID
from whyrec.data.filters import Filter, compute_filter_mask
from whyrec.data.vocabulary import lookup_indices
from whyrec.errors import WhyRecError
from whyrec.evaluation.top_k import select_top_k
from whyrec.explain.players import mix_profiles
from whyrec.models.profiles import Profile, Profiles
from whyrec.shapley.estimators import enforce_efficiency, evaluate_permutations, sample_permutations

GROUP_NAMES = ("segment", "everyone else")
RANKED_USER_COUNT = 20
_MAX_SCORED_PAIRS = 4_000
_PERMUTATION_COUNT = 768
_MAX_RANKED_ITEMS = 1_000
_MIN_IDENTITY_SHARE = 0.01


class SegmentAnalysis:
    """`items` is a filter, an item id, or several ids.

    Attributes:
        groups: The user indices of the segment, and those of all other users.
    """

    def __init__(
        self, context: RunContext, users: Filter, items: Filter | Sequence[str] | str
    ) -> None:
        self.context, data, names = context, context.data, context.names
        self.user_filter = users
        self.item_selection = [items] if isinstance(items, str) else items
        user_mask = compute_filter_mask(data, "user", users)
        self.groups = np.flatnonzero(user_mask), np.flatnonzero(~user_mask)
        if isinstance(self.item_selection, Mapping):
            self.items = np.flatnonzero(compute_filter_mask(data, "item", self.item_selection))
        else:
            self.items = lookup_indices(data, "item", self.item_selection)
        if not all(map(len, self.groups)):
            quantifier = "All" if user_mask.all() else "No"
            raise WhyRecError(
                f"{quantifier} {names.get_plural('user')} match, so none can be compared."
            )
        if not len(self.items):
            raise WhyRecError(f"No {names.get_plural('item')} match.")

    def _sample_pairs(self, users: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """All pairs of `users` and the items, or a sample; both groups get the same items."""
        random = np.random.RandomState(0)
        items = random.permutation(self.items)
        if len(users) * len(items) > _MAX_SCORED_PAIRS:
            users = random.permutation(users)
            return np.resize(users, _MAX_SCORED_PAIRS), np.resize(items, _MAX_SCORED_PAIRS)
        order = random.permutation(len(users) * len(items))
        return np.repeat(users, len(items))[order], np.tile(items, len(users))[order]

    @cached_property
    def _positive_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        (users, items), mask = self.context.data.pairs, self.context.item_statistics.positive_mask
        return users[mask], items[mask]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Per group: its size, the model's mean score, and the observed positives."""
        context, data, rows = self.context, self.context.data, []
        positive_users, positive_items = self._positive_pairs
        positive_users = positive_users[np.isin(positive_items, self.items)]
        for name, users in zip(GROUP_NAMES, self.groups, strict=True):
            outputs = context.model.score_pairs(*self._sample_pairs(users))
            positive_count = int(np.isin(users, positive_users).sum())
            row = {
                "group": name,
                "users": len(users),
                "mean_score": context.scale.to_score(outputs).mean(),
                "users_who_chose": positive_count,
                "share_who_chose": positive_count / len(users),
            }
            if data.has_ratings:
                row_mask = np.isin(data.pairs[0], users) & np.isin(data.pairs[1], self.items)
                row["observed_rating"] = data.interactions["rating"][row_mask].mean()
            rows.append(row)
        return pd.DataFrame(rows)

    @cached_property
    def effects(self) -> pd.DataFrame:
        """Per user field, its mean effect on the score in each group, and their difference."""
        attribute_fields = self.context.model.vocabulary.attribute_fields
        fields = [("user", ID), *(key for key in attribute_fields if key[0] == "user")]
        estimates = [self._sample_contributions(users, len(fields)) for users in self.groups]
        base = np.mean([group_base for _, group_base in estimates])
        segment, others = (
            enforce_efficiency(contributions, np.ones(len(contributions)), mean_score - base)
            for (contributions, _), mean_score in zip(
                estimates, self.scores["mean_score"], strict=True
            )
        )
        table = pd.DataFrame(fields, columns=["side", "field"]).assign(
            segment=segment.values,
            everyone_else=others.values,
            difference=segment.values - others.values,
            error=np.hypot(segment.errors, others.errors),
            pairs=_PERMUTATION_COUNT,
        )
        return table.sort_values("difference", key=abs, ascending=False, ignore_index=True)

    @cached_property
    def reasons(self) -> pd.DataFrame:
        """`effects` as `kind`, `field`, `difference` and `error`, with the id split into interests.

        An interest has its label as `field`, and each group's mean number of records in it.
        """
        context, table = self.context, self.effects
        is_id = table["field"] == ID
        table = table[["field", "difference", "error"]].assign(
            kind=np.where(is_id, "taste", "attribute")
        )
        if not context.model.reads_history:
            return table[["kind", "field", "difference", "error"]]
        contributions = sample_history_contributions(context, self.groups, self.items)
        weights, total = np.ones(len(contributions)), float(table["difference"][is_id].sum())
        parts = enforce_efficiency(contributions, weights, total)
        interests = pd.DataFrame({"kind": "interest", "field": context.interests.labels})
        positive_users, positive_items = self._positive_pairs
        for column, users in zip(("segment_count", "others_count"), self.groups, strict=True):
            counts = context.interests.count_items(positive_items[np.isin(positive_users, users)])
            interests[column] = counts / len(users)
        history = pd.concat([interests, table.loc[is_id, ["kind", "field"]]])
        history = history.assign(difference=parts.values, error=parts.errors)
        # An id that consists of its history alone has no effect beyond sampling error.
        min_effect = max(_MIN_IDENTITY_SHARE * np.abs(parts.values).sum(), 2 * parts.errors[-1])
        if abs(parts.values[-1]) <= min_effect:
            history = history.iloc[:-1].assign(
                difference=enforce_efficiency(contributions[:, :-1], weights, total).values
            )
        table = pd.concat([history, table[~is_id]])
        return table.sort_values("difference", key=abs, ascending=False, ignore_index=True)

    def _sample_contributions(
        self, users: np.ndarray, field_count: int
    ) -> tuple[np.ndarray, float]:
        """Marginal contributions from background users to `users`, and the background's score."""
        model, scale = self.context.model, self.context.scale
        users, items = (np.resize(side, _PERMUTATION_COUNT) for side in self._sample_pairs(users))
        background = np.resize(self.context.baseline.background.users, _PERMUTATION_COUNT)

        def score_coalitions(rows: np.ndarray, coalitions: np.ndarray) -> np.ndarray:
            profiles = [model.get_profiles("user", side[rows]) for side in (users, background)]
            # Player 0 is the id, and the user fields are the first in the vocabulary.
            user_mask, background_mask = (
                np.take_along_axis(coalitions, 1 + model.vocabulary.field_indices[side.values], 1)
                for side in profiles
            )
            mixed = mix_profiles(
                profiles[0], profiles[1], user_mask, ~background_mask, coalitions[:, 0]
            )
            return scale.to_score(model.score(mixed, model.get_profiles("item", items[rows])))

        permutations = sample_permutations(_PERMUTATION_COUNT, field_count)
        rows = np.arange(_PERMUTATION_COUNT)
        base = float(scale.to_score(model.score_pairs(background, items)).mean())
        return evaluate_permutations(score_coalitions, rows, permutations), base

    @cached_property
    def distinctive_items(self) -> pd.DataFrame:
        """Among the most popular items, the ten with the largest output gap between the groups.

        Users are scored from their attributes only, so that a few ids cannot dominate.
        """
        model, data = self.context.model, self.context.data
        positive_users, positive_items = self._positive_pairs
        counts = np.bincount(positive_items, minlength=len(data.items))
        items = np.argsort(-counts, kind="stable")[:_MAX_RANKED_ITEMS]
        item_profiles, means, shares = model.get_profiles("item", items), [], []
        for users in self.groups:
            sampled_users = np.random.RandomState(2).permutation(users)[:RANKED_USER_COUNT]
            profiles = [model.get_profile("user", user) for user in sampled_users]
            if model.accepts_unknown:
                profiles = [Profile(p.values) if p.values else p for p in profiles]
            outputs = [model.score(Profiles.from_profiles([p]), item_profiles) for p in profiles]
            means.append(np.mean(outputs, 0))
            group_items = positive_items[np.isin(positive_users, users)]
            shares.append(np.bincount(group_items, minlength=len(counts))[items] / len(users))
        lifts = means[0] - means[1]
        top = select_top_k(lifts, np.ones(len(lifts), bool), 10)
        return self.context.names.build_name_table("item", items[top]).assign(
            lift=lifts[top] - lifts.mean(),
            segment_share=shares[0][top],
            others_share=shares[1][top],
        )
