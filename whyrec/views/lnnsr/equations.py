"""LNNSR's equations in LaTeX, for the variant that the settings describe."""

from lnnsr.behaviour import LOGIT_BOUND
from whyrec.models.lnnsr.scorer import LnnsrSettings
from whyrec.views.mechanisms.view import stack_equations


def format_equations(settings: LnnsrSettings) -> dict[str, str]:
    """By mechanism."""
    epsilon = r"\varepsilon_{\text{field}(p)}\, " if settings.search else ""
    shrinkage = f"{settings.shrinkage:g} + " if settings.shrinkage else ""
    message = r"h_a = \mathrm{MLP}([e_a \Vert o_{\text{rating}(a)}])"
    if settings.shortcuts:
        message += r" + g_{\text{rating}(a)}\, e_a"
    constraint = r"\varepsilon_k = \varepsilon"
    if settings.search:
        constraint = r"\sum_k \varepsilon_k = n \varepsilon"
    return {
        "attribute_attention": rf"a_p = \mathrm{{softmax}}_p\big({epsilon}"
        r"\mathrm{MLP}([h_p \Vert e_{\text{id}}])\big)",
        "history_attention": stack_equations(
            message,
            rf"\beta^*_a = \mathrm{{clip}}_{{\pm {LOGIT_BOUND:g}}}\,"
            r"\mathrm{MLP}([h_a \Vert e_{\text{id}}])",
            rf"\beta_a = \frac{{\exp \beta^*_a}}{{{shrinkage}\sum_b \exp \beta^*_b}}",
        ),
        "granularity": r"Q = \text{coverage} \times e^{-\text{mean width}}, \quad " + constraint,
    }
