"""An explainer with its audience, and the short texts that do not depend on its effects."""

import re
from functools import cached_property

import numpy as np

from whyrec.data.dataset import ID
from whyrec.data.names import capitalize_first
from whyrec.data.times import format_time
from whyrec.explain.counterfactuals import TOP_K
from whyrec.explain.edits import resolve_rating
from whyrec.explain.explainer import PairExplainer
from whyrec.run_statistics.interactions import HELD_OUT, NO_RECORD, NOT_USED, TRAINED_ON
from whyrec.run_statistics.ranker import Rank
from whyrec.views.explanation.phrases import Phraser
from whyrec.views.mechanism_registry import create_mechanism_view
from whyrec.views.mechanisms.view import MechanismView
from whyrec.views.mode import ViewMode
from whyrec.views.policy import format_rule
from whyrec.views.run_summary import describe_caveats

_STATUS_TEXTS = {
    TRAINED_ON: " The model was trained on this record.",
    HELD_OUT: " The model never saw this record.",
    NOT_USED: " This run neither trains nor tests on such a record.",
}


class PairView:
    """With `is_visitor`, the user is addressed as "you"."""

    def __init__(
        self, explainer: PairExplainer, mode: ViewMode = ViewMode.EXPERT, is_visitor: bool = False
    ) -> None:
        self.explainer, self.mode, self.is_visitor = explainer, mode, is_visitor
        self.context = explainer.context
        self.names, self.scale = self.context.names, self.context.scale
        self.phraser = Phraser(explainer, is_visitor)

    @cached_property
    def mechanism_view(self) -> MechanismView:
        """The charts of the model's own weights."""
        return create_mechanism_view(self.explainer)

    def format_title(self, private: bool = False) -> str:
        """The item and the user by name; `private` uses the user's id instead."""
        explainer = self.explainer
        item = self.names.format_entity("item", explainer.item)
        user = (
            "you" if self.is_visitor else self.names.format_entity("user", explainer.user, private)
        )
        suffix = " (edited)" if explainer.user and explainer.item and explainer.edits else ""
        return f"{capitalize_first(item)} for {user}{suffix}"

    @property
    def score_text(self) -> str:
        return self.scale.format_score(self.explainer.output)

    @property
    def shows_verdict(self) -> bool:
        """A ranking run's threshold is no decision, so its rank is shown instead."""
        return self.scale.is_rating

    @property
    def default_goal(self) -> str:
        """The goal of the counterfactual search."""
        return "verdict" if self.shows_verdict else "top-10"

    @property
    def verdict_text(self) -> str:
        """Such as "No: below 4"; for a ranking run, whether the item is in the top 10."""
        explainer = self.explainer
        if self.shows_verdict:
            threshold = f"{self.scale.threshold:g}"
            return f"Yes: {threshold} or more" if explainer.verdict else f"No: below {threshold}"
        if not explainer.is_new_to_user:
            return f"Already {self.context.data.wording.chose}"
        position = "In" if explainer.list_rank <= TOP_K else "Not in"
        return f"{position} {self.phraser.their} top {TOP_K}"

    @property
    def _item_count(self) -> int:
        return self.context.ranker.item_count + (self.explainer.item is None)

    @property
    def list_rank_text(self) -> str:
        """The rank in the user's list, such as "#3 in their top 10"."""
        explainer, items = self.explainer, self.names.get_plural("item")
        if not explainer.is_new_to_user:
            return _format_rank(explainer.compute_rank(), f"of all {self._item_count:,} {items}")
        rank = explainer.compute_rank(unseen_only=True)
        if rank.is_blocked:
            return f"Kept out of {self.phraser.their} list by the policy"
        if rank.position <= TOP_K:
            return _format_rank(rank, f"in {self.phraser.their} top {TOP_K}")
        unseen_mask = self.context.ranker.get_unseen_mask(explainer.indexes[0], explainer.edits)
        count = int(unseen_mask.sum()) + (explainer.item is None)
        return _format_rank(rank, f"of {count:,} {items} new to {self.phraser.them}")

    @property
    def list_rank_parts(self) -> tuple[str, str]:
        """`list_rank_text` as a short result and its scope, such as "#3" and "in their top 10"."""
        _, result, scope = re.split(r"(#\S+|^Kept out)", self.list_rank_text, maxsplit=1)
        return "≈" * self.list_rank_text.startswith("about") + result, scope.strip()

    @property
    def rank_text(self) -> str:
        """`list_rank_text`, followed by the rank among all items where that differs."""
        rank = self.explainer.compute_rank()
        if rank.position == self.explainer.list_rank:
            return self.list_rank_text
        overall = _format_rank(rank, f"of all {self._item_count:,} {self.names.get_plural('item')}")
        return f"{self.list_rank_text}; {overall}"

    @property
    def outcome_text(self) -> str:
        """The dataset's interaction for this pair, and whether the model was trained on it."""
        explainer, outcome = self.explainer, self.explainer.outcome
        if outcome.status == NO_RECORD:
            return "The data has no record of this pair, which is not a rejection."
        action = capitalize_first(self.names.format_rating(outcome.value))
        if explainer.edits.as_of is not None:
            rows = self.context.ranker.get_user_rows(explainer.indexes[0], explainer.edits.as_of)
            if explainer.indexes[1] not in self.context.data.pairs[1][rows]:
                time = format_time(explainer.edits.as_of)
                return f"Before {time}, the data has no record of this pair."
        if outcome.is_held_out and outcome.status == TRAINED_ON:
            users, items = np.array(explainer.indexes)[:, None]
            holdout_output = self.context.model.holdout_model.score_pairs(users, items)[0]
            return (
                f"{action}. The model was trained on every record; "
                f"a fit that never saw this one gives it {self.scale.format_score(holdout_output)}."
            )
        return f"{action}.{_STATUS_TEXTS.get(outcome.status, '')}"

    @property
    def notes(self) -> list[str]:
        """The caveats of the run and of this pair."""
        explainer, model, edits = self.explainer, self.context.model, self.explainer.edits
        notes = describe_caveats(self.context, self.mode)
        if sentinel := self.scale.find_sentinel(explainer.output):
            action, side = ("masks", "below") if sentinel.is_mask else ("pins", "above")
            notes.append(
                f"The model {action} this pair. Effects count it as just {side} the other scores."
            )
        if model.policy and (item := explainer.indexes[1]) is not None:
            notes += [
                f"The policy {format_rule(self.context, rule)}, so no list has it at any rank."
                for rule in model.policy.find_rules(item)
                if rule.kind == "exclude"
            ]
        if edits.as_of is not None:
            notes.append(
                f"Only the records before {format_time(edits.as_of)} are read. "
                "The model may have been trained on later data."
            )
        for noun in map(self.names.get_noun, explainer.cold_start_sides):
            notes.append(
                f"This {noun} has no training rows, so it is scored from its attributes alone."
            )
        for item_id, rating in edits.add_history:
            if not model.reads_interaction(resolve_rating(model, rating)):
                verb = self.context.item_statistics.verb
                title = self.names.format_entity("item", item_id)
                notes.append(f"This model reads only what was {verb}, so not {title}.")
        removed_fields = {player[:2] for player in edits.remove if player.field != ID}
        removed_fields -= {player[:2] for player in edits.add}
        if removed_fields and self.context.metadata.settings.get("dropout") == 0:
            notes.append(
                "This run never saw an attribute removed in training, so that is strange to it."
            )
        edits_item = any(p.side == "item" and p.field != ID for p in (*edits.add, *edits.remove))
        if edits_item and not model.reads_attributes:
            notes.append(
                "This model reads no attributes. The edit shows what is typical of such "
                f"{self.names.get_plural('item')}; it would not change the real score."
            )
        return notes


def _format_rank(rank: Rank, scope: str) -> str:
    text = f"{'about ' if rank.is_estimated else ''}#{rank.position:,} {scope}"
    others = "other" if rank.tie_count == 1 else "others"
    return f"{text} (tied with {rank.tie_count:,} {others})" if rank.tie_count else text
