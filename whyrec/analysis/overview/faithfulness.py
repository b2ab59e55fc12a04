"""Deletion tests of the attributions, and the contribution of each mechanism."""

import numpy as np
import pandas as pd

from whyrec.analysis.overview.list_reasons import NO_RECORD
from whyrec.analysis.overview.samples import iterate_explainers
from whyrec.context import RunContext
from whyrec.data.dataset import ID
from whyrec.evaluation.holdout import FOLD_COUNT, compute_pair_metrics, get_holdout_part
from whyrec.evaluation.significance import compute_mean_difference
from whyrec.explain import history
from whyrec.explain.explainer import PairExplainer
from whyrec.explain.mechanisms import MechanismAnalysis
from whyrec.explain.pair import PairQuery, ScoredPair
from whyrec.models.intervention import Intervention
from whyrec.progress import ProgressCallback
from whyrec.shapley.estimators import evaluate_coalitions

_MAX_REMOVED_PLAYERS = 6
_RANDOM_ORDER_COUNT = 8
_BACKGROUND_SIZE = 64
_SELECTION_RULES = ["the named records", "those most often seen with the item", "records at random"]


def compute_deletion_curves(
    context: RunContext, pairs: pd.DataFrame, progress: ProgressCallback
) -> pd.DataFrame:
    """The mean change in output as attributes are masked, in each method's descending order.

    Ids are never masked, because not every method ranks them.
    """
    random, rows = np.random.RandomState(0), []
    step = f"replacing attributes in {len(pairs)} pairs"
    for pair_index, explainer in enumerate(iterate_explainers(context, pairs, progress, step)):
        removable = np.flatnonzero([player.field != ID for player in explainer.players])
        if not len(removable):
            continue
        priorities = _list_priorities(explainer, random)
        shape = len(priorities), _MAX_REMOVED_PLAYERS + 1, len(explainer.players)
        coalitions = np.ones(shape, bool)
        for method_coalitions, (_, priority) in zip(coalitions, priorities, strict=True):
            order = removable[np.argsort(-priority[removable], kind="stable")]
            for position, player in enumerate(order[:_MAX_REMOVED_PLAYERS]):
                method_coalitions[position + 1 :, player] = False
        game = explainer.game
        weights = game.background.weights[:_BACKGROUND_SIZE]
        outputs = evaluate_coalitions(game.evaluate_rows, coalitions.reshape(-1, shape[2]), weights)
        for (method, _), curve in zip(priorities, outputs.reshape(shape[:2]), strict=True):
            rows += [(method, count, pair_index, y - curve[0]) for count, y in enumerate(curve)]
    table = pd.DataFrame(rows, columns=["method", "removed", "pair", "change"])
    by_pair = table.astype({"change": float}).groupby(["method", "removed", "pair"], sort=False)
    curves = by_pair["change"].mean().groupby(["method", "removed"], sort=False)
    return curves.agg(change="mean", error="sem", pairs="size").reset_index()


def _list_priorities(
    explainer: PairExplainer, random: np.random.RandomState
) -> list[tuple[str, np.ndarray]]:
    """Each method's name, with its importance per player."""
    priorities = [("Shapley", explainer.effects)]
    if explainer.context.model.has_gradients:
        gradient_effects = explainer.compute_gradient_effects(_BACKGROUND_SIZE // 4, np.inf)
        priorities.append(("Integrated Gradients", gradient_effects))
    mechanisms = MechanismAnalysis(explainer)
    if mechanism := mechanisms.importance_mechanism:
        priorities.append(("attention", np.nan_to_num(mechanisms.get_relative_weights(mechanism))))
    random_priorities = random.random_sample((_RANDOM_ORDER_COUNT, len(explainer.players)))
    return priorities + [("chance", priority) for priority in random_priorities]


def compute_history_deletion(
    context: RunContext, list_reasons: pd.DataFrame, entry_count: int
) -> pd.DataFrame:
    """The fall in output when an entry's strongest named reason is removed from the history.

    Two simpler rules each remove as many interactions. Of the `listed` entries, `entries` have
    such a reason.
    """
    data, random, falls = context.data, np.random.RandomState(0), []
    strongest = list_reasons.drop_duplicates(["user", "item"])
    for user, item, interest, record in strongest.to_numpy().tolist():
        pair = ScoredPair(context, PairQuery(data.users.index[user], data.items.index[item]))
        past_items = history.get_pair_history(pair).neighbours
        is_named = context.interests.item_interests[past_items] == interest
        named_items = past_items[is_named if record == NO_RECORD else past_items == record]
        if not len(named_items):
            continue
        counts = context.cooccurrence.count_common_users(item, past_items)
        orders = np.argsort(-counts, kind="stable"), random.permutation(len(past_items))
        groups = [named_items, *(past_items[order[: len(named_items)]] for order in orders)]
        falls.append(history.compute_removal_effects(pair, [group.tolist() for group in groups]))
    by_entry = pd.DataFrame(falls, columns=_SELECTION_RULES, dtype=float)
    table = pd.DataFrame({"fall": by_entry.mean(), "error": by_entry.sem()})
    table = table.reset_index(names="forgotten").dropna(subset="fall")
    return table.assign(entries=len(falls), listed=entry_count)


def compute_mechanism_shifts(context: RunContext, progress: ProgressCallback) -> pd.DataFrame:
    """Per mechanism, over all test rows: the mean `shift` in output if it is made uniform.

    `usual` and `uniform` are the `metric` without and with that intervention, and `margin` is the
    half-width of the paired 95% interval of their difference.
    """
    model, rows = context.model.holdout_model, []
    columns = ["mechanism", "shift", "metric", "usual", "uniform", "margin", "rows"]
    if not model.mechanisms:
        return pd.DataFrame(columns=columns)
    progress(0, "scoring the test rows")
    examples = model.split.get_examples(get_holdout_part(model.split))
    outputs = model.score_pairs(examples.users, examples.items)
    metrics = compute_pair_metrics(examples, outputs, context.scale)
    metric = next(name for name in ("rmse", "auc", "log_loss") if name in metrics)

    def evaluate_folds(outputs: np.ndarray) -> np.ndarray:
        masks = examples.users % FOLD_COUNT == np.arange(FOLD_COUNT)[:, None]
        folds = (compute_pair_metrics(examples.take(m), outputs[m], context.scale) for m in masks)
        return np.array([fold.get(metric, np.nan) for fold in folds])

    fold_values = evaluate_folds(outputs)
    for index, mechanism in enumerate(model.mechanisms, 1):
        progress(index / (1 + len(model.mechanisms)), "scoring them with a mechanism made uniform")
        uniform_model = model.with_intervention(Intervention(uniform=(mechanism,)))
        uniform_outputs = uniform_model.score_pairs(examples.users, examples.items)
        shift = float(np.abs(uniform_outputs - outputs).mean())
        value = compute_pair_metrics(examples, uniform_outputs, context.scale)[metric]
        margin = compute_mean_difference(evaluate_folds(uniform_outputs) - fold_values).margin
        rows.append((mechanism, shift, metric, metrics[metric], value, margin, len(outputs)))
    return pd.DataFrame(rows, columns=columns)
