"""The true effects on a sandbox dataset: the Shapley values of the rules that generated it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from whyrec.analysis.overview.samples import PAIR_COLUMNS
from whyrec.context import RunContext
from whyrec.data.dataset import ID, Side
from whyrec.data.vocabulary import Player
from whyrec.explain.explainer import PairExplainer
from whyrec.explain.pair import PairQuery
from whyrec.ingest.sources.sandbox import Sandbox
from whyrec.models.contract import Scorer
from whyrec.models.profiles import Profiles, count_pairs
from whyrec.progress import ProgressCallback


class RuleScorer(Scorer):
    """Scores with the rules of `sandbox`, on the tokens of `model`, so that both share players."""

    def __init__(self, sandbox: Sandbox, model: Scorer) -> None:
        self.sandbox, self._model = sandbox, model
        self.split, self.vocabulary, self.rows = model.split, model.vocabulary, model.rows

    def get_attribute_tokens(self, side: Side) -> np.ndarray:
        return self._model.get_attribute_tokens(side)

    def score(self, users: Profiles, items: Profiles) -> np.ndarray:
        def has_value(side: Side, field: str, value: str) -> np.ndarray:
            tokens = (users if side == "user" else items).values
            return (tokens == self.get_token(Player(side, field, value))).any(1)

        return np.broadcast_to(self.sandbox.compute_log_odds(has_value), count_pairs(users, items))


def create_rule_context(context: RunContext, sandbox: Sandbox) -> RunContext:
    """A context with the data and background sample of `context`, and the true rules as model."""
    metadata = replace(context.metadata, id=f"{context.id}-rules", name="The rules")
    return RunContext(metadata, RuleScorer(sandbox, context.model))


def collect_true_effects(
    context: RunContext, rules: RunContext | None, pairs: pd.DataFrame, progress: ProgressCallback
) -> pd.DataFrame:
    """Each player's `effect` and `true_effect` in `pairs`; empty without `rules`.

    Both have full precision: with few permutations, their shared noise would correlate.
    """
    rows = []
    for index, ids in enumerate(pairs[PAIR_COLUMNS].to_numpy()):
        if rules is not None:
            progress(index / len(pairs), f"explaining {len(pairs)} records with the rules")
            model, truth = (PairExplainer(c, PairQuery(*ids)) for c in (context, rules))
            effects = zip(model.players, model.effects, truth.effects, strict=True)
            rows += [(index, *player, effect, true) for player, effect, true in effects]
    return pd.DataFrame(rows, columns=["pair", *Player._fields, "effect", "true_effect"])


def correlate_effects(table: pd.DataFrame) -> tuple[float, float]:
    """Pearson's r of `effect` and `true_effect`: over all players, and over the attributes."""
    overall, attributes = (
        float(rows["effect"].corr(rows["true_effect"])) if rows["effect"].any() else 0.0
        for rows in (table, table[table["field"] != ID])
    )
    return overall, attributes
