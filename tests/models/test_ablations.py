"""A removed module has no influence; in the full model, the same probe has some."""

import copy
from dataclasses import replace

import numpy as np
import pytest

import whyrec
from tests import samples
from whyrec.errors import WhyRecError
from whyrec.run import Run
from whyrec.training.trainer import rebind_to_updated_data


@pytest.mark.parametrize(
    ("model", "variant", "mechanism"),
    [
        ("gnna2", "no-attention", "self_attention"),
        ("gnna2", "no-fusion", "fusion"),
        ("gnna2", "no-broad", "broad_attention"),
        ("lnnsr", "even-granularity", "granularity"),
    ],
)
def test_a_removed_mechanism_has_uniform_weights(trained, model, variant, mechanism):
    ablated, explanation = trained(model, variant), trained(model).explain("u3", "i5")
    assert abs(explanation.if_uniform(mechanism) - explanation.output) > 1e-6
    scorer = ablated.context.model
    assert mechanism not in scorer.mechanisms
    # `with_intervention` rejects a mechanism that the run lacks, so this bypasses its check.
    uniform_scorer = copy.copy(scorer)
    uniform_scorer.cache = {}
    uniform_scorer.network_intervention = replace(scorer.network_intervention, uniform=[mechanism])
    pairs = np.array([3]), np.arange(10)
    np.testing.assert_array_equal(uniform_scorer.score_pairs(*pairs), scorer.score_pairs(*pairs))
    if model == "gnna2":
        assert ablated.context.metadata.parameters < trained(model).context.metadata.parameters
        assert ablated.explain("u3", "i5").internals[mechanism] is None


@pytest.mark.parametrize(("side", "field"), [("user", "age"), ("item", "kind")])
def test_removed_attributes_change_nothing(trained, side, field):
    interactions, *tables = samples.make_shop_frames()
    table = tables[side == "item"]
    table[field] = table[field].to_numpy()[::-1]
    shuffled = whyrec.from_frames(interactions, *tables, name="shop")

    def compute_max_difference(run):
        other = Run(*rebind_to_updated_data(run.context.metadata, run.context.model, shuffled))
        pairs = interactions["user_id"], interactions["item_id"]
        return np.abs(other.predict(*pairs) - run.predict(*pairs)).max()

    assert (
        compute_max_difference(trained("lnnsr", f"no-{side}-attributes")) == 0
        and compute_max_difference(trained("lnnsr")) > 1e-3
    )


def test_settings_combine_with_a_variant(shop):
    run = whyrec.train(
        shop, "gnna2", "paper", config={"fusion": "false", "dim": "4", "epochs": 1}, store=False
    )
    assert run.context.model.mechanisms == ("self_attention", "broad_attention")
    assert run.explain("u1", "i1").internals["broad_attention"]["user"].shape == (3, 4)
    assert run.context.metadata.settings["ridge"] == 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "gnn2"}, "Did you mean 'gnna2'"),
        ({"variant": "no-fusin"}, "Did you mean 'no-fusion'"),
        ({"config": {"dims": 3}}, "Did you mean 'dim'"),
        ({"config": {"dim": "big"}}, "whole number"),
        ({"config": {"dim": 10**6}}, "to 1,024"),
        ({"config": {"split_seed": 99999999999}}, "split_seed must be"),
        ({"config": {"dim": 0}}, "at least 1"),
        ({"config": {"dropout": 2}}, "from 0 to 1"),
        ({"config": {"update": "lstm"}}, "Unknown update"),
        ({"config": {"split": "time"}}, "needs a timestamp"),
        ({"task": "sorting"}, "Unknown task"),
        ({"device": "tpu"}, "no device"),
    ],
)
def test_invalid_options_raise_an_error_that_names_them(shop, options, message):
    with pytest.raises(WhyRecError, match=message):
        whyrec.train(shop, **options, store=False)
