"""A list that starts from a few items."""

import numpy as np
import pandas as pd

from whyrec.explain.edits import Edits
from whyrec.recommend.cold_start import suggest_starter_items
from whyrec.recommend.top_k import ListQuery, recommend_items
from whyrec.views.lists import describe_picks


def find_item_ids(run, pattern, count=5):
    items = run.data.items.assign(count=run.context.item_statistics.item_user_counts)
    return list(items[items["category"].str.contains(pattern)].nlargest(count, "count").index)


def describe(run, picks):
    query = ListQuery(None, Edits.from_arguments(add_history=picks))
    item_ids = recommend_items(run.context, query)["item_id"]
    return describe_picks(run.context, query, item_ids)


def test_half_of_each_output_for_everyone_is_subtracted_by_default(trained):
    run, picks = trained("gnna2"), ["i4", "i9"]
    explanations = {
        item_id: run.what_if(None, item_id, add_history=picks)
        for item_id in run.data.items.index.drop(picks)
    }
    outputs = pd.Series({key: value.output for key, value in explanations.items()})
    means = pd.Series({key: value.for_everyone for key, value in explanations.items()})
    for order, keys in ((None, outputs - means / 2), ("score", outputs)):
        table = run.recommend(None, 4, add_history=picks, order=order)
        assert list(table["item_id"]) == list(keys.nlargest(4).index)
        expected = [explanations[item_id].score for item_id in table["item_id"]]
        np.testing.assert_allclose(table["score"], expected, atol=1e-5)


def test_the_list_follows_pet_foods(demo):
    run = demo("gnna2")
    query = ListQuery(
        None, Edits.from_arguments(add_history=find_item_ids(run, "cat food|dog food"))
    )
    categories = run.data.items["category"][recommend_items(run.context, query)["item_id"]]
    assert categories.str.contains("cat |dog |pet ").sum() >= 3


def test_picks_that_say_little_are_reported(demo):
    run = demo("gnna2")
    assert "much as everyone else" in describe(run, find_item_ids(run, "soft drinks", 2))
    assert not describe(run, find_item_ids(run, "baby"))


def test_picks_of_few_users_are_reported(trained):
    run = trained("gnna2")
    counts = run.context.item_statistics.item_user_counts
    rarest = int(np.where(counts > 1, counts, np.inf).argmin())
    assert f"only {counts[rarest]} users" in describe(run, [run.data.items.index[rarest]])


def test_starter_picks_are_informative_and_give_different_lists(demo):
    run = demo("gnna2")
    starters = suggest_starter_items(run.context)
    assert len(starters) == 6 and not any(describe(run, [item_id]) for item_id in starters)
    queries = (ListQuery(None, Edits.from_arguments(add_history=[item_id])) for item_id in starters)
    lists = pd.concat(recommend_items(run.context, query) for query in queries)
    assert lists["item_id"].nunique() >= 45
