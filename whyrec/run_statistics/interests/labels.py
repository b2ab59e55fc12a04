"""Distinct labels for clusters of items, from their enriched attribute values and central items."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from whyrec.data.names import DisplayNames, capitalize_first, join_with_and
from whyrec.data.vocabulary import Vocabulary

_MAX_VALUES, _MAX_CANDIDATES = 3, 60
_MIN_LIFT, _MIN_VALUE_COVERAGE, _MIN_Z_SCORE = 1.6, 0.05, 3.5
_MIN_QUALIFIER_COVERAGE, _MIN_LIST_COVERAGE = 0.85, 0.1
_WORD_PENALTY = 0.02
"""The rise in the F-score that justifies one more word in a label."""
_MIN_COVERAGE, _MIN_PARTIAL_COVERAGE = 0.5, 0.2
"""A label that is true of a smaller share of the interactions than the first ends in "and more"."""
_MIN_PRECISION, _MIN_SPECIFIC_PRECISION = 0.25, 0.45
"""Below the first a rule is not used, and below the second it gets an example item."""
_MAX_LABEL_LENGTH, _MAX_LIST_LENGTH = 42, 52
"""In characters. The first is a preference, which long names can exceed."""
_CURRENCY = "[$€£¥]"
_UNINFORMATIVE_VALUES = {"yes", "no", "true", "false", "other", "none", "unknown"}


class LabelRule(NamedTuple):
    """Matches the items that have any of `tokens`, and `qualifier` unless that is 0."""

    tokens: tuple[int, ...] = ()
    qualifier: int = 0
    coverage: float = 0.0
    precision: float = 0.0

    @property
    def f_score(self) -> float:
        return 2 * self.coverage * self.precision / (self.coverage + self.precision or 1)

    @property
    def is_partial(self) -> bool:
        return self.coverage < _MIN_COVERAGE

    @property
    def is_specific(self) -> bool:
        return self.precision >= _MIN_SPECIFIC_PRECISION

    @property
    def is_usable(self) -> bool:
        if self.is_partial:
            return (
                self.coverage >= _MIN_PARTIAL_COVERAGE and self.is_specific and not self.qualifier
            )
        return self.precision >= _MIN_PRECISION or self.coverage >= _MIN_QUALIFIER_COVERAGE

    def match_items(self, item_tokens: np.ndarray) -> np.ndarray:
        """A mask over the rows of `item_tokens` [N, W]; an empty rule matches all."""
        matches = np.isin(item_tokens, self.tokens).any(1) | (not self.tokens)
        return matches & (item_tokens == self.qualifier).any(1) if self.qualifier else matches


class RuleSearch:
    """Greedy search for the rule that best separates a cluster from the other items."""

    def __init__(self, tokens: np.ndarray, weights: np.ndarray, vocabulary: Vocabulary) -> None:
        rows, columns = np.nonzero(tokens)
        entries = np.ones(len(rows)), (rows, tokens[rows, columns])
        self.incidence = sparse.csc_array(entries, (len(tokens), len(vocabulary)))
        self.vocabulary = vocabulary
        self.weights, self.fields = weights / weights.sum(), vocabulary.field_indices

    def find_rule(self, members: np.ndarray, is_final: bool = False) -> LabelRule:
        """The best rule for the items in the mask `members`, or the empty one.

        If `is_final`, a few specific values are preferred to a rule that other clusters match too.
        """
        coverages = (self.weights * members) @ self.incidence / (self.weights @ members)
        lifts = coverages / (self.weights @ self.incidence).clip(min=1e-12)
        is_frequent = coverages >= _MIN_VALUE_COVERAGE
        tokens = np.argsort(-coverages * is_frequent, kind="stable")[:_MAX_CANDIDATES]
        tokens = tokens[is_frequent[tokens]]
        masks = dict(zip(tokens.tolist(), self.incidence[:, tokens].toarray().T > 0, strict=True))
        masks[0] = np.ones(len(members), bool)
        is_enriched = (lifts >= _MIN_LIFT) & (self._compute_z_scores(members) >= _MIN_Z_SCORE)
        enriched, rules = tokens[is_enriched[tokens]], []
        for qualifier in [0, *tokens[coverages[tokens] >= _MIN_QUALIFIER_COVERAGE].tolist()]:
            for field in np.unique(self.fields[enriched]):
                candidates = enriched[(self.fields[enriched] == field) & (enriched != qualifier)]
                rules += self._grow_rule(members, masks, candidates.tolist(), qualifier)
        usable = [rule for rule in rules if rule.is_usable]
        best = max(usable, key=self._compute_penalized_score, default=LabelRule())
        if not is_final or best.is_specific:
            return best
        # An enriched value of a binary field, such as "store brand", stays as the qualifier.
        is_binary = np.bincount(self.fields + 1)[self.fields[enriched] + 1] == 2
        shared = enriched[
            is_binary & (coverages[enriched] >= _MIN_QUALIFIER_COVERAGE)
        ].tolist() or [0]
        lists = [
            rule
            for rule in rules
            if rule.is_specific and rule.is_partial and rule.coverage >= _MIN_LIST_COVERAGE
            if len(rule.tokens) > 1 and rule.qualifier in shared
            if self._estimate_length(rule) <= _MAX_LIST_LENGTH
        ]
        return max(lists, key=self._compute_penalized_score, default=best)

    def _get_values(self, rule: LabelRule) -> list[str]:
        return [self.vocabulary.get_player(t).value for t in (*rule.tokens, rule.qualifier) if t]

    def _estimate_length(self, rule: LabelRule) -> int:
        return len(", ".join(self._get_values(rule))) + len(" and more") * rule.is_partial

    def _compute_z_scores(self, members: np.ndarray) -> np.ndarray:
        """Per token, the hypergeometric z-score of its item count among `members`."""
        share, rates = members.mean(), self.incidence.mean(0)
        variances = members.sum() * (1 - share) * rates * (1 - rates)
        return (members @ self.incidence - members.sum() * rates) / np.sqrt(variances + 0.05)

    def _grow_rule(
        self,
        members: np.ndarray,
        masks: dict[int, np.ndarray],
        candidates: list[int],
        qualifier: int,
    ) -> Iterator[LabelRule]:
        """Rules with 1, 2, … of the `candidates`, each adding the token with the best F-score."""

        def score_rule(tokens: tuple[int, ...]) -> LabelRule:
            matches = np.any([masks[token] for token in tokens], 0) & masks[qualifier]
            overlap = self.weights @ (matches & members)
            precision = overlap / max(self.weights @ matches, 1e-12)
            return LabelRule(tokens, qualifier, overlap / (self.weights @ members), precision)

        rule = LabelRule()
        for _ in range(min(_MAX_VALUES, len(candidates))):
            extensions = [score_rule((*rule.tokens, t)) for t in candidates if t not in rule.tokens]
            rule = max(extensions, key=lambda extension: extension.f_score)
            yield rule

    def _compute_penalized_score(self, rule: LabelRule) -> float:
        """Long labels and prices are penalized, as a reader gains little from them."""
        values = self._get_values(rule)
        word_count = sum(len(re.findall(r"[^\s/-]+", value)) for value in values)
        is_price = any(re.search(_CURRENCY, value) for value in values)
        penalty = word_count + len(rule.tokens) + 2 * rule.is_partial + 8 * is_price
        penalty += max(0, self._estimate_length(rule) - _MAX_LABEL_LENGTH)
        return rule.f_score - _WORD_PENALTY * penalty


def format_labels(
    names: DisplayNames, vocabulary: Vocabulary, rules: list[LabelRule], titles: list[list[str]]
) -> list[str]:
    """One distinct label per rule. `titles` are each cluster's most central items."""
    plural = names.get_plural("item")
    descriptions = [_describe_rule(names, vocabulary, rule) for rule in rules]
    description_counts, labels = Counter(descriptions), []
    for rule, description, cluster_titles in zip(rules, descriptions, titles, strict=True):
        short_titles = list(dict.fromkeys(map(_shorten_title, cluster_titles)))
        short_titles.sort(key=lambda title: len(f"{description} like {title}") > _MAX_LABEL_LENGTH)
        if not description:
            label = f"{plural} like {join_with_and(short_titles[:2])}"
            if len(label) > _MAX_LABEL_LENGTH:
                label = f"{plural} like {short_titles[0]}"
        elif rule.is_specific and description_counts[description] == 1:
            label = description
        else:
            label = f"{description} like {short_titles[0]}"
        label = capitalize_first(label)
        labels.append(f"{label} ({len(labels) + 1})" if label in labels else label)
    return labels


