"""First-stage retrieval: a dot product selects the candidates that the model then scores exactly.

A query is a user and its targets are items, or the reverse. The model's retrieval vectors are
corrected by a kernel ridge regression on the exact outputs of a few queries, the anchors. The
anchors' leave-one-out predictions then measure the recall against exact scoring.
"""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from whyrec.data.dataset import Side
from whyrec.evaluation.top_k import PADDING_INDEX, TopKLists, select_top_k_lists, sort_candidates
from whyrec.models.contract import Scorer
from whyrec.models.policy import ListConstraints
from whyrec.models.profiles import Profiles
from whyrec.progress import ProgressCallback, ignore_progress
from whyrec.shapley.background import BackgroundSample
from whyrec.store import analyses

type CandidateScorer = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Maps query rows [N] and target indices [N] to exact outputs [N]."""

MIN_RECALL = 0.999
ANCHOR_PAIRS, MIN_ANCHORS, MAX_ANCHORS = 250_000, 2, 128
"""There are as many anchors as this number of exact outputs allows, within these limits."""
EXPANSIONS = (3, 5, 8, 16, 32)
"""The values of `expansion` that the recall check tries, in order."""
MIN_DEPTH_SHARE, MAX_DEPTH_SHARE = 1 / 128, 1 / 3
"""Of the targets. A first stage that needs more than the maximum on average is not used."""
_DEPTH_MARGIN = 4
"""In multiples of k. It is added to every depth."""
_CHECK_K, _CHECK_LIST_COUNT = 10, 192
_MIN_SHARD_SIZE, _MAX_SHARD_COUNT = 500, 8
"""The top 10 of a smaller shard lie in the catalogue's tail, which few lists reach."""
_SORT_LOOKAHEAD = 8
_RIDGE_PENALTY = 1.0
_ENCODING_BATCH_SIZE = 20_000


class RetrievalIndex(NamedTuple):
    """`query vectors @ target_vectors.T + biases` is the output, up to a constant per query."""

    target_vectors: np.ndarray
    biases: np.ndarray
    expansion: int | None
    """The argument of `search_top_k` that passed the recall check; None if none did."""
    recall: float
    """Measured with `expansion`, or with the last value that was tried."""


