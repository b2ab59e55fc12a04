"""GNN-A²'s modules in the diagram, and the scene for each."""

from itertools import accumulate

from whyrec.data.dataset import SIDES
from whyrec.explain.pair import ScoredPair
from whyrec.models.gnna2.inspector import GnnA2Inspector
from whyrec.views.diagram.elements import Box
from whyrec.views.diagram.frame import HEIGHT, Diagram, Module, Scene
from whyrec.views.diagram.gnna2 import weights
from whyrec.views.diagram.gnna2.equations import NodeEquations
from whyrec.views.diagram.gnna2.nodes import NodeSelector
from whyrec.views.diagram.gnna2.overview import Overview
from whyrec.views.diagram.score import ScoreColumn
from whyrec.views.diagram.state import DiagramState
from whyrec.views.diagram.worked_equation import build_equation_scene

_WIDTHS = {False: (222, 119, 149, 105, 65, 196), True: (132, 62, 62, 38, 5, 166)}
"""By `compact`: each module's width, including the gap to the next."""
_GAP = 5
_MAX_CHOICES = 18
_TEXTS = {
    "graphs": (
        "Attribute graphs",
        "Nodes",
        "The {user} and the {item} are each a small graph. Every attribute is a node, and one more "
        "stands for this very {user} or {item}. Each node is a list of learned numbers, drawn as a "
        "strip.",
    ),
    "self_attention": (
        "Self-attention",
        "Attention",
        "Within its own side, each node listens to all the others. A thicker arc is a pair that "
        "counts for more. This is how the model sees combinations of attributes.",
    ),
    "fusion": (
        "Cosine fusion",
        "Fusion",
        "Each node also listens to the other side, most of all to the nodes that are most like it. "
        "This is where the {user} and the {item} meet.",
    ),
    "broad_attention": (
        "Broad attention",
        "Gate",
        "The two things that a node has heard become one message. A gate decides, number by "
        "number, how much of it gets through: more colour is more open.",
    ),
    "update": (
        "Update",
        "",
        "Each node takes in its message. It keeps most of what it was, and is nudged by its "
        "neighbours on both sides.",
    ),
    "match": (
        "Every pair of nodes",
        "Pairs of nodes",
        "Each {user} node (a row) is multiplied by each {item} node (a column). Green raises the "
        "score and orange lowers it. The cells at the edge are each node's own weight.",
    ),
}
_SCORE_DESCRIPTION = (
    "All the cells add up to the score. Now take the network apart: switch a module off, or click "
    "an edge to mute it, and watch the score and the top 10 follow."
)


class GnnA2Diagram(Diagram):
    def __init__(
        self,
        pairs: tuple[ScoredPair, ScoredPair],
        inspectors: tuple[GnnA2Inspector, GnnA2Inspector],
        state: DiagramState,
        compact: bool,
    ) -> None:
        """`pairs` and `inspectors` are with the intervention, and then without it."""
        super().__init__(*pairs, state, compact)
        self.selector, inspector = NodeSelector(self, *inspectors), inspectors[0]
        settings, widths = inspector.model.settings, _WIDTHS[compact]
        offsets = list(accumulate(widths, initial=0))
        is_present = {
            "self_attention": settings.attention,
            "fusion": settings.fusion,
            "broad_attention": settings.broad,
        }
        subtitles = {
            "update": settings.update.upper().replace("SUM", "sum"),
            "match": "dot products",
        }
        nouns = {side: self.names.get_noun(side) for side in SIDES}
        for x, width, (key, texts) in zip(offsets, widths, _TEXTS.items(), strict=False):
            self.modules[key] = Module(
                key,
                texts[compact],
                texts[2].format(**nouns),
                (Box(x, 0, width - _GAP, HEIGHT),),
                subtitle="" if compact else subtitles.get(key, ""),
                is_removed=not is_present.get(key, True),
            )
        terms = {"The table": float(inspector.match_table.sum())}
        if settings.linear:
            terms["Own weights"] = sum(
                float(side.linear_weights.sum()) for side in inspector.sides.values()
            )
        self.score = ScoreColumn(
            self, offsets[-1], terms | {"Overall level": inspector.intercept}, gauge_y=160
        )
        self.modules |= {
            module.key: module for module in self.score.create_modules(_SCORE_DESCRIPTION)
        }

    def build_overview(self) -> Scene:
        return Overview(self.selector, self.score).build_scene()

    def build_weights(self, module: str) -> Scene:
        has_gate = self.selector.inspector.model.settings.broad
        match module:
            case "self_attention":
                return weights.build_self_attention_scene(self.selector)
            case "fusion":
                return weights.build_fusion_scene(self.selector)
            case "match" | "score":
                return weights.build_match_scene(self.selector)
            case "item_to_item":
                return self.score.build_item_term_scene(as_equation=False)
            case "broad_attention" if not has_gate:
                return Scene([], "This variant has no gate, so there are no weights to show.")
        return weights.build_dimension_scene(self.selector, module)

    def build_equation(self, module: str, node: str) -> Scene:
        selector = self.selector
        if module == "item_to_item":
            return self.score.build_item_term_scene(as_equation=True)
        if module == "score" or not selector.inspector.nodes:
            linear = " + Σ_k w_k" if selector.inspector.model.settings.linear else ""
            return self.score.build_equation(f"y = Σ_i Σ_j ê_i · ê_j{linear} + b")
        choices, equations = [], {}
        for side, count in selector.split_limit(_MAX_CHOICES).items():
            indices = selector.select_nodes(side, count)
            labels = selector.create_labels(side, indices, module)
            choices += labels
            for index, label in zip(indices, labels, strict=True):
                equations[label.key] = NodeEquations(selector, side, index)
        node = node if node in equations else choices[0].key
        build_equation = {
            "graphs": NodeEquations.build_embedding_equation,
            "self_attention": NodeEquations.build_self_attention_equation,
            "fusion": NodeEquations.build_fusion_equation,
            "broad_attention": NodeEquations.build_broad_attention_equation,
            "update": NodeEquations.build_update_equation,
            "match": NodeEquations.build_match_equation,
        }[module]
        return build_equation_scene(build_equation(equations[node]), choices, node)
