"""The scorer, dataset and cached statistics that every computation on a run shares."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from whyrec.data.dataset import Side
from whyrec.data.names import DisplayNames
from whyrec.evaluation.holdout import TopKProtocol, get_holdout_part
from whyrec.evaluation.metrics import select_headline_metrics
from whyrec.models.contract import Scorer
from whyrec.models.policy import Policy
from whyrec.run_statistics.cooccurrence import Cooccurrence
from whyrec.run_statistics.interests.partition import Interests, find_interests
from whyrec.run_statistics.item_statistics import ItemStatistics
from whyrec.run_statistics.peers import PeerIndex
from whyrec.run_statistics.popularity_gain import has_significant_gain
from whyrec.run_statistics.ranker import Ranker
from whyrec.store.run_metadata import RunMetadata, compute_run_id
from whyrec.store.titles import format_run_title


class RunContext:
    """Read-only apart from its caches, so that threads can share it.

    Attributes:
        directory: Where the run is stored, or None for a run that exists only in memory.
        model: The scorer, with any policy of the run applied.
        base_model, base_ranker: The same without the policy. The store holds `base_model`.
    """

    def __init__(
        self,
        metadata: RunMetadata,
        model: Scorer,
        directory: Path | None = None,
        base_ranker: Ranker | None = None,
    ) -> None:
        self.metadata, self.base_model, self.directory = metadata, model, directory
        self.ranker = self.base_ranker = base_ranker or Ranker(model, directory)
        if metadata.policy:
            self.ranker = self.base_ranker.with_policy(Policy.from_dict(metadata.policy))
        self.model, self.baseline = self.ranker.model, self.ranker.baseline
        self.id = metadata.id
        self.data = model.split.data
        self.scale = model.get_scale()
        self.names = DisplayNames(self.data, self.scale.is_rating)
        self.item_statistics = ItemStatistics(model)
        self.peers = PeerIndex(model)

    @cached_property
    def interests(self) -> Interests:
        """The partition of the catalogue, which all runs on this dataset share."""
        return find_interests(self.data)

    @cached_property
    def cooccurrence(self) -> Cooccurrence:
        """Of the items, over the positive interactions."""
        users, items = (indices[self.item_statistics.positive_mask] for indices in self.data.pairs)
        return Cooccurrence(users, items, (len(self.data.users), len(self.data.items)))

    def with_policy(self, policy: Policy) -> RunContext:
        """An in-memory run with the rules of `policy` added. It keeps this run's metrics."""
        parent = self.metadata
        rules = Policy.from_dict(parent.policy).merge(policy).to_dict()
        run_id = compute_run_id(
            parent.dataset, parent.model, parent.variant, parent.seed, parent.id, rules
        )
        metadata = replace(parent, id=run_id, parent=parent.id, policy=rules, name="")
        return RunContext(metadata, self.base_model, None, self.base_ranker)

    @cached_property
    def top_k_protocol(self) -> TopKProtocol:
        """The candidates and relevant items on which the holdout model's lists are evaluated."""
        split = self.model.holdout_model.split
        return TopKProtocol(split, get_holdout_part(split))

    @property
    def title(self) -> str:
        """The run's name in pages and reports."""
        return format_run_title(self.metadata)

    def get_fields(self, side: Side) -> list[str]:
        """The dataset's fields on `side` that the model has tokens for."""
        blocks = self.model.vocabulary.blocks
        return [field for field in self.data.get_fields(side) if (side, field) in blocks]

    @property
    def headline_metrics(self) -> list[str]:
        """With observed negatives it is the AUC: recall would mostly measure what was shown."""
        metrics = self.metadata.metrics
        if "auc" in metrics and not self.model.split.has_sampled_negatives:
            return ["auc"]
        return select_headline_metrics(metrics)

    @property
    def comparison_metric(self) -> str | None:
        """The metric on which the run is compared with the popularity baseline, if any."""
        metadata = self.metadata
        shared_metrics = [name for name in self.headline_metrics if name in metadata.popularity]
        return shared_metrics[-1] if shared_metrics and metadata.model != "popularity" else None

    @cached_property
    def is_weak_model(self) -> bool:
        """Whether the run fails to beat the popularity baseline by more than sampling error."""
        metric, split = self.comparison_metric, self.model.holdout_model.split
        return metric is not None and not has_significant_gain(self.metadata, split, metric)
