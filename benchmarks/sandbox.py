"""The sandbox's figures: `python -m benchmarks.sandbox [shipped|search]`.

`shipped` prints the shipped runs' module ablations, and how well their effects match the true
ones. `search` trains on other rules, to look for one that needs broad attention or the granularity.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

import whyrec
from whyrec.analysis.overview.true_effects import correlate_effects
from whyrec.comparison.modules import compare_modules
from whyrec.comparison.stored_runs import StoredRuns
from whyrec.data.dataset import Side
from whyrec.data.splits import TEST
from whyrec.evaluation.metrics import compute_auc
from whyrec.ingest.sources.sandbox import RULE_LOG_ODDS, SANDBOXES, Sandbox, ValueTest
from whyrec.store.run_index import scan_runs
from whyrec.training.fit import fit_model
from whyrec.training.plan import make_plan

_VALUES = tuple("ABCDEF")
_SEARCH_SIZES = 2_000, 800, 8_000


def _create_rule(
    title: str,
    user_counts: list[int],
    item_counts: list[int],
    is_match: Callable[[ValueTest], np.ndarray],
) -> Sandbox:
    """Field `f{i}` has `counts[i]` possible values. Without counts, `set` has two values of six."""
    user_fields, item_fields = (
        {f"f{index}": (_VALUES[:count], 1) for index, count in enumerate(counts)}
        or {"set": (_VALUES, 2)}
        for counts in (user_counts, item_counts)
    )

    def compute_log_odds(has_value: ValueTest) -> np.ndarray:
        return np.where(is_match(has_value), RULE_LOG_ODDS, -RULE_LOG_ODDS)

    fields = {"user_fields": user_fields, "item_fields": item_fields | {"colour": (_VALUES[:4], 1)}}
    return replace(
        SANDBOXES["sandbox"],
        title=title,
        sizes=_SEARCH_SIZES,
        compute_log_odds=compute_log_odds,
        **fields,
    )


def _get_code(has_value: ValueTest, side: Side, field: str, count: int) -> np.ndarray:
    return np.argmax([has_value(side, field, value) for value in _VALUES[:count]], axis=0)


def _is_gated_match(has_value: ValueTest) -> np.ndarray:
    options = has_value("item", "f0", "A"), has_value("item", "f1", "A")
    return np.where(has_value("user", "f0", "A"), *options) == has_value("user", "f1", "A")


def _is_modular_match(has_value: ValueTest) -> np.ndarray:
    keys = ("user", "f0"), ("user", "f1"), ("item", "f0")
    return np.sum([_get_code(has_value, *key, 4) for key in keys], axis=0) % 4 < 2


def _has_one_match(has_value: ValueTest) -> np.ndarray:
    matches = [has_value("user", "set", v) & has_value("item", "set", v) for v in _VALUES]
    return np.sum(matches, axis=0) == 1


def _is_single_field_match(has_value: ValueTest) -> np.ndarray:
    return has_value("user", "f0", "A") == has_value("item", "f0", "A")


GATED = _create_rule(
    "a user field selects the item field that counts", [2, 2], [2, 2], _is_gated_match
)
SEARCH = {
    ("gnna2", "no-broad"): [
        GATED,
        _create_rule("three fields sum to under 2, modulo 4", [4, 4], [4], _is_modular_match),
        _create_rule("exactly one of two tags is shared", [], [], _has_one_match),
    ],
    ("lnnsr", "even-granularity"): [
        _create_rule(
            "one field per side counts, among four of noise",
            [2, 6, 6, 6, 6],
            [2, 6, 6, 6, 6],
            _is_single_field_match,
        ),
        GATED,
    ],
}


def search_rules() -> None:
    for (model, variant), rules in SEARCH.items():
        for rule in rules:
            data, aucs = rule.generate_dataset().copy_validated(), {}
            for name in ("full", variant):
                plan = make_plan(data, model, name)
                rows, fitted = (
                    plan.split.get_examples(TEST),
                    fit_model(plan, torch.device("cpu"))[0],
                )
                aucs[name] = round(
                    compute_auc(rows.targets, fitted.score_pairs(rows.users, rows.items)), 3
                )
            print(f"{model}, {rule.title}: {aucs}", flush=True)


def report_shipped_runs() -> None:
    for name in SANDBOXES:
        run = whyrec.load_run(f"{name}/gnna2")
        overall, attributes = correlate_effects(run.overview.get_table("true_effects"))
        print(f"{name}: r = {overall:.3f} with the true effects; {attributes:.3f} without the ids")
        with pd.option_context("display.width", 200, "display.max_columns", None):
            print(compare_modules(run.overview, StoredRuns(scan_runs()[0])).round(4))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=("shipped", "search"), default="shipped")
    search_rules() if parser.parse_args().part == "search" else report_shipped_runs()
