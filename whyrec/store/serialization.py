"""Serialization of runs. Weights are safetensors; no pickle is ever loaded."""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, cast

import numpy as np
import pandas as pd
import safetensors.torch

from whyrec.data.dataset import Dataset
from whyrec.data.splits import Split
from whyrec.data.vocabulary import Vocabulary
from whyrec.errors import WhyRecError
from whyrec.models.registry import EXTERNAL_MODELS, STORABLE_MODELS
from whyrec.models.settings import update_settings
from whyrec.models.tensor_scorer import TensorScorer
from whyrec.store import snapshots
from whyrec.store.files import Files, from_parquet, to_parquet
from whyrec.store.run_metadata import (
    METADATA_FILE,
    RunMetadata,
    compute_checksum,
    create_damage_error,
    create_unknown_model_error,
)

WEIGHTS_FILE, VOCABULARY_FILE, SPLIT_FILE = (
    "weights.safetensors",
    "vocabulary.parquet",
    "split.parquet",
)
HOLDOUT_WEIGHTS_FILE, HOLDOUT_VOCABULARY_FILE = (
    f"held-out-{WEIGHTS_FILE}",
    f"held-out-{VOCABULARY_FILE}",
)
_MODEL_FILES = ((VOCABULARY_FILE, WEIGHTS_FILE), (HOLDOUT_VOCABULARY_FILE, HOLDOUT_WEIGHTS_FILE))
"""The files of the scoring model and, after a refit, of the holdout model."""


def pack_run(metadata: RunMetadata, model: TensorScorer, with_data: bool = False) -> Files:
    files = {SPLIT_FILE: to_parquet(pd.DataFrame({"part": model.holdout_model.split.parts}))}
    fits = dict.fromkeys([model, model.holdout_model])
    for fit, (vocabulary, weights) in zip(fits, _MODEL_FILES, strict=False):
        tensors = {name: value.cpu().contiguous() for name, value in fit.get_weights().items()}
        files[weights] = safetensors.torch.save(tensors)
        files[vocabulary] = to_parquet(fit.vocabulary.table)
    checksums = {name: compute_checksum(content) for name, content in files.items()}
    files[METADATA_FILE] = replace(metadata, checksums=checksums).to_bytes()
    if with_data:
        files |= {
            f"data/{name}": part for name, part in snapshots.pack_dataset(model.split.data).items()
        }
    return files


def unpack_run(
    read: Callable[[str], bytes], source_name: str, data: Dataset | None = None
) -> tuple[RunMetadata, TensorScorer]:
    """Load a run through `read`. If `data` is None, the files must include the dataset."""

    def read_file(name: str) -> bytes:
        try:
            return read(name)
        except OSError, KeyError:
            raise create_damage_error(source_name, f"{name} is missing or unreadable") from None

    metadata = RunMetadata.from_bytes(read_file(METADATA_FILE), source_name)
    if not metadata.has_weights:
        raise WhyRecError(f"Only the metrics of the run {metadata.id} are stored, not its weights.")
    if metadata.model not in STORABLE_MODELS:
        raise create_unknown_model_error(source_name, metadata.model)
    fits = _MODEL_FILES if metadata.settings.get("refit") else _MODEL_FILES[:1]
    files = {name: read_file(name) for names in (*fits, [SPLIT_FILE]) for name in names}
    for name, content in files.items():
        if compute_checksum(content) != metadata.checksums.get(name):
            raise create_damage_error(source_name, f"{name} is not as it was written")
    data = data or snapshots.unpack_dataset(lambda name: read(f"data/{name}"), source_name)
    if (data.name, data.fingerprint) != (metadata.dataset, metadata.fingerprint):
        raise create_damage_error(source_name, "its data is not what it was trained on")
    try:
        parts = from_parquet(files[SPLIT_FILE])["part"].to_numpy(np.int8)
        loaded = [
            (Vocabulary(from_parquet(files[vocabulary])), safetensors.torch.load(files[weights]))
            for vocabulary, weights in fits
        ]
        model = rebuild_model(metadata, data, parts, loaded)
    except (RuntimeError, ValueError, LookupError, TypeError, safetensors.SafetensorError) as error:
        raise create_damage_error(source_name, "its weights do not fit its settings") from error
    return metadata, model


def rebuild_model(
    metadata: RunMetadata, data: Dataset, parts: np.ndarray, fits: list[tuple[Vocabulary, Any]]
) -> TensorScorer:
    """`fits` has the (vocabulary, weights) of the scoring model, then of any holdout model."""
    spec, stored = STORABLE_MODELS[metadata.model], metadata.settings
    if metadata.model in EXTERNAL_MODELS:
        stored = {name: stored[name] for name in ("split", "split_seed")}
    # Current defaults must never replace the settings that a run was trained with.
    elif missing := {field.name for field in fields(spec.settings)} - stored.keys():
        raise LookupError(f"settings are missing: {sorted(missing)}")
    settings = update_settings(spec.settings, stored)
    split = Split(
        data, cast(Any, metadata.task), cast(Any, settings.split), settings.split_seed, parts
    )
    splits = [split.merge_into_training(), split] if len(fits) > 1 else [split]
    models = []
    for fit_split, (vocabulary, weights) in zip(splits, fits, strict=True):
        model = spec.build(fit_split, settings, vocabulary)
        model.load_weights(weights)
        if model.vocabulary.attribute_fields == fits[-1][0].attribute_fields:
            model.findings = metadata.findings
        models.append(model.eval().requires_grad_(False))
    if len(models) > 1:
        models[0].held_out_fit = models[1]
    return models[0]
