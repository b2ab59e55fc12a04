"""Interval arithmetic that the network's own layers can run on (Eq. 1–5)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class Interval:
    """center ± radius, elementwise. Substitutes for a tensor in linear and ReLU layers."""

    center: Tensor
    radius: Tensor

    @classmethod
    def from_endpoints(cls, low: Tensor, high: Tensor) -> Interval:
        return cls((low + high) / 2, (high - low) / 2)

    @classmethod
    def from_value(cls, value: Interval | Tensor) -> Interval:
        return value if isinstance(value, Interval) else cls(value, torch.zeros_like(value))

    @property
    def low(self) -> Tensor:
        return self.center - self.radius

    @property
    def high(self) -> Tensor:
        return self.center + self.radius

    def __add__(self, other: Interval | Tensor) -> Interval:
        other = Interval.from_value(other)
        return Interval(self.center + other.center, self.radius + other.radius)

    def __mul__(self, other: Interval) -> Interval:
        corners = torch.stack(
            [a * b for a in (self.low, self.high) for b in (other.low, other.high)]
        )
        return Interval.from_endpoints(corners.amin(0), corners.amax(0))

    def sum(self, dim: int) -> Interval:
        return Interval(self.center.sum(dim), self.radius.sum(dim))

    @classmethod
    def __torch_function__(
        cls, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Interval:
        value, *arguments = args
        if function is functional.linear:
            radius = functional.linear(value.radius, arguments[0].abs())
            return cls(functional.linear(value.center, *arguments), radius)
        if function is functional.leaky_relu:
            endpoints = (function(end, *arguments, **kwargs) for end in (value.low, value.high))
            return cls.from_endpoints(*endpoints)
        if function is torch.cat:
            parts = [cls.from_value(part) for part in value]
            center = torch.cat([part.center for part in parts], *arguments)
            return cls(center, torch.cat([part.radius for part in parts], *arguments))
        return NotImplemented
