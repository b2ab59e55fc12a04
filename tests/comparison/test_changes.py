from collections import Counter

import numpy as np
import pytest

import whyrec
from tests import samples
from tests.chart_checks import assert_csv_matches_chart
from whyrec import WhyRecError
from whyrec.views.comparison.changes import ChangesView
from whyrec.views.comparison.user_change import UserChangeView


@pytest.fixture(scope="module")
def changes(store):
    return whyrec.compare(store.old, store.new).changes(k=5)


def get_candidates(store, user):
    seen_items = store.later_log.loc[store.later_log["user_id"] == user, "item_id"]
    return store.old.data.items.index.difference(seen_items)


def list_top_items(store, run, user, **edits):
    return list(run.recommend(user, 5, candidates=get_candidates(store, user), **edits)["item_id"])


def test_changes_match_set_differences_of_the_lists(store, changes):
    users = store.old.data.users.index
    old, new, reseeded = (
        [list_top_items(store, run, user) for user in users]
        for run in (store.old, store.new, store.other_seed)
    )
    for share, others in ((changes.replaced, new), (changes.by_seed, reseeded)):
        replaced_counts = [len(set(a) - set(b)) for a, b in zip(old, others, strict=True)]
        assert share == pytest.approx(np.mean(replaced_counts) / 5)
    items = changes.items.set_index("item_id")
    for column, lists in (("before", old), ("after", new)):
        assert dict(items[column][items[column] > 0]) == Counter(np.ravel(lists))
    kinds = store.frames[2].set_index("item_id")["kind"]
    toys = changes.values.set_index("value").loc["toy"]
    assert toys["after"] == pytest.approx((kinds[np.ravel(new)] == "toy").mean())
    assert "novelty" not in items.index and set(changes.users["user_id"]) == set(users)


def test_planted_item_rises_and_data_changes_are_described(store, changes):
    planted = (
        whyrec.compare(store.old, store.new).changes(k=15).items.set_index("item_id").loc["i7"]
    )
    assert planted["new_records"] == 60 and planted["change"] > 10 + abs(planted["by_seed"])
    count = len(store.later_log) - len(store.frames[0])
    assert f"{count} records are new, 1 user came and 1 item came" in changes.summary
    for name in changes.chart_names:
        assert_csv_matches_chart(ChangesView(changes.analysis).build_chart(name))


def test_one_users_change_is_split_between_records_and_retraining(store, changes):
    change = changes.of_user("u3")
    added = set(change.interactions["item_id"]) - {"novelty"}
    assert added and {item for item, _ in change.edits.add_history} == added
    old, new = list_top_items(store, store.old, "u3"), list_top_items(store, store.new, "u3")
    edited, new_items = (
        list_top_items(store, store.old, "u3", add_history=added),
        set(new) - set(old),
    )
    assert change.from_records == len(new_items & set(edited))
    assert change.from_model == len(new_items - set(edited))
    for row in change.items.itertuples():
        before, after = (run.explain("u3", row.item_id).output for run in (store.old, store.new))
        intermediate = store.old.what_if("u3", row.item_id, add_history=added).output
        assert row.from_records == pytest.approx(intermediate - before, abs=1e-4)
        assert row.from_model == pytest.approx(after - intermediate, abs=1e-4)
    assert change.items["from_records"].abs().max() > 1e-3 and "Not counted: 1 " in change.summary
    assert_csv_matches_chart(UserChangeView(change).build_chart())
    assert not changes.of_user("u4").items["from_records"].any()
    with pytest.raises(WhyRecError, match="earlier data has no user 'newcomer'"):
        changes.of_user("newcomer")


def test_deleted_interactions_become_history_removals(store):
    change = whyrec.compare(store.new, store.old).changes().of_user("u3")
    assert set(change.edits.remove_history) == set(change.interactions["item_id"])


def test_another_seed_does_not_exceed_the_seed_noise(store):
    changes = whyrec.compare(store.old, store.other_seed).changes(users=20)
    assert changes.replaced == changes.by_seed and changes.analysis.exceeds_seed_noise is False
    assert "no more than" in changes.summary and "a sample of 20 of the 90" in changes.summary


def test_equal_ids_in_unrelated_data_are_refused(store):
    unrelated = whyrec.train(samples.make_planted_rule(users=100), "popularity", store=False)
    with pytest.raises(WhyRecError, match="different data"):
        whyrec.compare(store.old, unrelated)
