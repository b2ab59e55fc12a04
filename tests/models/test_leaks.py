"""No rating may reach the history that predicts it."""

from dataclasses import replace

import numpy as np
import pytest

import whyrec
from tests import samples
from whyrec.data.splits import TEST, TRAIN
from whyrec.models.device import choose_device
from whyrec.progress import ignore_progress
from whyrec.run import Run
from whyrec.training.fit import build_untrained_model, fit_model
from whyrec.training.loop import TrainingLoop
from whyrec.training.plan import make_plan
from whyrec.training.trainer import rebind_to_updated_data


def flip_ratings(data, rows):
    log = data.interactions.copy()
    log.loc[rows, "rating"] = np.where(log.loc[rows, "rating"] > 2, 1.0, 5.0)
    return replace(data, interactions=log)


@pytest.mark.parametrize("part", [TRAIN, TEST])
@pytest.mark.parametrize("variant", ["full", "paper"])
def test_a_pairs_own_rating_changes_neither_its_score_nor_its_records_effects(shop, variant, part):
    # With fewer dimensions, the `paper` variant can ignore histories.
    config = samples.QUICK_CONFIG | {"refit": False, "dim": 24}
    run = whyrec.train(shop, "lnnsr", variant, config=config, store=False)
    row = np.flatnonzero(run.model.split.parts == part)[7]
    user, item = run.data.interactions.loc[row, ["user_id", "item_id"]]
    other = Run(*rebind_to_updated_data(run.metadata, run.model, flip_ratings(run.data, [row])))

    def collect_outputs(scored_run):
        explanation, top_items = (
            scored_run.explain(user, item),
            scored_run.recommend(user, 40, include_seen=True),
        )
        weights = [
            r["weight"]
            for side in explanation.internals["history_attention"].values()
            for r in side
        ]
        ranked = top_items.loc[top_items["item_id"] == item, "score"]
        parts = scored_run.predict([user], [item]), ranked, explanation.history_effects["effect"]
        return np.concatenate([*parts, weights, explanation.internals["interval"]["bound"]])

    np.testing.assert_allclose(collect_outputs(other), collect_outputs(run), atol=1e-6)
    assert item not in set(run.explain(user, item).history_effects["item_id"])
    other_differences = np.abs(
        other.predict(user, run.data.items.index) - run.predict(user, run.data.items.index)
    )
    assert (other_differences.max() > 0) == (part == TRAIN)


def test_a_training_step_does_not_see_its_targets(shop):
    def compute_outputs(data, batch=None):
        plan = make_plan(data, "lnnsr", config=samples.QUICK_CONFIG | {"history_share": 1})
        model = build_untrained_model(plan, choose_device("cpu")).train()
        loop = TrainingLoop(model, 0, ignore_progress, print)
        batch = batch or next(loop.iterate_batches())
        return model.compute_training_outputs(
            batch, np.random.default_rng(0)
        ).detach().numpy(), batch

    original_outputs, batch = compute_outputs(shop)
    np.testing.assert_allclose(
        compute_outputs(flip_ratings(shop, batch.rows), batch)[0], original_outputs, atol=1e-6
    )
    others = shop.interactions.index.difference(batch.rows)
    assert (
        np.abs(compute_outputs(flip_ratings(shop, others), batch)[0] - original_outputs).max()
        > 1e-3
    )


@pytest.mark.parametrize("model", ["lnnsr", "mf"])
def test_test_ratings_do_not_reach_the_weights(shop, model):
    plan = make_plan(shop, model, task="rating", config=samples.QUICK_CONFIG)
    changed = flip_ratings(shop, np.flatnonzero(plan.split.parts == TEST))
    plans = plan, make_plan(changed, model, task="rating", config=samples.QUICK_CONFIG)
    first, second = (
        fit_model(each, choose_device("cpu"))[0].holdout_model.state_dict() for each in plans
    )
    assert all((first[name] == second[name]).all() for name in first)