class Retriever:
    """The first stage for queries on one `side`. Its anchors are stored under `directory`."""

    def __init__(
        self,
        model: Scorer,
        side: Side,
        background: BackgroundSample,
        directory: Path | None,
        table_prefix: str = "",
    ) -> None:
        self.model, self.side, self.directory = model, side, directory
        self.target_side: Side = "item" if side == "user" else "user"
        self.target_count = len(model.split.data.get_table(self.target_side))
        anchor_count = np.clip(ANCHOR_PAIRS // self.target_count, MIN_ANCHORS, MAX_ANCHORS)
        self.anchors = pd.unique(background.users if side == "user" else background.items)
        self.anchors = self.anchors[:anchor_count]
        self._table_name = f"{table_prefix}{side}-anchors-{len(self.anchors)}"
        self._index: RetrievalIndex | None = None

    @cached_property
    def is_available(self) -> bool:
        """Whether the model offers retrieval vectors."""
        profiles = self.model.get_profiles(self.side, self.anchors[:1])
        vectors = self.model.compute_retrieval_vectors(self.side, profiles)
        return vectors is not None and len(self.anchors) >= MIN_ANCHORS

    def get_index(self, progress: ProgressCallback = ignore_progress) -> RetrievalIndex:
        """Return the index, which is fitted and checked on first use."""
        if self._index is None:
            table = analyses.read_or_compute_table(
                self.directory, self._table_name, lambda: self._score_anchors(progress)
            )
            outputs = table["output"].to_numpy(float).reshape(len(self.anchors), -1)
            anchor_vectors = self._encode(self.side, self.anchors)
            target_vectors = self._encode(self.target_side, np.arange(self.target_count))
            in_history = np.zeros(outputs.shape, bool)
            for row, anchor in zip(in_history, self.anchors, strict=True):
                row[self.model.get_history(self.side, anchor).neighbours] = True
            self._index = fit_index(anchor_vectors, target_vectors, outputs, in_history)
        return self._index

    def approximate_outputs(self, queries: Profiles) -> np.ndarray:
        """Return the first-stage outputs [queries, targets]."""
        index, vectors = self.get_index(), self.compute_vectors(self.side, queries)
        return vectors @ index.target_vectors.T + index.biases

    def compute_vectors(self, side: Side, profiles: Profiles) -> np.ndarray:
        """Return the model's retrieval vectors; `is_available` must be true."""
        vectors = self.model.compute_retrieval_vectors(side, profiles)
        assert vectors is not None
        return vectors

    def _encode(self, side: Side, indices: np.ndarray) -> np.ndarray:
        batches = np.array_split(indices, -(-len(indices) // _ENCODING_BATCH_SIZE))
        profiles = (self.model.get_profiles(side, batch) for batch in batches)
        return np.vstack([self.compute_vectors(side, batch) for batch in profiles])

    def _score_anchors(self, progress: ProgressCallback) -> pd.DataFrame:
        outputs, targets = [], np.arange(self.target_count)
        for position, anchor in enumerate(self.anchors[:, None]):
            progress(position / len(self.anchors), "preparing fast ranking, once for this run")
            pair = (anchor, targets) if self.side == "user" else (targets, anchor)
            outputs.append(self.model.score_pairs(*pair))
        return pd.DataFrame({"output": np.concatenate(outputs)})


def fit_index(
    anchor_vectors: np.ndarray,
    target_vectors: np.ndarray,
    outputs: np.ndarray,
    in_history: np.ndarray,
) -> RetrievalIndex:
    """Fit the first stage to the anchors' exact `outputs` [anchors, targets], and check it."""
    mean_vector, mean_outputs = anchor_vectors.mean(0), outputs.mean(0)
    centered_vectors = anchor_vectors - mean_vector
    products, residuals = centered_vectors @ target_vectors.T, outputs - mean_outputs
    products -= products.mean(1, keepdims=True)
    residuals -= residuals.mean(1, keepdims=True)
    slope = float((products * residuals).sum() / ((products**2).sum() or 1))
    residuals -= slope * products
    # A rare target's vector is inflated towards the one anchor that has it, while their exact
    # output excludes that interaction. The other anchors' mean replaces this outlier.
    rows, targets = np.nonzero(in_history & (in_history.sum(0) == 1))
    other_means = -residuals[rows, targets] / (len(outputs) - 1)
    residuals[rows, targets] = other_means
    residuals[:, targets] -= other_means
    mean_outputs[targets] += other_means
    outputs = mean_outputs + slope * products + residuals

    kernel = centered_vectors @ centered_vectors.T
    penalty = _RIDGE_PENALTY * (kernel.diagonal().mean() or 1)
    inverse = np.linalg.inv(kernel + penalty * np.eye(len(kernel)))
    corrections = residuals.T.astype(np.float32) @ (inverse @ centered_vectors).astype(np.float32)
    target_vectors = slope * target_vectors + corrections
    biases = (mean_outputs - target_vectors @ mean_vector).astype(np.float32)

    hat_matrix = kernel @ inverse + 1 / len(kernel)
    leverages = hat_matrix.diagonal()[:, None]
    leave_one_out_errors = (residuals - hat_matrix @ residuals) / (1 - leverages)
    expansion, recall = select_expansion(outputs - leave_one_out_errors, outputs)
    return RetrievalIndex(target_vectors, biases, expansion, recall)


def select_expansion(approximations: np.ndarray, outputs: np.ndarray) -> tuple[int | None, float]:
    """Return the smallest of `EXPANSIONS` that reaches `MIN_RECALL`, or None, and its recall.

    A large catalogue allows few anchors, so interleaved shards of it are checked as well.
    """
    anchor_count, target_count = outputs.shape
    shard_count = min(_CHECK_LIST_COUNT // anchor_count, target_count // _MIN_SHARD_SIZE)
    shard_count = int(np.clip(shard_count, 1, _MAX_SHARD_COUNT))
    shard_size = target_count // shard_count

    def split_into_shards(grid: np.ndarray) -> np.ndarray:
        shards = grid[:, : shard_size * shard_count].reshape(anchor_count, shard_size, shard_count)
        return shards.transpose(0, 2, 1).reshape(-1, shard_size)

    recall = 0.0
    for expansion in EXPANSIONS:
        recall, depth_share = _measure_recall(approximations, outputs, expansion)
        if depth_share > MAX_DEPTH_SHARE:
            break
        sharded = map(split_into_shards, (approximations, outputs))
        recall = min(recall, _measure_recall(*sharded, expansion=expansion)[0])
        if recall >= MIN_RECALL:
            return expansion, recall
    return None, recall


def _measure_recall(
    approximations: np.ndarray, outputs: np.ndarray, expansion: int
) -> tuple[float, float]:
    """Return the recall of the exact top 10, and the share of the `outputs` that it needed."""
    mask, is_scored = np.ones(outputs.shape, bool), np.zeros(outputs.shape, bool)

    def look_up_outputs(rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
        is_scored[rows, targets] = True
        return outputs[rows, targets]

    k = min(_CHECK_K, outputs.shape[1])
    lists = search_top_k(approximations, mask, k, expansion, look_up_outputs)
    # Outputs are compared, so that either of two tied targets counts.
    is_hit = lists.outputs >= select_top_k_lists(outputs, mask, k).outputs[:, -1:]
    return float(is_hit.mean()), float(is_scored.mean())


def search_top_k(
    approximations: np.ndarray,
    candidate_mask: np.ndarray,
    k: int,
    expansion: int,
    score_candidates: CandidateScorer,
    constraints: ListConstraints | None = None,
) -> TopKLists:
    """Return each query's top `k` targets within `candidate_mask`, with exact outputs.

    Candidates are scored in descending order of `approximations` [queries, targets], until the
    depth exceeds `expansion` times the last position that holds one of the top `k`. So a query
    that the first stage fits badly gets more candidates.
    """
    query_count, target_count = candidate_mask.shape
    keys = np.where(candidate_mask, -approximations, np.inf)
    max_depths = candidate_mask.sum(1)
    margin = _DEPTH_MARGIN * k
    min_depth = max(expansion * k + margin, int(MIN_DEPTH_SHARE * target_count))
    depths = np.minimum(min_depth, max_depths)
    outputs, orders = [np.empty(0)] * query_count, np.empty((query_count, 0), int)
    lists = TopKLists(np.full((query_count, k), PADDING_INDEX), np.full((query_count, k), np.nan))
    while rows := [row for row in range(query_count) if len(outputs[row]) < depths[row]]:
        if depths.max() > orders.shape[1]:
            orders = _extend_orders(orders, keys, _SORT_LOOKAHEAD * depths.max())
        targets = [orders[row, len(outputs[row]) : depths[row]] for row in rows]
        counts = list(map(len, targets))
        new_outputs = score_candidates(np.repeat(rows, counts), np.concatenate(targets))
        outputs_by_row = np.split(new_outputs, np.cumsum(counts)[:-1])
        for row, row_outputs in zip(rows, outputs_by_row, strict=True):
            outputs[row] = np.append(outputs[row], row_outputs)
            positions = sort_candidates(orders[row, : depths[row]], outputs[row], k, constraints)
            lists.items[row, : len(positions)] = orders[row, positions]
            lists.outputs[row, : len(positions)] = outputs[row][positions]
            reach = positions.max() + 1 if len(positions) == k else depths[row]
            depths[row] = min(max(depths[row], expansion * reach + margin), max_depths[row])
    return lists


def _extend_orders(orders: np.ndarray, keys: np.ndarray, length: int) -> np.ndarray:
    """Extend the sorted heads `orders` of the rows of `keys` to `length`, without a full sort."""
    # The heads sort first again, even where keys are tied.
    np.put_along_axis(keys, orders, -np.inf, 1)
    heads = np.argpartition(keys, min(length, keys.shape[1]) - 1, axis=1)[:, :length]
    heads = np.take_along_axis(heads, np.take_along_axis(keys, heads, 1).argsort(axis=1), 1)
    return np.hstack([orders, heads[:, orders.shape[1] :]])
