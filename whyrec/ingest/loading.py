"""Loads a dataset from a published name, from files or from DataFrames."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from whyrec.data.dataset import Dataset, Description, Side
from whyrec.data.dataset_names import DEFAULT_NAME
from whyrec.errors import UnknownNameError, WhyRecError
from whyrec.ingest import aliases
from whyrec.ingest.assembly import SourceTables, assemble_tables, assign_roles, parse_files
from whyrec.ingest.building import PROTOCOL_OPTIONS, build_dataset, override_protocol
from whyrec.ingest.columns import Columns, reword_errors
from whyrec.ingest.compression import strip_compression_suffix
from whyrec.ingest.draft import DatasetDraft
from whyrec.ingest.formats.files import list_files, sanitize_file_name
from whyrec.ingest.formats.raw_table import RawTable
from whyrec.ingest.formats.readers import SUFFIXES
from whyrec.ingest.formats.tables import convert_feature_frame, convert_frame
from whyrec.ingest.saved_options import merge_options, report_carried_options
from whyrec.ingest.schema_inference.reshaping import infer_log_role, reshape_log
from whyrec.ingest.sources.download import download_dataset
from whyrec.ingest.sources.registry import (
    BUILT_IN_DATASETS,
    KNOWN_DATASETS,
    get_download_path,
    is_downloaded,
    read_known_layout,
    resolve_dataset_name,
)
from whyrec.progress import ProgressCallback, ignore_progress


def load_dataset(
    source: str | Path,
    *,
    name: str | None = None,
    columns: Columns | None = None,
    progress: ProgressCallback = ignore_progress,
    stored: Iterable[Description] = (),
) -> Dataset:
    """Load a published dataset by name, or a directory, a zip or one file of interactions.

    The options of the dataset in `stored` that has the same name are the defaults for `columns`.
    """
    options = columns or Columns()
    if isinstance(source, str) and source in BUILT_IN_DATASETS:
        dataset = _load_built_in(source, name, options)
    else:
        path = resolve_source(source, lambda fraction, step: progress(0.6 * fraction, step))
        source_name = sanitize_file_name(path.name)
        progress(0.6, f"Reading {source_name}")
        draft = DatasetDraft(source_name, list_files(path), options, name or get_default_name(path))
        slug = resolve_dataset_name(draft.name, None)
        previous = next((entry for entry in stored if entry.name == slug != DEFAULT_NAME), None)
        if previous and options.carry_over is not False:
            dataset = _load_next_version(draft, previous)
        else:
            # Explicit roles disable the detection of published layouts.
            sources = None if options.roles else read_known_layout(draft.files)
            if sources is None:
                assignment = assign_roles(parse_files(draft.files, options), options)
                sources = assemble_tables(assignment, options, source_name)
            progress(0.8, "Joining the tables")
            dataset = build_dataset(sources, options, name=name or _choose_name(path, sources))
    progress(1, "Loaded")
    return dataset


def from_frames(
    interactions: pd.DataFrame,
    users: pd.DataFrame | None = None,
    items: pd.DataFrame | None = None,
    *,
    name: str = "my-data",
    columns: Columns | None = None,
) -> Dataset:
    """Build a dataset from DataFrames, by the same rules as for files.

    Ids may be numbers, and may be in a frame's index. They are converted to strings.

    Args:
        interactions: A row per interaction, with a user and an item, and optionally a rating or a
            label, a time, an event or a quantity. Other columns that depend on the user, or on
            the item, become that side's attributes.
        users: A row per user, or per value of an attribute.
        items: A row per item, or per value of an attribute.
        name: The name of the dataset.
        columns: Overrides for anything that would be inferred incorrectly.

    Returns:
        The dataset. `description.notes` lists what was dropped, changed or looks suspicious.

    Raises:
        WhyRecError: If the input is ambiguous or invalid. The message names the option to set.
    """
    options = columns or Columns()
    log = convert_frame("interactions", interactions)
    roles = aliases.resolve_file_keys(options.roles, ["interactions", "users", "items"])
    log = reshape_log(log, roles.get("interactions") or infer_log_role(log, options), options)

    def convert_side(side: Side, frame: pd.DataFrame | None) -> RawTable | None:
        if frame is None:
            return None
        shared = [column for column in getattr(frame, "columns", [])[:1] if column in log.columns]
        key_names = filter(
            None, (options.get_key_column(side), options.get_id_column(side), *shared)
        )
        return convert_feature_frame(f"{side}s", frame, [*key_names, *aliases.KEY_ALIASES[side]])

    sources = SourceTables.from_tables(
        log, convert_side("user", users), convert_side("item", items)
    )
    return build_dataset(sources, options, name=name)


def resolve_source(source: str | Path, progress: ProgressCallback) -> Path:
    """Return `source` if it is an existing path, or else the download of that name."""
    suggestions: list[str] = []
    # A string that is not a valid path is reported as an unknown name.
    with suppress(OSError, RuntimeError, ValueError):
        path = Path(source).expanduser()
        if str(source) and path.exists():
            return path.resolve() if path.name in ("", "..") else path
        siblings = (
            entry for entry in path.parent.iterdir() if entry.suffix in (*SUFFIXES, ".zip", "")
        )
        suggestions = sorted(map(str, siblings))
    if not isinstance(source, str) or source not in KNOWN_DATASETS:
        raise UnknownNameError("dataset", str(source), [*KNOWN_DATASETS, *suggestions])
    if is_downloaded(source):
        return get_download_path(source)
    return download_dataset(KNOWN_DATASETS[source], progress)


def get_default_name(path: Path) -> str:
    name = sanitize_file_name(path.name)
    return name if path.is_dir() else strip_compression_suffix(name).stem


def _load_next_version(draft: DatasetDraft, previous: Description) -> Dataset:
    """Apply the options of `previous` where they fit the files, and the draft's own strictly."""
    explicit, draft.use_known_layout = draft.options, False
    draft.carry_over(previous)
    advice = f"The choices of the stored {previous.name} were applied; `carry_over` turns that off."
    with reword_errors(lambda message: f"{message} {advice}"):
        for file_option in (explicit.roles, explicit.header_rows, explicit.encodings):
            aliases.resolve_file_keys(file_option, draft.assign_roles().tables)
        sources, applicable = draft.get_build_inputs()
        notes = report_carried_options(draft.source, previous.name, applicable, explicit)
        sources = replace(sources, notes=notes + sources.notes)
        return build_dataset(sources, merge_options(applicable, explicit), name=draft.name)


def _choose_name(path: Path, sources: SourceTables) -> str | None:
    """Return None to use a published dataset's own name."""
    name = get_default_name(path)
    if sources.known:
        # The CSV releases of MovieLens share one layout, and differ only in their names.
        return name if sources.known.name not in KNOWN_DATASETS and name.startswith("ml-") else None
    return name


def _load_built_in(source: str, name: str | None, options: Columns) -> Dataset:
    if replace(options, **dict.fromkeys(PROTOCOL_OPTIONS), carry_over=None) != Columns():
        supported = ", ".join(f"`{option}`" for option in PROTOCOL_OPTIONS)
        raise WhyRecError(f"The columns of {source} are fixed; only {supported} can be set.")
    dataset = BUILT_IN_DATASETS[source]()
    description = replace(
        dataset.description,
        name=resolve_dataset_name(name or source, source),
        protocol=override_protocol(dataset.description.protocol, options),
    )
    return replace(dataset, description=description)
