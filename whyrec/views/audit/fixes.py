"""An audit before and after a policy, and the curve of accuracy against coverage."""

import numpy as np
import pandas as pd

from whyrec.analysis.audit.analysis import AuditAnalysis
from whyrec.data.vocabulary import lookup_indices
from whyrec.models.policy import ITEM_ID
from whyrec.run_statistics.item_statistics import format_share
from whyrec.views.audit.causes import format_cohort_label
from whyrec.views.audit.view import AuditView
from whyrec.views.charts import style
from whyrec.views.charts.chart import Chart, MissingChart
from whyrec.views.charts.plot import Plot, create_axis
from whyrec.views.mode import ViewMode

_MAX_BOOSTED_ROWS = 3


def build_comparison_table(view: AuditView, after: AuditAnalysis) -> pd.DataFrame:
    """Return the metric tiles before and after, then what the policy and the findings name."""
    before, context = view.audit, view.audit.context
    tile_pairs = zip(view.metric_tiles, AuditView(after, view.mode).metric_tiles, strict=True)
    rows: list[tuple[str, ...]] = [(old.name, old.number, new.number) for old, new in tile_pairs]
    boosts = after.context.metadata.policy.get("boost", {}).get(ITEM_ID, {})
    item_ids = [*boosts][:_MAX_BOOSTED_ROWS] + [f.item_id for f in view.findings if f.item_id]
    for item in pd.unique(lookup_indices(context.data, "item", item_ids)):
        counts = (f"{audit.items['shown'][item]:,}" for audit in (before, after))
        rows.append((f"Lists with “{before.items['name'][item]}”", *counts))
    for field, value in ((f.field, f.value) for f in view.findings if f.field and f.value):
        tables = (
            audit.compare_cohorts("ndcg", field).set_index("value") for audit in (before, after)
        )
        means = (format(table["mean"][value], view.mode.choose(".3f", ".0%")) for table in tables)
        label = format_cohort_label(context, field, value)
        rows.append((f"{view.measure_labels['ndcg']} for “{label}”", *means))
    return pd.DataFrame(rows, columns=["Figure", "Before", "After"])


def build_tradeoff_chart(
    view: AuditView, curve: pd.DataFrame, after: AuditAnalysis | None = None
) -> Chart | MissingChart:
    """Plot accuracy against coverage for each penalty of `curve`, and for the audit `after`."""
    if not view.audit.evaluated_user_count:
        reason = "No choices are known to be hidden from the model, so accuracy is not measured."
        return MissingChart("Accuracy against coverage", reason)
    measure = view.mode.choose("ndcg", "recall")
    accuracy = view.measure_labels[measure]
    labels = [f"{penalty:.0%}" for penalty in curve["penalty"]]
    rows = list(
        zip(
            ["Popularity penalty"] * len(curve),
            labels,
            curve["coverage"],
            curve[measure],
            strict=True,
        )
    )
    if after:
        rows.append(
            ("This policy", "", after.metrics["coverage"], after.metrics[f"{measure}@{after.k}"])
        )
    table = pd.DataFrame(rows, columns=["series", "label", "Coverage", accuracy])
    markers = [
        {"color": style.SERIES_COLOURS[0], "size": 7},
        {"color": style.SERIES_COLOURS[1], "size": 15, "symbol": "diamond"},
    ]
    traces = [
        {
            "type": "scatter",
            "mode": "lines+markers+text",
            "name": name,
            "x": points["Coverage"].tolist(),
            "y": points[accuracy].tolist(),
            "text": points["label"].tolist(),
            "textposition": "top right",
            "cliponaxis": False,
            "marker": marker,
        }
        for (name, points), marker in zip(
            table.groupby("series", sort=False), markers, strict=False
        )
    ]
    y_format = {"tickformat": "~%"} if view.mode is ViewMode.STAKEHOLDER else {}
    layout = {
        "xaxis": create_axis("Coverage", tickformat="~%", rangemode="tozero"),
        "yaxis": create_axis(accuracy, rangemode="tozero", **y_format),
        "showlegend": True,
        "height": 340,
    }
    first, third = curve.iloc[0], curve.iloc[2]
    change = third[measure] / first[measure] - 1 if first[measure] else np.nan
    title = (
        f"A penalty of {third['penalty']:.0%} takes coverage from "
        f"{format_share(first['coverage'])} to {format_share(third['coverage'])}"
    )
    if np.isfinite(change):
        title += f", and {'raises' if change > 0 else 'lowers'} accuracy by {abs(change):.0%}"
    caption = "Each point subtracts that share of every score for everyone, with no other rule."
    return Chart(title, caption, Plot(table, traces, layout))
