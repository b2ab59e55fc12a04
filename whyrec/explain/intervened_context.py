"""The context of a run whose forward pass has an intervention."""

from dataclasses import replace
from functools import cached_property, lru_cache

from whyrec.context import RunContext
from whyrec.evaluation.holdout import evaluate_model, get_holdout_part
from whyrec.models.intervention import Intervention
from whyrec.run_statistics.ranker import Ranker
from whyrec.store.run_metadata import RunMetadata, compute_checksum


class IntervenedContext(RunContext):
    """It exists only in memory, and its metrics are evaluated on first access to `metadata`."""

    def __init__(self, original: RunContext, intervention: Intervention) -> None:
        self.source: RunContext = getattr(original, "source", original)
        """The context without any intervention."""
        model = original.base_model.with_intervention(intervention)
        ranker = Ranker(model, parent=self.source.base_ranker)
        super().__init__(self.source.metadata, model, None, ranker)
        del self.metadata
        self.id += f"-{compute_checksum(model.intervention.to_json().encode())[:8]}"

    @property
    def title(self) -> str:
        intervention = self.model.intervention
        parts = [f"uniform {mechanism.replace('_', ' ')}" for mechanism in intervention.uniform]
        if intervention.mute:
            parts.append(f"{len(intervention.mute)} muted")
        parts += [f"dimension {dimension} shut" for dimension in intervention.shut_dimensions]
        parts += [f"{field} at {share:.0%}" for (_, field), share in intervention.granularity]
        return f"{self.source.title} · {', '.join(parts)}"

    @cached_property
    def metadata(self) -> RunMetadata:
        model = self.model.holdout_model
        evaluation = evaluate_model(model, get_holdout_part(model.split))
        return replace(
            self.source.metadata,
            id=self.id,
            parent=self.source.id,
            name=self.title,
            validation={},
            **evaluation._asdict(),
        )


@lru_cache(maxsize=8)
def apply_intervention(context: RunContext, intervention: Intervention) -> RunContext:
    """Return `context` with `intervention` added. Results are cached, with their rankings."""
    return IntervenedContext(context, intervention) if intervention else context
