"""The common chart forms. Each builds its traces and its CSV table from one DataFrame."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from whyrec.views.charts import style
from whyrec.views.charts.plot import (
    Plot,
    Sides,
    Spec,
    compute_padded_range,
    compute_plot_height,
    create_axis,
    create_label_axis,
)
from whyrec.views.charts.traces import (
    Z_95,
    add_value_labels,
    create_bar_trace,
    create_line_trace,
    create_text_trace,
)

_MAX_ANNOTATED_COLUMNS = 14


def _create_label_columns(labels: Any, sides: Sides) -> pd.DataFrame:
    """Return the CSV columns `label` and, if any row has a side, `side`."""
    columns = pd.DataFrame({"label": [str(label) for label in labels]})
    side_names = [
        side if isinstance(side, str) else None for side in (() if sides is None else sides)
    ]
    return columns.assign(side=pd.Series(side_names)) if any(side_names) else columns


def _create_value_axis(unit: str, ends: Any, number_format: str | None) -> Spec:
    axis = create_axis(unit, range=compute_padded_range(ends))
    return axis | {"tickformat": "~%"} if "%" in (number_format or "") else axis


def plot_bars(
    table: pd.DataFrame,
    value: str,
    unit: str,
    *,
    label: str = "label",
    error: str | None = None,
    colour: str | list[str] | None = None,
    number_format: str | None = None,
) -> Plot:
    """Plot a horizontal bar per row of `table`. A `side` column adds user and item marks.

    Args:
        table: A row per bar, from the top down.
        value: The column of bar lengths.
        unit: The axis title, and the name of the value column in the CSV.
        label: The column of labels.
        error: The column of standard errors, which are drawn as 95% intervals.
        colour: One colour, or one per row. By default, each bar is coloured by its sign.
        number_format: The format spec of the value labels. By default, signed decimals.
    """
    labels, sides, values = table[label], table.get("side"), table[value].to_numpy(float)
    errors = table[error].to_numpy(float) if error else np.zeros(len(table))
    margins = Z_95 * np.nan_to_num(errors)
    csv_table = _create_label_columns(labels, sides).assign(**{unit or "value": values})
    if margins.any():
        csv_table[f"{unit or 'value'}, whisker ±"] = margins
    layout = {
        "xaxis": _create_value_axis(unit, values + np.copysign(margins, values), number_format),
        "yaxis": create_label_axis(labels, sides),
        "height": compute_plot_height(labels),
    }
    trace = create_bar_trace(labels, values, colour, errors, number_format)
    return Plot(csv_table, add_value_labels(trace), layout)


def plot_grouped_bars(
    table: pd.DataFrame,
    series: Sequence[str],
    unit: str,
    *,
    label: str = "label",
    number_format: str | None = None,
) -> Plot:
    """Plot a group of bars per row of `table`, one for each of the columns named in `series`.

    The column names are the legend entries. The other arguments are those of `plot_bars`.
    """
    labels, sides = table[label], table.get("side")
    csv_table, traces = _create_label_columns(labels, sides), []
    for index, name in enumerate(series):
        values = table[name].to_numpy(float)
        csv_table[f"{name} ({unit})" if unit else name] = values
        trace = create_bar_trace(labels, values, style.SERIES_COLOURS[index], None, number_format)
        trace |= {"name": style.format_label(name, width=60), "textfont": {"size": 11}}
        # Patterns distinguish the series without colour vision.
        trace["marker"]["pattern"] = {
            "shape": style.SERIES_PATTERNS[index],
            "solidity": 0.15,
            "fillmode": "overlay",
            "fgcolor": "white",
        }
        traces.append(trace)
    layout = {
        "xaxis": _create_value_axis(unit, table[list(series)].to_numpy(float), number_format),
        "yaxis": create_label_axis(labels, sides),
        "showlegend": True,
        "height": compute_plot_height(labels, len(series)),
    }
    return Plot(csv_table, traces, layout)


def plot_lines(
    table: pd.DataFrame,
    x: str,
    y: str,
    x_title: str,
    y_title: str,
    *,
    series: str | None = None,
    error: str | None = None,
) -> Plot:
    """Plot column `y` against column `x`, with a line for each value of the column `series`.

    `error` is a column of standard errors, which are drawn as 95% intervals.
    """
    margin_column = f"{y_title}, whisker ±"
    csv_table = pd.DataFrame({"series": table[series] if series else y_title, x_title: table[x]})
    csv_table[y_title] = table[y]
    if error:
        csv_table[margin_column] = Z_95 * table[error].fillna(0)
    traces = []
    for index, (name, points) in enumerate(csv_table.groupby("series", sort=False)):
        trace = create_line_trace(str(name), points[x_title], points[y_title], style_index=index)
        if error:
            trace["error_y"] = {"array": list(points[margin_column]), "thickness": 1, "width": 2}
        traces.append(trace)
    layout = {
        "xaxis": create_axis(x_title, zeroline=False),
        "yaxis": create_axis(y_title),
        "showlegend": len(traces) > 1,
    }
    return Plot(csv_table.reset_index(drop=True), traces, layout)


def plot_heatmap(
    matrix: pd.DataFrame,
    colour_scale: list[Any],
    limits: tuple[float, float],
    unit: str,
    row_sides: Sides = None,
    column_sides: Sides = None,
) -> Plot:
    """Plot `matrix`, labelled by its index and columns, with `limits` as the colour range.

    Integer columns are the dimensions of a vector, and are numbered from 1.
    """
    values = matrix.to_numpy(float)
    row_count, column_count = matrix.shape
    has_dimensions = pd.api.types.is_integer_dtype(matrix.columns)
    column_template = "dimension %{x}" if has_dimensions else "%{x}"
    colour_bar_title = {"text": style.escape_text(unit), "side": "right"}
    traces: list[Spec] = [
        {
            "type": "heatmap",
            "z": values.tolist(),
            "x0": int(has_dimensions),
            "zmin": limits[0],
            "zmax": limits[1],
            "xgap": 1,
            "ygap": 1,
            "colorscale": colour_scale,
            "colorbar": {"title": colour_bar_title, "thickness": 9, "outlinewidth": 0},
            "hovertemplate": f"%{{y}}<br>{column_template}<br>%{{z:.3f}}<extra></extra>",
            "hoverongaps": False,
        }
    ]
    if has_dimensions:
        column_names = [f"dimension {index + 1}" for index in range(column_count)]
        x_axis, axis_height = create_axis("dimension", showgrid=False, zeroline=False), 60
    else:
        column_names = [str(name) for name in matrix.columns]
        x_axis, axis_height = _create_column_axis(column_names, column_sides)
        if column_count <= _MAX_ANNOTATED_COLUMNS:
            traces.append(_create_cell_labels(values))
    label_columns = _create_label_columns(matrix.index, row_sides)
    row_height = 19 if row_count > 16 else 26 if row_count > 8 else 32
    layout = {
        "xaxis": x_axis,
        "yaxis": create_label_axis(matrix.index, label_columns.get("side"), width=30, lines=1),
        "height": axis_height + max(3, row_count) * row_height,
    }
    csv_table = pd.concat([label_columns, pd.DataFrame(values, columns=column_names)], axis=1)
    return Plot(csv_table, traces, layout)


def _create_cell_labels(values: np.ndarray) -> Spec:
    rows, columns = np.nonzero(~np.isnan(values))
    texts = [f"{value:z.2f}".replace("-", "−") for value in values[rows, columns]]
    if values.shape[1] > 8:
        texts = [text.replace("0.", ".") for text in texts]
    return create_text_trace(columns, rows, texts, textfont={"size": 11})


def _create_column_axis(names: list[str], sides: Sides) -> tuple[Spec, int]:
    """Return the x axis of a heatmap, and its height in pixels."""
    # Slanted labels of several lines would overlap their neighbours.
    axis = create_label_axis(names, sides, width=60, lines=1)
    axis["range"] = [-0.5, len(names) - 0.5]
    max_length = max(map(len, names))
    if max_length * len(names) <= 42:
        return axis | {"tickangle": 0, "side": "top"}, 45
    return axis | {"tickangle": -40 if len(names) <= 20 else -90}, 45 + 4 * min(max_length, 70)
