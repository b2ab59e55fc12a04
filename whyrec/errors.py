"""The exceptions whose messages are written for users."""

import difflib
from collections.abc import Iterable
from itertools import islice
from typing import Any

# Fuzzy matching is slow, so only this many names are compared.
_MAX_COMPARED_NAMES = 20_000
_MAX_NAME_LENGTH = 200


class WhyRecError(ValueError):
    """A problem that the user can fix. Its message is one line, and names the cause."""


class UnknownNameError(WhyRecError):
    """A `name` that is not among `valid_names`. The message suggests the nearest ones.

    Attributes:
        kind: What the name should refer to, such as "user" or "run".
        name: The unknown name.
    """

    def __init__(self, kind: str, name: str, valid_names: Iterable[str], hint: str = "") -> None:
        """`hint` replaces the suggestion from `valid_names`."""
        self.kind, self.name = kind, name
        if len(name) > _MAX_NAME_LENGTH:
            name = name[:_MAX_NAME_LENGTH] + "…"
        hint = hint or _suggest_names(name, valid_names)
        super().__init__(f"Unknown {kind} {name!r}. {hint}".strip())

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the finished message, since worker processes send their errors back."""
        return type(self), (self.kind, self.name, ()), {"args": self.args}


def _suggest_names(name: str, valid_names: Iterable[str]) -> str:
    by_casefold = {valid.casefold(): valid for valid in islice(valid_names, _MAX_COMPARED_NAMES)}
    if matches := difflib.get_close_matches(name.casefold(), by_casefold, n=3, cutoff=0.5):
        return f"Did you mean {' or '.join(repr(by_casefold[match]) for match in matches)}?"
    if examples := ", ".join(map(repr, islice(by_casefold.values(), 5))):
        return f"Try, for example, {examples}."
    return ""