def _describe_rule(names: DisplayNames, vocabulary: Vocabulary, rule: LabelRule) -> str:
    """For example "1990s Comedy and Romance", "1940s to 1960s films" or "items with size 3"."""
    if not rule.tokens:
        return ""
    if rule.qualifier and len(rule.tokens) == 1:
        # The value of the coarser field is the adjective: "store brand grocery".
        fields = vocabulary.field_indices
        qualifier, token = sorted(
            (rule.qualifier, *rule.tokens), key=lambda t: (fields == fields[t]).sum()
        )
        rule = rule._replace(tokens=(token,), qualifier=qualifier)
    tokens, plural = list(rule.tokens), names.get_plural("item")
    players = [vocabulary.get_player(token) for token in tokens]
    # "candy - packaged" reads better as "packaged candy".
    values = [re.sub(r"^(\D+) - (\D+)$", r"\2 \1", player.value) for player in players]
    is_numeric = not any(value[0].isalpha() for value in values)
    parts = sorted(values) if is_numeric else values
    text = join_with_and([*parts, "more"] if rule.is_partial else parts)
    # Tokens are in lexical order, which is numerical among values of one length.
    is_range = np.ptp(tokens) == len(tokens) - 1 and len(set(map(len, values))) == 1
    if is_numeric and is_range and len(tokens) > 2 and not rule.is_partial:
        text = f"{min(values)} to {max(values)}"
    is_binary = len(vocabulary.blocks[players[0][:2]][1]) == 2
    suffixes = []
    if not all(map(_is_self_explanatory, values)):
        suffixes.append(f"{names.format_field('item', players[0].field)} {text}")
        text = plural
    elif is_numeric or (is_binary and not rule.qualifier):
        text = f"{text} {plural}"
    if rule.qualifier:
        _, field, value = vocabulary.get_player(rule.qualifier)
        if is_numeric and not suffixes and _is_self_explanatory(value):
            text = f"{text.removesuffix(plural)}{value}"
        elif _is_self_explanatory(value):
            text = f"{value} {text}"
        else:
            suffixes.append(f"{names.format_field('item', field)} {value}")
    return f"{text} with {join_with_and(suffixes)}" if suffixes else text


def _is_self_explanatory(value: str) -> bool:
    """Whether `value` is readable without its field's name: a word, a decade or a price."""
    is_readable = re.search(r"[^\W\d_]{3}|^\d{4}s$|[$€£¥]|[^\x00-\u2e7f]", value) is not None
    return is_readable and value.casefold() not in _UNINFORMATIVE_VALUES


def _shorten_title(title: str) -> str:
    """Drop trailing parentheses, and move a trailing article: "Rock, The (1996)" is "The Rock"."""
    title = re.sub(r"(?<=\S)(\s+\([^()]*\))+$", "", title[:200])
    return re.sub(r"^(.+), (The|An?)$", r"\2 \1", title)
