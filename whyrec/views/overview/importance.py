"""Charts of the fields and values with the largest effects."""

from whyrec.analysis.overview.analysis import OverviewAnalysis
from whyrec.analysis.overview.importance import compute_importance
from whyrec.analysis.overview.samples import list_players
from whyrec.data.dataset import ID
from whyrec.views.charts import style
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.charts.leaders import find_significant_leader
from whyrec.views.charts.traces import Z_95
from whyrec.views.mode import ViewMode
from whyrec.views.overview.units import EffectUnit, format_field_labels

_MIN_PAIRS, _MAX_VALUES = 5, 14


def build_fields_chart(overview: OverviewAnalysis, mode: ViewMode) -> Chart | MissingChart:
    effects, unit = overview.get_table("effects"), EffectUnit(overview.context, mode)
    if effects.empty:
        return MissingChart("What matters most?", "The model knows nothing of the sampled pairs.")
    table = compute_importance(effects, "field")
    labels = format_field_labels(overview.context, table)
    title = f"“{labels[0]}” moves scores most"
    if find_significant_leader(table["effect"], table["error"]) is None:
        title = f"No single field moves scores most: “{labels[0]}” and “{labels[1]}” are level"
    caption = (
        "How far each field moves the score, up or down, on average over "
        f"{table['pairs'].iloc[0]} sampled records."
    )
    if (is_id := table["field"] == ID).any() and not is_id.all():
        share = table["effect"][~is_id].sum() / (table["effect"].sum() or 1)
        caption += f" The attributes together have {share:.0%} of the total."
    colours = [style.SIDE_COLOURS[side] for side in table["side"]]
    plot = unit.plot_bars(table.assign(label=labels), "effect", colour=colours)
    return Chart(title, caption + unit.error_bar_note, plot)


def build_values_chart(overview: OverviewAnalysis, mode: ViewMode) -> Chart | MissingChart:
    effects, unit = overview.get_table("effects"), EffectUnit(overview.context, mode)
    table = compute_importance(effects[effects["field"] != ID], "value")
    table = table[table["pairs"] >= _MIN_PAIRS].head(_MAX_VALUES)
    table = table.sort_values("effect", ascending=False, ignore_index=True)
    if table.empty:
        reason = f"No attribute value occurs in {_MIN_PAIRS} of the sampled records."
        return MissingChart("Which values raise or lower scores most?", reason)
    labels = list(map(overview.context.names.format_player, list_players(table)))
    findings = []
    for sign, verb in ((1, "raises"), (-1, "lowers")):
        leader = find_significant_leader(sign * table["effect"], table["error"])
        if leader is not None and sign * table["effect"][leader] > Z_95 * table["error"][leader]:
            findings.append(f"“{labels[leader]}” {verb} scores most")
    title = ", and ".join(findings) or "No single value clearly raises or lowers scores most"
    caption = (
        f"A value's average effect in the {mode.choose('n ', '')}sampled records that have it. "
        f"These are the {len(table)} largest, of values in {_MIN_PAIRS} or more."
    )
    if mode is ViewMode.EXPERT:
        labels = [f"{label} (n={n})" for label, n in zip(labels, table["pairs"], strict=True)]
    plot = unit.plot_bars(table.assign(label=labels), "effect", signed=True)
    return Chart(title, caption + unit.error_bar_note, plot)
