"""Mean effects over many pairs."""

import pandas as pd


def compute_importance(effects: pd.DataFrame, by: str = "field") -> pd.DataFrame:
    """Aggregate the table `effects`, with standard errors.

    By `field`: the mean absolute value of the field's summed effect, over all pairs. By `value`:
    the mean signed effect, over the pairs that have the value.
    """
    if by == "field":
        sums = effects.pivot_table("effect", "pair", ["side", "field"], "sum", fill_value=0).abs()
        table = pd.DataFrame({"effect": sums.mean(), "error": sums.sem(), "pairs": len(sums)})
    else:
        values = effects.groupby(["side", "field", "value"])["effect"]
        table = values.agg(effect="mean", error="sem", pairs="size")
    return table.reset_index().sort_values("effect", key=abs, ascending=False, ignore_index=True)
