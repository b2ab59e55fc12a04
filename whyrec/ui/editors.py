"""Widgets that edit a pair. Each stores the changed edits in the `edits` query parameter."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import streamlit as st

from whyrec.data.dataset import ID, Side
from whyrec.data.names import capitalize_first
from whyrec.data.vocabulary import Player
from whyrec.explain.edits import Edits, resolve_rating
from whyrec.explain.explainer import PairExplainer
from whyrec.explain.interest_profile import build_interest_profile
from whyrec.ui import cold_start_user, pickers, query_state, search, text


@dataclass(frozen=True)
class PairEditor:
    """`after` is `before` with the what-if `edits` applied."""

    before: PairExplainer
    after: PairExplainer

    @property
    def edits(self) -> Edits:
        return self.after.edits.subtract(self.before.edits)

    def _store_edits(self, **changes: tuple) -> None:
        query_state.set_values(edits=replace(self.edits, **changes).to_json())

    def _store_field(self, side: Side, field: str, original: list[str], values: list[str]) -> None:
        """Replace the edits of `field` by those that turn `original` into `values`."""
        remove = [player for player in self.edits.remove if player[:2] != (side, field)]
        add = [player for player in self.edits.add if player[:2] != (side, field)]
        remove += [Player(side, field, value) for value in original if value not in values]
        add += [Player(side, field, value) for value in values if value not in original]
        self._store_edits(remove=tuple(remove), add=tuple(add))

    def render_attributes(self, side: Side) -> None:
        context = self.after.context
        attribute_fields = context.model.vocabulary.attribute_fields
        fields = [field for field_side, field in attribute_fields if field_side == side]
        for field in fields:
            on_change = partial(
                self._store_field, side, field, _get_values(self.before, side, field)
            )
            values = _get_values(self.after, side, field)
            pickers.render_field_picker(context, side, field, values, on_change)
        if not fields:
            text.render_text("This model reads no attributes on this side.", "note")
        if side == "item" or not context.model.reads_history:
            self._render_id_toggle(side)

    def _render_id_toggle(self, side: Side) -> bool:
        """Return whether the id player of `side` is present."""
        context = self.after.context
        entity_id = self.before.user if side == "user" else self.before.item
        is_present = all(player[:2] != (side, ID) for player in self.edits.remove)
        if entity_id is not None and context.model.reads_id(side) and context.model.accepts_unknown:

            def store_presence(is_on: bool) -> None:
                self._store_field(side, ID, [entity_id], [entity_id] if is_on else [])

            label = text.escape_markdown(f"Use the {context.names.format_field(side, ID)}")
            binding = query_state.bind_callback(f"edit_{side}_{ID}", is_present, store_presence)
            st.toggle(label, **binding)
        return is_present

    def render_history(self) -> None:
        if self._render_id_toggle("user") and len(self.before.history_effects):
            if self.before.user is not None:
                self._render_removed_interests()
            self._render_removed_records()
        self._render_added_records()

    def _render_removed_interests(self) -> None:
        removed_interests = self.edits.remove_interests
        profile = build_interest_profile(self.before.context, self.before.user, self.before.edits)
        counts = profile.loc[profile["record_count"] > 0, ["interest", "record_count"]].to_numpy()
        labels = {label: f"{capitalize_first(label)} ({count:,})" for label, count in counts}
        pickers.render_search_popover(
            "Drop an interest",
            "interest",
            search.SearchIndex(labels),
            lambda label: self._store_edits(remove_interests=(*removed_interests, label)),
            removed_interests,
            ":material/remove:",
        )
        for label in removed_interests:
            remaining_interests = tuple(other for other in removed_interests if other != label)
            undo = partial(self._store_edits, remove_interests=remaining_interests)
            _render_undo_row(f"Dropped: {label}", f"interest_{label}", undo)

    def _render_removed_records(self) -> None:
        names, removed_items = self.before.context.names, self.edits.remove_history
        records = self.before.history_effects[["item_id", "name", "rating"]].to_numpy()
        labels = {item: names.format_interaction(name, rating) for item, name, rating in records}
        pickers.render_search_popover(
            "Forget a record",
            "forget",
            search.SearchIndex(labels),
            lambda item: self._store_edits(remove_history=(*removed_items, item)),
            removed_items,
            ":material/remove:",
        )
        note = f"There are {len(records):,}. Those that matter most here are listed first."
        text.render_text(note, "note")
        for item in removed_items:
            remaining_items = tuple(other for other in removed_items if other != item)
            undo = partial(self._store_edits, remove_history=remaining_items)
            _render_undo_row(
                f"Forgotten: {names.format_entity('item', item)}", f"forget_{item}", undo
            )

    def _render_added_records(self) -> None:
        context, ratings = self.after.context, dict(self.edits.add_history)

        def store_record(item: str, rating: float | None = None) -> None:
            self._store_edits(add_history=tuple((ratings | {item: rating}).items()))

        # The target item is excluded, since a pair's own interaction never affects its score.
        excluded_ids = [*dict(self.after.edits.add_history), self.after.item or ""]
        index = search.get_entity_index(context.data, "item")
        pickers.render_search_popover(
            "Add a record", "remember", index, store_record, excluded_ids, ":material/add:"
        )
        for item, rating in ratings.items():
            remaining_records = tuple(record for record in ratings.items() if record[0] != item)
            undo = partial(self._store_edits, add_history=remaining_records)
            title = context.names.format_entity("item", item)
            _render_undo_row(f"Added: {title}", f"remember_{item}", undo)
            if levels := cold_start_user.get_rating_levels(context):
                value = resolve_rating(context.model, rating)
                on_change = partial(store_record, item)
                st.selectbox(
                    "As",
                    sorted({value, *levels.values()}, reverse=True),
                    format_func=lambda level: capitalize_first(context.names.format_rating(level)),
                    label_visibility="collapsed",
                    **query_state.bind_callback(f"edit_rating_{item}", value, on_change),
                )


def _get_values(explainer: PairExplainer, side: Side, field: str) -> list[str]:
    """The known values of `field`; the placeholder player of an empty field has no token."""
    players = zip(explainer.players, explainer.tokens, strict=True)
    return [player.value for player, token in players if token and player[:2] == (side, field)]


def _render_undo_row(label: str, key: str, undo: Callable[[], None]) -> None:
    with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
        text.render_text(label, "note")
        st.button("Undo", key=f"undo_{key}", on_click=undo, type="tertiary")
