"""Keys by which the reasons of different runs are matched."""

from collections import defaultdict

from whyrec.data.dataset import SIDES, Side
from whyrec.data.names import capitalize_first
from whyrec.explain.reasons import Reason
from whyrec.views.explanation.pair_view import PairView


def get_reason_key(view: PairView, reason: Reason) -> tuple[str, Side]:
    """A label that is the same in every run, and the side. A record counts as its interest."""
    if reason.interest is not None:
        return view.context.interests.labels[reason.interest], reason.side
    labels = {
        "popularity": capitalize_first(f"{view.context.data.wording.item}'s popularity"),
        "activity": "History length",
        "taste": "Their own taste",
    }
    return labels.get(reason.kind, reason.label), reason.side


def sum_effects_by_key(view: PairView) -> dict[tuple[str, Side], float]:
    effects: dict[tuple[str, Side], float] = defaultdict(float)
    for side in SIDES:
        for reason in view.explainer.get_step_reasons(side):
            effects[get_reason_key(view, reason)] += reason.effect
    return dict(effects)
