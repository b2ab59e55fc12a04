"""Layers that several modules use."""

from itertools import pairwise

from torch import Tensor, nn


def apply_relu(values: Tensor) -> Tensor:
    """Equals `torch.relu`, whose CPU gradient is five times slower."""
    return nn.functional.leaky_relu(values, 0.0)


def create_mlp(*widths: int, final_relu: bool = False) -> nn.Sequential:
    """Linear layers of the given `widths`, with ReLUs between them."""
    layers: list[nn.Module] = []
    for input_width, output_width in pairwise(widths):
        layers += [nn.Linear(input_width, output_width), nn.LeakyReLU(0.0)]
    return nn.Sequential(*(layers if final_relu else layers[:-1]))
