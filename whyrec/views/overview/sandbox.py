"""A model's effects beside the true ones, on a sandbox dataset."""

import pandas as pd

from whyrec.analysis.overview.analysis import OverviewAnalysis
from whyrec.analysis.overview.samples import list_players
from whyrec.analysis.overview.true_effects import correlate_effects
from whyrec.data.vocabulary import Player
from whyrec.evaluation.holdout import get_holdout_part
from whyrec.evaluation.metrics import compute_auc
from whyrec.explain.explainer import PairExplainer
from whyrec.views.charts.chart import Chart
from whyrec.views.charts.forms import plot_grouped_bars
from whyrec.views.charts.plot import Plot
from whyrec.views.mode import ViewMode
from whyrec.views.overview.units import EffectUnit, format_field_labels

_SERIES = {"true_effect": "The rules", "effect": "The model"}


def _plot_effects(table: pd.DataFrame, unit: EffectUnit, sign: str) -> Plot:
    table = table.assign(**{name: table[column] * unit.factor for column, name in _SERIES.items()})
    number_format = f"{sign}z.{unit.digits}f"
    return plot_grouped_bars(table, list(_SERIES.values()), unit.name, number_format=number_format)


def describe_best_accuracy(overview: OverviewAnalysis, mode: ViewMode) -> str:
    """The run's AUC beside that of the rules, which no model can beat except by chance."""
    auc, rules = overview.context.metadata.metrics.get("auc"), overview.rule_context
    if auc is None or rules is None:
        return ""
    examples = rules.model.split.get_examples(get_holdout_part(rules.model.split))
    best_auc = compute_auc(
        examples.targets, rules.model.score_pairs(examples.users, examples.items)
    )
    return mode.choose(
        f"Purchases are partly random, so the rules themselves reach an AUC of {best_auc:.3f}. "
        f"This run reaches {auc:.3f}.",
        "Purchases are partly random, so even the rules put a purchase above a refusal only "
        f"{best_auc:.0%} of the time. This model does so {auc:.0%} of the time.",
    )


def build_true_effects_chart(overview: OverviewAnalysis, mode: ViewMode) -> Chart:
    effects = overview.get_table("true_effects")
    sums = effects.groupby(["side", "field", "pair"])[list(_SERIES)].sum()
    table = sums.abs().groupby(["side", "field"]).mean().reset_index()
    table = table.sort_values(list(_SERIES), ascending=False)
    table["label"] = format_field_labels(overview.context, table)
    correlation, attribute_correlation = correlate_effects(effects)
    verdict = "has" if correlation >= 0.9 else "has partly" if correlation >= 0.5 else "has not"
    title = f"The model {verdict} found the rules"
    title += mode.choose(f": its effects correlate {correlation:.2f} with the true ones", "")
    caption = (
        f"How far each field moves the score, on average over {effects['pair'].nunique()} sampled "
        "records. The rules are explained in the same way as the model. Whatever the model gives "
        "to past records and popularity, it has learned from chance."
    )
    caption += mode.choose(
        f" Without those two, the correlation is {attribute_correlation:.2f}.", ""
    )
    return Chart(title, caption, _plot_effects(table, EffectUnit(overview.context, mode), ""))


def build_pair_chart(explainer: PairExplainer, truth: PairExplainer, mode: ViewMode) -> Chart:
    """`truth` explains the same query with the rules."""
    context, keys = explainer.context, list(Player._fields)
    true_effects = truth.contributions[[*keys, "effect"]].rename(columns={"effect": "true_effect"})
    table = true_effects.merge(explainer.contributions, on=keys)
    table["label"] = list(map(context.names.format_player, list_players(table)))
    score, true_score = (context.scale.format_score(e.output) for e in (explainer, truth))
    item = context.names.format_entity("item", explainer.item)
    user = context.names.format_entity("user", explainer.user)
    return Chart(
        f"For this pair the rules give {true_score}, and the model {score}",
        f"Each reason's effect on {item} for {user}. Pick another pair in the sidebar.",
        _plot_effects(table, EffectUnit(context, mode), "+"),
    )
