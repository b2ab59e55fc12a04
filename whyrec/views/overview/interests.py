"""The interests as a map of the catalogue, and as a table."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from whyrec.analysis.overview.analysis import OverviewAnalysis
from whyrec.context import RunContext
from whyrec.data.names import capitalize_first
from whyrec.views.charts import style
from whyrec.views.charts.chart import Chart
from whyrec.views.charts.plot import Plot
from whyrec.views.mode import ViewMode

_COLUMN_COUNT, _ROW_HEIGHT = 4, 165
_MAX_POINTS = 1_500
_X_RADIUS, _Y_RADIUS = 0.4, 0.3
"""Of the largest cluster, in grid cells."""
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
_EXAMPLE_COUNT = 3


def _assign_grid_cells(context: RunContext) -> np.ndarray:
    """[interests, 2]: the column and row of each interest, by its centroid's principal axes."""
    interests = context.interests
    centroids = pd.DataFrame(interests.embeddings).groupby(interests.item_interests).mean()
    centered = centroids.to_numpy() - centroids.to_numpy().mean(0)
    coordinates = np.pad(np.linalg.svd(centered, full_matrices=False).U, ((0, 0), (0, 1)))[:, :2]
    cells = np.column_stack(np.divmod(np.arange(len(interests)), _COLUMN_COUNT)[::-1])
    targets = coordinates.argsort(0).argsort(0) / len(interests) * cells.max(0)
    return cells[linear_sum_assignment(cdist(targets, cells, "sqeuclidean"))[1]]


def build_interests_chart(overview: OverviewAnalysis, mode: ViewMode) -> Chart:
    """A spiral of items per interest, the most popular at its centre. Areas follow item counts."""
    context, interests = overview.context, overview.context.interests
    wording, user_counts = context.data.wording, context.item_statistics.item_user_counts
    sizes = np.bincount(interests.item_interests, minlength=len(interests))
    point_counts = np.ceil(sizes * min(1, _MAX_POINTS / sizes.sum())).astype(int)
    popularity_order, cells = np.argsort(-user_counts, kind="stable"), _assign_grid_cells(context)
    marker_sizes = 3 + 9 * np.sqrt(user_counts / max(user_counts.max(), 1))
    tables, traces, annotations = [], [], []
    for interest, (label, (column, row)) in enumerate(
        zip(interests.labels, cells.tolist(), strict=True)
    ):
        items = popularity_order[interests.item_interests[popularity_order] == interest]
        items = items[: point_counts[interest]]
        steps = np.arange(len(items))
        radii = np.sqrt(steps / point_counts.max())
        table = context.names.build_name_table("item", items).assign(
            interest=label,
            user_count=user_counts[items],
            x=column + _X_RADIUS * radii * np.cos(steps * _GOLDEN_ANGLE),
            y=row + _Y_RADIUS * radii * np.sin(steps * _GOLDEN_ANGLE),
        )
        tables.append(table)
        # Adjacent clusters alternate between colours, which carry no other meaning.
        colour = style.SERIES_COLOURS[(column + 2 * row) % 3]
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "x": list(table["x"]),
                "y": list(table["y"]),
                "marker": {
                    "color": colour,
                    "size": marker_sizes[items].tolist(),
                    "line": {"width": 0},
                },
                "hovertext": list(map(style.escape_text, table["name"])),
                "hoverinfo": "text",
            }
        )
        text = f"<b>{style.format_label(label, width=26)}</b>"
        label_y = row + _Y_RADIUS * radii.max() + 0.03
        annotations.append(
            {"text": text, "x": column, "y": label_y, "yanchor": "top", "showarrow": False}
        )
    (last_column, last_row), hidden = cells.max(0).tolist(), {"visible": False, "fixedrange": True}
    layout = {
        "xaxis": hidden | {"range": [-0.5, last_column + 0.5]},
        "yaxis": hidden | {"range": [last_row + 0.68, -0.36]},
        "annotations": annotations,
        "height": _ROW_HEIGHT * (last_row + 1),
    }
    caption = (
        f"{capitalize_first(wording.items)} that the same {wording.users} choose form an interest, "
        f"and similar interests tend to lie side by side. Each dot is one {wording.item}, larger "
        "if it is popular; point at it for its name."
    )
    if point_counts.sum() < sizes.sum():
        caption += f" The {point_counts.sum():,} most popular are drawn."
    title = f"The {sizes.sum():,} {wording.items} fall into {len(interests)} interests"
    return Chart(title, caption, Plot(pd.concat(tables, ignore_index=True), traces, layout))


def format_interest_table(context: RunContext, summary: pd.DataFrame) -> pd.DataFrame:
    """`summary` is the result of `summarize_interests`."""
    items = context.data.wording.items
    examples = [
        "; ".join(context.names.build_name_table("item", central[:_EXAMPLE_COUNT])["name"])
        for central in context.interests.central_items
    ]
    columns = {
        "Interest": summary["interest"],
        "For example": examples,
        capitalize_first(items): summary["item_count"].map("{:,}".format),
        "Of all records": summary["record_share"].map("{:.0%}".format),
        "Of top-10 entries": summary["list_share"].map("{:.0%}".format),
    }
    if summary["reason_share"].any():
        columns["Main reason in"] = summary["reason_share"].map("{:.0%}".format)
    return pd.DataFrame(columns)
