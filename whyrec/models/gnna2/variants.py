"""GNN-A²'s variants, and the metrics that its paper reports."""

from whyrec.models.gnna2.adapter import GnnA2
from whyrec.models.gnna2.scorer import GnnA2Settings
from whyrec.models.settings import GRAPH_DEFAULTS
from whyrec.models.spec import (
    PAPER_TRAINING_SETTINGS,
    ModelSpec,
    Variant,
    name_sampled_metrics,
)

VARIANTS = {
    "full": Variant("every module", {}),
    "no-attention": Variant("without self-attention", {"attention": False}),
    "no-fusion": Variant("with even fusion weights", {"fusion": False}),
    "no-broad": Variant("without broad attention", {"broad": False}),
    "sum-update": Variant("a sum in place of the GRU", {"update": "sum"}),
    "mlp-update": Variant("an MLP in place of the GRU", {"update": "mlp"}),
    "depth-0": Variant("no hidden layer in self-attention", {"attention_depth": 0}),
    "depth-2": Variant("two hidden layers in self-attention", {"attention_depth": 2}),
    "depth-3": Variant("three hidden layers in self-attention", {"attention_depth": 3}),
    "hybrid": Variant(
        "with EASE's item-to-item term added, and a loss that favours top lists",
        {"item_similarity": True, "odds": 20, "tilt": 0.8, "id_penalty": 0.3},
    ),
    "paper": Variant(
        "the paper's literal settings",
        PAPER_TRAINING_SETTINGS
        | {"attention_width": 256, "l2": 1e-5, "ridge": 0.1, "rescale": False, "linear": False}
        | {"fresh_negatives": False, "negatives": 1, "patience": 2}
        | {"noise": 0, "layer_decay": 0},
    ),
}

_PUBLISHED_METRICS = {
    ("ml-1m", "full"): (0.9101, 0.9506, 0.9511, 0.3846),
    ("ml-1m", "no-attention"): (0.9053, 0.9457),
    ("ml-1m", "no-fusion"): (0.9072, 0.9415),
    ("ml-1m", "no-broad"): (0.9087, 0.9403),
    ("ml-1m", "sum-update"): (0.9049, 0.9431),
    ("ml-1m", "mlp-update"): (0.9031, 0.9455),
    ("book-crossing", "full"): (0.84, 0.9137, 0.9003, 0.4956),
    ("book-crossing", "no-attention"): (0.8253, 0.9108),
    ("book-crossing", "no-fusion"): (0.8307, 0.9061),
    ("book-crossing", "no-broad"): (0.8341, 0.9032),
}


GNNA2 = ModelSpec(
    "GNN-A²",
    GnnA2,
    GnnA2Settings(),
    GRAPH_DEFAULTS,
    VARIANTS,
    published={
        (data, "ranking", "per-user", variant): name_sampled_metrics(*metrics)
        for (data, variant), metrics in _PUBLISHED_METRICS.items()
    },
)
