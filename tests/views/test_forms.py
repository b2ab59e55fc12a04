"""The common chart forms: complete labels, enough height, and a CSV of what is drawn."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.chart_checks import assert_csv_matches_chart, get_visible_text
from whyrec.views.charts import style
from whyrec.views.charts.chart import Chart
from whyrec.views.charts.forms import plot_bars, plot_grouped_bars, plot_heatmap, plot_lines

LONG_LABEL = "Has agreed to be sent our weekly newsletter by post: yes"


def create_chart(plot):
    return Chart("Title", "Caption.", plot)


@given(
    st.text("ab -:<>&$;/é", max_size=120),
    st.sampled_from([None, "user", "item"]),
    st.integers(4, 40),
    st.integers(1, 3),
)
def test_label_keeps_all_text_within_width(text, side, width, lines):
    assert get_visible_text(style.format_label(text, side, width, lines)) == "".join(text.split())
    for line in style.format_label(text, None, width, lines).split("<br>"):
        assert len(style.parse_label(line)[0]) <= 1.15 * width + 2


def test_figure_height_fits_labels():
    table = pd.DataFrame({"label": LONG_LABEL * 2, "value": np.arange(10)})
    plot = plot_bars(table, "value", "unit").with_layout(height=100)
    layout = create_chart(plot).to_figure(titled=False).layout
    line_count = sum(text.count("<br>") + 1 for text in layout.yaxis.ticktext)
    assert line_count >= 30 and layout.height > line_count * 1.3 * layout.yaxis.tickfont.size


def test_bar_csv_has_labels_sides_values_and_margins():
    labels = {"label": [LONG_LABEL, "<b>$5</b>"], "side": ["user", "item"]}
    table = pd.DataFrame(labels | {"effect": [0.25, -1], "error": [0.5, 1], "unplotted": 0})
    csv_table = plot_bars(table, "effect", "stars", error="error").table
    expected = labels | {"stars": [0.25, -1], "stars, whisker ±": [0.98, 1.96]}
    assert csv_table.to_dict("list") == expected


def test_dimensions_are_numbered_from_one_in_chart_and_csv():
    plot = plot_heatmap(pd.DataFrame([[0.1, 0.2]], ["a"]), style.ATTENTION_SCALE, (0, 1), "gate")
    assert create_chart(plot).to_figure().data[0].x0 == 1
    assert plot.table.to_dict("records") == [{"label": "a", "dimension 1": 0.1, "dimension 2": 0.2}]


@pytest.mark.parametrize("seed", range(3))
def test_csv_check_accepts_every_form_and_rejects_wrong_table(seed):
    values = np.random.default_rng(seed).normal(size=(3, 2))
    matrix = pd.DataFrame(values, [LONG_LABEL, "=1+1", "7"], ["first", LONG_LABEL])
    table = matrix.reset_index(names="label")
    for plot in (
        plot_bars(table, "first", "unit"),
        plot_grouped_bars(table, list(matrix), "unit"),
        plot_heatmap(matrix, style.SIGNED_SCALE, (-3, 3), "unit"),
        plot_lines(table, "first", LONG_LABEL, "x", "y"),
    ):
        assert_csv_matches_chart(create_chart(plot))
        wrong_table = plot.table.copy()
        wrong_table.iloc[:, -1] = np.roll(wrong_table.iloc[:, -1], 1)
        with pytest.raises(AssertionError):
            assert_csv_matches_chart(create_chart(replace(plot, table=wrong_table)))


def test_untitled_figure_has_rounded_values():
    chart = create_chart(plot_bars(pd.DataFrame({"label": ["a"], "value": 1 / 3}), "value", "unit"))
    assert chart.to_figure(titled=False).data[0].x[0] == 0.333333
    assert chart.to_figure().data[0].x[0] == 1 / 3
