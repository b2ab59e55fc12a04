"""Scorers whose users and items are vectors in PyTorch.

Each user and item has an id vector: its id's embedding, plus any other per-entity state of the
model. If the model has ridge coefficients (the `prediction` buffer),

    id vector = prediction from its attributes + residual

so editing an attribute changes the predicted part, and a cold-start entity has no residual.
"""

from abc import abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from whyrec.data.dataset import ID, SIDES, Dataset, Side
from whyrec.data.splits import TRAIN, Split
from whyrec.data.vocabulary import Vocabulary
from whyrec.models.contract import InterpolationPath, Scorer
from whyrec.models.id_regression import fit_ridge_coefficients
from whyrec.models.profiles import Profiles, count_pairs
from whyrec.models.settings import Settings

_MAX_BATCH_SIZE = 100_000


class Inputs(NamedTuple):
    """One side of N pairs, or one row that all of them share."""

    values: Tensor
    """[N, W] tokens."""
    mask: Tensor
    """[N, W]: each token's weight, from 0 (absent) to 1."""
    id_vectors: Tensor
    """[N, D]."""
    id_mask: Tensor
    """[N]: the id's weight, from 0 (absent) to 1."""


def _uses_id_regression(side: Side, profiles: Profiles) -> bool:
    return side == "item" if profiles.uses_id_regression is None else profiles.uses_id_regression


