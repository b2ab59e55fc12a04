"""View state, mirrored in the URL's query string so that a link restores any view."""

import csv
import io
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from whyrec.data.dataset import Side
from whyrec.errors import WhyRecError
from whyrec.explain.edits import Edits
from whyrec.views.mode import ViewMode

# A change of the key invalidates the listed parameters.
_DEPENDENT_KEYS = {
    "user": ("focus", "a", "b", "interest", "day", "list"),
    "start": ("focus", "a", "b", "interest", "order"),
    "item": ("focus", "new", "interest"),
    "run": ("focus", "runs", "zoom", "equation", "tour", "intervention", "train"),
}
_DATASET_INDEPENDENT_KEYS = ("view", "tab", "k")


def _get_state() -> dict[str, str]:
    return st.session_state.setdefault("link", {})


def read_url() -> None:
    """Load the state from the URL on the first run, and after Back or Forward."""
    parameters = st.query_params.to_dict()
    has_pending_change = st.session_state.pop("link_changed", False)
    if parameters and not has_pending_change and parameters != st.session_state.get("link_written"):
        st.session_state["link"] = parameters


def write_url() -> None:
    st.session_state["link_written"] = dict(_get_state())
    st.session_state.pop("link_changed", None)
    if st.query_params.to_dict() != _get_state():
        st.query_params.from_dict(_get_state())


def get_value(key: str, default: str = "") -> str:
    return _get_state().get(key, default)


def get_list(key: str) -> list[str]:
    """Decode the value of `key` that `encode_list` produced."""
    return next(csv.reader(io.StringIO(get_value(key), newline=""), delimiter="|"), [])


def encode_list(values: Iterable[str]) -> str:
    """Join `values` into one parameter, quoting any that contain the delimiter."""
    buffer = io.StringIO()
    csv.writer(buffer, delimiter="|").writerow(values)
    return buffer.getvalue().removesuffix("\r\n")


def set_values(**values: str | None) -> None:
    """Set parameters and leave all others unchanged; None or "" deletes a parameter."""
    for key, value in values.items():
        if value:
            _get_state()[key] = value
        else:
            _get_state().pop(key, None)
    st.session_state["link_changed"] = True


def select_values(**values: str | None) -> None:
    """Set parameters, and delete those that depended on the previous values."""
    if values.get("user"):
        # Selecting a user of the dataset deselects the cold-start user.
        values = {"start": None} | values
    for key, value in values.items():
        if (value or "") != get_value(key):
            _clear_dependent_keys(key)
    set_values(**values)


def _clear_dependent_keys(key: str) -> None:
    set_values(**dict.fromkeys(_DEPENDENT_KEYS.get(key, ())))
    if key == "dataset":
        set_values(**dict.fromkeys(_get_state().keys() - _DATASET_INDEPENDENT_KEYS))
    elif key in ("user", "start"):
        clear_edits("user")
    elif key in ("item", "new"):
        clear_edits("item")


def get_edits() -> Edits:
    """The what-if edits in the `edits` parameter; none if it is malformed."""
    try:
        return Edits.from_json(get_value("edits"))
    except WhyRecError:
        return Edits()


def clear_edits(side: Side) -> None:
    """Delete the edits of `side`. The other side's edits apply to the next selection too."""
    edits = get_edits()
    remove = tuple(player for player in edits.remove if player.side != side)
    add = tuple(player for player in edits.add if player.side != side)
    remaining = Edits(remove, add) if side == "user" else replace(edits, remove=remove, add=add)
    set_values(edits=remaining.to_json())


def navigate_to(page: str, **values: str | None) -> None:
    """Apply `select_values(**values)` and open `page`, such as "what_if"."""
    select_values(**values)
    st.switch_page(f"{page}_page.py", query_params=_get_state())


def bind_callback(widget_key: str, value: Any, on_change: Callable[[Any], None]) -> dict[str, Any]:
    """Widget arguments that display `value`, and pass a changed value to `on_change`."""
    st.session_state[widget_key] = value
    return {"key": widget_key, "on_change": lambda: on_change(st.session_state[widget_key])}


def bind_widget(key: str, value: Any, encode: Callable[[Any], str | None] = str) -> dict[str, Any]:
    """Widget arguments that display `value`, and store a changed value in the parameter `key`."""

    def store_value(new_value: Any) -> None:
        select_values(**{key: None if new_value is None else encode(new_value)})

    return bind_callback(f"widget_{key}", value, store_value)


def render_choice(
    widget: Callable[..., Any],
    label: str,
    key: str,
    options: Mapping[str, str],
    default: str | None = None,
    **widget_options: Any,
) -> str:
    """Render a single-choice `widget` of `options` (value → label), and return the value.

    Without a valid value in the parameter `key`, the value is `default`, or the first option.
    """
    default = next(iter(options)) if default is None else default
    value = get_value(key) if get_value(key) in options else default
    binding = bind_widget(key, value)
    widget(label, list(options), format_func=options.get, **binding, **widget_options)
    return value


def render_segments(label: str, key: str, options: Mapping[str, str], **widget_options: Any) -> str:
    """`render_choice` with a segmented control, whose `label` is hidden by default."""
    widget_options = {"required": True, "label_visibility": "collapsed"} | widget_options
    return render_choice(st.segmented_control, label, key, options, **widget_options)


def render_toggle(label: str, key: str, on_value: str = "1", **widget_options: Any) -> bool:
    """Render a toggle that is on while the parameter `key` equals `on_value`."""
    is_on = get_value(key) == on_value
    binding = bind_widget(key, is_on, lambda is_checked: on_value if is_checked else None)
    st.toggle(label, **binding, **widget_options)
    return is_on


def render_tabs(
    options: Mapping[str, str], expert: Collection[str] = ()
) -> tuple[str, DeltaGenerator]:
    """Render tabs, and return the open tab's value and container.

    Args:
        options: value → label.
        expert: The values whose tabs are hidden in the stakeholder view.
    """
    hidden = expert if get_value("view") == ViewMode.STAKEHOLDER.value else ()
    values = [value for value in options if value not in hidden]
    labels = [options[value] for value in values]
    default = options[get_value("tab") if get_value("tab") in values else values[0]]
    # Streamlit treats different labels or a different default as a different widget. A key per
    # widget keeps a click on tabs that were just replaced readable.
    widget_key = f"tabs_{zlib.crc32(repr((labels, default)).encode())}"

    def store_tab() -> None:
        set_values(tab=values[labels.index(st.session_state[widget_key])])

    # The first click after a server restart triggers no callback, so the widget's value wins.
    if "tab_values" in st.session_state:
        st.session_state[widget_key] = default
    st.session_state["tab_values"] = values
    tabs = st.tabs(labels, default=default, key=widget_key, on_change=store_tab)
    if st.session_state[widget_key] != default:
        store_tab()
    index = labels.index(st.session_state[widget_key])
    return values[index], tabs[index]


def render_open_tab(
    tabs: Mapping[str, tuple[str, Callable[[], object]]], expert: Collection[str] = ()
) -> None:
    """`render_tabs` for value → (label, function); calls only the open tab's function."""
    value, container = render_tabs({value: label for value, (label, _) in tabs.items()}, expert)
    with container:
        tabs[value][1]()
