"""The players' effects, checked against Captum and against what-ifs."""

import numpy as np
import pandas as pd
import pytest
import torch
from captum.attr import ShapleyValues

import whyrec
from tests import samples
from whyrec.shapley.estimators import enumerate_coalitions


def compute_relative_error(estimate, expected):
    return np.linalg.norm(estimate - expected) / np.linalg.norm(expected)


def get_holdout_pairs(run, count):
    return run.overview.get_table("held_out")[["user_id", "item_id"]].head(count).to_numpy()


@pytest.mark.parametrize("model", ["gnna2", "lnnsr", "fm"])
def test_the_two_steps_end_on_mean_outputs_of_real_pairs(trained, model):
    run = trained(model)
    users, items, weights = run.context.baseline.background
    explanation = run.explain("u3", "i5")
    base, for_everyone, output = explanation.base, explanation.for_everyone, explanation.output
    score_pairs = run.context.model.score_pairs
    assert base == pytest.approx(score_pairs(users, items) @ weights, abs=1e-5)
    assert for_everyone == pytest.approx(
        score_pairs(np.unique(users), np.array([5])).mean(), abs=1e-5
    )
    for table in (explanation.contributions, explanation.reasons):
        sums = table.groupby("side")["effect"].sum()
        assert base + sums["item"] == pytest.approx(for_everyone, abs=1e-4)
        assert for_everyone + sums["user"] == pytest.approx(output, abs=1e-4)
    other_reasons = run.explain("u4", "i5").explainer.get_step_reasons("item")
    assert other_reasons == explanation.explainer.get_step_reasons("item")


@pytest.mark.parametrize("model", ["gnna2", "lnnsr", "fm"])
def test_the_users_effects_match_captum_on_what_ifs(trained, model):
    """An absent player is a background user's, and the present players are edited in."""
    run = trained(model)
    users = run.data.users
    background = users.index[np.unique(run.context.baseline.background.users)]

    def compute_output(mask, other):
        id_source, *value_sources = ("u3" if is_present else other for is_present in mask)
        remove = [("user", field, users.at[id_source, field]) for field in users]
        add = [("user", f, users.at[s, f]) for f, s in zip(users, value_sources, strict=True)]
        return run.what_if(id_source, "i5", remove, add).output

    values = torch.tensor(
        [np.mean([compute_output(m, user) for user in background]) for m in enumerate_coalitions(3)]
    )
    oracle = ShapleyValues(lambda masks: values[(masks @ torch.tensor([1.0, 2, 4])).long()])
    exact_effects = run.explain("u3", "i5", exact=True).explainer.effects
    np.testing.assert_allclose(exact_effects[:3], oracle.attribute(torch.ones(1, 3))[0], atol=1e-5)
    sampled_effects = run.explain("u3", "i5", exact=False).explainer.effects
    assert compute_relative_error(sampled_effects, exact_effects) < 0.02


def test_the_demos_sampled_effects_are_accurate_and_deterministic(demo):
    run = demo("gnna2")
    for user, item in get_holdout_pairs(run, 2):
        sampled, exact = (run.explain(user, item, exact=flag).explainer for flag in (None, True))
        assert exact.exact and not sampled.exact
        assert compute_relative_error(sampled.effects, exact.effects) < 0.02
    repeated = whyrec.load_run("groceries/gnna2").explain(user, item)
    np.testing.assert_allclose(repeated.reasons["effect"], sampled.reasons["effect"], atol=1e-6)


def test_an_effect_correlates_with_the_result_of_changing_the_value(demo):
    run, effects, changes = demo("gnna2"), [], []
    shares = run.data.users["age"].value_counts(normalize=True)
    for user, item in get_holdout_pairs(run, 20):
        explainer = run.explain(user, item, samples=64).explainer
        player = ("user", "age", run.data.users.at[user, "age"])
        edited = [run.what_if(user, item, [player], [("user", "age", age)]) for age in shares.index]
        changes.append(explainer.output - shares @ [other.output for other in edited])
        effects.append(explainer.user_attributions.values[explainer.players.index(player)])
    assert np.corrcoef(effects, changes)[0, 1] > 0.9


@pytest.mark.parametrize("model", ["gnna2", "lnnsr"])
def test_a_known_users_attribute_edit_leaves_the_id_vector_unchanged(fitted, model):
    run = fitted(model)
    age = run.data.users.at["u3", "age"]
    edit = [("user", "age", age)], [("user", "age", "old" if age == "young" else "young")]

    def get_id_vector(explanation):
        return run.context.model.build_pair_inputs(*explanation.explainer.pair.batch)[0].id_vectors

    assert get_id_vector(run.explain("u3", "i5")).equal(
        get_id_vector(run.what_if("u3", "i5", *edit))
    )
    young, old = (run.what_if(None, "i5", add=[("user", "age", a)]) for a in ("young", "old"))
    assert not get_id_vector(young).allclose(get_id_vector(old))


