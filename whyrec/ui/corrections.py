"""A widget for each option of `Columns`, bound to a DatasetDraft."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from whyrec.data.dataset import SIDES, Side
from whyrec.ingest.assembly import SourceTables
from whyrec.ingest.columns import COLUMN_ROLES, NO_COLUMN, Columns, rename_options
from whyrec.ingest.draft import DatasetDraft
from whyrec.ingest.redaction import HASH_PREFIX
from whyrec.ui import query_state, text

OPTION_LABELS = {
    "user": "User id",
    "item": "Item id",
    "rating": "Rating",
    "label": "Label (0 or 1)",
    "timestamp": "Time",
    "split": "Split",
    "time_of_day": "Time of day",
    "event": "Event",
    "quantity": "Quantity",
    "events": "Events that count",
    "where": "Keep only rows where",
    "rating_scale": "Rating scale",
    "liked": "A positive is a rating from",
    "every_row_positive": "Count every row as a positive",
    "frequency_as_rating": "Use how often, or how much, as the rating",
    "drop_users": "Users to leave out",
    "roles": "It holds",
    "header_rows": "Header row",
    "sides": "Further columns",
    "encoding": "Encoding",
    "encodings": "Encoding",
    "separator": "Separator",
    "decimal": "Decimal mark",
    "day_first": "Dates",
    "year_first": "Dates",
    "user_key": "Id of the user sheet",
    "item_key": "Id of the item sheet",
    "user_name": "User's display name",
    "item_name": "Item's display name",
}
MATRIX_LABELS = {
    "users-by-items": "ratings, a row per user",
    "items-by-users": "ratings, a row per item",
}
_KIND_LABELS = {
    "category": "a category",
    "several": "several values",
    "number": "a number, in bins",
    "words": "words",
    "ignore": "left out",
}
_OWNER_LABELS = {"user": "the user", "item": "the item", "neither": "neither"}
_SEPARATOR_LABELS = {
    "": "Detected",
    ",": "Comma",
    ";": "Semicolon",
    "\t": "Tab",
    "|": "Bar",
    " ": "Space",
}
_DECIMAL_LABELS = {"": "Detected", ".": "A point: 1,234.5", ",": "A comma: 1.234,5"}
_DATE_LABELS = {"": "Detected", "day": "Day first", "month": "Month first", "year": "Year first"}
_CELLS_PER_ROW = 5


def rename_options_as_labels(message: str) -> str:
    """Replace each option name in `message` with the label of its widget."""
    renamed = rename_options(message, lambda option: f"“{OPTION_LABELS.get(option, option)}”")
    for role, label in MATRIX_LABELS.items():
        renamed = renamed.replace(repr(role), f"“{label}”")
    return renamed.replace("“Dates” or “Dates”", "“Dates”")


def bind_attribute(draft: DatasetDraft, attribute: str) -> dict[str, Any]:
    """Return the widget arguments that synchronize it with an attribute of `draft`."""
    return _bind(draft, attribute, getattr(draft, attribute), partial(setattr, draft, attribute))


def render_select(
    draft: DatasetDraft,
    option: str,
    labels: Mapping[Any, str],
    value: Any,
    entry: str | None = None,
    label: str = "",
    **widget_options: Any,
) -> None:
    """`entry` is the file or column name, for an option that is a mapping."""
    label = text.escape_markdown(label or OPTION_LABELS[option])
    binding = _bind_option(draft, option, value, entry)
    st.selectbox(label, labels, format_func=labels.__getitem__, **binding, **widget_options)


def render_header_row_input(draft: DatasetDraft, file: str, detected_row: int | None) -> None:
    row = draft.options.header_rows.get(file, detected_row)
    binding = _bind_option(draft, "header_rows", row, file)
    tooltip = "The number of the row that names the columns, or 0 if none does."
    st.number_input(OPTION_LABELS["header_rows"], 0, value=None, help=tooltip, width=110, **binding)


def render_encoding_input(draft: DatasetDraft, file: str, current_encoding: str) -> None:
    binding = _bind_option(draft, "encodings", draft.options.encodings.get(file, ""), file)
    st.text_input(OPTION_LABELS["encodings"], placeholder=current_encoding, width=140, **binding)


def render_format_controls(
    draft: DatasetDraft, error_message: str = "", is_single_table: bool = False
) -> None:
    """Render the file format options, expanded if one is set or named in `error_message`."""
    options = draft.options
    is_named = re.search("`(encoding|separator|decimal|day_first)`", error_message)
    is_set = options.encoding or options.separator or options.decimal or options.date_order
    is_expanded = bool(is_named or is_set or is_single_table)

    def set_date_order(order: str) -> None:
        day_first = {"day": True, "month": False}.get(order)
        draft.set_options(day_first=day_first, year_first=order == "year" or None)

    with st.expander("If text, numbers or dates look wrong", expanded=is_expanded):
        cells = st.columns(4)
        binding = _bind_option(draft, "encoding", options.encoding or "")
        placeholder = "Detected; or such as cp1252"
        cells[0].text_input(OPTION_LABELS["encoding"], placeholder=placeholder, **binding)
        with cells[1]:
            render_select(draft, "separator", _SEPARATOR_LABELS, options.separator or "")
        with cells[2]:
            render_select(draft, "decimal", _DECIMAL_LABELS, options.decimal or "")
        if not is_single_table:
            binding = _bind(draft, "dates", options.date_order or "", set_date_order)
            cells[3].selectbox(
                "Dates", _DATE_LABELS, format_func=_DATE_LABELS.__getitem__, **binding
            )


def render_column_controls(draft: DatasetDraft) -> None:
    with st.spinner("Looking at the columns…"):
        sources, inferred = draft.assemble_tables(), draft.infer_options()
    text.render_text("Are these the right columns?", "heading")
    for role, cell in zip(COLUMN_ROLES, _generate_cells(), strict=False):
        # An id may be a column of that side's table, such as a customer's id across accounts.
        tables = [t for side in SIDES if side == role for t in sources.feature_tables.get(side, [])]
        labels = _label_columns(
            [c for table in (sources.interactions, *tables) for c in table.columns]
        )
        with cell:
            render_select(draft, role, labels, getattr(inferred, role) or NO_COLUMN)
    _render_row_filters(draft, sources, inferred)
    _render_rating_controls(draft, inferred)
    if inferred.sides:
        with st.expander(OPTION_LABELS["sides"], expanded=True):
            for (column, side), cell in zip(
                inferred.sides.items(), _generate_cells(), strict=False
            ):
                with cell:
                    render_select(
                        draft, "sides", _OWNER_LABELS, side, column, f"{column} describes"
                    )
    for side in SIDES:
        _render_attribute_controls(draft, side, sources, inferred)


def _bind(
    draft: DatasetDraft, name: str, value: Any, on_change: Callable[[Any], None]
) -> dict[str, Any]:
    return query_state.bind_callback(f"{draft.source}_{name}", value, on_change)


def _bind_option(
    draft: DatasetDraft, option: str, value: Any, entry: str | None = None
) -> dict[str, Any]:
    """Store an option only when the user changes it, so that the others are still inferred."""

    def store_value(new_value: Any) -> None:
        if entry is not None:
            entries = getattr(draft.options, option) | {entry: new_value}
            new_value = {key: value for key, value in entries.items() if value not in (None, "")}
        elif option in ("encoding", "separator", "decimal"):
            new_value = new_value or None
        changes: dict[str, Any] = {"events": None} if option == "event" else {}
        if option in ("rating", "label") and new_value:
            changes = {"rating": NO_COLUMN, "label": NO_COLUMN, "liked": None}
        draft.set_options(**changes | {option: new_value})

    return _bind(draft, f"{option}_{entry}", value, store_value)


def _label_columns(columns: list[str]) -> dict[str, str]:
    return {NO_COLUMN: "(none)"} | {column: column for column in columns}


def _generate_cells() -> Iterator[DeltaGenerator]:
    """Yield grid cells row by row, so that a tall cell does not misalign later rows."""
    while True:
        yield from st.columns(_CELLS_PER_ROW)


def _render_row_filters(draft: DatasetDraft, sources: SourceTables, inferred: Columns) -> None:
    cells = iter(st.columns(3 if inferred.event else 2))
    if inferred.event:
        counts = sources.interactions.cells[inferred.event].value_counts().head(100)
        selected = [event for event in inferred.events or () if event in counts.index]
        next(cells).multiselect(
            OPTION_LABELS["events"],
            counts.index.tolist(),
            format_func=lambda event: f"{event[:40] or '(empty)'} ({counts[event]:,})",
            placeholder="Choose an event",
            **_bind_option(draft, "events", selected),
        )
    for option, hint in (("where", "Type one, such as price>0"), ("drop_users", "Type an id")):
        label, values = OPTION_LABELS[option], list(getattr(inferred, option) or ())
        binding = _bind_option(draft, option, values)
        next(cells).multiselect(
            label,
            values,
            format_func=_format_entry,
            accept_new_options=True,
            placeholder=hint,
            **binding,
        )


def _format_entry(entry: str) -> str:
    return f"removed earlier ({entry[-4:]})" if entry.startswith(HASH_PREFIX) else entry


def _render_rating_controls(draft: DatasetDraft, inferred: Columns) -> None:
    def set_scale(scale_text: str) -> None:
        """Parse `1 to 5` or `1-5`. Any other text clears the option."""
        numbers = re.findall(r"(?<![\d.,])-?\d+(?:[.,]\d+)?", scale_text)
        bounds = sorted({float(number.replace(",", ".")) for number in numbers})
        draft.set_options(rating_scale=bounds if len(bounds) == 2 else None)

    def render_checkbox(option: str, tooltip: str | None = None) -> None:
        binding = _bind_option(draft, option, bool(getattr(inferred, option)))
        st.checkbox(OPTION_LABELS[option], help=tooltip, **binding)

    with st.container(horizontal=True, vertical_alignment="bottom"):
        if inferred.rating:
            scale = " to ".join(f"{bound:g}" for bound in inferred.rating_scale or ())
            st.text_input(
                OPTION_LABELS["rating_scale"],
                placeholder="Such as 1 to 5",
                help="Ratings outside it count as missing.",
                width=160,
                **_bind(draft, "scale", scale, set_scale),
            )
        if inferred.liked is not None:
            binding = _bind_option(draft, "liked", float(inferred.liked))
            st.number_input(OPTION_LABELS["liked"], step=0.5, format="%g", width=200, **binding)
            render_checkbox("every_row_positive")
        if inferred.frequency_as_rating or not (inferred.label or inferred.rating):
            tooltip = "Once, twice, 3–4, 5–9, or 10 and more times become the ratings 1 to 5."
            render_checkbox("frequency_as_rating", tooltip)


def _render_attribute_controls(
    draft: DatasetDraft, side: Side, sources: SourceTables, inferred: Columns
) -> None:
    table_columns = [c for table in sources.feature_tables.get(side, []) for c in table.columns]
    log_columns = [column for column, owner in inferred.sides.items() if owner == side]
    if not table_columns and not log_columns:
        return
    key, name = inferred.get_key_column(side), inferred.get_name_column(side)
    with st.expander(f"The {side}s' columns", expanded=True):
        cells = _generate_cells()
        if table_columns:
            with next(cells):
                render_select(draft, f"{side}_key", _label_columns(table_columns), key or NO_COLUMN)
        with next(cells):
            labels = _label_columns([*filter(None, [name]), *table_columns, *log_columns])
            render_select(draft, f"{side}_name", labels, name or NO_COLUMN)
        for column, kind in inferred.get_kinds(side).items():
            with next(cells):
                render_select(draft, f"{side}_kinds", _KIND_LABELS, kind, column, f"{column} is")
