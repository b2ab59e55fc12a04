"""GNN-A²: collaborative filtering on attribute graphs with fusion and broad attention.

Equation numbers are those of "Collaborative filtering based on GNN with attribute fusion and
broad attention". Shapes use n and m for the two graphs' node counts, d for the embedding size, L
for the number of unmasked nodes in a batch, and `...` for batch dimensions, which broadcast.
"""

from gnna2.config import Config
from gnna2.intervention import MECHANISMS, Intervention
from gnna2.network import Graphs, Network, SideTrace, Trace

__all__ = ["MECHANISMS", "Config", "Graphs", "Intervention", "Network", "SideTrace", "Trace"]
