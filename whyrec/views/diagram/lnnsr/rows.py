"""LNNSR's attention inputs as the diagram's rows: attribute values, past items, or groups."""

from typing import NamedTuple

import numpy as np

from whyrec.data.dataset import ID, Side
from whyrec.data.names import DisplayNames, capitalize_first
from whyrec.models.intervention import EdgeKey, create_edge_key
from whyrec.models.lnnsr.inspector import LnnsrInspector


class Row(NamedTuple):
    key: str
    side: Side
    label: str
    weight: float
    """Its attention weight; for a group, the sum."""
    vector: np.ndarray
    """For a group, the attention-weighted mean."""
    note: str = ""
    """How the weight is computed."""
    edge: EdgeKey | None = None
    """The edge that mutes it; a group has none."""
    field_index: int | None = None


def _create_group(
    key: str, side: Side, label: str, weights: np.ndarray, vectors: np.ndarray
) -> Row:
    total = float(weights.sum())
    return Row(key, side, label, total, weights @ vectors / (total or 1))


class RowSelector:
    """Selects rows by the `original` weights, so that an intervention does not reorder them."""

    def __init__(
        self, names: DisplayNames, inspector: LnnsrInspector, original: LnnsrInspector
    ) -> None:
        self.names, self.inspector, self.original = names, inspector, original

    def list_attribute_rows(self, side: Side, max_count: int) -> list[Row]:
        values, fields = self.inspector.sides[side], self.inspector.model.vocabulary.field_indices
        order = np.argsort(-self.original.sides[side].attention, kind="stable")
        count = max_count - (len(order) > max_count)
        rows = []
        for index in sorted(order[:count].tolist()):
            node = values.nodes[index]
            note = f"ε {values.epsilon[index]:.2f} × logit {values.logits[index]:.2f}"
            rows.append(
                Row(
                    f"{side}-{node.token}",
                    side,
                    node.format_label(self.names),
                    float(values.attention[index]),
                    values.embeddings[index],
                    note.replace("-", "−"),
                    create_edge_key((side, ID), node.key),
                    int(fields[node.token]),
                )
            )
        if len(rest := order[count:]):
            label, weights = f"{len(rest)} more values", values.attention[rest]
            rows.append(
                _create_group(f"{side}-rest", side, label, weights, values.embeddings[rest])
            )
        return rows

    def list_history_rows(self, side: Side, max_count: int) -> list[Row]:
        """The user's past items; or for the item, its interactions by rating level."""
        history, original = self.inspector.sides[side].history, self.original.sides[side].history
        groups: list[tuple[str, np.ndarray]] = []
        if history.items is not None and original.items is not None:
            items = original.items[: max_count - (len(original.items) > max_count)]
            table = self.names.build_name_table("item", items)
            groups = [
                (title, history.items == item)
                for title, item in zip(table["name"], items, strict=True)
            ]
        elif len(history.weights):
            levels = self.inspector.model.levels
            codes, ratings = levels.encode_ratings(history.ratings), np.r_[np.nan, levels.values]
            counts = np.bincount(codes)
            frequent = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
            for code in sorted(frequent[: max_count - (len(frequent) > max_count)], reverse=True):
                noun = (
                    self.names.get_plural("user")
                    if counts[code] > 1
                    else self.names.get_noun("user")
                )
                rating = capitalize_first(self.names.format_rating(ratings[code]))
                label = f"{rating}: {counts[code]:,} {noun}"
                groups.append((label, codes == code))
        rows, is_rest = [], np.ones(len(history.weights), bool)
        for index, (label, mask) in enumerate(groups):
            key, is_rest = f"{side}-history-{index}", is_rest & ~mask
            row = _create_group(key, side, label, history.weights[mask], history.messages[mask])
            row = row._replace(note=f"exp β* = {history.exponentials[mask].sum():,.2f}")
            if history.items is not None:
                item_id = self.names.data.items.index[history.items[mask][0]]
                row = row._replace(
                    edge=(("user", ID), ("item", ID, item_id)), vector=history.messages[mask][0]
                )
            rows.append(row)
        if is_rest.any():
            noun = self.names.get_plural("item" if side == "user" else "user")
            label, weights = f"{is_rest.sum():,} more {noun}", history.weights[is_rest]
            row = _create_group(
                f"{side}-history-rest", side, label, weights, history.messages[is_rest]
            )
            rows.append(row._replace(note=f"exp β* = {history.exponentials[is_rest].sum():,.2f}"))
        return rows


def format_weight(weight: float) -> str:
    return f"{weight:.1%}" if 0 < weight < 0.095 else f"{weight:.0%}"
