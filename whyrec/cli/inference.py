"""Commands about single users and pairs: `predict`, `recommend`, `explain`, `interests`."""

import shutil
import sys
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from whyrec.cli.runs import load_run_from_options, print_caveats
from whyrec.cli.terminal import (
    open_progress_bar,
    parse_assignments,
    print_csv,
    print_json,
    print_message,
    print_table,
    print_wrapped,
)
from whyrec.errors import WhyRecError
from whyrec.run import Run
from whyrec.store.library import read_pairs
from whyrec.views.explanation.view import ExplanationView
from whyrec.views.run_summary import describe_score


def handle_predict(options: Namespace) -> None:
    pairs = read_pairs(options.pairs)
    scores = load_run_from_options(options).predict(pairs["user_id"], pairs["item_id"])
    print_csv(pairs.assign(score=scores))


def handle_recommend(options: Namespace) -> None:
    where: dict[str, list[str]] = {}
    for field, value in parse_assignments(options.where, "--where"):
        where.setdefault(field, []).append(value)
    if options.user is None and not options.add_history:
        raise WhyRecError("Give --user, or a few items with --add-history.")
    run = load_run_from_options(options)
    with open_progress_bar() as progress:
        table = run.recommend(
            options.user,
            options.k,
            options.include_seen,
            where,
            reasons=True,
            reason_style=options.reason_style,
            order=options.order,
            candidates=options.candidates,
            progress=progress,
            **_parse_history_options(run, options),
        )
    print_caveats(run)
    if options.json:
        print_json(table)
    else:
        print_table(table if options.include_seen else table.drop(columns="seen"))


def _parse_history_options(run: Run, options: Namespace) -> dict[str, Any]:
    # An item id may itself contain "=".
    add_history = [
        text if text in run.data.items.index or "=" not in text else text.rsplit("=", 1)
        for text in options.add_history
    ]
    return {
        "add_history": add_history,
        "remove_history": options.remove_history,
        "remove_interests": options.remove_interests,
        "as_of": options.as_of,
    }


def handle_interests(options: Namespace) -> None:
    table = load_run_from_options(options).get_interests(options.user, as_of=options.as_of)
    if options.json:
        print_json(table)
    else:
        print_table(table)


def handle_explain(options: Namespace) -> None:
    if options.pairs:
        _explain_pairs(options)
        return
    if options.item is None or (options.user is None and not options.add_history):
        raise WhyRecError("Give --user and --item, or --pairs.")
    run = load_run_from_options(options)
    explanation = run.what_if(options.user, options.item, **_parse_history_options(run, options))
    if options.html:
        explanation.to_html(options.html, options.names, options.overwrite)
        print_message(f"Wrote {options.html}")
    if options.json:
        print_json(explanation.to_dict())
    else:
        _print_explanation(explanation.get_view())


def _print_explanation(view: ExplanationView) -> None:
    context, explainer = view.context, view.explainer
    print(view.format_title())
    print_wrapped(view.headline)
    for detail in view.details:
        print_wrapped(f"- {detail}", indent="  ")
    print()
    for text in (
        view.outcome_text,
        f"Score {view.score_text}. {describe_score(context)}",
        *view.notes,
    ):
        print_wrapped(text)
    print()

    def create_total_row(label: str, output: float) -> tuple[str, float, str]:
        return label, output, context.scale.format_score(output)

    rows = [create_total_row(f"A typical {context.names.get_noun('item')}", explainer.base)]
    for side, label, output in (
        ("item", "For everyone", explainer.for_everyone),
        ("user", f"For this {context.names.get_noun('user')}", explainer.output),
    ):
        for reason in explainer.get_step_reasons(side):
            rows.append((f"  {view.phraser.format_bar_label(reason)}", reason.effect, ""))
        rows.append(create_total_row(label, output))
    print_table(pd.DataFrame(rows, columns=["reason", context.scale.unit, "score"]))


def _explain_pairs(options: Namespace) -> None:
    if options.as_of or options.add_history or options.remove_history or options.remove_interests:
        raise WhyRecError(
            "--pairs cannot be combined with --as-of or with edits of a history. "
            "For times, give the file a timestamp column."
        )
    run = load_run_from_options(options)
    with TemporaryDirectory() as directory, open_progress_bar() as progress:
        output_path = Path(options.out or Path(directory) / "effects.csv")
        pair_count = run.explain_many(
            options.pairs,
            output_path,
            workers=options.workers,
            scheduler=options.scheduler,
            overwrite=options.overwrite,
            progress=progress,
        )
        if options.out:
            print_message(f"Wrote the effects of {pair_count:,} pairs to {output_path}")
        else:
            with output_path.open(encoding="utf-8") as file:
                shutil.copyfileobj(file, sys.stdout)
