"""An ablation's table in LaTeX."""

import pandas as pd

from whyrec.comparison.ablation import LIST_METRICS
from whyrec.comparison.accuracy import BETTER, WORSE
from whyrec.evaluation.metrics import LOWER_IS_BETTER, METRIC_LABELS
from whyrec.views.comparison.ablation import AblationView

_METRICS = ("recall@10", "catalogue_ndcg@10", "auc", "log_loss", "rmse", "mae")


def render_latex_table(view: AblationView) -> str:
    """Variant and dataset names contain only letters, digits and hyphens, so none is escaped."""
    ablation, table = view.ablation, view.ablation.table
    columns: dict[str, object] = {"Variant": table["variant"]}
    for metric in (name for name in _METRICS if name in view.accuracy.metrics):
        best = table[metric].min() if metric in LOWER_IS_BETTER else table[metric].max()
        rows = table[[metric, f"{metric}_spread", f"{metric}_verdict"]].to_numpy()
        columns[METRIC_LABELS[metric]] = [
            _format_cell(mean, std, verdict, mean == best) for mean, std, verdict in rows
        ]
    for name in LIST_METRICS:
        columns[name.capitalize()] = table[name].map("${:.3f}$".format, na_action="ignore")
    seeds = "--".join(map(str, sorted({table["seeds"].min(), table["seeds"].max()})))
    caption = (
        f"Variants of {view.subject.replace('²', '$^2$')}: mean and standard deviation over "
        f"{seeds} seed{'' if seeds == '1' else 's'}, on the {ablation.context.metadata.scored_on} "
        f"rows. The best is bold; $^*$ marks a difference from {ablation.reference} whose paired "
        "95\\% interval excludes zero. The last three columns describe one seed's top-10 lists."
    )
    column_format = "l" + "c" * (len(columns) - 1)
    return pd.DataFrame(columns).to_latex(
        index=False, escape=False, na_rep="--", column_format=column_format, caption=caption
    )


def _format_cell(mean: float, std: float, verdict: object, is_best: bool) -> str:
    if pd.isna(mean):
        return "--"
    text = f"\\mathbf{{{mean:.4f}}}" if is_best else f"{mean:.4f}"
    if verdict in (BETTER, WORSE):
        text += "^*"
    return f"${text}$" if pd.isna(std) else f"${text} \\pm {std:.4f}$"
