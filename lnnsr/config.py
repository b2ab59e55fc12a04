"""The hyperparameters. The defaults are the `full` variant."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Config:
    dim: int = 32
    """Embedding size."""
    hidden_layers: int = 1
    """Hidden layers in the joining MLPs and the output MLP."""
    history_width: int = 4
    """Hidden width of the history attention."""
    shrinkage: float = 10.0
    """Added to the history softmax's denominator, which shrinks short histories toward 0."""
    shortcuts: bool = True
    """Add a linear path from the histories to the score, in parallel with the paper's MLPs."""
