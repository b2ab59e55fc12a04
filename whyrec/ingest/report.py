"""Summarizes a loaded dataset for the data report."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from whyrec.data.dataset import NAME, SEPARATOR, SIDES, Dataset, Side

_NOTE_KINDS = {"left_out": "left out", "changed": "changed", "warnings": "warning"}


def summarize_dataset(dataset: Dataset) -> dict[str, Any]:
    """Return counts, attributes, examples and notes as JSON-compatible values."""
    description, interactions = dataset.description, dataset.interactions
    notes = {
        key: [
            {"table": note.table, "message": note.message, "rows": note.rows}
            for note in description.notes
            if note.kind == kind
        ]
        for key, kind in _NOTE_KINDS.items()
    }
    return {
        **{key: getattr(description, key) for key in ("name", "title", "about", "terms")},
        **{key: len(getattr(dataset, key)) for key in ("users", "items", "interactions")},
        "fields": {side: dataset.get_fields(side) for side in SIDES},
        "attributes": [
            {"side": side, "field": field, **_summarize_attribute(dataset.get_table(side)[field])}
            for side in SIDES
            for field in dataset.get_fields(side)
        ],
        "examples": {side: _select_example(dataset, side) for side in SIDES},
        "target": next((column for column in ("rating", "label") if column in interactions), None),
        "scale": list(dataset.rating_range) if dataset.has_ratings else None,
        "timestamps": "timestamp" in interactions,
        "given_split": "split" in interactions,
        "protocol": asdict(description.protocol),
        "options": description.reading.get("options", {}),
        **notes,
    }


def _select_example(dataset: Dataset, side: Side) -> dict[str, Any]:
    """Return the user or item with the most attributes among the first interactions."""
    rows = dataset.get_table(side).loc[dataset.interactions[f"{side}_id"].head(200).unique()]
    entity_id = rows.notna().sum(axis=1).idxmax()
    values = rows.loc[entity_id].dropna().to_dict()
    name = values.pop(NAME, None)
    attributes = {field: value.split(SEPARATOR) for field, value in values.items()}
    return {"id": entity_id, "name": name, "attributes": attributes}


def _summarize_attribute(cells: pd.Series) -> dict[str, Any]:
    counts = cells.value_counts()
    values = pd.DataFrame({"value": counts.index.str.split(SEPARATOR), "count": counts.to_numpy()})
    totals = values.explode("value").groupby("value")["count"].sum()
    return {
        "values": len(totals),
        "missing": int(cells.isna().sum()),
        "commonest": totals.sort_values(ascending=False, kind="stable").index[:5].tolist(),
    }
