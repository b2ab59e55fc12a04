"""The registered GNN-A² model."""

from whyrec.models.gnna2.inspector import GnnA2Inspector
from whyrec.models.gnna2.scorer import GnnA2Scorer
from whyrec.models.item_similarity.recommender import SimilarityRecommender
from whyrec.models.profiles import Pair


class GnnA2(SimilarityRecommender, GnnA2Scorer):
    def create_inspector(self, pair: Pair) -> GnnA2Inspector:
        return GnnA2Inspector(self, pair)
