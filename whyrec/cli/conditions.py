"""The conditions of `whyrec audit --fail-if`."""

import math
import operator
import re
from collections.abc import Mapping
from typing import NamedTuple

from whyrec.errors import UnknownNameError, WhyRecError

CHECK_FAILED_STATUS = 3
"""The exit status if a condition holds. Bad input gives 1, and bad usage 2."""
_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_CONDITION = re.compile(r"\s*([a-z][\w@]*)\s*([<>]=?)\s*(?:([a-z][\w@]*)|(\S+?)(%?))\s*")


class Condition(NamedTuple):
    text: str
    metric: str
    operator: str
    threshold: float | str
    """A number, or the name of another metric."""

    def describe_failure(self, metrics: Mapping[str, float]) -> str | None:
        """Return what failed if the condition holds for `metrics`, and otherwise None."""
        names = [name for name in (self.metric, self.threshold) if isinstance(name, str)]
        for name in names:
            if name not in metrics:
                hint = f"This audit has {', '.join(metrics)}."
                raise UnknownNameError("--fail-if metric", name, metrics, hint)
            # Every comparison with NaN is false, so the check would always pass.
            if math.isnan(metrics[name]):
                raise WhyRecError(f"--fail-if cannot check {name}: this audit has no value for it.")
        threshold = metrics[self.threshold] if isinstance(self.threshold, str) else self.threshold
        if not _OPERATORS[self.operator](metrics[self.metric], threshold):
            return None
        values = " and ".join(f"{name} is {metrics[name]:.6g}" for name in names)
        return f"FAILED {self.text}: {values}"


def parse_condition(text: str) -> Condition:
    """Parse a comparison such as "coverage<0.2", "coverage<20%" or "ndcg@10<popularity_ndcg@10"."""
    if match := _CONDITION.fullmatch(text.lower()):
        metric, comparison, other_metric, number, percent_sign = match.groups()
        if other_metric:
            return Condition(text, metric, comparison, other_metric)
        if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", number):
            return Condition(text, metric, comparison, float(number) / (100 if percent_sign else 1))
    raise WhyRecError(
        "--fail-if takes a metric, one of < <= > >=, and a number or another metric, "
        f'in quotes, such as "coverage<0.2"; not {text!r}.'
    )
