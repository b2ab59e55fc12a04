"""What the diagram shows, and how an action changes that. It is stored in the page's URL."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from whyrec.models.intervention import NO_INTERVENTION, Intervention

QUERY_KEYS = ("zoom", "equation", "tour", "intervention")
FIRST_NODE = "first"
"""The value of `DiagramState.equation` that selects a module's first node."""


@dataclass(frozen=True)
class DiagramState:
    zoom: str = ""
    """The module whose weights are shown; empty for the whole network."""
    equation: str = ""
    """The key of the node whose equation in that module is shown; empty for the weights."""
    tour: str = ""
    """The module that the tour is at; empty if it is not running."""
    intervention: Intervention = NO_INTERVENTION

    @classmethod
    def from_query(cls, query: Mapping[str, str]) -> DiagramState:
        zoom, equation, tour, intervention = (query.get(key, "") for key in QUERY_KEYS)
        return cls(zoom, equation, tour, Intervention.parse(intervention))

    def to_query(self) -> dict[str, str]:
        values = self.zoom, self.equation, self.tour, self.intervention.to_json()
        return dict(zip(QUERY_KEYS, values, strict=True))

    def apply_action(self, action: Mapping[str, Any]) -> DiagramState:
        """Return the state after `action`, the `data-action` of a clicked element."""
        intervention = self.intervention
        match action:
            case {"navigate": [str(zoom), str(equation), str(tour)]}:
                return DiagramState(zoom, equation, tour, intervention)
            case {"toggle": [str(field), entry]}:
                (entry,) = getattr(Intervention.parse({field: [entry]}), field)
                intervention = intervention.toggle_entry(field, entry)
            case {"share": [side, field], "value": share}:
                # The last dragged field is the only fixed one, so the shares cannot exceed 1.
                intervention = intervention.with_fields(granularity={(side, field): share})
            case {"reset": True}:
                intervention = NO_INTERVENTION
        return replace(self, intervention=intervention)


def create_navigation(zoom: str = "", equation: str = "", tour: str = "") -> dict[str, Any]:
    return {"navigate": [zoom, equation, tour]}


def create_toggle(field: str, entry: object) -> dict[str, Any]:
    """The action that adds `entry` to the intervention's `field`, or removes it."""
    return {"toggle": [field, entry]}
