"""`whyrec train` and `whyrec sweep`."""

from argparse import Namespace

import whyrec
from whyrec.cli.runs import print_metrics
from whyrec.cli.terminal import (
    load_dataset_from_options,
    open_progress_bar,
    parse_assignments,
    print_json,
    print_message,
    print_notes,
    print_table,
)
from whyrec.data.dataset import Dataset
from whyrec.errors import WhyRecError
from whyrec.models.registry import get_model_spec
from whyrec.run import Run, resolve_save_path
from whyrec.store.exports import save_recovery_copy
from whyrec.store.serialization import pack_run
from whyrec.training.sweep import MAX_SWEEP_RUNS


def _load_training_data(options: Namespace) -> Dataset:
    get_model_spec(options.model)  # Reject an unknown model before a slow read.
    dataset = load_dataset_from_options(options)
    # A known dataset, which has terms, is documented, so only its warnings are printed.
    is_known = bool(dataset.description.terms)
    notes = dataset.description.notes
    print_notes(note for note in notes if note.kind == "warning" or not is_known)
    return dataset


def handle_train(options: Namespace) -> None:
    config = dict(parse_assignments(options.set, "--set"))
    if options.out:
        resolve_save_path(options.out, options.overwrite)
    dataset = _load_training_data(options)
    with open_progress_bar() as progress:
        run = whyrec.train(
            dataset,
            options.model,
            options.variant,
            options.seed,
            options.task,
            config,
            options.device,
            progress,
        )
    _save_run(run, options)
    print_metrics(run)


def _save_run(run: Run, options: Namespace) -> None:
    """Save to `--out`. If saving fails, the error says where the trained run is."""
    is_stored = run.context.directory is not None
    try:
        if options.out:
            print_message(f"Saved to {run.save(options.out, options.overwrite)}")
        elif not is_stored:
            raise WhyRecError("The store could not be written.")
    except WhyRecError as error:
        if is_stored:
            raise WhyRecError(f"{error} The run is in the store, as {run.id}.") from error
        files = pack_run(run.context.metadata, run.get_storable_model())
        raise save_recovery_copy(files, run.data, error) from error


def handle_sweep(options: Namespace) -> None:
    if not 1 <= options.seeds <= MAX_SWEEP_RUNS:
        raise WhyRecError(f"--seeds must be from 1 to {MAX_SWEEP_RUNS:,}, not {options.seeds:,}.")
    settings = {key: values.split(",") for key, values in parse_assignments(options.set, "--set")}
    variants = [name.strip() for names in options.variant for name in names.split(",")]
    variants = variants or settings.pop("variant", [])
    dataset = _load_training_data(options)
    with open_progress_bar() as progress:
        table = whyrec.sweep(
            dataset,
            options.model,
            variants,
            options.seeds,
            options.task,
            settings,
            options.workers,
            options.scheduler,
            options.device,
            progress,
        )
    if options.json:
        print_json(table)
        return
    metrics = table.filter(like="validation_").rename(columns=lambda name: name.partition("_")[2])
    key_columns = list(dict.fromkeys(["rank", "id", "variant", "seed", *settings]))
    print_table(table[key_columns].join(metrics).join(table["seconds"]))
    print_message(
        f"Figures are on the validation rows, and ranks by the mean {table.attrs.get('ranked_by')} "
        "over seeds. Once you have chosen, `whyrec runs` has the test figures."
    )
