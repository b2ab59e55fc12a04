"""Checks that any chart should pass."""

import html
import io
import re

import numpy as np
import pandas as pd

from whyrec.export import to_csv


def get_visible_text(markup):
    """Return a chart's text without markup, and without the whitespace that wrapping changes."""
    text = html.unescape(re.sub(r"<span.*?</span>|<[^>]*>", "", str(markup)))
    return re.sub(r"[\s\u200b]", "", text)


def assert_csv_matches_chart(chart):
    """Assert that the CSV has every label in full, in a row with the values plotted for it."""
    figure = chart.to_figure()
    csv_file = io.BytesIO(to_csv(chart.table))
    csv_table = pd.read_csv(csv_file, header=None, dtype=str, keep_default_na=False)
    cells = csv_table.map(lambda cell: re.sub(r"^'|\s", "", cell)).to_numpy(str)
    numbers = csv_table.apply(pd.to_numeric, errors="coerce").to_numpy(float)
    if figure.layout.xaxis.visible is False:
        return _assert_diagram_matches(figure, cells, numbers)
    rows, columns = map(_get_tick_labels, (figure.layout.yaxis, figure.layout.xaxis))
    assert not any("…" in label for label in (*rows.values(), *columns.values()))

    def match_rows(label):
        return (cells == label).any(axis=1)

    for trace in figure.data:
        if trace.type == "heatmap":
            for (y, x), value in np.ndenumerate(np.array(trace.z, float)):
                position = x + (trace.x0 or 0)
                name = columns.get(position) or get_visible_text(
                    f"{figure.layout.xaxis.title.text}{position}"
                )
                matches = numbers[match_rows(rows[y])][:, cells[0] == name]
                assert _contains_value(matches, value).any(), (chart.title, rows[y], name)
        elif trace.type == "bar" or trace.hoverinfo != "skip":
            for x, y in zip(trace.x, trace.y, strict=True):
                if rows:
                    matches = match_rows(
                        rows[min(rows, key=lambda tick: abs(tick - y))]
                    ) & _contains_value(numbers, x)
                elif columns:
                    matches = match_rows(columns[round(x)]) & _contains_value(numbers, y)
                else:
                    matches = _contains_value(numbers, x) & _contains_value(numbers, y)
                assert matches.any(), (chart.title, trace.name, x, y)
            for whiskers in (trace.error_x.array, trace.error_y.array):
                assert whiskers is None or all(
                    _contains_value(numbers, size).any() for size in whiskers
                )
    return None


def _get_tick_labels(axis):
    if axis.ticktext is None:
        return {}
    return dict(zip(axis.tickvals, map(get_visible_text, axis.ticktext), strict=True))


def _contains_value(numbers, value):
    return np.isclose(numbers, value, rtol=1e-5, atol=1e-9, equal_nan=True).any(axis=1)


def _assert_diagram_matches(figure, cells, numbers):
    """Assert that the name and signed value in each node's hover text share a CSV row."""
    for trace in (trace for trace in figure.data if "text" in (trace.mode or "")):
        for markup in trace.hovertext or ():
            if node := re.fullmatch(r"(.+)([+−]\d+\.(\d+))", get_visible_text(markup)):
                value, tolerance = float(node[2].replace("−", "-")), 0.51 * 10 ** -len(node[3])
                row_values = numbers[(cells == node[1]).any(axis=1)]
                assert (np.abs(row_values - value) <= tolerance).any(), markup
