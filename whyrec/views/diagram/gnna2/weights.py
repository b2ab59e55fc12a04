"""Each GNN-A² module's weights for one pair, as labelled matrices."""

import numpy as np

from whyrec.data.dataset import SIDES, Side
from whyrec.views.charts.style import format_signed
from whyrec.views.diagram.elements import (
    Box,
    Element,
    compute_colour_limit,
    create_cell,
    create_control,
    create_group,
    create_rect,
    create_text,
    format_number,
    get_sign_class,
)
from whyrec.views.diagram.frame import HEIGHT, WIDTH, Scene
from whyrec.views.diagram.gnna2.nodes import NodeSelector
from whyrec.views.diagram.matrices import (
    create_dimension_card,
    create_dimension_table,
    create_matrix,
    create_row_labels,
    select_dimensions,
)
from whyrec.views.diagram.state import create_toggle

_MAX_MATRIX_NODES, _MAX_TABLE_ROWS = 10, 18
_MATRIX_TOP, _MATRIX_HEIGHT, _MAX_CELL_SIZE = 42, 305, 46
_LABEL_WIDTH = 170


def _create_edge_matrix(
    selector: NodeSelector, box: Box, title: str, kind: str, sides: tuple[Side, Side], module: str
) -> list[Element]:
    """`kind` is `self_attention`, `cosine`, or `user` or `item` for that side's fusion weights."""
    row_indices, column_indices = (selector.select_nodes(side, _MAX_MATRIX_NODES) for side in sides)
    row_values, column_values = (selector.sides[side] for side in sides)
    rows = selector.create_labels(sides[0], row_indices, module)
    columns = selector.create_labels(sides[1], column_indices, module)

    def create_entry(row: int, column: int, cell: Box) -> Element:
        first, second = rows[row].text, columns[column].text
        index = row_indices[row], column_indices[column]
        colour = "attention"
        if kind == "self_attention":
            weight = float(row_values.edge_weights[index])
            text, intensity = f"{weight:.2f}", max(0.0, weight - 1)
            tip = (
                f"“{first}” and “{second}”: a cosine of {format_number(row_values.cosine[index])} "
                f"gives the weight {text}."
            )
        elif kind == "cosine":
            cosine, weight = selector.inspector.cosine[index], float(row_values.fusion[index])
            text, intensity = format_number(cosine), abs(cosine)
            colour = "attention" if cosine >= 0 else "neutral"
            tip = f"“{first}” and “{second}” have a cosine of {text}."
        else:
            weight = float((row_values.fusion if kind == "user" else column_values.fusion.T)[index])
            text, intensity = f"{weight:.0%}", weight**0.8
            colour = "item" if kind == "user" else "user"
            target, source = (first, second) if kind == "user" else (second, first)
            tip = f"“{target}” takes {text} of its mix from “{source}”."
        name = f"{kind}/{rows[row].key}/{columns[column].key}"
        nodes = row_values.nodes[index[0]], column_values.nodes[index[1]]
        control = selector.create_edge_control(*nodes, weight, tip, name)
        if not weight and kind != "cosine":
            colour, intensity, text = "negative", 0.3, "✕"
        return create_cell(cell, colour, intensity, text, name, **control)

    return create_matrix(box, title, len(rows), columns, create_entry)


def _count_drawn(selector: NodeSelector) -> list[int]:
    return [min(selector.count_nodes(side), _MAX_MATRIX_NODES) for side in SIDES]


def build_self_attention_scene(selector: NodeSelector) -> Scene:
    counts, marks = _count_drawn(selector), []
    size = min(_MAX_CELL_SIZE, (WIDTH - 2 * _LABEL_WIDTH - 40) / max(1, sum(counts)))
    height = min(size, _MATRIX_HEIGHT / max(1, *counts))
    x = (WIDTH - 2 * _LABEL_WIDTH - 20 - size * sum(counts)) / 2
    for side, count in zip(SIDES, counts, strict=True):
        labels = selector.create_labels(side, selector.select_nodes(side, count), "self_attention")
        box = Box(x + _LABEL_WIDTH, _MATRIX_TOP, size * count, height * count)
        title = f"Within the {selector.diagram.names.get_noun(side)}"
        marks += create_row_labels(box._replace(x=x, width=_LABEL_WIDTH), labels)
        marks += _create_edge_matrix(
            selector, box, title, "self_attention", (side, side), "self_attention"
        )
        x = box.right + 10
    caption = "Each edge's weight is 1 + α, from 1 to 2. Click a cell to mute that edge."
    return Scene(marks, caption + selector.describe_selection(sum(counts)))


def build_fusion_scene(selector: NodeSelector) -> Scene:
    user_count, item_count = _count_drawn(selector)
    user, item = map(selector.diagram.names.get_noun, SIDES)
    width = min(_MAX_CELL_SIZE * max(item_count, 1), 246)
    height = min(_MAX_CELL_SIZE * user_count, _MATRIX_HEIGHT)
    labels = selector.create_labels("user", selector.select_nodes("user", user_count), "fusion")
    marks = create_row_labels(Box(4, _MATRIX_TOP, _LABEL_WIDTH, height), labels)
    titles = {
        "cosine": "How alike: the cosine",
        "user": f"What the {user} takes: rows add to 100%",
        "item": f"What the {item} takes: columns add to 100%",
    }
    for index, (kind, title) in enumerate(titles.items()):
        box = Box(_LABEL_WIDTH + 6 + 268 * index, _MATRIX_TOP, width, height)
        marks += _create_edge_matrix(selector, box, title, kind, SIDES, "fusion")
    caption = "A softmax turns the cosines into shares, both ways. Click a cell to mute its edge."
    return Scene(marks, caption + selector.describe_selection(user_count + item_count))


