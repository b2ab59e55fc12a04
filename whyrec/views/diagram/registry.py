"""Selects the diagram class for a model's inspector."""

from functools import lru_cache

from whyrec.explain.intervened_context import apply_intervention
from whyrec.explain.pair import ScoredPair
from whyrec.models.gnna2.inspector import GnnA2Inspector
from whyrec.models.inspector import ModelInspector
from whyrec.models.lnnsr.inspector import LnnsrInspector
from whyrec.views.diagram.frame import Diagram
from whyrec.views.diagram.gnna2.diagram import GnnA2Diagram
from whyrec.views.diagram.lnnsr.diagram import LnnsrDiagram
from whyrec.views.diagram.state import DiagramState

DIAGRAM_MODELS = ("gnna2", "lnnsr")


@lru_cache(maxsize=8)
def _get_inspector(pair: ScoredPair) -> ModelInspector:
    return pair.context.model.create_inspector(pair.pair)


def create_diagram(
    original: ScoredPair, state: DiagramState, compact: bool = False
) -> Diagram | None:
    """The diagram of `original` under `state.intervention`; None if the model has no network."""
    pair = original
    inspector = original_inspector = _get_inspector(original)
    if state.intervention:
        pair = ScoredPair(apply_intervention(original.context, state.intervention), original.query)
        inspector = pair.context.model.create_inspector(pair.pair)
    match inspector, original_inspector:
        case GnnA2Inspector() as changed, GnnA2Inspector() as unchanged:
            return GnnA2Diagram((pair, original), (changed, unchanged), state, compact)
        case LnnsrInspector() as changed, LnnsrInspector() as unchanged:
            return LnnsrDiagram((pair, original), (changed, unchanged), state, compact)
    return None
