"""The charts of an audit, and of one item's audience."""

import pandas as pd

from whyrec.analysis.audit.analysis import AuditAnalysis
from whyrec.analysis.audit.exposure import OVEREXPOSED, UNDEREXPOSED
from whyrec.analysis.audit.item_audience import ItemAudience
from whyrec.data.names import capitalize_first, join_with_and
from whyrec.evaluation.cohorts import HIGHER, LOWER, MIN_COHORT_SIZE, SLIGHT, TOO_FEW
from whyrec.run_statistics.item_statistics import format_share
from whyrec.views.audit.causes import format_cohort_label, format_field_label
from whyrec.views.charts import style
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.charts.forms import plot_bars, plot_grouped_bars
from whyrec.views.charts.plot import Plot, create_axis
from whyrec.views.charts.traces import Z_95
from whyrec.views.mode import ViewMode

MAX_POINTS = 600
_SERIES_NAMES = {
    "": "About as others",
    OVEREXPOSED: "Far more than equally popular ones",
    UNDEREXPOSED: "Far less than equally popular ones",
}
_MARKERS = {
    "": {"color": style.apply_opacity(style.NEUTRAL_COLOUR, 0.55), "symbol": "circle", "size": 7},
    OVEREXPOSED: {"color": style.POSITIVE_COLOUR, "symbol": "triangle-up", "size": 11},
    UNDEREXPOSED: {"color": style.NEGATIVE_COLOUR, "symbol": "triangle-down", "size": 11},
}
_VERDICT_COLOURS = {LOWER: style.NEGATIVE_COLOUR, HIGHER: style.POSITIVE_COLOUR}


def build_exposure_chart(audit: AuditAnalysis) -> Chart:
    """Plot each item's exposure against its positives. A point's `customdata` is its id."""
    names, items = audit.context.names, audit.items
    counts = items[["shown", "chosen"]]
    priorities = (counts / counts.max().clip(lower=1)).max(axis=1) + (items["verdict"] != "")
    points = items.loc[priorities.nlargest(MAX_POINTS).index]
    traces = [
        {
            "type": "scatter",
            "mode": "markers",
            "name": name,
            "x": rows["chosen"].tolist(),
            "y": rows["shown"].tolist(),
            "customdata": rows["item_id"].tolist(),
            "hovertext": list(map(style.escape_text, rows["name"])),
            "hovertemplate": "%{hovertext}<br>chosen by %{x}, in %{y} lists<extra></extra>",
            "marker": _MARKERS[verdict],
        }
        for verdict, name in _SERIES_NAMES.items()
        if len(rows := points[points["verdict"] == verdict])
    ]
    users = capitalize_first(names.get_plural("user"))
    titles = {
        "chosen": f"{users} who {audit.context.item_statistics.verb} it",
        "shown": "Lists that show it",
    }
    layout = {"xaxis": create_axis(titles["chosen"]), "yaxis": create_axis(titles["shown"])}
    table = points.assign(series=points["verdict"].map(_SERIES_NAMES)).reset_index(drop=True)
    table = table[["series", "item_id", "name", "chosen", "shown"]].rename(columns=titles)
    caption = f"Each point is one {names.get_noun('item')}; those on the floor are in no list."
    if len(points) < len(items):
        caption += f" The {len(items) - len(points):,} least chosen and shown are left out."
    share = format_share(audit.metrics["best_sellers"])
    baseline_share = format_share(audit.metrics["popularity_best_sellers"])
    title = f"The most chosen 5% of the {names.get_plural('item')} fill {share} of the slots"
    title += f", against {baseline_share} in lists of best-sellers"
    return Chart(title, caption, Plot(table, traces, layout | {"showlegend": True, "height": 400}))


