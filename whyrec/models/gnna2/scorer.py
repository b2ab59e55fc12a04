"""GNN-A² as a scorer: its settings, its interventions and its trace."""

from collections import defaultdict
from dataclasses import dataclass

import torch
from torch import Tensor, nn

import gnna2
from whyrec.data.dataset import ID
from whyrec.data.splits import Split
from whyrec.data.vocabulary import Vocabulary
from whyrec.errors import WhyRecError
from whyrec.models.graph_model import GraphRecommender
from whyrec.models.intervenable import IntervenableRecommender, reject_parameter
from whyrec.models.intervention import Intervention
from whyrec.models.profiles import Profiles
from whyrec.models.settings import Settings

BROAD_DECAY_FACTOR = 0.1
"""At 0 the gate can saturate at 0 early in training; at 1 it becomes constant."""
VALUE_INIT_SCALE = 0.3
"""Scales the initial attribute embeddings, which would dominate a rare value's cosines."""


@dataclass(frozen=True)
class GnnA2Settings(gnna2.Config, Settings):
    layer_decay: float = 2.0
    neighbour_ids: bool | None = None


class GnnA2Scorer(IntervenableRecommender, GraphRecommender):
    settings: GnnA2Settings
    network: gnna2.Network
    network_intervention = gnna2.Intervention()

    def __init__(
        self, split: Split, settings: GnnA2Settings, vocabulary: Vocabulary | None = None
    ) -> None:
        super().__init__(split, settings, vocabulary)
        self.network = gnna2.Network(len(self.vocabulary), settings)
        if settings.centred:
            is_attribute = torch.from_numpy(self.vocabulary.field_indices >= 0)
            self.network.embedding.weight.data[is_attribute] *= VALUE_INIT_SCALE

    @property
    def mechanisms(self) -> tuple[str, ...]:
        flags = (self.settings.attention, self.settings.fusion, self.settings.broad)
        return tuple(name for name, enabled in zip(gnna2.MECHANISMS, flags, strict=True) if enabled)

    def get_layer_decay_factors(self) -> dict[nn.Module, float]:
        factors = {self.network.update: 1.0, self.network.broad: BROAD_DECAY_FACTOR}
        return {module: factor for module, factor in factors.items() if module is not None}

    def run_network(self, user: gnna2.Graphs, item: gnna2.Graphs) -> Tensor:
        return self.network(user, item, self.network_intervention)[0]

    @torch.no_grad()
    def compute_trace(
        self, users: Profiles, items: Profiles
    ) -> tuple[gnna2.Trace, list[gnna2.Graphs]]:
        """The forward pass's intermediate values for these pairs, and its two input graphs."""
        graphs = [self.create_graphs(inputs) for inputs in self.build_pair_inputs(users, items)]
        return self.network(*graphs, self.network_intervention, trace=True)[1], graphs

    def compile_intervention(self, intervention: Intervention) -> gnna2.Intervention:
        reject_parameter("granularity", intervention.granularity, "only LNNSR has one")
        if not self.settings.broad:
            reject_parameter("shut_dimensions", intervention.shut_dimensions, "it has no gate")
        for dimension in intervention.shut_dimensions:
            if not 1 <= dimension <= self.settings.dim:
                raise WhyRecError(
                    f"shut_dimensions must be from 1 to {self.settings.dim}; got {dimension}."
                )
        muted_edges = defaultdict(list)
        for source, target in intervention.mute:
            for node in (source, target):
                if node[1] == ID and len(node) > 2:
                    raise WhyRecError(f"mute takes an id's node as {node[:2]}; got {node}.")
            kind = source[0] if source[0] == target[0] else "cross"
            tokens = [self.to_tensor(self.get_node_tokens(node)) for node in (source, target)]
            muted_edges[kind].append(tuple(tokens))
        shut_indices = [dimension - 1 for dimension in intervention.shut_dimensions]
        return gnna2.Intervention(intervention.uniform, dict(muted_edges), shut_indices)
