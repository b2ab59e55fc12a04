"""The HTML around the diagram's canvas: the toolbar, the caption and the tour's card."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from whyrec.data.dataset import ID
from whyrec.data.names import DisplayNames, capitalize_first
from whyrec.explain.pair import ScoredPair
from whyrec.models.inspector import Node
from whyrec.models.intervention import Intervention, NodeKey
from whyrec.views.charts.style import format_signed
from whyrec.views.diagram.elements import Element, create_element
from whyrec.views.diagram.state import FIRST_NODE, DiagramState, create_navigation, create_toggle
from whyrec.views.mechanisms.view import MECHANISM_TITLES

_HINT = "Point at anything to follow it. Click a module to zoom in, or an edge to mute it."


def _create_button(
    classes: str, key: str, label: str, action: Mapping[str, Any], on_escape: bool = False
) -> Element:
    attributes = {"data_key": key, "data_action": json.dumps(action), "title": label}
    return create_element("button", classes, label, data_escape=on_escape or None, **attributes)


def _format_node(names: DisplayNames, node: NodeKey) -> str:
    side, field, value = node[0], node[1], node[2:]
    if field == ID and value:
        return names.format_entity(side, value[0], private=True)
    if field == ID or value:
        return Node(side, len(value), field, *value).format_label(names)
    return capitalize_first(names.format_qualified_field(side, field))


def _iterate_changes(
    names: DisplayNames, intervention: Intervention
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the label of each part of `intervention`, and the action that undoes it."""
    for mechanism in intervention.uniform:
        yield f"Uniform {MECHANISM_TITLES[mechanism]}", create_toggle("uniform", mechanism)
    for edge in intervention.mute:
        label = " – ".join(_format_node(names, node) for node in edge)
        yield f"Muted {label}", create_toggle("mute", edge)
    for dimension in intervention.shut_dimensions:
        yield f"Dimension {dimension} shut", create_toggle("shut_dimensions", dimension)
    for field, share in intervention.granularity:
        label = f"{_format_node(names, field)} at {share:.0%}"
        yield label, create_toggle("granularity", (field, share))


def create_toolbar(
    pair: ScoredPair, original: ScoredPair, state: DiagramState, title: str, first_module: str
) -> Element:
    """`title` is that of the module that is zoomed in on, or empty for the whole network."""
    changes = list(_iterate_changes(pair.context.names, state.intervention))
    children: list[Element] = []
    if title:
        on_equation = bool(state.equation)
        weights, equation = create_navigation(state.zoom), create_navigation(state.zoom, FIRST_NODE)
        children += [
            _create_button("", "back", "← Whole network", create_navigation(), not on_equation),
            create_element("b", "", title),
            _create_button(
                "" if on_equation else "primary", "weights", "Weights", weights, on_equation
            ),
            _create_button("primary" if on_equation else "", "equation", "Equation", equation),
        ]
    elif not state.tour:
        action = create_navigation(tour=first_module)
        children.append(_create_button("primary", "tour", "Take the tour", action))
    children.append(create_element("span", "spacer", "" if title or changes else _HINT))
    button_count = 1 if title else 3
    for index, (label, action) in enumerate(changes[:button_count]):
        children.append(_create_button("change", f"undo-{index}", f"✕ {label}", action))
    if len(changes) > button_count:
        children.append(create_element("span", "", f"+{len(changes) - button_count}"))
    if title:
        after, before = (pair.context.scale.format_score(side.output) for side in (pair, original))
        text = f"Score {before} → {after}" if changes else f"Score {after}"
        if changes and before == after:
            text = f"Score {after} ({format_signed(pair.output - original.output, 3)})"
        children.append(create_element("b", "", text, data_name="score"))
    if changes:
        children.append(_create_button("", "reset", "Reset", {"reset": True}))
    return create_element("div", "toolbar", *children)


def create_caption(caption: str) -> Element:
    """The renderer replaces `caption` with the tip of the element under the pointer."""
    tip = create_element("p", "tip")
    return create_element("div", "footer", tip, create_element("p", "caption", caption))


def create_tour_card(modules: list[str], module: str, title: str, description: str) -> Element:
    """The tour's step at `module`, one of `modules`."""
    index = modules.index(module)
    heading = create_element("b", "", f"{index + 1} of {len(modules)} · {title}. ")
    children = [create_element("p", "", heading, description, role="status")]
    if index:
        previous = create_navigation(tour=modules[index - 1])
        children.append(_create_button("", "tour-back", "Back", previous))
    if index + 1 < len(modules):
        following = create_navigation(tour=modules[index + 1])
        children.append(_create_button("primary", "tour", "Next", following))
    children.append(_create_button("", "tour-end", "Done", create_navigation(), on_escape=True))
    return create_element("div", "footer tour", *children)