class TensorScorer(nn.Module, Scorer):
    is_storable = True
    user_tokens: Tensor
    item_tokens: Tensor
    """[entities, 1 + W]: the id's token or 0, then the attribute values'."""
    scale: Tensor
    shift: Tensor
    prediction: Tensor | None
    """[2 + attribute tokens, D]: the two sides' intercepts, then each value's coefficients."""
    OPTIONAL_BUFFERS: tuple[str, ...] = ("prediction", "user_trained_values", "item_trained_values")
    """Buffers that a stored run may lack."""
    output_type: type = np.float32

    def __init__(self, split: Split, settings: Settings, vocabulary: Vocabulary | None) -> None:
        super().__init__()
        self.split, self.settings = split, settings
        self.rows = self.select_training_rows(split)
        if vocabulary is None:
            trained = dict(zip(SIDES, (side[self.rows] for side in split.data.pairs), strict=True))
            fields = {side: self.get_fields(split.data, side) for side in SIDES}
            vocabulary = Vocabulary.build(split.data, trained, fields)
        self.vocabulary, self.findings = vocabulary, {}
        self._encoded = {side: vocabulary.encode(split.data, side) for side in SIDES}
        # The extra entry gives UNKNOWN_INDEX (−1) the padding token.
        self.id_tokens = {side: np.append(self._encoded[side][:, 0], 0) for side in SIDES}
        for side in SIDES:
            self.register_buffer(f"{side}_tokens", torch.from_numpy(self._encoded[side]), False)
        # The affine map from a network's unit scale to log-odds or to the dataset's ratings.
        self.register_buffer("scale", torch.ones(()))
        self.register_buffer("shift", torch.zeros(()))
        for name in self.OPTIONAL_BUFFERS:
            self.register_buffer(name, None)
        self.cache: dict[Any, Any] = {}
        """Values derived from the weights; cleared whenever those may have changed."""

    @classmethod
    def select_training_rows(cls, split: Split) -> np.ndarray:
        return split.get_interactions(TRAIN).rows

    def get_fields(self, data: Dataset, side: Side) -> list[str]:
        """The fields that get tokens."""
        return [ID, *data.get_fields(side)]

    @abstractmethod
    def get_id_embeddings(self, side: Side, indexes: np.ndarray) -> Tensor:
        """[K, D]: the id vectors of the entities at `indexes`, with unedited histories."""

    @abstractmethod
    def compute_outputs(self, users: Inputs, items: Inputs) -> Tensor:
        """[N], on the network's unit scale."""

    def get_attribute_tokens(self, side: Side) -> np.ndarray:
        return self._encoded[side][:, 1:]

    def get_tokens(self, side: Side) -> Tensor:
        return self.user_tokens if side == "user" else self.item_tokens

    def is_cold(self, side: Side, index: int) -> bool:
        return self.reads_id(side) and not self.id_tokens[side][index]

    @property
    def holdout_model(self) -> TensorScorer:
        return self

    @property
    def device(self) -> torch.device:
        return self.scale.device

    def to_tensor(self, values: Any, dtype: torch.dtype = torch.long) -> Tensor:
        return torch.tensor(np.ascontiguousarray(values), dtype=dtype, device=self.device)

    def rescale_outputs(self, raw: Tensor) -> Tensor:
        return raw * self.scale + self.shift

    def train(self, mode: bool = True) -> Self:
        self.cache = {}
        return super().train(mode)

    def to(self, *args: Any, **kwargs: Any) -> Self:
        return super().to(*args, **kwargs).train(self.training)

    @torch.no_grad()
    def score(self, users: Profiles, items: Profiles) -> np.ndarray:
        outputs: np.ndarray = np.empty(count_pairs(users, items), self.output_type)
        related = np.broadcast_to(self.find_related_pairs(users, items), outputs.shape)
        # Unrelated pairs need no leave-one-out, so they can share one row of the user or item.
        for is_related in (False, True):
            matching_rows = np.flatnonzero(related == is_related)
            for start in range(0, len(matching_rows), _MAX_BATCH_SIZE):
                rows = matching_rows[start : start + _MAX_BATCH_SIZE]
                pairs = users.select_pair_rows(rows), items.select_pair_rows(rows)
                raw_outputs = self.compute_raw_outputs(*pairs, is_related)
                outputs[rows] = self.rescale_outputs(raw_outputs).cpu()
        return outputs

    def find_related_pairs(self, users: Profiles, items: Profiles) -> np.ndarray:
        """Per pair, whether either side's history contains the other."""
        return np.zeros(1, bool)

    def compute_raw_outputs(self, users: Profiles, items: Profiles, related: bool) -> Tensor:
        inputs = self.build_pair_inputs(users, items, related)
        return self.compute_outputs(*inputs)

    def build_pair_inputs(
        self, users: Profiles, items: Profiles, related: bool = True
    ) -> tuple[Inputs, Inputs]:
        """If `related` is set, each pair's own interaction is excluded from both histories."""
        if related:
            count = count_pairs(users, items)
            users, items = users.broadcast_to(count), items.broadcast_to(count)
        return (
            self.build_inputs("user", users, items.origin if related else None),
            self.build_inputs("item", items, users.origin if related else None),
        )

    def build_inputs(
        self,
        side: Side,
        profiles: Profiles,
        excluded: np.ndarray | None,
    ) -> Inputs:
        values = self.to_tensor(profiles.values)
        mask = (values > 0).float()
        predicted = self.predict_from_attributes(side, values, mask)
        residuals, id_mask = self.compute_residuals(side, profiles, predicted, excluded)
        if self.prediction is not None:
            if not _uses_id_regression(side, profiles):
                # A known entity keeps its trained id vector, whatever its values are now.
                rows = np.flatnonzero(id_mask & (self.id_tokens[side][profiles.index] > 0))
                trained = self.predict_trained_ids(side, profiles.index[rows])
                predicted = predicted.index_copy(0, self.to_tensor(rows), trained)
            id_mask = np.ones_like(id_mask)
        return Inputs(values, mask, residuals + predicted, self.to_tensor(id_mask, torch.float))

    def compute_residuals(
        self,
        side: Side,
        profiles: Profiles,
        predicted: Tensor,
        left_out: np.ndarray | None,
    ) -> tuple[Tensor, np.ndarray]:
        """The [N, D] residuals, and whether each profile has an id."""
        table, row = self._get_residual_table(side)
        rows = row[profiles.index]
        return table.index_select(0, self.to_tensor(rows)), self.id_tokens[side][profiles.index] > 0

    def _get_residual_table(self, side: Side) -> tuple[Tensor, np.ndarray]:
        """The residuals of entities with an id, after a row of zeros; and each entity's row."""
        key = "residuals", side
        if key not in self.cache:
            has_id = self.id_tokens[side] > 0
            entities = np.flatnonzero(has_id)
            embeddings = self.get_id_embeddings(side, entities)
            residuals = embeddings - self.predict_trained_ids(side, entities)
            table = torch.cat([residuals.new_zeros(1, residuals.shape[1]), residuals])
            self.cache[key] = table, np.cumsum(has_id) * has_id
        return self.cache[key]

    def predict_trained_ids(self, side: Side, indexes: np.ndarray) -> Tensor:
        """The prediction from these entities' attribute values at the time of training."""
        trained = getattr(self, f"{side}_trained_values")
        if trained is None:
            trained = self.get_tokens(side)[:, 1:]
        values = trained[self.to_tensor(indexes)].long()
        return self.predict_from_attributes(side, values, (values > 0).float())

    def predict_from_attributes(self, side: Side, values: Tensor, mask: Tensor) -> Tensor:
        """[N, D]; without a prediction, zeros [N, 1]."""
        if self.prediction is None:
            return mask.new_zeros(len(mask), 1)
        intercept = self.prediction[SIDES.index(side)]
        if not values.shape[1]:
            return intercept.expand(len(values), -1)
        if "prediction rows" not in self.cache:
            self.cache["prediction rows"] = self.to_tensor(
                1 + np.cumsum(self.vocabulary.field_indices >= 0)
            )
        rows = self.cache["prediction rows"][values]
        sums = nn.functional.embedding_bag(
            rows, self.prediction, mode="sum", per_sample_weights=mask
        )
        return sums + intercept

    @torch.no_grad()
    def fit_id_regression(self) -> None:
        """Split each id vector into a prediction from the attributes and a residual."""
        self.prediction, self.cache = None, {}
        tables = []
        for side in SIDES:
            entities = np.flatnonzero(self.id_tokens[side])
            targets = self.get_id_embeddings(side, entities).cpu().numpy()
            tables.append(
                fit_ridge_coefficients(
                    self.get_attribute_tokens(side)[entities],
                    self.vocabulary.field_indices,
                    targets,
                )
            )
        value_rows = (tables[0] + tables[1])[self.vocabulary.field_indices >= 0]
        rows = np.vstack([tables[0][0], tables[1][0], value_rows])
        self.prediction, self.cache = self.to_tensor(rows, torch.float), {}

    def copy_residuals_from(self, trained: TensorScorer) -> None:
        """Keep `trained`'s residuals under updated feature tables, so edits move the prediction."""
        for side in SIDES if self.prediction is not None else ():
            name = f"{side}_trained_values"
            if getattr(self, name) is None:
                setattr(self, name, trained.get_tokens(side)[:, 1:].to(self.device, torch.int32))
        self.cache = {}

    @property
    def has_id_regression(self) -> bool:
        return self.prediction is not None

    @property
    def has_gradients(self) -> bool:
        return True

    def build_interpolation_path(
        self, side: Side, start: tuple[Profiles, Profiles], end: tuple[Profiles, Profiles]
    ) -> InterpolationPath:
        """One graph holds the nodes of both ends, and the masks interpolate between them."""
        with torch.no_grad():
            ends = self.build_pair_inputs(*start), self.build_pair_inputs(*end)

        def interpolate(
            rows: Tensor, start_weights: Tensor, end_weights: Tensor, share: Tensor
        ) -> Tensor:
            blended = []
            for name, profiles, *both in zip(SIDES, end, *ends, strict=True):
                first, last = (Inputs(*(part[rows] for part in inputs)) for inputs in both)
                values, mask, id_share = last.values, last.mask, share[:, None].to(last.id_vectors)
                id_vectors = first.id_vectors.lerp(last.id_vectors, id_share)
                if name == side:
                    values = torch.cat([first.values, values], 1)
                    mask = torch.cat([start_weights * first.mask, end_weights * mask], 1)
                if name == side and _uses_id_regression(name, profiles):
                    # The predicted part of the id follows the values, and not the id's share.
                    predicted = [self.predict_from_attributes(name, *i[:2]) for i in (first, last)]
                    id_vectors = id_vectors - predicted[0].lerp(predicted[1], id_share.float())
                    id_vectors = id_vectors + self.predict_from_attributes(name, values, mask)
                blended.append(
                    Inputs(values, mask, id_vectors, first.id_mask.lerp(last.id_mask, share))
                )
            return self.rescale_outputs(self.compute_outputs(blended[0], blended[1]))

        return interpolate

    def get_weights(self) -> dict[str, Tensor]:
        """The tensors that a stored run contains."""
        return dict(self.state_dict())

    def load_weights(self, weights: dict[str, Tensor]) -> None:
        for name in self.OPTIONAL_BUFFERS:
            setattr(self, name, weights[name].clone().to(self.device) if name in weights else None)
        self.load_state_dict(weights)
        self.cache = {}
