"""The commands and their options."""

from argparse import ArgumentParser
from collections.abc import Callable

from whyrec.cli.shared_options import (
    add_as_of,
    add_column_options,
    add_dataset,
    add_flag,
    add_history,
    add_json,
    add_overwrite,
    add_reason_style,
    add_repeatable,
    add_run,
    add_top_k,
    add_training,
    add_workers,
)
from whyrec.version import __version__


def build_parser() -> ArgumentParser:
    """Build the parser. A command's `handler` is MODULE:FUNCTION, imported only when it runs."""
    parser = ArgumentParser("whyrec", description="See why a recommender gave its score.")
    parser.add_argument("--version", action="version", version=f"whyrec {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (module, add_options, description) in _COMMANDS.items():
        command = subparsers.add_parser(name, help=description, description=description)
        command.set_defaults(handler=f"whyrec.cli.{module}:handle_{name.replace('-', '_')}")
        add_options(command)
    return parser


def _add_app_options(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int)
    parser.add_argument("--address", help="listen here; off loopback, own data needs a sign-in")
    add_repeatable(
        parser, "--dataset", "NAME", "serve this dataset, view-only; NAME, NAME@VERSION or NAME@all"
    )
    parser.add_argument("--base-path", metavar="PATH", help="serve under this path, behind a proxy")
    add_repeatable(parser, "--host-name", "NAME", "answer only to this host name")
    parser.add_argument("--sign-in", metavar="FILE.toml", help="require an OpenID Connect sign-in")
    add_flag(parser, "--proxy-sign-in", "declare that a proxy in front signs people in")
    add_flag(parser, "--allow-changes", "let every visitor upload, train and delete")
    parser.add_argument(
        "--model", metavar="FILE.py", help="also show the `run` that this Python file defines"
    )
    add_flag(parser, "--no-browser", "do not open a browser")


def _add_data_options(parser: ArgumentParser) -> None:
    add_dataset(parser)
    add_json(parser)


def _add_runs_options(parser: ArgumentParser) -> None:
    parser.add_argument("--rename", nargs=2, metavar=("ID", "LABEL"))
    parser.add_argument("--delete", metavar="ID")
    parser.add_argument("--import", dest="import_path", metavar="RUN", help="a directory or zip")
    add_flag(parser, "--yes", "delete without asking")
    add_json(parser)


def _add_datasets_options(parser: ArgumentParser) -> None:
    parser.add_argument("--delete", metavar="NAME", help="every version, or NAME@VERSION")
    add_flag(parser, "--with-runs", "delete its runs too")
    add_flag(parser, "--yes", "delete without asking")
    add_json(parser)


def _add_train_options(parser: ArgumentParser) -> None:
    add_training(parser)
    parser.add_argument("--variant", default="full")
    parser.add_argument("--seed", type=int, default=0)
    add_repeatable(parser, "--set", "KEY=VALUE", "change a setting")
    parser.add_argument("--out", metavar="RUN", help="also save to this directory or .zip")
    add_overwrite(parser)


def _add_sweep_options(parser: ArgumentParser) -> None:
    add_training(parser)
    parser.add_argument(
        "--variant", "--variants", action="append", default=[], metavar="A,B", help="default: all"
    )
    parser.add_argument("--seeds", type=int, default=1, metavar="N")
    add_repeatable(parser, "--set", "KEY=A,B", "values to try")
    add_workers(parser)
    add_json(parser)


def _add_evaluate_options(parser: ArgumentParser) -> None:
    add_run(parser)
    add_json(parser)


def _add_predict_options(parser: ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("pairs", metavar="PAIRS.csv", help="with the columns user_id and item_id")


def _add_recommend_options(parser: ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("--user", help="leave it out to start from --add-history alone")
    add_top_k(parser)
    parser.add_argument(
        "--order",
        choices=("score", "personal"),
        help="personal discounts what is popular with everyone; it is the default without --user",
    )
    add_repeatable(parser, "--where", "FIELD=VALUE", "keep only items with this value")
    parser.add_argument(
        "--candidates", action="extend", nargs="+", metavar="ITEM", help="rank only these item ids"
    )
    add_reason_style(parser)
    add_history(parser)
    add_json(parser)


def _add_recommend_all_options(parser: ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("--out", required=True, metavar="FILE", help="a .parquet or .csv")
    add_top_k(parser)
    add_flag(parser, "--reasons", "explain each entry; slower")
    add_reason_style(parser)
    add_workers(parser)
    add_overwrite(parser)


def _add_audience_options(parser: ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("--item", required=True)
    add_top_k(parser)
    add_json(parser)


def _add_audit_options(parser: ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument(
        "-k", type=int, help="the length of a list; default: 10, or that of --lists"
    )
    parser.add_argument("--lists", metavar="FILE", help="audit these served lists instead")
    parser.add_argument("--users", metavar="N|all", help="default: all, or a sample of large data")
    parser.add_argument("--html", metavar="FILE", help="write a self-contained report")
    add_flag(parser, "--plain", "use no jargon")
    add_repeatable(
        parser, "--fail-if", "CONDITION", 'exit with status 3 if it holds, such as "coverage<0.2"'
    )
    add_workers(parser)
    add_overwrite(parser)
    add_json(parser)


def _add_explain_options(parser: ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("--user")
    parser.add_argument("--item")
    add_history(parser)
    parser.add_argument("--html", metavar="FILE", help="write a self-contained report")
    add_flag(parser, "--names", "put the user's name in the report")
    parser.add_argument("--pairs", metavar="FILE", help="explain every pair in this file")
    parser.add_argument("--out", metavar="FILE", help="a .parquet or .csv; default: print CSV")
    add_workers(parser)
    add_overwrite(parser)
    add_json(parser)


def _add_interests_options(parser: ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("--user", help="leave it out for each item's interest")
    add_as_of(parser)
    add_json(parser)


def _add_policy_options(parser: ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument(
        "--popularity-penalty",
        type=float,
        default=0.0,
        metavar="SHARE",
        help="subtract this share, from 0 to 1, of each item's output for everyone",
    )
    add_repeatable(parser, "--boost", "TARGET=AMOUNT", "add to the output of ITEM or FIELD=VALUE")
    add_repeatable(parser, "--exclude", "TARGET", "keep ITEM or FIELD=VALUE out of every list")
    add_repeatable(parser, "--max-per-value", "FIELD=N", "at most N entries per value in a list")
    add_json(parser)


def _add_update_options(parser: ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("side", choices=("users", "items"))
    parser.add_argument("sheet", metavar="FILE")
    add_repeatable(
        parser, "--column", "COLUMN=FIELD", "map a renamed column to an attribute, id or name"
    )
    group = parser.add_argument_group("reading the sheet (all inferred by default)")
    add_column_options(group, ("encoding", "separator", "decimal", "header_rows", "roles"))


def _add_export_options(parser: ArgumentParser) -> None:
    add_run(parser)
    parser.add_argument("out", metavar="OUT", help="a directory or .zip")
    add_overwrite(parser)


# By name: the handler's module, the function that adds the options, and the description.
_COMMANDS: dict[str, tuple[str, Callable[[ArgumentParser], None], str]] = {
    "app": ("serving", _add_app_options, "open the app"),
    "data": ("listing", _add_data_options, "show what is read from a dataset, and what is not"),
    "runs": ("listing", _add_runs_options, "list, import, rename or delete stored runs"),
    "datasets": ("listing", _add_datasets_options, "list or delete stored datasets"),
    "train": ("training", _add_train_options, "train one run"),
    "sweep": ("training", _add_sweep_options, "train a grid of variants, settings and seeds"),
    "evaluate": ("runs", _add_evaluate_options, "show a run's test metrics and their protocol"),
    "predict": ("inference", _add_predict_options, "score the pairs in a file"),
    "recommend": ("inference", _add_recommend_options, "list a user's top items with reasons"),
    "recommend-all": ("lists", _add_recommend_all_options, "stream every user's list to a file"),
    "audience": ("lists", _add_audience_options, "list the users whom an item suits best"),
    "audit": ("lists", _add_audit_options, "show who gets what, what nobody gets, and why"),
    "explain": ("inference", _add_explain_options, "explain one pair, or many"),
    "interests": ("inference", _add_interests_options, "show a user's interests, or the items'"),
    "policy": ("runs", _add_policy_options, "make a new run with re-ranking rules"),
    "update": ("runs", _add_update_options, "make a new run from an updated user or item sheet"),
    "export": ("runs", _add_export_options, "save a run, with its data"),
}
