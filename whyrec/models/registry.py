"""The registry of trainable and storable models."""

from collections import ChainMap

from whyrec.errors import UnknownNameError
from whyrec.models import baselines
from whyrec.models.factors.adapter import FACTORS
from whyrec.models.gnna2.variants import GNNA2
from whyrec.models.linear_similarity import EASE, ITEM_SIMILARITY
from whyrec.models.lnnsr.variants import LNNSR
from whyrec.models.spec import ModelSpec

MODELS = {
    "gnna2": GNNA2,
    "lnnsr": LNNSR,
    "popularity": baselines.POPULARITY,
    "mf": baselines.MF,
    "fm": baselines.FM,
    "gmcf": baselines.GMCF,
    "ease": EASE,
}
EXTERNAL_MODELS = {"factors": FACTORS, "item-similarity": ITEM_SIMILARITY}
"""Models that are stored like the others, but are trained outside WhyRec."""
STORABLE_MODELS = ChainMap(MODELS, EXTERNAL_MODELS)


def get_model_spec(name: str) -> ModelSpec:
    if name not in MODELS:
        raise UnknownNameError("model", name, MODELS)
    return MODELS[name]
