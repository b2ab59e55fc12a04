"""Charts of the deletion tests, and of each mechanism's contribution."""

import pandas as pd

from whyrec.analysis.overview.analysis import OverviewAnalysis
from whyrec.data.names import capitalize_first, join_with_and
from whyrec.evaluation.metrics import METRIC_LABELS
from whyrec.views.charts import style
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.charts.forms import plot_bars, plot_lines
from whyrec.views.charts.leaders import find_leader, find_significant_leader
from whyrec.views.charts.traces import Z_95
from whyrec.views.mechanisms.attention_charts import MIN_RELATIVE_EFFECT
from whyrec.views.mechanisms.view import MECHANISM_TITLES
from whyrec.views.mode import ViewMode
from whyrec.views.overview.accuracy import describe_holdout_fit
from whyrec.views.overview.units import EffectUnit

_STAKEHOLDER_METHODS = {"Shapley": "the strongest reasons first", "chance": "at random"}
_MIN_RELATIVE_LEAD = 0.2


def _describe_forgetting_finding(table: pd.DataFrame) -> str:
    """Compares the named records with the strongest rule that they beat significantly."""
    falls, errors = table["fall"].to_numpy(), table["error"].to_numpy()
    for row, others in ((1, "the obvious ones"), (2, "random ones")):
        leader = find_significant_leader(falls[[0, row]], errors[[0, row]])
        if leader == 0 and table["entries"].iloc[0] > 1:
            suffix = ", but no more than the obvious ones" if row == 2 else ""
            if falls[row] <= Z_95 * errors[row]:
                return f"The named records matter while {others} hardly do{suffix}"
            return (
                f"The named records matter {falls[0] / falls[row]:.1f}× as much as {others}{suffix}"
            )
    return "The named records do not clearly matter more than random ones"


def build_forgetting_chart(overview: OverviewAnalysis, mode: ViewMode) -> Chart | MissingChart:
    context, table = overview.context, overview.get_table("forgetting")
    if table.empty:
        reason = "No entry of the sampled lists names an interest or a past record."
        if not context.model.reads_history:
            reason = "This model cannot forget a past record, so its reasons name none."
        return MissingChart("Do the named records matter?", reason)
    named, unit = table.iloc[0], EffectUnit(context, mode)
    title = _describe_forgetting_finding(table)
    caption = (
        f"Of {named['listed']} top-10 entries, {named['entries']} name an interest or a "
        f"record. Bars show how far the {mode.choose('output', 'score')} falls when the model "
        "forgets the records in the strongest one, and when it forgets as many others. The "
        f"obvious ones are those most often seen with the {context.names.get_noun('item')}."
        f"{unit.error_bar_note}"
    )
    rules = ("the named records", "the obvious ones", "records at random")
    table = table.assign(label=[f"Forgetting {rule}" for rule in rules])
    colours = [style.SERIES_COLOURS[0], style.NEUTRAL_COLOUR, style.NEUTRAL_COLOUR]
    if mode is ViewMode.EXPERT or named["fall"] <= 0:
        return Chart(title, caption, unit.plot_bars(table, "fall", colour=colours))
    # Top-ranked scores are saturated, so percentage points would understate the fall.
    table = table.assign(fall=table["fall"] / named["fall"])
    axis_title = "fall, against that for the named records"
    plot = plot_bars(table, "fall", axis_title, colour=colours, number_format="z.0%")
    return Chart(title, caption, plot)


def _describe_deletion_finding(table: pd.DataFrame, mode: ViewMode) -> str:
    means = table[table["removed"] > 0].groupby("method", sort=False)[["change", "error"]].mean()
    # A lead below one standard error is a tie.
    leaders = means.index[means["change"] - means["error"].fillna(0) <= means["change"].min()]
    if "chance" in leaders:
        return "No order of the attributes clearly lowers the score faster than chance"
    if mode is ViewMode.STAKEHOLDER:
        return "The score falls fastest when the strongest reasons go first"
    if len(leaders) > 1:
        return f"{capitalize_first(join_with_and(leaders))} find what matters about equally well"
    return f"The score falls fastest in the order given by {leaders[0]}"


def build_deletion_chart(overview: OverviewAnalysis, mode: ViewMode) -> Chart | MissingChart:
    table, unit = overview.get_table("deletion"), EffectUnit(overview.context, mode)
    if table.empty:
        reason = "This run reads no attributes."
        return MissingChart("Do the explanations find what matters?", reason)
    labels = mode.choose(table["method"], table["method"].map(_STAKEHOLDER_METHODS))
    table = table.assign(
        label=labels, change=table["change"] * unit.factor, error=table["error"] * unit.factor
    )
    table = table.dropna(subset="label")
    titles = "attributes made typical", f"change in {unit.name}"
    error = "error" if unit.has_error_bars else None
    plot = plot_lines(table, "removed", "change", *titles, series="label", error=error)
    caption = (
        f"In {table['pairs'].iloc[0]} sampled records, attributes are replaced by typical ones, "
        "starting with those said to help most. The lower a line, the truer that order is to the "
        f"model.{unit.error_bar_note}"
    )
    title = _describe_deletion_finding(table, mode)
    return Chart(title, caption, plot.with_layout(height=380, xaxis={"dtick": 1}))


def build_mechanisms_chart(overview: OverviewAnalysis, mode: ViewMode) -> Chart | MissingChart:
    context, table = overview.context, overview.get_table("mechanisms")
    if table.empty:
        reason = "This model has no attention mechanisms."
        return MissingChart("What does each mechanism contribute?", reason)
    metric, max_shift = METRIC_LABELS[table["metric"].iloc[0]], table["shift"].max()
    names = [capitalize_first(MECHANISM_TITLES[mechanism]) for mechanism in table["mechanism"]]
    labels = [
        f"{name} ({metric} {style.format_signed(change, 4)})"
        for name, change in zip(names, table["uniform"] - table["usual"], strict=True)
    ]
    title = "No single mechanism moves the output most"
    if max_shift < MIN_RELATIVE_EFFECT * context.baseline.output_std:
        title = "No mechanism moves the output much"
    elif (leader := find_leader(table["shift"], _MIN_RELATIVE_LEAD * max_shift)) is not None:
        title = f"{names[leader]} moves the output most"
    caption = (
        f"How far the output moves, on average over all {table['rows'].iloc[0]:,} held-out rows, "
        f"when the mechanism is made uniform. In brackets, what that does to the {metric}."
    )
    table, colour = table.assign(label=labels), style.ATTENTION_COLOUR
    plot = plot_bars(table, "shift", context.scale.unit, colour=colour, number_format=".3f")
    return Chart(title, caption + describe_holdout_fit(context), plot)
