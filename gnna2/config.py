"""The hyperparameters. The defaults are the `full` variant."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Config:
    dim: int = 32
    """Embedding size."""
    attention: bool = True
    """Weight a graph's edges by self-attention."""
    attention_depth: int = 1
    """Hidden layers in the self-attention MLP."""
    attention_width: int = 16
    """The width of those hidden layers."""
    attention_gain: float = 8.0
    """With `rescale`, the MLP input is the cosine times this factor."""
    fusion: bool = True
    """Weight the other graph's nodes by cosine similarity instead of uniformly."""
    broad: bool = True
    """Use the broad attentive cross module."""
    mapping_steps: int = 1
    """R in Eq. 11."""
    enhancement_steps: int = 1
    """S in Eq. 12."""
    ridge: float = 0.0
    """λ of the ridge step in Eq. 13; 0 disables the step."""
    update: Literal["gru", "sum", "mlp"] = "gru"
    """The function that combines a node's embedding with its message."""
    rescale: bool = True
    """Scale each mechanism's input to order one; otherwise its weights are nearly constant."""
    noise: float = 0.04
    """The standard deviation of the Gaussian noise added to embeddings in training."""
    linear: bool = True
    """Add a bias and one weight per attribute to the score."""
