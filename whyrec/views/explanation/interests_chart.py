"""The chart of a user's interaction count per interest, against that of their peers."""

from whyrec.data.names import capitalize_first
from whyrec.explain.interest_profile import build_interest_profile
from whyrec.views.charts import style
from whyrec.views.charts.chart import Chart
from whyrec.views.charts.plot import Plot, compute_padded_range, create_axis, create_label_axis
from whyrec.views.explanation.pair_view import PairView

_ROW_HEIGHT = 34
_MIN_EXCESS_COUNT, _MIN_EXCESS_RATIO = 2, 1.5
"""The title names an interest only if its count exceeds the typical count by both."""


def build_interests_chart(view: PairView, selected: str | None = None) -> Chart:
    """A bar per interest with a tick at the typical count. The `selected` one is highlighted."""
    explainer, their = view.explainer, view.phraser.their
    table = build_interest_profile(view.context, explainer.user, explainer.edits)
    interests, rows = table["interest"].tolist(), list(range(len(table)))
    counts, typical_counts = table["record_count"], table["typical_count"].round(1)
    hover_texts = [
        style.escape_text(f"{capitalize_first(interest)}: {count:,}, where {typical:g} is typical")
        for interest, count, typical in zip(interests, counts, typical_counts, strict=True)
    ]
    opacities = [1.0 if selected in (None, interest) else 0.45 for interest in interests]
    shared = {"y": rows, "hoverinfo": "text", "hovertext": hover_texts}
    shared["customdata"] = [[interest] for interest in interests]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": counts.tolist(),
        "marker": {
            "color": [style.apply_opacity(style.SIDE_COLOURS["user"], o) for o in opacities]
        },
        "unselected": {"marker": {"opacity": 1}},
    }
    ticks = {
        "type": "scatter",
        "mode": "markers",
        "x": typical_counts.tolist(),
        "marker": {
            "symbol": "line-ns",
            "size": 18,
            "line": {"width": 3, "color": style.SERIES_COLOURS[1]},
        },
        "unselected": {"marker": {"opacity": 1}},
    }
    labels = [
        f"{capitalize_first(interest)} ({count:,})"
        for interest, count in zip(interests, counts, strict=True)
    ]
    layout = {
        "xaxis": create_axis(
            "records", range=compute_padded_range(counts, typical_counts, share=0.03)
        ),
        "yaxis": create_label_axis(labels, width=44),
        "height": 70 + _ROW_HEIGHT * len(table),
    }
    excess = (counts - typical_counts).where(counts >= _MIN_EXCESS_RATIO * typical_counts, 0)
    title = f"{capitalize_first(their)} mix of interests is close to typical"
    if excess.max() >= _MIN_EXCESS_COUNT:
        title = f"Furthest above typical: {interests[int(excess.argmax())]}"
    caption = (
        f"Bars count {their} records. Gold ticks are the mean of {view.names.get_plural('user')} "
        "with about as many. Click an interest to see its records."
    )
    return Chart(title, caption, Plot(table, [bars | shared, ticks | shared], layout))
