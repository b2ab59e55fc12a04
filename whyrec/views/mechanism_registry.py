"""Selects the view class for a model's inspector."""

from whyrec.explain.explainer import PairExplainer
from whyrec.explain.mechanisms import MechanismAnalysis
from whyrec.models.gnna2.inspector import GnnA2Inspector
from whyrec.models.lnnsr.inspector import LnnsrInspector
from whyrec.views.gnna2.view import GnnA2View
from whyrec.views.lnnsr.view import LnnsrView
from whyrec.views.mechanisms.view import MechanismView


def create_mechanism_view(explainer: PairExplainer) -> MechanismView:
    analysis = MechanismAnalysis(explainer)
    match analysis.inspector:
        case GnnA2Inspector() as inspector:
            return GnnA2View(analysis, inspector)
        case LnnsrInspector() as inspector:
            return LnnsrView(analysis, inspector)
    return MechanismView(analysis)
