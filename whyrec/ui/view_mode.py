"""The session's ViewMode, which is stored in the `view` query parameter."""

from whyrec.ui import query_state
from whyrec.views.mode import ViewMode


def is_stakeholder() -> bool:
    return query_state.get_value("view") == ViewMode.STAKEHOLDER.value


def get_mode() -> ViewMode:
    return ViewMode.from_plain(is_stakeholder())


def select_for_mode[Value](expert: Value, stakeholder: Value) -> Value:
    """Return the argument that is named after the session's mode."""
    return get_mode().choose(expert, stakeholder)


def render_toggle() -> None:
    help_text = "Large type and no jargon, for a projector."
    query_state.render_toggle(
        "Stakeholder view", "view", ViewMode.STAKEHOLDER.value, help=help_text
    )
