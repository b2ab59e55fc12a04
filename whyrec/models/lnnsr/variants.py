"""LNNSR's variants, and the metrics that its paper reports."""

from whyrec.models.lnnsr.adapter import Lnnsr
from whyrec.models.lnnsr.scorer import LnnsrSettings
from whyrec.models.settings import HyperparameterDefaults
from whyrec.models.spec import PAPER_TRAINING_SETTINGS, ModelSpec, Variant

VARIANTS = {
    "full": Variant("every module", {}),
    "no-user-attributes": Variant("without user attributes", {"user_attributes": False}),
    "no-item-attributes": Variant("without item attributes", {"item_attributes": False}),
    "even-granularity": Variant("without the granularity search", {"search": False}),
    "hybrid": Variant("with EASE's item-to-item term added", {"item_similarity": True}),
    "paper": Variant(
        "the paper's embedding size and optimizer, without our additions",
        PAPER_TRAINING_SETTINGS
        | {"hidden_layers": 3, "shrinkage": 0, "shortcuts": False, "patience": 5},
    ),
}

# Every step pools all histories, so an epoch has few steps with large batches.
_DEFAULTS = HyperparameterDefaults(
    decay=4.7,
    epochs=30,
    min_total_steps=600,
    steps=20,
    max_batch_size=2**31,
    negatives=4,
    rating_decay=1.7,
    large_data_dim=64,
    sparse_rating_settings=(("epochs", 10), ("decay", 4.0), ("dropout", 0.6)),
)


def _name_top_k_metrics(*metrics: float) -> dict[str, float]:
    return dict(zip(("recall@10", "mrr@10", "hr@10"), metrics, strict=True))


LNNSR = ModelSpec(
    "LNNSR",
    Lnnsr,
    LnnsrSettings(),
    _DEFAULTS,
    VARIANTS,
    prefers_ratings=True,
    published={
        ("ml-1m", "rating", "random", "full"): {"rmse": 0.7974, "mae": 0.6519},
        ("ml-1m", "ranking", "random", "full"): _name_top_k_metrics(0.1812, 0.4502, 0.7035),
        ("book-crossing", "ranking", "random", "full"): _name_top_k_metrics(0.1483, 0.3513, 0.5478),
    },
)