def test_the_inferred_part_is_what_the_id_regression_adds(fitted, monkeypatch):
    run = fitted("gnna2")
    table = run.explain("u3", "i5", exact=True).contributions.set_index(["field", "value"])
    without_regression = whyrec.Run(run.context.metadata, run.context.model)
    monkeypatch.setattr("whyrec.models.tensor_scorer._uses_id_regression", lambda *_: False)
    direct = without_regression.explain("u3", "i5", exact=True).contributions
    direct = direct.query("field != 'id'").set_index(["field", "value"])["effect"]
    parts = (table["effect"] - table["inferred"])[direct.index]
    np.testing.assert_allclose(parts, direct, atol=1e-4)
    assert (
        table["inferred"].abs().max() > 1e-3 and not table.query("side == 'user'")["inferred"].any()
    )


def test_factors_get_no_credit_for_attributes_that_they_never_read(shop):
    kinds, ages = shop.items["kind"], shop.users["age"]
    users = pd.DataFrame({"toy": ages == "young", "tea": ages == "old", "bias": True}).astype(float)
    items = pd.DataFrame({"toy": kinds == "toy", "tea": kinds == "tea", "bias": kinds == "toy"})
    run = whyrec.from_factors(users, items.astype(float), shop, store=False)
    explanation = run.explain(ages.index[ages == "young"][1], kinds.index[kinds == "toy"][0])
    attributes = explanation.contributions.query("field != 'id'")
    assert (attributes.query("side == 'user'")["effect"] == 0).all()
    assert (attributes["inferred"] == attributes["effect"]).all()
    assert "what is typical of its kind (toy)" in explanation.summary
    assert "their age" not in explanation.summary
    assert explanation.smallest_changes("verdict") == explanation.smallest_changes("top-10") == []
    table = explanation.get_view().build_chart("waterfall").table.set_index("label")
    assert table.loc["Kind: toy", "of which inferred"] == table.loc["Kind: toy", "score points"]


def test_each_value_and_each_empty_field_is_a_player(trained):
    run = trained("fm")
    item = run.data.items["tags"].str.contains("|", regex=False, na=False).idxmax()
    tags = run.explain("u3", item).contributions.query("field == 'tags'")
    assert sorted(tags["value"]) == sorted(run.data.items.at[item, "tags"].split("|"))
    empty = run.explain("u3", "i0")
    assert {"Kind: unknown", "Tags: unknown"} <= set(empty.reasons["label"])
    assert run.what_if("u3", "i0", [("item", "kind", "unknown")]).output == empty.output


@pytest.mark.parametrize("model", ["gnna2", "lnnsr"])
def test_an_item_with_35_values_in_one_field(model):
    run = whyrec.train(samples.make_library(), model, config=samples.QUICK_CONFIG, store=False)
    explanation = run.explain("u3", "i1")
    table = explanation.contributions
    assert not explanation.exact and len(explanation.players) > 40
    assert (table.query("side == 'item'")["error"] > 0).all()
    assert explanation.base + table["effect"].sum() == pytest.approx(explanation.output, abs=1e-4)
    assert table.equals(run.explain("u3", "i1").contributions)
    assert len(explanation.interactions) == 45
    assert len(explanation.chart().layout.yaxis.ticktext) <= 17
    assert len(explanation.headline.split()) <= 35
    sufficient = explanation.smallest_sufficient
    removed = [player for player in explanation.players if player not in sufficient]
    assert run.what_if("u3", "i1", remove=removed).verdict == explanation.verdict
    with pytest.raises(whyrec.WhyRecError, match="too many for exact"):
        run.explain("u3", "i1", exact=True)


def test_the_smallest_removal_matches_brute_force(trained):
    run, checked_count = trained("gnna2"), 0
    for item in run.data.items.index[1:5]:
        explanation = run.explain("u3", item)
        players, removal = np.array(explanation.players), explanation.smallest_removal
        sizes = [
            mask.sum()
            for mask in enumerate_coalitions(len(players))
            if run.what_if("u3", item, players[mask]).verdict != explanation.verdict
        ]
        assert (removal is None) == (not sizes)
        if sizes:
            checked_count += 1
            assert len(removal) == min(sizes)
            assert run.what_if("u3", item, remove=removal).verdict != explanation.verdict
    assert checked_count


@pytest.mark.parametrize("model", ["gnna2", "lnnsr", "fm", "gmcf"])
def test_integrated_gradients_converge(trained, model):
    explainer = trained(model).explain("u3", "i5", exact=True).explainer
    table = explainer.integrated_gradients
    error = abs(table["effect"].sum() - (explainer.output - explainer.base))
    assert error == pytest.approx(table.attrs["convergence_error"], abs=1e-4)
    assert error <= 2 * 0.01 * explainer.context.baseline.output_std
    if model == "fm":  # For a quadratic game, both methods agree on the same background.
        gradients = explainer.compute_gradient_effects(background_size=1024)
        np.testing.assert_allclose(gradients, explainer.effects, atol=1e-4)
