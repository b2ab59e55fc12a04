"""GNN-A²'s equations in LaTeX, for the variant that the settings describe."""

from gnna2.network import GAINS
from whyrec.models.gnna2.scorer import GnnA2Settings
from whyrec.views.mechanisms.view import stack_equations


def format_equations(settings: GnnA2Settings) -> dict[str, str]:
    """By mechanism."""
    inner_gain, cross_gain = (rf"{gain:g}\," for gain in GAINS) if settings.rescale else ("", "")
    attention = rf"q_i = {inner_gain}e_i \odot \sum_k e_k"
    if settings.attention:
        logit = r"\mathrm{MLP}(e_i \cdot e_k / d)"
        if settings.rescale:
            similarity = rf"{settings.attention_gain:g}\cos(e_i, e_k)"
            logit = rf"\mathrm{{MLP}}({similarity}) - \mathrm{{MLP}}(0)"
        attention = stack_equations(
            rf"\alpha_{{ik}} = \sigma\big({logit}\big)",
            rf"q_i = {inner_gain}e_i \odot \sum_k (1 + \alpha_{{ik}})\, e_k",
        )
    cosine = r"\tau \cos(e_i, e_j)" if settings.rescale else r"\cos(e_i, e_j)"
    gamma = rf"\mathrm{{softmax}}_j({cosine})" if settings.fusion else "1 / m"
    fusion = stack_equations(
        rf"\gamma_{{ij}} = {gamma}", rf"z_i = {cross_gain}e_i \odot \sum_j \gamma_{{ij}}\, e_j"
    )
    broad = r"\Gamma_i = q_i + z_i"
    if settings.broad:
        ridge = r"\Delta\Delta^\top(\Delta\Delta^\top + \lambda I)^{-1}" if settings.ridge else ""
        factor = r"2\," if settings.rescale else ""
        broad = stack_equations(
            r"F_i = \mathrm{MLP}(q_i + z_i), \quad P_i = \mathrm{MLP}(F_i), \quad "
            r"\Delta = [F \Vert P]",
            rf"g_i = \sigma({ridge}\Delta W)_i",
            rf"\Gamma_i = {factor}\big(W_2 (q_i \odot z_i) + b_2\big) \odot "
            r"\big(W_1 (q_i + z_i) + b_1\big) \odot g_i",
        )
    return {"self_attention": attention, "fusion": fusion, "broad_attention": broad}
