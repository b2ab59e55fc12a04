"""A change to a trained network's forward pass, in the dataset's own field names and values."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from whyrec.data.dataset import Side
from whyrec.errors import WhyRecError

type FieldKey = tuple[Side, str]
type NodeKey = tuple[Side, str] | tuple[Side, str, str]
"""(side, field, value), or (side, field) for all values. (side, "id") is the id's node."""
type EdgeKey = tuple[NodeKey, NodeKey]
type Share = Annotated[float, Field(ge=0, le=1)]

MAX_MUTED_EDGES = 200


class Intervention(BaseModel):
    """Hashable and in canonical order, so that equal interventions share a cache key and a link.

    `Run.with_intervention` documents the fields.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    uniform: tuple[str, ...] = ()
    mute: tuple[EdgeKey, ...] = Field((), max_length=MAX_MUTED_EDGES)
    shut_dimensions: tuple[int, ...] = ()
    granularity: tuple[tuple[FieldKey, Share], ...] = ()

    @field_validator("uniform", "granularity", mode="before")
    @classmethod
    def _convert_to_sequence(cls, value: Any) -> Any:
        if isinstance(value, Mapping):
            return list(value.items())
        return [value] if isinstance(value, str) else value

    @field_validator("uniform", "shut_dimensions", "granularity")
    @classmethod
    def _sort_entries(cls, entries: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(sorted(set(entries)))

    @field_validator("mute")
    @classmethod
    def _sort_edges(cls, edges: tuple[EdgeKey, ...]) -> tuple[EdgeKey, ...]:
        return tuple(sorted({create_edge_key(*edge) for edge in edges}))

    @classmethod
    def parse(cls, fields: Mapping[str, Any] | str) -> Self:
        """Validate `fields`, a mapping or the text that `to_json` returns."""
        try:
            if isinstance(fields, str):
                return cls.model_validate_json(fields or "{}")
            return cls.model_validate(fields)
        except ValidationError as error:
            first = error.errors()[0]
            parameter = first["loc"][0] if first["loc"] else "intervention"
            raise WhyRecError(
                f"Invalid {parameter}: {first['msg']}; got {first['input']!r:.80}."
            ) from None

    def __bool__(self) -> bool:
        return any(value for _, value in self)

    def to_json(self) -> str:
        """The non-default fields as JSON; the empty string if there are none."""
        return self.model_dump_json(exclude_defaults=True) if self else ""

    def with_fields(self, **fields: Iterable[Any]) -> Self:
        """A copy with `fields` replaced."""
        return self.parse(dict(self) | fields)

    def toggle_entry(self, field: str, entry: Any) -> Self:
        """A copy with `entry` added to `field`, or removed if it is there."""
        return self.with_fields(**{field: set(getattr(self, field)) ^ {entry}})

    def merge(self, other: Intervention) -> Self:
        """Both interventions; the shares of `other` take precedence."""
        fields: dict[str, Any] = {name: value + getattr(other, name) for name, value in self}
        return self.parse(fields | {"granularity": dict(fields["granularity"])})


def create_edge_key(first: NodeKey, second: NodeKey) -> EdgeKey:
    """The undirected edge in canonical order; a user node precedes an item node."""
    if (first[0] == "item", first) > (second[0] == "item", second):
        return second, first
    return first, second


NO_INTERVENTION = Intervention()
