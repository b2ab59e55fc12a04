"""Who receives one item, which past items lead to it, and which items displace it."""

from functools import cached_property

import numpy as np
import pandas as pd

from whyrec.analysis.audit.analysis import AuditAnalysis
from whyrec.data.vocabulary import lookup_indices
from whyrec.evaluation.list_metrics import count_exposures
from whyrec.explain.explainer import PairExplainer
from whyrec.explain.list_entries import explain_items
from whyrec.explain.reasons import MIN_RELATIVE_EFFECT

MIN_AUDIENCE_SIZE, MAX_AUDIENCE_SIZE = 5, 50
"""The audience is a tenth of the audited users, within these limits."""
MAX_ROWS = 6
_EXPLAINED_USER_COUNT = 12
_MIN_SUPPORT = 3
_TRAIT_Z = 2.5
"""Higher than the usual 2, because many values are tested."""


class ItemAudience:
    """One item among an audit's users. `ItemView` documents the tables."""

    def __init__(self, audit: AuditAnalysis, item_id: str) -> None:
        self.audit, self.context, self.item_id = audit, audit.context, str(item_id)
        self.index = int(lookup_indices(self.context.data, "item", [item_id])[0])
        self.size = int(
            np.clip(len(audit.user_indices) // 10, MIN_AUDIENCE_SIZE, MAX_AUDIENCE_SIZE)
        )

    @cached_property
    def eligible_users(self) -> pd.DataFrame:
        """user_id, output and shown by user index; recipients first, then by descending output.

        Users who have the item are excluded, unless it was listed for them anyway.
        """
        context, users, lists = self.context, self.audit.user_indices, self.audit.lists
        recipients = lists["user_id"][lists["item_id"] == self.item_id]
        is_recipient = context.data.users.index[users].isin(recipients)
        users = users[is_recipient | ~context.ranker.get_seen_user_mask(self.index)[users]]
        outputs = context.model.score_pairs(users, np.array([self.index])) if len(users) else users
        table = pd.DataFrame({"user_id": context.data.users.index[users], "output": outputs}, users)
        table["shown"] = table["user_id"].isin(recipients)
        return table.sort_values(["shown", "output"], ascending=False, kind="stable")

    @property
    def audience(self) -> pd.DataFrame:
        users = self.eligible_users.head(self.size).reset_index(drop=True)
        users["score"] = self.context.scale.to_score(users["output"].to_numpy())
        return users[["user_id", "score", "shown"]]

    @cached_property
    def traits(self) -> pd.DataFrame:
        members, audience_ids = self.audit.cohort_members, self.audience["user_id"]
        members = members[members["user_id"].isin(self.eligible_users["user_id"])]
        groups = members["user_id"].isin(audience_ids).groupby([members["field"], members["value"]])
        size, population_size = max(len(audience_ids), 1), max(len(self.eligible_users), 1)
        audience, everyone = groups.sum() / size, groups.size() / population_size
        # The variance of a share in a sample without replacement.
        variances = everyone * (1 - everyone) * (1 - size / population_size) / size
        z_scores = (audience - everyone) / variances**0.5
        z_scores = z_scores[(z_scores >= _TRAIT_Z) & (groups.sum() > _MIN_SUPPORT)]
        shares = pd.DataFrame({"audience": audience, "everyone": everyone})
        return shares.loc[z_scores.nlargest(MAX_ROWS).index].reset_index()

    @cached_property
    def _explainers(self) -> list[PairExplainer]:
        user_ids = self.audience["user_id"].head(_EXPLAINED_USER_COUNT)
        return [explain_items(self.context, user_id, [self.item_id])[0] for user_id in user_ids]

    @cached_property
    def leading_interests(self) -> pd.DataFrame:
        context, rows = self.context, []
        if context.model.reads_history and not context.is_weak_model:
            effects = (explainer.interest_effects for explainer in self._explainers)
            rows = [user_effects for user_effects in effects if user_effects is not None]
        if not rows:
            return pd.DataFrame(columns=["interest", "effect", "error"])
        by_user = pd.DataFrame(rows, columns=list(context.interests.labels))
        table = pd.DataFrame({"effect": by_user.mean(), "error": by_user.sem()})
        table = table[table["effect"] >= MIN_RELATIVE_EFFECT * context.baseline.output_std]
        return table.nlargest(MAX_ROWS, "effect").reset_index(names="interest")

    @cached_property
    def leading_items(self) -> pd.DataFrame:
        context, audience = self.context, self.eligible_users.head(self.size)
        users, items = (side[context.item_statistics.positive_mask] for side in context.data.pairs)
        table = context.names.build_name_table("item", np.arange(len(context.data.items)))
        for column, group in (("audience", audience), ("everyone", self.eligible_users)):
            counts = np.bincount(items[np.isin(users, group.index)], minlength=len(table))
            table[column] = counts / max(len(group), 1)
        has_support = (table["audience"] * len(audience)).round() >= _MIN_SUPPORT
        strengths = (table["audience"] - table["everyone"]).where(has_support, 0)
        if context.model.reads_history and len(audience):
            effects = pd.concat(explainer.history_effects for explainer in self._explainers)
            mean_effects = effects.groupby("item_id")["effect"].sum() / len(self._explainers)
            table["effect"] = table["item_id"].map(mean_effects).fillna(0.0)
            strengths = table["effect"].where(strengths > 0, 0)
        return table.loc[strengths[strengths > 0].nlargest(MAX_ROWS).index].reset_index(drop=True)

    @cached_property
    def near_misses(self) -> pd.Series:
        """The ids of the users with the highest outputs among those whose lists lack the item."""
        return self.eligible_users["user_id"][~self.eligible_users["shown"]].head(self.size)

    @cached_property
    def displacers(self) -> pd.DataFrame:
        entries = self.audit.lists[["user_id", "item_id"]].drop_duplicates()
        item_ids = self.context.data.items.index
        counts = count_exposures(entries[entries["user_id"].isin(self.near_misses)], item_ids)
        table = self.audit.items[["item_id", "name"]].assign(
            audience=counts / max(len(self.near_misses), 1),
            everyone=count_exposures(entries, item_ids) / len(self.audit.user_indices),
        )
        return table[table["audience"] > 0].nlargest(MAX_ROWS, "audience").reset_index(drop=True)
