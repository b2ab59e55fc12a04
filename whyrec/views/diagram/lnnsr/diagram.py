"""LNNSR's modules in the diagram, and the scene for each."""

from itertools import accumulate

from whyrec.data.dataset import SIDES
from whyrec.data.names import capitalize_first
from whyrec.explain.pair import ScoredPair
from whyrec.models.lnnsr.inspector import LnnsrInspector
from whyrec.views.diagram.elements import Box
from whyrec.views.diagram.frame import HEIGHT, Diagram, Module, Scene
from whyrec.views.diagram.lnnsr import equations, weights
from whyrec.views.diagram.lnnsr.overview import Overview, layout_groups
from whyrec.views.diagram.lnnsr.rows import RowSelector
from whyrec.views.diagram.matrices import Label
from whyrec.views.diagram.score import ScoreColumn
from whyrec.views.diagram.state import DiagramState, create_navigation
from whyrec.views.diagram.worked_equation import build_equation_scene

_WIDTHS = {False: (278, 122, 138, 138, 178), True: (160, 84, 76, 76, 64)}
"""By `compact`: each module's width, including the gap to the next."""
_GAP, _HEADER_HEIGHT = 5, 46
_TEXTS = {
    "inputs": (
        "Attributes and histories",
        "Inputs",
        "The model reads two things on each side: attributes, and a history. The {user}'s history "
        "is their past {items}; the {item}'s is the {users} who had it. Each is a list of learned "
        "numbers, drawn as a strip.",
    ),
    "granularity": (
        "Granularity",
        "Granularity",
        "A fixed budget of blur is shared out among the fields, by a search. A field's share also "
        "sharpens the attention on it. Drag one and see what the score does.",
    ),
    "attribute_attention": (
        "Attribute attention",
        "Attributes",
        "Each side shares out 100% among its attributes, and adds them up. A thicker band gets "
        "more attention.",
    ),
    "history_attention": (
        "History attention",
        "Histories",
        "Each side also weighs its past records and adds them up. No one record counts for much in "
        "a long history.",
    ),
    "vectors": (
        "Two vectors",
        "Vectors",
        "Attributes and history are joined into one vector for the {user}, and one for the {item}.",
    ),
}
_SCORE_DESCRIPTION = (
    "The two vectors give the score, and the thin arc shows how far blurring the attributes can "
    "move it. Now take the network apart: switch a module off, drag a field, or click a band to "
    "mute it."
)


class LnnsrDiagram(Diagram):
    def __init__(
        self,
        pairs: tuple[ScoredPair, ScoredPair],
        inspectors: tuple[LnnsrInspector, LnnsrInspector],
        state: DiagramState,
        compact: bool,
    ) -> None:
        """`pairs` and `inspectors` are with the intervention, and then without it."""
        super().__init__(*pairs, state, compact)
        self.selector, model = RowSelector(self.names, *inspectors), inspectors[0].model
        self.groups, widths = layout_groups(self.selector), _WIDTHS[compact]
        offsets = list(accumulate(widths, initial=0))
        nouns: dict[str, str] = {side: self.names.get_noun(side) for side in SIDES}
        nouns |= {f"{side}s": self.names.get_plural(side) for side in SIDES}
        for x, width, (key, texts) in zip(offsets, widths, _TEXTS.items(), strict=False):
            boxes = [Box(x, 0, width - _GAP, HEIGHT)]
            if key.endswith("attention"):
                # The two attentions have a header each, and alternate within one column.
                boxes = [boxes[0]._replace(height=_HEADER_HEIGHT)] + [
                    Box(
                        offsets[2],
                        group.top - 4,
                        offsets[4] - offsets[2] - _GAP,
                        group.bottom - group.top + 8,
                    )
                    for group in self.groups
                    if group.mechanism == key
                ]
            is_removed = (
                key in ("granularity", "attribute_attention") and key not in model.mechanisms
            )
            self.modules[key] = Module(
                key, texts[compact], texts[2].format(**nouns), tuple(boxes), is_removed=is_removed
            )
        addends = inspectors[0].output_terms
        terms = {"Dot product": addends["dot_product"]} if model.settings.shortcuts else {}
        terms |= {"Final MLP": addends["mlp"], "Overall level": addends["intercept"]}
        self.score = ScoreColumn(self, offsets[-1], terms, gauge_y=216)
        self.modules |= {
            module.key: module for module in self.score.create_modules(_SCORE_DESCRIPTION)
        }

    def build_overview(self) -> Scene:
        return Overview(self, self.selector, self.groups, self.score).build_scene()

    def build_weights(self, module: str) -> Scene:
        match module:
            case "granularity":
                return weights.build_granularity_scene(self, self.selector)
            case "vectors" | "score":
                return weights.build_vectors_scene(self, self.selector)
            case "item_to_item":
                return self.score.build_item_term_scene(as_equation=False)
        return weights.build_attention_scene(self, self.selector, module)

    def build_equation(self, module: str, node: str) -> Scene:
        if module == "item_to_item":
            return self.score.build_item_term_scene(as_equation=True)
        if module == "score":
            if self.selector.inspector.model.settings.shortcuts:
                return self.score.build_equation("y = U · I + MLP([U ‖ I ‖ U ⊙ I]) + b")
            return self.score.build_equation("y = MLP([U ‖ I]) + b")
        selected = "item" if node == "item" else "user"
        build_equation = {
            "history_attention": equations.build_history_equation,
            "vectors": equations.build_vector_equation,
        }.get(module, equations.build_attribute_equation)
        choices = [
            Label(
                side,
                side,
                capitalize_first(f"this {self.names.get_noun(side)}"),
                create_navigation(module, side),
            )
            for side in SIDES
        ]
        return build_equation_scene(build_equation(self.selector, selected), choices, selected)
