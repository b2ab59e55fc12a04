"""The cold-start user ("you"), who is defined by query parameters and shared by all pages.

`likes`, `ratings` and `traits` define the user, and `start=items` selects them. Selecting another
user changes only `start`, so the definition is never lost.
"""

from functools import partial

import numpy as np
import streamlit as st
from cachetools.func import lru_cache

from whyrec.context import RunContext
from whyrec.data.names import capitalize_first
from whyrec.data.vocabulary import Player
from whyrec.explain.edits import Edits, filter_applicable_edits
from whyrec.recommend.cold_start import suggest_starter_items
from whyrec.ui import pickers, query_state, search, text

START_VALUE = "items"
MAX_LIKES = 12
_MAX_RATING_LEVELS = 11


def is_supported(context: RunContext) -> bool:
    return context.model.reads_history or context.model.accepts_unknown


def is_defined() -> bool:
    return bool(query_state.get_value("likes") or query_state.get_value("traits"))


def is_selected(context: RunContext) -> bool:
    return query_state.get_value("start") == START_VALUE and is_supported(context)


def get_edits(context: RunContext) -> Edits:
    """The likes and attribute values that the model of `context` can read."""
    levels, ratings = get_rating_levels(context), _get_ratings()
    liked_items = list(dict.fromkeys(query_state.get_list("likes")))[:MAX_LIKES]
    history = {item: levels.get(ratings.get(item, "")) for item in liked_items}
    edits = Edits.from_arguments(add=_get_traits(context), add_history=history)
    return filter_applicable_edits(context.model, None, None, edits)[0]


def _get_traits(context: RunContext) -> list[Player]:
    groups = pickers.group_values(query_state.get_list("traits"), context.data.get_fields("user"))
    return [Player("user", field, value) for field, values in groups.items() for value in values]


def _get_ratings() -> dict[str, str]:
    return dict(entry.rpartition("=")[::2] for entry in query_state.get_list("ratings"))


def import_linked_edits() -> None:
    """Convert `new=user`, which a link uses for a user that consists of its `edits`.

    An existing definition is preserved, and the edits then stay a what-if on top of it.
    """
    if query_state.get_value("new") != "user":
        return
    query_state.set_values(new=None, start=START_VALUE)
    if is_defined():
        return
    edits = query_state.get_edits()
    traits = [f"{field}={value}" for side, field, value in edits.add if side == "user"]
    ratings = [f"{item}={rating:g}" for item, rating in edits.add_history if rating is not None]
    query_state.set_values(
        traits=query_state.encode_list(traits),
        likes=query_state.encode_list(item for item, _ in edits.add_history),
        ratings=query_state.encode_list(ratings),
    )
    query_state.clear_edits("user")


def add_like(item: str) -> None:
    liked_items = dict.fromkeys([*query_state.get_list("likes"), item])
    query_state.select_values(likes=query_state.encode_list(liked_items))


@lru_cache(maxsize=4)
def get_rating_levels(context: RunContext) -> dict[str, float]:
    """Parameter text → rating, in descending order; empty if the model ignores ratings."""
    if not context.model.reads_ratings:
        return {}
    ratings = np.sort(context.data.interactions["rating"].dropna().unique())[::-1]
    positions = np.linspace(0, len(ratings) - 1, min(len(ratings), _MAX_RATING_LEVELS))
    return {f"{level:g}": float(level) for level in ratings[positions.round().astype(int)]}


def list_labels(context: RunContext, edits: Edits) -> list[str]:
    """A label for each like and attribute value in `edits`."""
    names, labels = context.names, []
    for item, rating in edits.add_history:
        title = names.format_entity("item", item)
        is_rated = rating is not None
        labels.append(names.format_interaction(title, rating) if is_rated else f"Likes {title}")
    return labels + [names.format_player(player) for player in edits.add]


def render_likes_picker(context: RunContext) -> None:
    """The picker of liked items, with a rating for each if the model reads ratings."""
    if not context.model.reads_history:
        text.render_info("This model reads no past records, so it cannot start from items.")
        return
    plural, index = context.names.get_plural("item"), search.get_entity_index(context.data, "item")
    label = f"A few {plural} that you like"
    liked_items = pickers.render_multi_picker(
        label, "likes", index, f"Search {plural}", limit=MAX_LIKES
    )
    usable_items = dict(get_edits(context).add_history)
    for item in (item for item in liked_items if item not in usable_items):
        title = context.names.format_entity("item", item)
        text.render_info(f"The model has learned nothing from “{title}”, so it is left out.")
    if not liked_items:
        _render_starter_buttons(context)
    elif get_rating_levels(context):
        with st.container(horizontal=True, gap="xsmall"):
            for item in liked_items:
                _render_rating_picker(context, item)


def _render_rating_picker(context: RunContext, item: str) -> None:
    levels, ratings = get_rating_levels(context), _get_ratings()

    def store_rating(level: str) -> None:
        new_ratings = ratings | {item: level}
        rated_items = (key for key in query_state.get_list("likes") if key in new_ratings)
        entries = (f"{key}={new_ratings[key]}" for key in rated_items)
        query_state.select_values(ratings=query_state.encode_list(entries))

    current_level = ratings[item] if ratings.get(item) in levels else next(iter(levels))
    st.selectbox(
        text.escape_markdown(context.names.format_entity("item", item)),
        list(levels),
        format_func=lambda level: capitalize_first(context.names.format_rating(levels[level])),
        width=230,
        **query_state.bind_callback(f"rating_{item}", current_level, store_rating),
    )


def _render_starter_buttons(context: RunContext) -> None:
    text.render_text("Search above, or begin with one of these. The list follows each one.", "note")
    with st.container(horizontal=True, gap="xsmall"):
        for item in suggest_starter_items(context):
            st.button(
                text.escape_markdown(context.names.format_entity("item", item)),
                key=f"suggested_{item}",
                on_click=add_like,
                args=(item,),
                icon=":material/add:",
            )


def render_trait_pickers(context: RunContext) -> None:
    """A picker for each user field that the model reads."""
    traits = _get_traits(context)

    def store_values(field: str, values: list[str]) -> None:
        other_traits = [f"{trait.field}={trait.value}" for trait in traits if trait.field != field]
        new_traits = [f"{field}={value}" for value in values]
        query_state.select_values(traits=query_state.encode_list(other_traits + new_traits))

    for field in context.get_fields("user"):
        values = [trait.value for trait in traits if trait.field == field]
        pickers.render_field_picker(context, "user", field, values, partial(store_values, field))
