"""Sentences about a run as a whole."""

from whyrec.context import RunContext
from whyrec.evaluation.metrics import METRIC_LABELS
from whyrec.run_statistics.popularity_gain import compute_gain
from whyrec.views.mode import ViewMode


def describe_caveats(context: RunContext, mode: ViewMode = ViewMode.EXPERT) -> list[str]:
    """What a reader must know before trusting this run's explanations."""
    metric, metadata = context.comparison_metric, context.metadata
    if metric is None or not context.is_weak_model:
        return []
    margin = " by more than sampling error" if compute_gain(metadata, metric) > 0 else ""
    expert = (
        f"This run does not beat popularity{margin} ({METRIC_LABELS[metric]} "
        f"{metadata.metrics[metric]:.3f} against {metadata.popularity[metric]:.3f}), "
        "so its reasons describe a weak model."
    )
    stakeholder = "This model does no better than going by popularity, so its reasons are weak too."
    return [mode.choose(expert, stakeholder)]


def describe_accuracy_source(context: RunContext) -> str:
    """Which rows, and which fit, the run's metrics come from."""
    metadata = context.metadata
    if not metadata.metrics:
        return "No rows are said to be held out from this model, so no accuracy is shown."
    text = f"Accuracy is on the {metadata.scored_on} rows: {metadata.protocol}."
    if metadata.ranked_users:
        text += f" Top lists are those of {metadata.ranked_users:,} {context.data.wording.users}."
    if context.model.holdout_model is not context.model:
        text += " It comes from a fit that held them out; scores come from one on every record."
    return text


def describe_provenance(context: RunContext) -> str:
    """The run's id, training data and metrics."""
    metadata, description = context.metadata, context.data.description
    metrics = ", ".join(
        f"{METRIC_LABELS[name]} {value:.4f}" for name, value in metadata.metrics.items()
    )
    return (
        f"{context.title}: run {metadata.id}, made on {metadata.created[:10]} from "
        f"{description.title or description.name} (fingerprint {metadata.fingerprint}). "
        f"{describe_accuracy_source(context)} {metrics}"
    ).strip()


def describe_score(context: RunContext) -> str:
    """What the score is, and is not."""
    wording, scale = context.data.wording, context.scale
    if scale.is_rating:
        low, high = (
            f"{bound} ({wording.levels[bound]})" if bound in wording.levels else bound
            for bound in (f"{scale.low:g}", f"{scale.high:g}")
        )
        return f"The predicted {wording.rating}, from {low} to {high}."
    if scale.kind == "score":
        return (
            "The model's own score; higher is better. "
            f"From {scale.format_score(scale.threshold)} up, it is nearer to a "
            f"{wording.user}'s picks than to random {wording.items}."
        )
    if scale.base_rate is not None:
        return (
            f"The probability of a positive label. In training, {scale.base_rate:.0%} "
            "of the pairs had one."
        )
    if not context.model.is_storable:
        return "The probability that the model gives."
    return (
        f"The chance that this is one of the {wording.user}'s picks and not a random "
        f"{wording.item}, were the two equally common. It is not the chance of a future pick."
    )
