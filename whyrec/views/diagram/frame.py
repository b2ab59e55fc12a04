"""What both networks' diagrams share: the module panels, their switches and the zoom levels."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from whyrec.data.names import capitalize_first
from whyrec.explain.pair import ScoredPair
from whyrec.views.charts import style
from whyrec.views.diagram.elements import (
    Box,
    Element,
    create_control,
    create_element,
    create_group,
    create_rect,
    create_text,
)
from whyrec.views.diagram.state import FIRST_NODE, DiagramState, create_navigation, create_toggle
from whyrec.views.diagram.toolbar import create_caption, create_toolbar, create_tour_card
from whyrec.views.mechanisms.view import MECHANISM_TITLES

WIDTH, COMPACT_WIDTH, HEIGHT = 980, 575, 452
_COLOURS = style.SIDE_COLOURS | {
    "attention": style.ATTENTION_COLOUR,
    "positive": style.POSITIVE_COLOUR,
    "negative": style.NEGATIVE_COLOUR,
}


@dataclass(frozen=True)
class Module:
    key: str
    """For a mechanism, its name."""
    title: str
    description: str
    """In plain words, for the tour."""
    boxes: tuple[Box, ...]
    """Its panels in the overview. The first has the title."""
    subtitle: str = ""
    is_removed: bool = False


class Scene(NamedTuple):
    marks: list[Element]
    caption: str


class Diagram(ABC):
    """The diagram of `pair`, whose model has `state.intervention` applied, next to `original`.

    A `compact` diagram is the overview at half the width, with hover but without actions.
    """

    def __init__(
        self, pair: ScoredPair, original: ScoredPair, state: DiagramState, compact: bool
    ) -> None:
        self.pair, self.original, self.state, self.compact = pair, original, state, compact
        self.names, self.scale = pair.context.names, pair.context.scale
        self.width = COMPACT_WIDTH if compact else WIDTH
        self.modules: dict[str, Module] = {}

    @abstractmethod
    def build_overview(self) -> Scene: ...

    @abstractmethod
    def build_weights(self, module: str) -> Scene: ...

    @abstractmethod
    def build_equation(self, module: str, node: str) -> Scene:
        """The equation of `module` with the numbers of the node whose key is `node`."""

    def create_control(
        self, key: str, tip: str, action: Mapping[str, Any] | None, hint: str = "", **options: Any
    ) -> dict[str, Any]:
        """`elements.create_control`; a compact diagram has neither the `action` nor its `hint`."""
        if self.compact:
            return create_control(key, tip, **options)
        return create_control(key, f"{tip} {hint}".strip(), action, **options)

    def build_tree(self) -> Element:
        state, module = self.state, self.modules.get(self.state.zoom)
        animation = None
        if module is None:
            marks, caption = self.build_overview()
            panels = [self._create_panel(module) for module in self.modules.values()]
            marks = [*panels, *marks, *self._create_spotlight()]
        else:
            animation = f"--from:0.6;--origin:{module.boxes[0].center_x / WIDTH:.0%}"
            if state.equation:
                marks, caption = self.build_equation(module.key, state.equation)
            else:
                marks, caption = self.build_weights(module.key)
                action = create_navigation(module.key, FIRST_NODE)
                box = Box(0, 0, WIDTH, HEIGHT)
                marks.insert(0, create_rect("panel", box, 10, data_action=json.dumps(action)))
        canvas = create_element(
            "svg",
            "compact" if self.compact else "",
            *marks,
            viewBox=f"0 0 {self.width} {HEIGHT}",
            role="group",
            aria_label=f"{module.title if module else 'The network'}. {caption}",
            data_scene=f"{state.zoom} {bool(state.equation)}",
            style=animation,
        )
        title = capitalize_first(MECHANISM_TITLES.get(module.key, module.title)) if module else ""
        footer = create_caption(caption)
        if module is None and state.tour in self.modules:
            current = self.modules[state.tour]
            footer = create_tour_card(
                list(self.modules), state.tour, current.title, current.description
            )
        return create_element(
            "div",
            "",
            None
            if self.compact
            else create_toolbar(self.pair, self.original, state, title, next(iter(self.modules))),
            create_element("div", "canvas", canvas),
            footer,
            style=";".join(f"--{name}:{colour}" for name, colour in _COLOURS.items()),
        )

    def _create_panel(self, module: Module) -> Element:
        model, header = self.pair.context.model, module.boxes[0]
        is_uniform = module.key in model.intervention.uniform
        classes = (
            "panel removed" if module.is_removed else "panel changed" if is_uniform else "panel"
        )
        marks = [create_rect(classes, box, 9) for box in module.boxes]
        title_classes = "middle title faint" if module.is_removed else "middle title"
        marks.append(create_text(title_classes, header.center_x, header.y + 15, module.title))
        control = self.create_control(
            module.key, module.description, create_navigation(module.key), "Click to zoom in."
        )
        panel = create_group("", marks, **control)
        if module.key in model.mechanisms and not self.compact:
            return create_group("", [panel, self._create_switch(module, is_uniform)])
        subtitle = "removed" if module.is_removed else "uniform" if is_uniform else module.subtitle
        label = create_text("middle small faint", header.center_x, header.y + 32, subtitle)
        return create_group("", [panel, label])

    def _create_switch(self, module: Module, is_uniform: bool) -> Element:
        x, y = module.boxes[0].center_x - 31, module.boxes[0].y + 33
        knob_x = x + (6 if is_uniform else 16)
        marks = [
            create_rect(
                "fill neutral" if is_uniform else "fill attention", Box(x, y - 6, 22, 12), 6
            ),
            create_element("circle", "paper", cx=knob_x, cy=y, r=4.2),
            create_text("small", x + 26, y, "uniform" if is_uniform else "learned"),
            create_rect("target", Box(x - 3, y - 9, 68, 18), 9),
        ]
        verb = "Switch on" if is_uniform else "Switch off"
        tip = f"{verb} {MECHANISM_TITLES[module.key]}. Switched off, all of its weights are equal."
        control = create_control(f"switch-{module.key}", tip, create_toggle("uniform", module.key))
        control |= {"role": "switch", "aria_checked": str(not is_uniform).lower()}
        return create_group("", marks, **control)

    def _create_spotlight(self) -> list[Element]:
        if (module := self.modules.get(self.state.tour)) is None:
            return []
        boxes = Box(0, 0, WIDTH, HEIGHT), *module.boxes
        outline = "".join(f"M{x} {y}h{width}v{height}h{-width}z" for x, y, width, height in boxes)
        frames = [create_rect("spotlight", box.inset(1), 9) for box in module.boxes]
        return [create_element("path", "veil", d=outline), *frames]
