"""Each GNN-A² module's equation, worked through for one node."""

from typing import NamedTuple

import numpy as np

from whyrec.data.dataset import Side
from whyrec.models.gnna2.inspector import SideValues
from whyrec.views.diagram.elements import format_number
from whyrec.views.diagram.gnna2.nodes import NodeSelector
from whyrec.views.diagram.matrices import Label
from whyrec.views.diagram.worked_equation import Term, WorkedEquation, list_weighted_terms


class NodeEquations(NamedTuple):
    selector: NodeSelector
    side: Side
    node_index: int

    @property
    def values(self) -> SideValues:
        return self.selector.sides[self.side]

    @property
    def other_side(self) -> Side:
        return "item" if self.side == "user" else "user"

    @property
    def label(self) -> str:
        return self._list_labels(self.side)[self.node_index].text

    def _list_labels(self, side: Side) -> list[Label]:
        return self.selector.create_labels(side, list(range(self.selector.count_nodes(side))), "")

    def _create_term(self, operator: str, label: str, attribute: str, note: str = "") -> Term:
        colour = "attention" if attribute == "gate" else self.side
        return Term(operator, label, colour, getattr(self.values, attribute)[self.node_index], note)

    def build_embedding_equation(self) -> WorkedEquation:
        model, embedding = self.selector.inspector.model, self._create_term("=", "e", "embedding")
        formula = "e_i = v_{value(i)}"
        caption = f"“{self.label}” is looked up in a table of learned vectors."
        if not self.values.nodes[self.node_index].token and model.terms is not None:
            formula = "e_{id} = 2 / √(n + 1) · Σ_r t_r"
            caption = (
                f"The vector of “{self.label}” is the sum of a learned term t for each of its n "
                "records, without this pair's own. With no records, its attributes predict it."
            )
        return WorkedEquation(
            [formula],
            [embedding._replace(label=self.label)],
            lambda dimension: f"e = {format_number(embedding.vector[dimension], 3)}",
            caption,
        )

    def _build_mixture_equation(
        self, formulas: list[str], is_cross: bool, caption: str
    ) -> WorkedEquation:
        inspector, values, index = self.selector.inspector, self.values, self.node_index
        network = inspector.model.network
        if is_cross:
            source_side, weights, gain = self.other_side, values.fusion[index], network.cross_gain
            cosines = (inspector.cosine if self.side == "user" else inspector.cosine.T)[index]
            result = self._create_term("=", "z, its message from the other side", "cross")
        else:
            source_side, weights, gain = self.side, values.edge_weights[index], network.inner_gain
            cosines = values.cosine[index]
            result = self._create_term("=", "q, its message from its own side", "inner")
        sources = self.selector.sides[source_side].embedding
        notes = [f"cosine {format_number(cosine)}" for cosine in cosines]
        mixture = Term("=", "their mix", source_side, weights @ sources)
        factor = self._create_term(f"⊙ {gain:g} ×", self.label, "embedding")

        def format_arithmetic(dimension: int) -> str:
            mixed, embedded, product = (
                format_number(term.vector[dimension], 3) for term in (mixture, factor, result)
            )
            return f"{gain:g} × {embedded} × {mixed} = {product}"

        terms = list_weighted_terms(self._list_labels(source_side), weights, sources, notes)
        return WorkedEquation(
            formulas, [*terms, mixture, factor, result], format_arithmetic, caption
        )

    def build_self_attention_equation(self) -> WorkedEquation:
        model = self.selector.inspector.model
        settings, gain = model.settings, model.network.inner_gain
        alpha = "α_{ik} = σ( MLP(e_i · e_k / d) )"
        if not settings.attention:
            alpha = "α_{ik} = 0"
        elif "self_attention" in model.intervention.uniform:
            alpha = "α_{ik} = the mean of all α in this graph"
        elif settings.rescale:
            alpha = f"α_{{ik}} = σ( MLP({settings.attention_gain:g} cos(e_i, e_k)) − MLP(0) )"
        caption = f"“{self.label}” weighs its own side's nodes, and multiplies their mix by itself."
        formulas = [alpha, f"q_i = {gain:g} · e_i ⊙ Σ_k (1 + α_{{ik}}) e_k"]
        return self._build_mixture_equation(formulas, False, caption)

    def build_fusion_equation(self) -> WorkedEquation:
        model = self.selector.inspector.model
        temperature = float(model.network.fusion.temperature)
        gamma = f"γ_{{ij}} = softmax_j ( {temperature:.2f} · cos(e_i, e_j) )"
        if not model.settings.fusion or "fusion" in model.intervention.uniform:
            gamma = "γ_{ij} = 1 / m"
        caption = (
            f"“{self.label}” weighs the other side's nodes, and multiplies their mix by itself."
        )
        formulas = [gamma, f"z_i = {model.network.cross_gain:g} · e_i ⊙ Σ_j γ_{{ij}} e_j"]
        return self._build_mixture_equation(formulas, True, caption)

    def build_broad_attention_equation(self) -> WorkedEquation:
        model = self.selector.inspector.model
        inner = self._create_term("", "q, from its own side", "inner")
        cross = self._create_term("and", "z, from the other side", "cross")
        message = self._create_term("=", "Γ, the message", "message")
        if model.network.broad is None:
            return WorkedEquation(
                ["Γ_i = q_i + z_i"],
                [inner, cross._replace(operator="+"), message],
                lambda dimension: _format_operation("+", dimension, inner, cross, message),
                f"This variant has no gate: the message of “{self.label}” is a plain sum.",
            )
        ungated = self._create_term("give", "the message before the gate", "ungated")
        gate = self._create_term("⊙", "g, the gate", "gate", "from 0 to 1")
        ridge = "ridge " if model.settings.ridge else ""
        gate_formula = f"g_i = σ( {ridge}[F ‖ P] W ),   F = MLP(q_i + z_i),   P = MLP(F)"
        if "broad_attention" in model.intervention.uniform:
            gate_formula = "g_i = the mean of all gates in this graph"
        factor = model.network.broad.scale
        return WorkedEquation(
            [
                gate_formula,
                f"Γ_i = {factor:g} · (W_2 (q_i ⊙ z_i) + b_2) ⊙ (W_1 (q_i + z_i) + b_1) ⊙ g_i",
            ],
            [inner, cross, ungated, gate, message],
            lambda dimension: _format_operation("×", dimension, ungated, gate, message),
            f"The two mixes of “{self.label}” become one message, which the gate scales.",
        )

    def build_update_equation(self) -> WorkedEquation:
        formula = {
            "gru": "ê_i = GRU( state e_i,  input Γ_i )",
            "sum": "ê_i = e_i + Γ_i",
            "mlp": "ê_i = MLP( [e_i ‖ Γ_i] )",
        }[self.selector.inspector.model.settings.update]
        terms = [
            self._create_term("", f"e, {self.label}", "embedding"),
            self._create_term("and", "Γ, its message", "message"),
            self._create_term("=", "ê, the updated node", "updated"),
        ]

        def format_arithmetic(dimension: int) -> str:
            state, message, updated = (format_number(term.vector[dimension], 3) for term in terms)
            return f"the state {state} becomes {updated}, with the input {message}"

        return WorkedEquation(
            [formula], terms, format_arithmetic, f"“{self.label}” takes in its message."
        )

    def build_match_equation(self) -> WorkedEquation:
        diagram, scale = self.selector.diagram, float(self.selector.inspector.model.scale)
        updated = self._create_term(f"{scale:.3f} ×", f"ê, {self.label}", "updated")
        noun = diagram.names.get_noun(self.other_side)
        other_sum = self.selector.sides[self.other_side].updated.sum(0)
        others = Term("⊙", f"the {noun}'s nodes, summed", self.other_side, other_sum)
        products = Term(
            "=", "what each dimension adds", "positive", scale * updated.vector * other_sum
        )
        line = "row" if self.side == "user" else "column"
        return WorkedEquation(
            [f"{line}_i = scale · Σ_j ê_i · ê_j"],
            [updated, others, products],
            lambda dimension: (
                f"{scale:.3f} × " + _format_operation("×", dimension, updated, others, products)
            ),
            f"Over all dimensions, the {line} of “{self.label}” adds "
            f"{format_number(np.sum(products.vector), 3)} {diagram.scale.unit}.",
        )


def _format_operation(operator: str, dimension: int, *terms: Term) -> str:
    first, second, result = (format_number(term.vector[dimension], 3) for term in terms)
    return f"{first} {operator} {second} = {result}"
