"""A reason as a bar label and as a noun phrase. Both state the same label and count."""

import numpy as np
import pandas as pd

from whyrec.data.names import capitalize_first
from whyrec.data.vocabulary import UNKNOWN
from whyrec.explain.explainer import PairExplainer
from whyrec.explain.reasons import Reason
from whyrec.run_statistics.item_statistics import format_share

_MAX_TITLE_WORDS = 12
_MIN_SHARE_COUNT = 10
"""Fewer users than this are stated as a count, and not as a share."""


def count_words(text: str) -> int:
    return len(text.split())


def truncate_words(text: str, max_count: int) -> str:
    """`text`, cut after `max_count` words."""
    words = text.split()
    return text if len(words) <= max_count else " ".join(words[:max_count]) + "…"


class Phraser:
    """Refers to the user as "they", or with `is_visitor` as "you"."""

    def __init__(self, explainer: PairExplainer, is_visitor: bool = False) -> None:
        self.explainer, self.context, self.is_visitor = explainer, explainer.context, is_visitor
        self.names, self.wording = self.context.names, self.context.data.wording
        self.they, self.them, self.their = (
            ("you", "you", "your") if is_visitor else ("they", "them", "their")
        )
        self.user = "you" if is_visitor else f"this {self.wording.user}"
        self.verb = "like" if is_visitor else self.context.item_statistics.verb

    def quote_item(self, item_id: str | None) -> str:
        return f"“{truncate_words(self.names.format_entity('item', item_id), _MAX_TITLE_WORDS)}”"

    def _has_single_records(self, reason: Reason) -> bool:
        """Whether `reason` is an interest of which some records are reasons themselves."""
        return reason.kind == "interest" and any(
            other.kind == "record" and other.interest == reason.interest
            for other in self.explainer.get_step_reasons("user")
        )

    def format_count(self, reason: Reason) -> str:
        """For example "35 films", or "4 more films"."""
        count = reason.record_count or 0
        noun = self.wording.item if count == 1 else self.wording.items
        return f"{count:,} {'more ' if self._has_single_records(reason) else ''}{noun}"

    def format_bar_label(self, reason: Reason) -> str:
        if reason.kind in ("interest", "activity"):
            return f"{reason.label} ({self.format_count(reason)})"
        if reason.kind == "record" and self.is_visitor and self._is_positive(reason):
            return f"You like: {self.names.format_entity('item', reason.item_id)}"
        return reason.label

    def _is_positive(self, reason: Reason, margin: float = 0.0) -> bool:
        if reason.rating is None:
            return True
        return bool(
            self.context.item_statistics.is_positive_rating(np.array([reason.rating + margin]))[0]
        )

    def describe_cause(
        self, reason: Reason, with_counts: bool = True, with_example: bool = True
    ) -> str:
        """A clause to follow "because", such as "of their age (45-54)" or "they bought “Tea”"."""
        if reason.kind == "record":
            return f"{self.they} {self._describe_record(reason, self.verb)}"
        return f"of {self.describe(reason, with_counts, with_example)}"

    def describe(self, reason: Reason, with_counts: bool = True, with_example: bool = True) -> str:
        """A noun phrase for one of the user's reasons."""
        match reason.kind:
            case "interest":
                return self._describe_interest(reason, with_counts, with_example)
            case "activity":
                counts = f" ({self._compare_counts(reason)})" if with_counts else ""
                return f"{self.their} {reason.label.lower()}{counts}"
            case "record" if self.is_visitor and self._is_positive(reason):
                return f"your liking {self.quote_item(reason.item_id)}"
            case "record":
                return f"having {self._describe_record(reason, self.context.item_statistics.verb)}"
            case "taste" if reason.record_count == 0:
                return "having no past records" if self.context.model.reads_history else "being new"
            case "taste":
                beyond = (
                    f", apart from {self.their} records" if self.context.model.reads_history else ""
                )
                return f"{self.their} own taste{beyond}"
        return self.describe_attribute(reason, self.their)

    def _describe_record(self, reason: Reason, verb: str) -> str:
        title = self.quote_item(reason.item_id)
        if self._is_positive(reason) or pd.isna(reason.rating):
            return f"{verb if self._is_positive(reason) else self.wording.chose} {title}"
        if self.context.data.has_ratings:
            return f"rated {title} {reason.rating:g}"
        return f"passed over {title}"

    def _compare_counts(self, reason: Reason) -> str:
        return f"{self.format_count(reason)}, where {round(reason.typical_count or 0):,} is typical"

    def is_affinity(self, reason: Reason) -> bool:
        """Whether `reason` is a liked record, or an interest with more of them than is typical."""
        if reason.kind == "record":
            return self._is_positive(reason)
        is_frequent = reason.kind == "interest" and reason.count_direction > 0
        return is_frequent and not self._is_disliked(reason)

    def _is_disliked(self, reason: Reason) -> bool:
        """Whether an interest's mean rating or label is clearly below a positive's."""
        if not self.context.data.has_ratings:
            return reason.rating is not None and reason.rating < 0.5
        low, high = self.context.data.rating_range
        return not self._is_positive(reason, margin=(high - low) / 4)

    def _describe_interest(self, reason: Reason, with_counts: bool, with_example: bool) -> str:
        context, counts = self.context, self._compare_counts(reason)
        is_implicit = context.data.description.protocol.every_row_positive
        has_opinions = context.model.reads_ratings and not is_implicit and reason.rating is not None
        if has_opinions and (context.scale.is_rating or self._is_disliked(reason)):
            subject = "ratings in"
            counts = f"{self.format_count(reason)}, rated {reason.rating:.1f} on average"
        elif self.is_affinity(reason):
            subject = "interest in"
        elif (
            context.model.reads_ratings
            and self.wording.levels
            and reason.rating
            and not reason.count_direction
        ):
            subject = f"{self.wording.rating} in"
            usual_level = self.names.format_rating(round(reason.rating))
            counts = f"{self.format_count(reason)}, typically {usual_level}"
        elif reason.count_direction < 0 and not self._has_single_records(reason):
            subject, with_example = "low interest in", False
        else:
            subject = "picks in" if reason.record_count else "lack of other picks in"
        text = f"{self.their} {subject} ‘{reason.label}’" + (f" ({counts})" if with_counts else "")
        if with_example and reason.example_item_id and reason.effect > 0:
            text += f", such as {self.quote_item(reason.example_item_id)}"
        return text

    def describe_attribute(self, reason: Reason, possessive: str) -> str:
        """For example "their age (45-54)" or "having 2 children"."""
        side, field, value = reason.player
        name = self.names.format_field(side, field)
        if value == UNKNOWN:
            return f"{possessive} {name} not being known"
        if side == "user" and value.casefold().endswith(f" {name.casefold()}"):
            return f"having {value}"
        return f"{possessive} {name} ({truncate_words(value, _MAX_TITLE_WORDS)})"

    def describe_item_reason(self, reason: Reason) -> str:
        """A noun phrase for one of the item's reasons. An inferred effect is never a cause."""
        if reason.kind == "policy":
            return f"the policy ({reason.label.removeprefix('Policy: ')})"
        if reason.kind == "popularity":
            return f"being {reason.label[:1].lower()}{reason.label[1:]}"
        attribute = self.describe_attribute(reason, "its")
        return f"what is typical of {attribute}" if reason.is_inferred else attribute

    def describe_popularity(self) -> str:
        """For example "62% of households bought it"; empty for a synthetic item."""
        item, statistics = self.explainer.indexes[1], self.context.item_statistics
        wording = self.wording
        if item is None:
            return ""
        if self.context.scale.is_rating:
            count, mean = (column[item] for column in statistics.item_rating_statistics)
            users = f"{count:,} {wording.user if count == 1 else wording.users}"
            if not count:
                return f"no {wording.user} rated it"
            if wording.levels:
                level = wording.levels.get(f"{round(mean):g}", f"at level {mean:.1f}")
                return f"{users} {wording.chose} it, typically {level}"
            return f"{users} rated it {mean:.1f}{'' if count == 1 else ' on average'}"
        count, user_count = int(statistics.item_user_counts[item]), statistics.active_user_count
        if count < max(_MIN_SHARE_COUNT, user_count / 1000):
            noun = wording.users if count > 1 else wording.user
            return f"{count or 'no'} {noun} {statistics.verb} it"
        return f"{format_share(count / user_count)} of {wording.users} {statistics.verb} it"


def join_sentences(*parts: str) -> str:
    """The non-empty `parts`, each capitalized and ended with a full stop."""
    return " ".join(f"{capitalize_first(part)}." for part in parts if part)
