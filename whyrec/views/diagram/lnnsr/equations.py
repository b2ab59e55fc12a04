"""Each LNNSR module's equation, worked through for one side."""

import numpy as np

from lnnsr.behaviour import BEHAVIOR_SCALE, LOGIT_BOUND
from whyrec.data.dataset import Side
from whyrec.views.diagram.elements import format_number
from whyrec.views.diagram.lnnsr.rows import Row, RowSelector
from whyrec.views.diagram.worked_equation import MAX_TERM_COUNT, Term, WorkedEquation


def _build_sum_equation(
    formulas: list[str], rows: list[Row], result: Term, caption: str
) -> WorkedEquation:
    """Σ weight × vector. What `result` has beyond that sum is its own term."""
    terms = [
        Term(
            f"{'+ ' if index else ''}{row.weight:.3f} ×", row.label, row.side, row.vector, row.note
        )
        for index, row in enumerate(rows)
    ]
    addends = [row.weight * row.vector for row in rows]
    remainder = result.vector - sum(addends)
    if np.abs(remainder).max() > 1e-4:
        terms.append(Term("+", "what its attributes predict", result.colour, remainder))
        addends.append(remainder)

    def format_arithmetic(dimension: int) -> str:
        numbers = " + ".join(format_number(addend[dimension], 3) for addend in addends) or "0"
        return f"{numbers.replace('+ −', '− ')} = {format_number(result.vector[dimension], 3)}"

    return WorkedEquation(formulas, [*terms, result], format_arithmetic, caption)


def build_attribute_equation(selector: RowSelector, side: Side) -> WorkedEquation:
    inspector = selector.inspector
    attention = "a_p = softmax_p ( ε_{field(p)} · MLP([h_p ‖ e_{id}]) )"
    if "attribute_attention" in inspector.model.intervention.uniform:
        attention = "a_p = 1 / n"
    return _build_sum_equation(
        [attention, "A = Σ_p a_p h_p"],
        selector.list_attribute_rows(side, MAX_TERM_COUNT),
        Term("=", "A, the attributes' sum", side, inspector.sides[side].attribute_sum),
        "Each value's logit is multiplied by its field's granularity ε, whose mean is 1, and a "
        "softmax gives the weights.",
    )


def build_history_equation(selector: RowSelector, side: Side) -> WorkedEquation:
    model, values = selector.inspector.model, selector.inspector.sides[side]
    logit = f"β*_a = clip_{{±{LOGIT_BOUND:g}}} MLP([h_a ‖ e_{{id}}])"
    if "history_attention" in model.intervention.uniform:
        logit = "exp β*_a = its mean over this history"
    total = float(values.history.exponentials.sum())
    return _build_sum_equation(
        [
            logit,
            f"β_a = exp β*_a / ({model.settings.shrinkage:g} + {total:,.2f}),    H = Σ_a β_a h_a",
        ],
        selector.list_history_rows(side, MAX_TERM_COUNT),
        Term("=", "H, the history's sum", side, values.history_sum),
        "Each record's message h is made from its id and its rating. A group is drawn as its "
        f"weighted mean, and {total:,.2f} is the sum of exp β* over all records.",
    )


def build_vector_equation(selector: RowSelector, side: Side) -> WorkedEquation:
    values, symbol = selector.inspector.sides[side], side[0].upper()
    formulas = [f"{symbol} = MLP([ MLP(A) ‖ MLP(H) ])"]
    if selector.inspector.model.settings.shortcuts:
        formulas = [
            f"B = MLP( {BEHAVIOR_SCALE:g} · BatchNorm(H) )",
            f"{symbol} = MLP([ MLP(A) ‖ B ]) + B",
        ]
    terms = [
        Term("", "A, the attributes' sum", side, values.attribute_sum),
        Term("and", "H, the history's sum", side, values.history_sum),
        Term("=", f"{symbol}, the {selector.names.get_noun(side)}'s vector", side, values.vector),
    ]

    def format_arithmetic(dimension: int) -> str:
        attributes, history, vector = (format_number(term.vector[dimension], 3) for term in terms)
        return f"A is {attributes}, H is {history}, and {symbol} is {vector}"

    caption = "Small networks join the two sums, so each dimension of the result depends on all."
    return WorkedEquation(formulas, terms, format_arithmetic, caption)
