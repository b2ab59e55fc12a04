"""The title of a run, and the published metrics that it is comparable with."""

from whyrec.models.registry import STORABLE_MODELS
from whyrec.store.run_metadata import RunMetadata


def format_run_title(metadata: RunMetadata, plain: bool = False) -> str:
    """Return the label, or the model and how it differs from the default. `plain` omits jargon."""
    if metadata.name:
        return metadata.name
    spec = STORABLE_MODELS.get(metadata.model)
    parts = [spec.title if spec else metadata.model]
    if metadata.variant != "full":
        parts.append(metadata.variant)
    if not plain:
        parts += [f"{name}={value}" for name, value in metadata.asked.items()]
    if metadata.task != ("rating" if spec and spec.prefers_ratings else "ranking"):
        parts.append(metadata.task)
    if metadata.policy:
        parts.append(f"policy {metadata.id[-4:]}")
    elif metadata.parent:
        parts.append("updated sheet")
    if metadata.seed:
        parts.append(f"training {metadata.seed + 1}" if plain else f"seed {metadata.seed}")
    return " · ".join(parts)


def get_published_metrics(metadata: RunMetadata) -> dict[str, float]:
    """Return the paper's metrics for the run's model, dataset and protocol, if any."""
    if metadata.policy:
        return {}
    variant = "full" if metadata.variant == "paper" else metadata.variant
    key = metadata.dataset.removesuffix("-core"), metadata.task, metadata.settings["split"], variant
    return (
        STORABLE_MODELS[metadata.model].published.get(key, {})
        if metadata.model in STORABLE_MODELS
        else {}
    )
