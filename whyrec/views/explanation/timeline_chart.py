"""The chart of a pair's score after each of the user's interactions."""

import numpy as np
import pandas as pd

from whyrec.context import RunContext
from whyrec.explain.pair import ScoredPair
from whyrec.explain.timeline import compute_score_timeline
from whyrec.views.charts import style
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.charts.plot import Plot, Spec, create_axis

_MAX_TICKS, _MAX_LISTED_ITEMS = 6, 3
_MAX_ANNOTATIONS = 3
_MIN_ANNOTATED_SHARE = 0.15
"""A step is annotated if it spans at least this share of the scores' range."""


def format_date(seconds: float) -> str:
    """For example "3 Mar 1998"."""
    timestamp = pd.Timestamp(seconds, unit="s")
    return f"{timestamp.day} {timestamp:%b %Y}"


def build_timeline_chart(scored: ScoredPair) -> Chart | MissingChart:
    """The x axis counts interactions, because timestamps usually come in bursts."""
    context, timeline = scored.context, compute_score_timeline(scored)
    if len(timeline) < 2:
        return MissingChart("The score over time", "There are no earlier records.")
    scale, outputs = context.scale, timeline["output"].to_numpy()
    table = pd.DataFrame(
        {
            "records": timeline["record_count"],
            "date": ["", *map(format_date, timeline["timestamp"][1:])],
            "added": [_format_items(context, items) for items in timeline["item_ids"]],
            "score": scale.to_score(outputs),
        }
    )
    score_texts = [scale.format_score(output) for output in outputs]
    hover_texts = [
        style.escape_text(f"{date or 'No records'}: {score}") + f"<br>{style.escape_text(added)}"
        for date, score, added in zip(table["date"], score_texts, table["added"], strict=True)
    ]
    trace = {
        "type": "scatter",
        "mode": "lines+markers",
        "x": table["records"].tolist(),
        "y": table["score"].tolist(),
        "line": {"color": style.SIDE_COLOURS["user"], "shape": "hv"},
        "marker": {"size": 4},
        "hoverinfo": "text",
        "hovertext": hover_texts,
    }
    ticks = table.iloc[np.unique(np.linspace(0, len(table) - 1, _MAX_TICKS).round().astype(int))]
    layout = {
        "xaxis": create_axis(
            "records so far",
            tickvals=ticks["records"].tolist(),
            ticktext=[f"{count:,}<br>{date}" for count, date in ticks[["records", "date"]].values],
            zeroline=False,
        ),
        "yaxis": create_axis("score", tickformat="~%" if scale.kind == "probability" else ""),
        "annotations": _annotate_largest_steps(table),
        "height": 380,
    }
    movement = f"went from {score_texts[0]} to {score_texts[-1]}"
    if score_texts[0] == score_texts[-1]:
        movement = f"ended where it began, at {score_texts[0]},"
    record_count = table["records"].iloc[-1]
    title = f"The score {movement} over {record_count:,} record{'s' * int(record_count != 1)}"
    caption = (
        "Each point is today's model, given only the records up to then. The largest steps are "
        "named. The model itself may have learned from later data."
    )
    return Chart(title, caption, Plot(table, [trace], layout))


def _format_items(context: RunContext, items: tuple[str, ...]) -> str:
    titles = [context.names.format_entity("item", item) for item in items[:_MAX_LISTED_ITEMS]]
    omitted_count = len(items) - len(titles)
    return ", ".join(titles) + (f" and {omitted_count:,} more" if omitted_count else "")


def _annotate_largest_steps(table: pd.DataFrame) -> list[Spec]:
    """Labels are placed in the half of the plot that the point is not in, at distinct heights."""
    scores, counts = table["score"].to_numpy(), table["records"].to_numpy()
    steps = np.diff(scores, prepend=scores[0])
    largest = np.argsort(-np.abs(steps), kind="stable")[:_MAX_ANNOTATIONS]
    largest = np.sort(largest[np.abs(steps[largest]) > _MIN_ANNOTATED_SHARE * np.ptp(scores)])
    midpoint = (scores.min() + scores.max()) / 2
    annotations = []
    for order, index in enumerate(largest):
        x_sign = 1 if counts[index] < counts[-1] / 2 else -1
        y_sign = 1 if scores[index] > midpoint else -1
        annotations.append(
            {
                "x": int(counts[index]),
                "y": float(scores[index]),
                "text": style.format_label(table["added"].iloc[index], width=48, lines=1),
                "ax": 30 * x_sign,
                "ay": y_sign * (110 - 32 * order),
                "xanchor": "left" if x_sign > 0 else "right",
                "arrowcolor": style.get_sign_colour(steps[index]),
                "arrowwidth": 1.2,
                "arrowhead": 6,
            }
        )
    return annotations
