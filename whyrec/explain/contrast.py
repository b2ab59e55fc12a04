"""The gap between two explanations of one run, attributed to fields or to edits."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from whyrec.data.dataset import ID
from whyrec.data.names import capitalize_first
from whyrec.data.vocabulary import Player
from whyrec.explain.edits import Edits
from whyrec.explain.explainer import PairExplainer
from whyrec.explain.pair import ScoredPair
from whyrec.models.profiles import Profiles
from whyrec.shapley.estimators import Attributions, compute_shapley_values

_MAX_EXACT_EDITS, _PERMUTATION_COUNT = 7, 16


class EditAttributions(NamedTuple):
    groups: list[Edits]
    attributions: Attributions


def attribute_gap_to_fields(first: PairExplainer, second: PairExplainer) -> pd.DataFrame:
    """A row per field and interest. `effect` sums to `first.output - second.output`."""
    keys, names = ["side", "field", "kind", "part"], first.context.names
    table = _sum_reasons(first).merge(_sum_reasons(second), "outer", keys, suffixes=("_a", "_b"))
    numeric_columns = ["effect_a", "effect_b", "error_a", "error_b"]
    table[numeric_columns] = table[numeric_columns].fillna(0.0)
    table["effect"] = table["effect_a"] - table["effect_b"]
    table["error"] = np.sqrt(table.pop("error_a") + table.pop("error_b"))

    def format_label(side: str, field: str, part: str, *values: str) -> str:
        name = capitalize_first(names.format_qualified_field(side, field))
        return part or (name if field == ID else f"{name}: {' vs '.join(dict.fromkeys(values))}")

    rows = table[["side", "field", "part", "value_a", "value_b"]].fillna("none").to_numpy()
    table.insert(2, "label", [format_label(*row) for row in rows])
    table = table.drop(columns="part")
    return table.sort_values("effect", key=abs, ascending=False, ignore_index=True)


def _sum_reasons(explainer: PairExplainer) -> pd.DataFrame:
    """Effects and variances per field. A record counts toward its interest."""
    rows = []
    for reason in (*explainer.get_step_reasons("user"), *explainer.get_step_reasons("item")):
        kind, part = reason.kind, ""
        if reason.interest is not None:
            kind, part = (
                "interest",
                f"Their records in {explainer.context.interests.labels[reason.interest]}",
            )
        elif kind in ("activity", "taste"):
            part = "History length" if kind == "activity" else reason.label
        elif kind == "policy":
            part = "Policy"
        rows.append((*reason.player, kind, part, reason.effect, reason.error**2))
    table = pd.DataFrame(rows, columns=[*Player._fields, "kind", "part", "effect", "error"])
    aggregations = {"value": lambda v: ", ".join(v.unique()), "effect": "sum", "error": "sum"}
    return table.groupby(["side", "field", "kind", "part"], as_index=False).agg(aggregations)


def split_edits(edits: Edits) -> list[Edits]:
    """One group per edited field, and one per removed or added record or interest."""
    groups: dict[object, Edits] = {}
    for edit in edits:
        players = (*edit.remove, *edit.add)
        key = players[0][:2] if players else edit
        groups[key] = groups.get(key, Edits()) + edit
    return list(groups.values())


def attribute_gap_to_edits(before: ScoredPair, edits: Edits) -> EditAttributions:
    """The Shapley value of each group of `edits`. They sum to the change from `before`'s output."""
    groups = split_edits(edits)

    def compute_outputs(_: np.ndarray, masks: np.ndarray) -> np.ndarray:
        subsets = (sum((groups[i] for i in np.flatnonzero(mask)), Edits()) for mask in masks)
        users, items = zip(
            *(before.with_edits(before.edits.compose(subset)).pair for subset in subsets),
            strict=True,
        )
        batch = Profiles.from_profiles(users), Profiles.from_profiles(items)
        return before.context.model.score(*batch).astype(float)

    is_exact = len(groups) <= _MAX_EXACT_EDITS
    attributions = compute_shapley_values(
        compute_outputs, len(groups), np.ones(1), is_exact, _PERMUTATION_COUNT
    )
    return EditAttributions(groups, attributions)
