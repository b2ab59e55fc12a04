"""Options that several commands take."""

from argparse import ArgumentParser
from collections.abc import Iterable
from typing import Any

from whyrec.cli.data_options import DATA_OPTIONS

COLUMN_OPTION_PREFIX = "column_"
"""Starts the `dest` of each option that sets a field of `Columns`."""


def add_flag(parser: ArgumentParser, flag: str, description: str) -> None:
    parser.add_argument(flag, action="store_true", help=description)


def add_repeatable(parser: ArgumentParser, flag: str, metavar: str, description: str) -> None:
    parser.add_argument(flag, action="append", default=[], metavar=metavar, help=description)


def add_column_options(group: Any, field_names: Iterable[str]) -> None:
    for name in field_names:
        flag, arguments = DATA_OPTIONS[name]
        group.add_argument(flag, dest=COLUMN_OPTION_PREFIX + name, **arguments)


def add_dataset(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        help="a known name such as groceries or ml-1m, a stored dataset, a directory, zip or file",
    )
    group = parser.add_argument_group("reading your own data (all inferred by default)")
    group.add_argument("--name", help="what to call the dataset")
    add_column_options(group, DATA_OPTIONS)


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="auto, cpu or cuda[:N]")


def add_training(parser: ArgumentParser) -> None:
    add_dataset(parser)
    parser.add_argument(
        "--model", required=True, help="gnna2, lnnsr, ease, popularity, mf, fm or gmcf"
    )
    parser.add_argument("--task", help="ranking or rating")
    add_device(parser)


def add_run(parser: ArgumentParser) -> None:
    parser.add_argument(
        "run",
        metavar="RUN",
        help="a run's id or label, DATASET/MODEL[/VARIANT], or a saved directory or zip",
    )
    add_device(parser)


def add_top_k(parser: ArgumentParser) -> None:
    parser.add_argument("-k", type=int, default=10, help="the length of a list")
    add_flag(parser, "--include-seen", "also list pairs that the data already has")


def add_workers(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--workers", type=int, metavar="N", help="default: a process per core, or 1 on a GPU"
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="a Dask cluster to use instead")


def add_history(parser: ArgumentParser) -> None:
    for flag, metavar, description in (
        ("--add-history", "ITEM[=RATING]", "items that the user likes, or rates so"),
        ("--remove-history", "ITEM", "past items to forget"),
        ("--remove-interests", "LABEL", "interests to forget, as `whyrec interests` names them"),
    ):
        parser.add_argument(
            flag, action="extend", nargs="+", default=[], metavar=metavar, help=description
        )
    add_as_of(parser)


def add_as_of(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--as-of",
        type=_parse_time_option,
        metavar="TIME",
        help='read only the records before, say, "2024-03-31 14:30"',
    )


def _parse_time_option(text: str) -> str | float:
    """Up to eight digits are a date, such as 20240331; more are seconds since 1970."""
    return float(text) if text.isdecimal() and len(text) > 8 else text


def add_reason_style(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--reason-style",
        choices=("analyst", "customer"),
        help="customer gives a short line that is fit to show to the user",
    )


def add_json(parser: ArgumentParser) -> None:
    add_flag(parser, "--json", "print JSON")


def add_overwrite(parser: ArgumentParser) -> None:
    add_flag(parser, "--overwrite", "replace the output if it exists")
