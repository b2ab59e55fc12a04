"""What every model, variant and baseline must do. A new one is covered once it is registered."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import whyrec
from tests import samples
from whyrec.models.profiles import Pair, Profiles
from whyrec.models.registry import MODELS

CASES = [(model, variant, None) for model, kind in MODELS.items() for variant in kind.variants]
CASES += [("lnnsr", "full", "ranking"), *((m, "full", "rating") for m in MODELS if m != "lnnsr")]
USERS, ITEMS = np.divmod(np.arange(0, 2400, 37), 40)


@pytest.fixture(params=CASES, ids=lambda case: "-".join(filter(None, case)))
def run(request, trained):
    return trained(*request.param)


def test_a_score_does_not_depend_on_the_batch_the_path_or_the_call_count(run):
    model = run.model
    batch_outputs = model.score_pairs(USERS, ITEMS)
    assert np.isfinite(batch_outputs).all() and batch_outputs.std() > 0
    np.testing.assert_allclose(
        model.score_pairs(USERS[::-1], ITEMS[::-1])[::-1], batch_outputs, atol=1e-5
    )
    for user, item, expected in list(zip(USERS, ITEMS, batch_outputs, strict=True))[::4]:
        single_output = model.score_pairs(user[None], item[None])[0]
        ranked = model.score_pairs(user[None], np.arange(40))[item]
        explicit = model.score(
            *Pair(model.get_profile("user", user), model.get_profile("item", item)).batch
        )[0]
        np.testing.assert_allclose([single_output, ranked, explicit], expected, atol=1e-5)
    np.testing.assert_array_equal(model.score_pairs(USERS, ITEMS), batch_outputs)


def test_the_order_of_values_and_their_padding_do_not_matter(run):
    model = run.model
    user, item = model.get_profile("user", 3), model.get_profile("item", 5)
    reversed_profiles = [replace(profile, values=profile.values[::-1]) for profile in (user, item)]
    padded = Profiles.from_profiles(
        [reversed_profiles[1], replace(item, values=item.values * 2)]
    ).take(slice(1))
    expected = model.score(*Pair(user, item).batch)
    assert model.score(Profiles.from_profiles(reversed_profiles[:1]), padded) == pytest.approx(
        expected, abs=1e-5
    )


def test_empty_coalition_scores_the_background_and_full_coalition_the_pair(run):
    explanation, references = run.explain("u3", "i5"), run.context.baseline.background
    rows, coalition_mask = np.arange(9), np.ones((9, len(explanation.players)), bool)
    expected = run.model.score_pairs(references.users[:9], references.items[:9])
    mixed = explanation.explainer.game.evaluate_rows(
        np.tile(rows, 2), np.vstack([~coalition_mask, coalition_mask])
    )
    np.testing.assert_allclose(mixed, [*expected, *[explanation.output] * 9], atol=1e-5)


@pytest.mark.parametrize("pair", [("u3", "i5"), ("u0", "i5"), ("u3", "i0"), (None, None)])
def test_effects_add_up_from_one_base(run, pair):
    for explanation in (run.explain(*pair), run.explain(*pair, exact=False, samples=100)):
        assert explanation.base == run.explain("u9", "i9").base
        assert explanation.base + explanation.contributions["effect"].sum() == pytest.approx(
            explanation.output, abs=1e-4
        )
        assert explanation.by_field["effect"].sum() == pytest.approx(
            explanation.output - explanation.base, abs=1e-4
        )


def test_masks_have_gradients_and_scoring_changes_nothing(run):
    before = {name: value.clone() for name, value in run.model.state_dict().items()}
    explanation = run.explain("u3", "i5")
    gradients = explanation.explainer.compute_gradient_effects(background_size=16, tolerance=np.inf)
    assert np.isfinite(gradients).all() and np.abs(gradients).sum() > 0
    assert all(np.isfinite(explanation.if_uniform(name)) for name in run.model.mechanisms)
    torch.testing.assert_close(run.model.state_dict(), before, rtol=0, atol=0)


def test_saved_run_reloads_identically(run, tmp_path):
    reloaded = whyrec.load_run(run.save(tmp_path / "run"))
    assert reloaded.metrics == run.metrics
    assert reloaded.explain("u3", "i5").to_dict() == run.explain("u3", "i5").to_dict()


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("target_columns", [[], ["label"], ["rating"]])
def test_training_needs_no_attributes_and_no_ratings(model, target_columns):
    log = samples.make_shop_frames()[0]
    log["label"] = (log["rating"] > 3).astype(int)
    data = whyrec.from_frames(log[["user_id", "item_id", *target_columns]])
    explanation = whyrec.train(data, model, config={"epochs": 1}, store=False).explain("u3", "i5")
    assert explanation.base + explanation.contributions["effect"].sum() == pytest.approx(
        explanation.output, abs=1e-4
    )
    assert "nan" not in explanation.summary and explanation.chart().data
