"""Pickers for users, items and attribute values.

Search runs on the server and sends a few matches, so the payload is independent of catalogue size.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import streamlit as st
from cachetools.func import lru_cache

from whyrec.context import RunContext
from whyrec.data.dataset import Dataset, Side
from whyrec.data.names import capitalize_first
from whyrec.data.vocabulary import get_attribute_values
from whyrec.ui import query_state, search, text
from whyrec.ui.search import SearchIndex

MAX_MATCH_BUTTONS = 12
MAX_LISTED_VALUES = 1_000
_EMPTY_LIST = "none"
"""The parameter value of a list that the user emptied, so that its default does not apply."""


@st.fragment
def render_search_popover(
    label: str,
    key: str,
    index: SearchIndex,
    on_select: Callable[[str], None],
    excluded_ids: Collection[str] = (),
    icon: str | None = None,
) -> None:
    """A button that opens a search of `index`, and passes the selected id to `on_select`.

    Typing reruns only this fragment; a selection reruns the page. `key` is unique on the page.
    """
    popover_key, input_key = f"picker_{key}", f"search_{key}"

    def select_match(match: str) -> None:
        st.session_state[popover_key], st.session_state[input_key] = False, ""
        on_select(match)
        st.rerun()

    popover = st.popover(
        text.escape_markdown(label), key=popover_key, on_change="rerun", icon=icon, width="stretch"
    )
    prompt = f"Search {len(index.labels):,}: words or an id"
    query = popover.text_input(
        prompt,
        key=input_key,
        placeholder=prompt,
        label_visibility="collapsed",
        autocomplete="off",
        live="100ms",
    )
    if not (popover.open or query):
        return
    labels = index.find_matches(query or "", MAX_MATCH_BUTTONS + len(excluded_ids))
    matches = [match for match in labels if match not in excluded_ids][:MAX_MATCH_BUTTONS]
    with popover.container(gap=None, key=f"matches_{key}"):
        for match in matches:
            st.button(
                text.escape_markdown(labels[match]),
                key=f"match_{key}_{match}",
                on_click=select_match,
                args=(match,),
                type="tertiary",
                width="stretch",
            )
        if not matches:
            text.render_text("Nothing matches. Try fewer words.", "note")


def render_entity_picker(
    data: Dataset, side: Side, label: str, key: str, current_id: str | None
) -> None:
    """A picker that stores an id in the query parameter `key`. None is the cold-start user."""
    index = search.get_entity_index(data, side)
    with st.container(gap="xxsmall", key=f"pick_{key}"):
        text.render_text(label, "label")
        render_search_popover(
            "You" if current_id is None else index.labels[current_id],
            key,
            index,
            lambda match: query_state.select_values(**{key: match}),
        )


def render_multi_picker(
    label: str,
    key: str,
    index: SearchIndex,
    prompt: str,
    default: Sequence[str] = (),
    limit: int | None = None,
) -> list[str]:
    """A search that appends to a row of removable chips. Returns the selected ids.

    Args:
        label: The text above the picker.
        key: The query parameter that stores the ids.
        index: The options.
        prompt: The text of the button that opens the search.
        default: The ids while the parameter is absent.
        limit: The maximum number of ids.
    """
    requested = list(dict.fromkeys(query_state.get_list(key) or default))
    selected = [option for option in requested if option in index.labels.index][:limit]
    if dropped := [option for option in requested if option not in (*selected, _EMPTY_LIST)]:
        text.render_alert(f"Left out, as unknown here or past the limit: {', '.join(dropped)}.")

    def store_ids(ids: list[str]) -> None:
        empty_value = _EMPTY_LIST if default else None
        query_state.select_values(**{key: query_state.encode_list(ids) or empty_value})

    def add_id(option: str) -> None:
        store_ids([*selected, option])

    with st.container(gap="xxsmall", key=f"several_{key}"):
        text.render_text(label, "label")
        row = st.container(horizontal=True, gap="xsmall", vertical_alignment="center")
    with row.container(width=210):
        if limit is None or len(selected) < limit:
            render_search_popover(prompt, key, index, add_id, selected, ":material/search:")
        else:
            text.render_text(f"{limit} is the most. Remove one to add another.", "note")
    for option in selected:
        row.button(
            text.escape_markdown(index.labels[option]),
            key=f"drop_{key}_{option}",
            on_click=store_ids,
            args=([other for other in selected if other != option],),
            icon=":material/close:",
        )
    return selected


@lru_cache(maxsize=64)
def get_common_values(data: Dataset, side: Side, field: str) -> tuple[list[str], bool]:
    """The most frequent values of `field`, and whether the field is multi-valued."""
    values = get_attribute_values(data, side, field)
    return list(values.value_counts().index[:MAX_LISTED_VALUES]), values.index.has_duplicates


def render_field_picker(
    context: RunContext,
    side: Side,
    field: str,
    values: list[str],
    on_change: Callable[[list[str]], None],
) -> None:
    """A picker of `field`, among the model's vocabulary, that currently holds `values`."""
    vocabulary = context.model.vocabulary.blocks[side, field][1]
    common_values, is_multi_valued = list(vocabulary[:MAX_LISTED_VALUES]), False
    if field in context.data.get_fields(side) and context.model.is_storable:
        common_values, is_multi_valued = get_common_values(context.data, side, field)
    options = list(dict.fromkeys([*values, *(v for v in common_values if v in vocabulary)]))
    label = text.escape_markdown(capitalize_first(context.names.format_field(side, field)))
    key = f"edit_{side}_{field}"
    widget_options: dict[str, Any] = {
        "placeholder": "None",
        "filter_mode": "contains",
        "accept_new_options": len(vocabulary) > len(options),
    }
    if is_multi_valued or len(values) > 1:
        widget_options |= query_state.bind_callback(key, values, on_change)
        st.multiselect(label, options, select_all=False, **widget_options)
        return

    def store_value(value: str | None) -> None:
        on_change([] if value is None else [value])

    widget_options |= query_state.bind_callback(key, next(iter(values), None), store_value)
    st.selectbox(label, options, index=None, **widget_options)


def render_attribute_filter(
    data: Dataset, side: Side, label: str, key: str, default: dict[str, list[str]] | None = None
) -> dict[str, list[str]]:
    """A picker of attribute values. Returns field → values, for the fields with a selection."""
    default_ids = [f"{field}={v}" for field, values in (default or {}).items() for v in values]
    index = search.get_value_index(data, side)
    selected = render_multi_picker(label, key, index, "Add a value", default_ids)
    return group_values(selected, data.get_fields(side))


def group_values(value_ids: Sequence[str], fields: Sequence[str]) -> dict[str, list[str]]:
    """Field → values, from ids of the form "field=value". Either part may contain "="."""
    groups = {}
    for field in fields:
        prefix = f"{field}="
        if values := [key.removeprefix(prefix) for key in value_ids if key.startswith(prefix)]:
            groups[field] = values
    return groups
