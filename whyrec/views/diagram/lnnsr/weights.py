"""Each LNNSR module's weights for one pair."""

import numpy as np

from whyrec.data.dataset import SIDES
from whyrec.data.names import capitalize_first
from whyrec.views.diagram.elements import (
    Box,
    Element,
    compute_colour_limit,
    create_control,
    create_group,
    create_rect,
    create_text,
    create_vector,
    format_number,
)
from whyrec.views.diagram.frame import HEIGHT, WIDTH, Diagram, Scene
from whyrec.views.diagram.lnnsr.overview import create_row_control, create_share_slider
from whyrec.views.diagram.lnnsr.rows import RowSelector, format_weight
from whyrec.views.diagram.matrices import (
    Label,
    create_dimension_card,
    create_row_labels,
    select_dimensions,
)

_MAX_ROW_COUNT, _MAX_FIELD_COUNT = 14, 20
_TOP = 46


def build_attention_scene(diagram: Diagram, selector: RowSelector, module: str) -> Scene:
    """Each side's rows as bars; for the module `inputs`, as their embeddings."""
    is_history, marks = module == "history_attention", []
    list_rows = selector.list_history_rows if is_history else selector.list_attribute_rows
    for x, side in zip((0, WIDTH / 2), SIDES, strict=True):
        rows = list_rows(side, _MAX_ROW_COUNT)
        title = f"The {diagram.names.get_noun(side)}'s {'history' if is_history else 'attributes'}"
        marks.append(create_text("title", x + 220, _TOP - 20, title if rows else f"{title}: none"))
        pitch = min(38, (HEIGHT - _TOP - 12) / max(1, len(rows)))
        labels = [Label(row.key, side, row.label) for row in rows]
        marks += create_row_labels(Box(x + 8, _TOP, 210, pitch * len(rows)), labels)
        # A remainder that dwarfs the other rows is clipped.
        limit = max((row.weight for row in rows if not row.key.endswith("rest")), default=0) or 1
        for index, row in enumerate(rows):
            box = Box(x + 220, _TOP + index * pitch, 255, pitch)
            bar = Box(box.x, box.y + 0.18 * pitch, 255, 0.64 * pitch)
            if module == "inputs":
                marks.append(create_vector(side, bar, row.vector, compute_colour_limit(row.vector)))
                continue
            bar = bar._replace(width=max(1, 120 * min(1, row.weight / limit)))
            text = format_weight(row.weight) if row.weight or not row.edge else "muted"
            children = [
                create_rect(
                    "fill attention", bar, 3, fill_opacity=0.85 if row.weight <= limit else 0.3
                ),
                create_text(
                    "strong", bar.right + 6, box.center_y, text, data_name=f"weight/{row.key}"
                ),
                create_text("end small faint", box.right + 8, box.center_y, row.note),
                create_rect("target", box._replace(x=box.x - 3, width=270), 5),
            ]
            control = create_row_control(diagram, row, f"band/{row.key}", tab_stop=False)
            marks.append(create_group("cell", children, **control))
    caption = "Each side shares out 100% among its attributes. Click a bar to mute that attribute."
    if module == "inputs":
        caption = "Each value is a list of learned numbers: colour is positive, and grey negative."
    elif is_history:
        caption = (
            "The weights add up to less than 100%, so that a short history says less. "
            * bool(selector.inspector.model.settings.shrinkage)
            + f"Other {diagram.names.get_plural('user')} are shown only in groups. Click a past "
            f"{diagram.names.get_noun('item')} to mute it."
        )
    return Scene(marks, caption)


def build_granularity_scene(diagram: Diagram, selector: RowSelector) -> Scene:
    table, fields = (
        selector.original.granularity,
        selector.inspector.model.vocabulary.attribute_fields,
    )
    if table.empty:
        return Scene([], "This run reads no attributes, so there is nothing to blur.")
    indices = sorted(table["share"].nlargest(_MAX_FIELD_COUNT).index)
    pitch = min(38, (HEIGHT - _TOP - 12) / len(indices))
    labels = [
        Label(
            f"field-{index}",
            fields[index][0],
            capitalize_first(diagram.names.format_qualified_field(*fields[index])),
        )
        for index in indices
    ]
    marks = create_row_labels(Box(20, _TOP, 210, pitch * len(indices)), labels)
    headings = {
        240: "Share of the granularity",
        610: "As trained",
        720: "How far blur there moves the output",
    }
    marks += [create_text("title", x, _TOP - 20, heading) for x, heading in headings.items()]
    limit = table["sensitivity"].max() or 1
    for position, index in enumerate(indices):
        y, field = _TOP + (position + 0.5) * pitch, table.loc[index]
        bar = Box(720, y - 5, max(1, 190 * field["sensitivity"] / limit), 10)
        marks += [
            create_share_slider(diagram, selector, index, Box(234, y - 9, 340, 18)),
            create_text("", 610, y, f"{field['share']:.0%}"),
            create_rect("fill neutral", bar, 3, fill_opacity=0.6),
            create_text("small", bar.right + 6, y, format_number(field["sensitivity"], 3)),
        ]
    caption = (
        "A field's share sharpens the attention on it, and widens its blur. Drag one, and the "
        "others share the rest. A large share means that blur there does little harm."
    )
    if len(indices) < len(fields):
        caption += f" The {len(indices)} largest of {len(fields)} are drawn."
    return Scene(marks, caption)


def build_vectors_scene(diagram: Diagram, selector: RowSelector) -> Scene:
    """The two vectors and their product, with the items at the ends of each dimension."""
    inspector, names = selector.inspector, diagram.names
    user, item = (values.vector for values in inspector.sides.values())
    products = user * item * float(inspector.model.scale)
    dimensions, marks = select_dimensions(products), []
    rows = [
        (f"The {names.get_noun('user')}'s vector", "user", user),
        (f"The {names.get_noun('item')}'s vector", "item", item),
        ("Multiplied", "positive", products),
    ]
    boxes = [Box(196, 40 + 78 * index, WIDTH - 256, 64) for index in range(len(rows))]
    for (label, colour, vector), box in zip(rows, boxes, strict=True):
        marks.append(create_text("end title", box.x - 14, box.center_y, label, 180))
        marks.append(create_vector(colour, box, vector[dimensions], compute_colour_limit(vector)))
    width, largest = boxes[0].width / len(dimensions), int(np.abs(products).argmax())
    for column, dimension in enumerate(dimensions.tolist()):
        key, box = f"dimension-{dimension + 1}", Box(196 + column * width, 34, width, 232)
        details: list[Element] = [
            create_text(
                "", row_box.right + 10, row_box.center_y, format_number(vector[dimension], 3)
            )
            for (*_, vector), row_box in zip(rows, boxes, strict=True)
        ]
        details += [create_rect("spotlight", box, 3)]
        details += create_dimension_card(names, inspector.loading_items, dimension, 310)
        control = create_control(key, f"Dimension {dimension + 1}", tab_stop=dimension == largest)
        control["aria_label"] = control.pop("data_tip")
        marks.append(create_group("", [create_rect("target", box)], data_trace=key, **control))
        marks.append(
            create_group("latent default" if dimension == largest else "latent", details, [key])
        )
    return Scene(
        marks,
        "Green raises the score and orange lowers it. Point at a dimension to see its items.",
    )