def build_cohort_chart(
    audit: AuditAnalysis, field: str, measure: str, measure_label: str, number_format: str
) -> Chart | MissingChart:
    """Plot `measure` for each value of a user `field`, with 95% intervals."""
    cohorts, users = audit.compare_cohorts(measure, field), audit.context.names.get_plural("user")
    table = cohorts[cohorts["verdict"] != TOO_FEW]
    subject = f"{measure_label} by {format_field_label(audit.context, field).lower()}"
    too_few = f"fewer than {MIN_COHORT_SIZE} {users}"
    if table.empty:
        return MissingChart(subject, f"Each group, or everyone else, has {too_few}.")
    gaps = [
        f"{verdict} for {join_with_and(values)}"
        for verdict in (LOWER, HIGHER)
        if len(values := table["value"][table["verdict"] == verdict])
    ]
    no_gap = "every gap is within noise" + (" or slight" if SLIGHT in set(table["verdict"]) else "")
    caption = (
        f"In brackets are the number of {users} and the gap to everyone else. "
        "Whiskers show where each mean lies with 95% confidence. A gap is within noise if chance "
        "could give it to one of the many groups that the audit compares."
    )
    if len(table) < len(cohorts):
        caption += f" Groups of {too_few} are left out."
    labels = [f"{row.value} ({row.users:,}; {row.verdict})" for row in table.itertuples()]
    default_colour = style.apply_opacity(style.SERIES_COLOURS[0], 0.6)
    plot = plot_bars(
        table.assign(label=labels, error=table["margin"] / Z_95),
        "mean",
        measure_label,
        error="error",
        colour=[_VERDICT_COLOURS.get(verdict, default_colour) for verdict in table["verdict"]],
        number_format=number_format,
    )
    return Chart(f"{subject}: {'; '.join(gaps) or no_gap}", caption, plot)


def _build_share_chart(
    title: str, caption: str, empty_reason: str, table: pd.DataFrame, group: str = "Its audience"
) -> Chart | MissingChart:
    if table.empty:
        return MissingChart(title, empty_reason)
    table = table.rename(columns={"audience": group, "everyone": "Everyone"})
    plot = plot_grouped_bars(table, [group, "Everyone"], "Share", label="name", number_format=".0%")
    return Chart(title, caption, plot)


def _build_trait_chart(item: ItemAudience, mode: ViewMode) -> Chart | MissingChart:
    audience = f"{len(item.audience)} {item.context.names.get_plural('user')}"
    cohorts = item.traits[["field", "value"]].to_numpy()
    return _build_share_chart(
        "What sets its audience apart",
        f"The audience is {audience} who do not have it yet: first those who get it, then those "
        "who score it highest.",
        f"No attribute is commoner among these {audience} than chance would make it.",
        item.traits.assign(name=[format_cohort_label(item.context, *cohort) for cohort in cohorts]),
    )


def _build_interest_chart(item: ItemAudience, mode: ViewMode) -> Chart | MissingChart:
    title, table = "Interests that lead to it", item.leading_interests
    if table.empty:
        return MissingChart(title, "No interest stands out in its audience.")
    caption = "How far each raises its score, on average over the first of its audience."
    if mode is ViewMode.STAKEHOLDER:
        table = table.assign(share=table["effect"] / table["effect"].sum())
        plot = plot_bars(
            table, "share", "Share of their pull", label="interest", number_format=".0%"
        )
    else:
        plot = plot_bars(table, "effect", item.context.scale.unit, label="interest", error="error")
    return Chart(title, caption, plot)


def _build_leading_item_chart(item: ItemAudience, mode: ViewMode) -> Chart | MissingChart:
    verb = item.context.item_statistics.verb
    order = "Forgetting these lowers its score most. " if "effect" in item.leading_items else ""
    return _build_share_chart(
        f"Past {item.context.names.get_plural('item')} that lead to it",
        f"{order}The bars show how many {verb} each.",
        f"Nothing that its audience {verb} stands out.",
        item.leading_items,
    )


def _build_displacer_chart(item: ItemAudience, mode: ViewMode) -> Chart | MissingChart:
    users = f"{len(item.near_misses)} {item.context.names.get_plural('user')}"
    return _build_share_chart(
        "What displaces it",
        f"What is in the lists of the {users} who score it highest and still do not get it.",
        "Nothing does: everyone who does not have it gets it.",
        item.displacers,
        "Those who miss it",
    )


ITEM_CHART_BUILDERS = {
    "audience": _build_trait_chart,
    "interests": _build_interest_chart,
    "leading": _build_leading_item_chart,
    "displacers": _build_displacer_chart,
}
