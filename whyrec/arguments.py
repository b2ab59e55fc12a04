"""Validation of the keyword arguments of public functions."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from functools import wraps

from whyrec.errors import UnknownNameError


def validate_keywords[**Parameters, Result](
    function: Callable[Parameters, Result],
) -> Callable[Parameters, Result]:
    """Make `function` raise an UnknownNameError, not a TypeError, for an unknown keyword."""
    signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
    valid_names = [name for name in signature.parameters if name != "self"]

    @wraps(function)
    def call_function(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        for name in kwargs:
            if name not in valid_names:
                raise UnknownNameError("argument", name, valid_names)
        return function(*args, **kwargs)

    return call_function
