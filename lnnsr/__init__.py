"""LNNSR: rating prediction from attributes and histories, with allocated granularity.

Equation numbers are those of "A Rating Prediction Recommendation Model Combined with the
Optimizing Allocation for Information Granularity of Attributes". An *entity* is a user or an
item. Shapes use N for the entity count, n for an entity's attribute values, E for history edges
and d for the embedding size.
"""

from lnnsr.behaviour import Edges
from lnnsr.config import Config
from lnnsr.intervention import MECHANISMS, Intervention
from lnnsr.network import Entities, Network, PooledEntities

__all__ = ["MECHANISMS", "Config", "Edges", "Entities", "Intervention", "Network", "PooledEntities"]
