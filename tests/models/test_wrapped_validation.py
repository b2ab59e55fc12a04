"""Score functions that depend on their batch, or return special values."""

import gc

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import whyrec
from tests import samples
from whyrec import WhyRecError
from whyrec.models.wrapped.sentinels import find_score_sentinels


@pytest.fixture(scope="module")
def frames():
    log, users, items = samples.make_shop_frames()
    items["price"] = np.random.default_rng(0).permutation(len(items)) / 4 + 1
    items["in_stock"] = np.arange(len(items)) % 4 > 0
    return log.drop(columns="rating"), users, items


def score_by_price(users, items):
    return items["price"] + 3.0 * (users["age"] == "young") * (items["kind"] == "toy")


def scale_in_batch(users, items):
    price = items["price"]
    return (price - price.min()) / (price.max() - price.min())


@pytest.mark.parametrize(
    ("score", "message"),
    [
        (scale_in_batch, "within the batch"),
        (lambda users, items: softmax(items["price"]), "within the batch"),
        (lambda users, items: items["price"].groupby(users["user_id"]).rank(), "within the batch"),
        (lambda users, items: items["price"] - items["price"].mean(), "within the batch"),
        (lambda users, items: items["price"].sort_values(), "order of the rows"),
        (lambda users, items: items["price"] + np.random.random(len(items)) / 10, "not be random"),
        (lambda users, items: np.where(items["price"] > 5, -np.inf, 1), "return -1e9"),
    ],
)
def test_inconsistent_function_is_refused_with_the_cause(frames, score, message):
    with pytest.raises(WhyRecError, match=message):
        whyrec.wrap(score, *frames)


def test_float32_rounding_and_squeezed_single_rows_are_accepted(frames):
    def score(users, items):
        return (items["price"].to_numpy() * (1 + 1e-7 * (len(items) % 3))).squeeze()

    assert whyrec.wrap(score, *frames).predict("u3", "i5") == pytest.approx(frames[2]["price"][5])


@pytest.mark.parametrize("mask", [-1e9, -9999.0, float(np.finfo(np.float32).min)])
def test_masked_items_rank_last_and_do_not_swamp_effects(frames, mask):
    items = frames[2].set_index("item_id")
    run = whyrec.wrap(lambda u, i: score_by_price(u, i).where(i["in_stock"], mask), *frames)
    user = frames[1].iloc[3]
    expected = score_by_price(user, items).where(items["in_stock"], mask)
    np.testing.assert_array_equal(run.predict("u3", items.index), expected)
    top = run.recommend("u3", 5, include_seen=True)
    assert list(top["score"]) == list(expected.nlargest(5))
    best, masked = run.explain("u3", expected.idxmax()), run.explain("u3", "i4")
    assert best.rank == 1 and masked.rank > items["in_stock"].sum() and masked.score == mask
    assert best.contributions["effect"].abs().max() < 20
    assert best.base + best.contributions["effect"].sum() == pytest.approx(best.output)
    assert masked.contributions.iloc[0]["field"] == "in_stock"


@pytest.mark.parametrize(
    "scores", [[0, 1, 5000], [0, -1000, -4000, -90000], [1e9, 2e9, 5e9], [-1e9], [0.001, 0.5, -80]]
)
def test_large_ordinary_scores_are_not_sentinels(scores):
    assert find_score_sentinels(np.array(scores, float)) == ()


def test_tiny_probabilities_keep_their_order_and_are_readable(frames):
    def score(users, items):
        return 1e-12 * items["price"] * items["in_stock"]

    run = whyrec.wrap(score, *frames, kind="probability")
    expected = score(None, frames[2].set_index("item_id")).sort_values(ascending=False)
    assert list(run.recommend("u3", 30, include_seen=True)["item_id"]) == list(expected.index[:30])
    np.testing.assert_allclose(run.predict("u3", expected.index), expected, rtol=1e-9)
    assert run.scale.format_score(np.log(4e-12)) == "1 in 250,000,000,000"


def test_what_if_numbers_are_released_with_their_explanations(frames):
    run = whyrec.wrap(score_by_price, *frames)
    prices = pd.Series(np.arange(50) + 100.125)
    explanations = [run.what_if("u0", "i0", add=[("item", "price", price)]) for price in prices]
    assert [explanation.score for explanation in explanations] == list(prices)
    assert len(run.model.custom_numbers) == len(prices)
    del explanations
    gc.collect()
    assert len(run.model.custom_numbers) == 0
