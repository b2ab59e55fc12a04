"""A run's `run.json`: everything except its weights, split and data."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, TypeAdapter, with_config

from whyrec.data.dataset_names import is_safe_name
from whyrec.errors import WhyRecError
from whyrec.store.migrations import migrate_metadata

FORMAT = 3
METADATA_FILE = "run.json"
TRAINING_VERSION = "0.1.0"
"""Part of every run id. Change it only if equal data and settings now give different weights."""


def _validate_name(name: str) -> str:
    if not is_safe_name(name):
        raise ValueError(f"{name!r} is not a safe path component")
    return name


def _validate_file_name(name: str) -> str:
    _validate_name(re.sub("[._]", "-", name))
    return name


SafeName = Annotated[str, AfterValidator(_validate_name)]
SafeFileName = Annotated[str, AfterValidator(_validate_file_name)]


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class RunMetadata:
    id: SafeName
    dataset: SafeName
    fingerprint: SafeName
    model: SafeName
    variant: SafeName
    seed: int
    task: str
    settings: dict[str, Any]
    asked: dict[str, Any]
    """The settings that the user overrode."""
    protocol: str
    scored_on: str
    """`test`, or `validation` if the data's `split` column has no test part."""
    metrics: dict[str, float]
    validation: dict[str, float]
    folds: dict[str, list[float | None]]
    """The metrics of each fixed group of users."""
    popularity: dict[str, float]
    """The metrics of the popularity baseline on the same split."""
    curve: list[dict[str, Any]]
    findings: dict[str, Any]
    parameters: int
    seconds: float
    created: str
    ranked_users: int = 0
    """The number of users on whom the full-catalogue metrics were measured."""
    name: str = ""
    """The label that the user assigned."""
    parent: str = ""
    """The id of the run whose weights this run reuses."""
    policy: dict[str, Any] = field(default_factory=dict)
    """The arguments of the re-ranking policy that is applied to the stored model, if any."""
    checksums: dict[SafeFileName, str] = field(default_factory=dict)
    """The checksums of the run's other files; empty if only the metrics are stored."""
    format: int = FORMAT

    @property
    def has_weights(self) -> bool:
        return bool(self.checksums)

    @property
    def evaluation_key(self) -> tuple[Any, ...]:
        """Equal for runs that were evaluated on the same rows."""
        return self.fingerprint, self.task, self.settings["split"], self.settings["split_seed"]

    @property
    def configuration_key(self) -> tuple[Any, ...]:
        """Equal for runs that differ only in their seed."""
        settings = json.dumps([self.settings, self.policy], sort_keys=True)
        return *self.evaluation_key, self.model, self.variant, settings, self.parent

    def to_bytes(self) -> bytes:
        return json.dumps(asdict(self) | {"format": FORMAT}, ensure_ascii=False).encode()

    @classmethod
    def from_bytes(cls, content: bytes, source_name: str) -> RunMetadata:
        """Parse, migrate and validate `content`. Errors refer to the run as `source_name`."""
        try:
            values = json.loads(content)
            if values["format"] <= FORMAT:
                metadata = _get_validator().validate_python(migrate_metadata(values))
                # The split settings must exist and be hashable.
                hash(metadata.evaluation_key)
                return metadata
        except ValueError, KeyError, TypeError, RecursionError:
            raise create_damage_error(source_name, f"{METADATA_FILE} cannot be read") from None
        raise WhyRecError(
            f"The run {source_name} has format {values['format']}, from a newer WhyRec; "
            f"this one reads format {FORMAT}. Upgrade to open it."
        )


@cache
def _get_validator() -> TypeAdapter[RunMetadata]:
    return TypeAdapter(RunMetadata)


def create_damage_error(source_name: str, cause: str) -> WhyRecError:
    return WhyRecError(f"The run {source_name} is damaged: {cause}.")


def create_unknown_model_error(source_name: str, model: str) -> WhyRecError:
    return WhyRecError(f"The run {source_name} needs the model {model!r}, which this WhyRec lacks.")


def format_time(time: datetime | None = None) -> str:
    """Format a UTC `time`, by default the current one, so that strings sort chronologically."""
    return (time or datetime.now(UTC)).isoformat(timespec="microseconds")


def compute_checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def compute_run_id(dataset: str, model: str, variant: str, seed: int, *identity: Any) -> str:
    """Return a readable id that ends in a hash of `TRAINING_VERSION` and `identity`."""
    digest = compute_checksum(json.dumps([TRAINING_VERSION, *identity], sort_keys=True).encode())
    return f"{dataset[:60]}-{model}-{variant}-s{seed}-{digest[:8]}"