def build_match_scene(selector: NodeSelector) -> Scene:
    user_count, item_count = _count_drawn(selector)
    indices = [selector.select_nodes(side, _MAX_MATRIX_NODES) for side in SIDES]
    rows = selector.create_labels("user", indices[0], "match")
    columns = selector.create_labels("item", indices[1], "match")
    table, unit = selector.inspector.match_table[np.ix_(*indices)], selector.diagram.scale.unit
    limit = np.abs(table).max(initial=0) or 1

    def create_entry(row: int, column: int, cell: Box) -> Element:
        value, name = table[row, column], f"match/{rows[row].key}/{columns[column].key}"
        tip = (
            f"“{rows[row].text}” × “{columns[column].text}” adds {format_signed(value, 3)} {unit}."
        )
        control = create_control(name, tip, tab_stop=False)
        intensity = (abs(value) / limit) ** 0.6
        return create_cell(
            cell, get_sign_class(value), intensity, format_signed(value), name, **control
        )

    width = min(64 * item_count, 640)
    height = min(_MAX_CELL_SIZE * user_count, _MATRIX_HEIGHT)
    box = Box((WIDTH - width) / 2 + 70, _MATRIX_TOP, width, height)
    marks = create_row_labels(box._replace(x=box.x - 230, width=228), rows)
    marks += create_matrix(box, f"Dot products, in {unit}", user_count, columns, create_entry)
    caption = (
        "Each cell is one updated node times another. The whole table is added into the score."
    )
    return Scene(marks, caption + selector.describe_selection(user_count + item_count))


def build_dimension_scene(selector: NodeSelector, module: str) -> Scene:
    """The embeddings, the gates or the updated vectors, as nodes × dimensions."""
    inspector, unit = selector.inspector, selector.diagram.scale.unit
    is_gate = module == "broad_attention"
    attribute = {"graphs": "embedding", "update": "updated"}.get(module, "gate")
    labels, tables = [], []
    for side, count in selector.split_limit(_MAX_TABLE_ROWS).items():
        indices = selector.select_nodes(side, count)
        labels += selector.create_labels(side, indices, module)
        tables.append(getattr(selector.sides[side], attribute)[indices])
    values = np.concatenate(tables)
    user, item = (side.updated.sum(0) for side in selector.sides.values())
    effects = inspector.gate_effects if is_gate else user * item * float(inspector.model.scale)
    dimensions = select_dimensions(effects)
    box = Box(196, 78, WIDTH - 212, min(30 * len(labels), HEIGHT - 176))
    if is_gate:
        marks = create_dimension_table(box, labels, values, 1, dimensions, is_gate=True)
    else:
        marks = create_dimension_table(
            box, labels, values, compute_colour_limit(values), dimensions
        )
    heading = "What its gate adds" if is_gate else "What it adds to the score"
    marks.append(create_text("end faint", box.x - 14, 40, heading))
    width, limit = box.width / len(dimensions), np.abs(effects).max() or 1
    largest = int(np.abs(effects).argmax())
    for column, dimension in enumerate(dimensions.tolist()):
        effect, number, key = effects[dimension], dimension + 1, f"dimension-{dimension + 1}"
        column_box = Box(box.x + column * width, 6, width, box.bottom + 11)
        length = max(1, 30 * abs(effect) / limit)
        bar = Box(column_box.x + 2, 40 - length * (effect > 0), width - 4, length)
        children = [create_rect(f"fill {get_sign_class(effect)}", bar, 2)]
        tip, action = f"Dimension {number} adds {format_signed(effect, 3)} {unit}.", None
        if is_gate:
            action = create_toggle("shut_dimensions", number)
            tip = f"Gate {number} adds {format_signed(effect, 3)} {unit}. Click to shut it."
            if number in inspector.model.intervention.shut_dimensions:
                tip = f"Dimension {number} is shut in every node. Click to open it."
                children = [
                    create_text("middle strong tinted negative", column_box.center_x, 40, "✕")
                ]
        control = create_control(key, tip, action, tab_stop=dimension == largest)
        marks.append(
            create_group(
                "", [*children, create_rect("target", column_box)], data_trace=key, **control
            )
        )
        card = create_dimension_card(
            selector.diagram.names, inspector.loading_items, dimension, box.bottom + 34
        )
        classes = "latent default" if dimension == largest else "latent"
        marks.append(create_group(classes, [create_rect("spotlight", column_box, 3), *card], [key]))
    caption = (
        "Colour is positive and grey negative. Point at a dimension to see what it stands for."
    )
    if is_gate:
        caption = (
            "More colour lets more of a node's message through. Point at a dimension to see what "
            "it stands for, and click to shut it."
        )
    return Scene(marks, caption + selector.describe_selection(len(labels)))
