"""Migrations of `run.json` from older formats. Released steps must never change."""

from typing import Any

_ALL_MODELS = "*"

_ADDED_SETTINGS: dict[int, dict[str, dict[str, Any]]] = {
    2: {
        _ALL_MODELS: {
            **{"tilt": 0.0, "odds": 1, "neighbour_ids": False, "id_penalty": 0.6},
            **{"predicted_ids": False, "centred": False, "refit": False, "anonymous": 0.0},
        },
        "gnna2": {"attention_gain": 4.0},
    },
    3: {
        _ALL_MODELS: {
            "launched_negatives": False,
            "item_similarity": False,
            "similarity_penalty": None,
            "similarity_items": None,
        },
        "gnna2": {},
        "lnnsr": {},
    },
}
"""By format and model: the new settings, with the values that reproduce the previous behavior."""
_BASE_FORMAT = 2
"""Settings after this format are optional: an absent one has its neutral value."""


def get_added_settings(model: str, since_format: int) -> dict[str, Any]:
    """Return the settings of `model` that are newer than `since_format`, at neutral values."""
    added = {}
    for version, settings in _ADDED_SETTINGS.items():
        if version > since_format:
            added |= settings.get(_ALL_MODELS, {}) | settings.get(model, {})
    return added


def migrate_metadata(stored: dict[str, Any]) -> dict[str, Any]:
    """Add the settings that the run predates. New weights are always optional buffers."""
    added = get_added_settings(stored["model"], min(stored["format"], _BASE_FORMAT))
    return stored | {"settings": added | stored["settings"]}


def select_identity_settings(model: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Omit the newer settings that have their neutral values, so that they change no run id."""
    neutral = get_added_settings(model, _BASE_FORMAT)
    return {
        name: value
        for name, value in settings.items()
        if name not in neutral or value != neutral[name]
    }
