"""The audience that a view is written for."""

from enum import Enum


class ViewMode(Enum):
    """Experts get raw units and technical terms; stakeholders get neither."""

    EXPERT = "expert"
    STAKEHOLDER = "stakeholder"

    @classmethod
    def from_plain(cls, plain: bool) -> ViewMode:
        """The mode for the public API's `plain` argument."""
        return cls.STAKEHOLDER if plain else cls.EXPERT

    def choose[Value](self, expert: Value, stakeholder: Value) -> Value:
        """Return the argument that is named after this mode."""
        return stakeholder if self is ViewMode.STAKEHOLDER else expert
