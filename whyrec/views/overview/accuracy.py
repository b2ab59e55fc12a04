"""Sentences about a run's accuracy."""

from collections.abc import Mapping

from whyrec.context import RunContext
from whyrec.evaluation.metrics import format_headline_metrics
from whyrec.views.mode import ViewMode
from whyrec.views.run_summary import describe_accuracy_source


def describe_metrics_plainly(metrics: Mapping[str, float]) -> str:
    """A verb phrase about `metrics` for stakeholders; empty if none of them qualifies."""
    if "rmse" in metrics:
        return f"typically misses by {metrics['rmse']:.2f}"
    if "auc" not in metrics:
        return ""
    return f"ranks a real pick above a non-pick {metrics['auc']:.0%} of the time"


def describe_holdout_fit(context: RunContext) -> str:
    """A sentence to append if the metrics come from a different fit than the scores."""
    if context.model.holdout_model is context.model:
        return ""
    return " This comes from a second fit, which never saw these records."


def describe_accuracy(context: RunContext, mode: ViewMode) -> str:
    """The run's headline metrics beside those of the popularity baseline."""
    metrics, baseline_metrics = context.metadata.metrics, context.metadata.popularity
    if mode is ViewMode.EXPERT:
        headline_metrics = {name: metrics[name] for name in context.headline_metrics}
        headline = format_headline_metrics(headline_metrics, baseline_metrics)
        source = describe_accuracy_source(context)
        return f"{headline}. {source}" if headline else source
    if not (phrase := describe_metrics_plainly(metrics)):
        return "Its accuracy has not been measured."
    text = f"On records that were kept from it, it {phrase}."
    if baseline_phrase := describe_metrics_plainly(baseline_metrics):
        text += f" Going by popularity {baseline_phrase}."
    return text + describe_holdout_fit(context)
