"""The demo's shipped runs are complete and current, and their mechanisms affect the score."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import whyrec
from whyrec.analysis.overview.analysis import TABLE_NAMES
from whyrec.data.splits import TEST
from whyrec.evaluation.holdout import evaluate_model
from whyrec.models.gnna2.lift import compute_cosine_and_lift
from whyrec.models.registry import MODELS
from whyrec.store import run_index
from whyrec.training.plan import make_plan
from whyrec.training.trainer import compute_plan_id


@pytest.fixture(scope="module")
def shipped():
    return [
        entry.metadata
        for entry in run_index.scan_runs()[0]
        if entry.is_shipped and entry.metadata.dataset == "groceries"
    ]


def test_every_variant_has_three_seeds_and_weights(shipped):
    default_task_runs = [
        run for run in shipped if run.task == ("rating" if run.model == "lnnsr" else "ranking")
    ]
    for model, spec in MODELS.items():
        for variant in spec.variants:
            seeds = {
                run.seed: run.has_weights
                for run in default_task_runs
                if (run.model, run.variant) == (model, variant)
            }
            assert seeds == {0: True, 1: variant == "full" and not spec.is_baseline, 2: False}
    assert Counter(metadata.id for metadata in shipped).most_common(1)[0][1] == 1


@pytest.mark.parametrize(("prefix", "max_bytes"), [("groceries", 23e6), ("sandbox", 15e6)])
def test_they_stay_small(prefix, max_bytes):
    files = run_index.get_shipped_directory().glob(f"{prefix}-*/**/*.*")
    assert 0 < sum(file.stat().st_size for file in files) < max_bytes


def test_they_were_trained_with_the_current_defaults(shipped, demo):
    for metadata in (metadata for metadata in shipped if metadata.seed == 0):
        assert (
            compute_plan_id(
                make_plan(demo("gnna2").data, metadata.model, metadata.variant, 0, metadata.task)
            )
            == metadata.id
        )


@pytest.mark.parametrize("model", ["gnna2", "lnnsr"])
def test_they_reproduce_their_metrics_and_have_cached_tables(demo, model):
    run = demo(model)
    assert evaluate_model(run.model, TEST).metrics == pytest.approx(run.metrics, abs=1e-4)
    assert all(map(run.overview.is_ready, TABLE_NAMES)) and not run.caveats


def test_gnna2_is_accurate_and_its_mechanisms_are_effective(demo):
    run = demo("gnna2")
    assert run.metrics["auc"] >= 0.83 and run.metrics["ece"] < 0.02
    pairs = run.overview.get_table("held_out").head(200)
    explanations = list(map(run.explain, pairs["user_id"], pairs["item_id"], strict=True))
    alphas = np.concatenate(
        [
            a.ravel()
            for explanation in explanations
            for a in explanation.internals["self_attention"].values()
        ]
    )
    assert np.ptp(np.percentile(alphas, [5, 95])) >= 0.2
    for mechanism, min_shift in {
        "fusion": 0.1,
        "broad_attention": 0.1,
        "self_attention": 0.04,
    }.items():
        assert (
            np.mean(
                [
                    abs(explanation.if_uniform(mechanism) - explanation.output)
                    for explanation in explanations
                ]
            )
            >= min_shift
        )


def test_the_cosines_follow_the_data(demo):
    table = compute_cosine_and_lift(demo("gnna2").model)
    assert table["cosine"].corr(table["lift"]) >= 0.45


def test_every_mechanism_of_every_variant_is_effective(shipped):
    weak_mechanisms = {
        (variant, "self_attention") for variant in ("depth-2", "depth-3", "no-broad")
    }
    for metadata in shipped:
        # With the paper's literal settings, attention stays uniform.
        if metadata.model == "gnna2" and metadata.has_weights and metadata.variant != "paper":
            table = whyrec.load_run(metadata.id).overview.get_table("mechanisms")
            for mechanism, shift in zip(table["mechanism"], table["shift"], strict=True):
                assert shift > (0.01 if (metadata.variant, mechanism) in weak_mechanisms else 0.03)


@pytest.mark.parametrize("model", ["gnna2", "lnnsr"])
def test_removing_by_shapley_order_beats_attention_and_chance(demo, model):
    mean_changes = demo(model).overview.get_table("deletion").groupby("method")["change"].mean()
    assert mean_changes["Shapley"] < min(mean_changes["attention"], mean_changes["chance"])


def test_a_comparison_has_seeds_and_a_reference_seed():
    comparison = whyrec.compare(
        "groceries/gnna2", "groceries/gnna2/no-fusion", "groceries/popularity"
    )
    verdicts = comparison.metrics.query("metric == 'auc'").set_index("run")
    assert set(verdicts["seeds"]) == {3} and verdicts.at["Popularity", "verdict"] == "worse"
    similarity = comparison.agreement().set_index("run")["explanation_likeness"]
    assert similarity["Another seed of GNN-A²"] > similarity["Popularity"]


def test_the_readme_opens_with_the_demos_first_answer(demo):
    run, readme = demo("gnna2"), Path(__file__).parents[1] / "README.md"
    quoted = [line[2:] for line in readme.read_text("utf-8").splitlines() if line.startswith("> ")]
    assert " ".join(quoted) == run.explain(*run.overview.get_opening_pair()).headline
