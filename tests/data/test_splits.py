import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import whyrec
from tests import samples
from whyrec.data.negatives import NegativeSampler, PopularitySampler, estimate_launch_times
from whyrec.data.splits import TEST, TRAIN, VALIDATION, choose_default_method, make_split
from whyrec.errors import WhyRecError


def list_pairs(examples):
    return list(zip(examples.users.tolist(), examples.items.tolist(), strict=True))


@given(
    st.integers(0, 99),
    st.sampled_from(["per-user", "random", "cutoff", "time", "new-users", "new-items"]),
    st.sampled_from(["ranking", "rating"]),
)
def test_no_pair_is_in_two_parts_and_no_negative_is_a_positive(seed, method, task):
    interactions = samples.make_shop_frames(30, 30, 10, seed)[0]
    repeated = pd.concat([interactions, interactions.iloc[::5]], ignore_index=True)
    data = whyrec.from_frames(repeated.assign(timestamp=1_600_000_000 + np.arange(len(repeated))))
    split = make_split(data, task, method, seed)
    all_pairs = (
        list_pairs(split.get_interactions(TRAIN))
        + list_pairs(split.get_examples(VALIDATION))
        + list_pairs(split.get_examples(TEST))
    )
    assert len(all_pairs) == len(set(all_pairs))
    assert (split.parts >= 0).sum() == (
        len(interactions) if task == "rating" else (split.targets > 0).sum()
    )
    positives = {
        pair
        for part in (TRAIN, VALIDATION, TEST)
        for pair in list_pairs(split.get_interactions(part))
    }
    test_examples = split.get_examples(TEST)
    assert not positives & set(list_pairs(test_examples.take(test_examples.rows < 0)))
    np.testing.assert_array_equal(
        make_split(data, task, method, seed).get_examples(TEST).items, test_examples.items
    )


def test_each_user_is_split_60_20_20_with_as_many_negatives():
    data = whyrec.from_frames(samples.make_shop_frames(30, 200, 20)[0].drop(columns="rating"))
    split = make_split(data, "ranking", "per-user")
    assert set(np.bincount(split.get_interactions(TRAIN).users)) == {12}
    test_examples = split.get_examples(TEST)
    assert all(
        set(np.bincount(test_examples.users[test_examples.targets == label])) == {4}
        for label in (0, 1)
    )


def test_the_time_split_holds_out_each_users_latest_rows():
    interactions = samples.make_shop_frames()[0]
    interactions["timestamp"] = 1_600_000_000 + np.random.default_rng(0).permutation(
        len(interactions)
    )
    data = whyrec.from_frames(interactions)
    rows = data.interactions.assign(part=make_split(data, "rating", "time").parts)
    assert rows.sort_values("timestamp").groupby("user_id")["part"].is_monotonic_increasing.all()
    assert set(rows["part"]) == {TRAIN, VALIDATION, TEST}


@pytest.mark.parametrize("task", ["ranking", "rating"])
@pytest.mark.parametrize(
    ("day_count", "row_count", "expected"),
    [
        (1_000, 826, "cutoff"),
        (8, 826, "cutoff"),
        (2, 826, "time"),
        (1_000, 99, "time"),
    ],
)
def test_the_default_is_one_cutoff_if_it_leaves_enough_rows(task, day_count, row_count, expected):
    interactions = samples.make_shop_frames()[0].head(row_count)
    days = np.random.default_rng(0).integers(day_count, size=row_count)
    data = whyrec.from_frames(interactions.assign(timestamp=1_600_000_000 + 86_400 * days))
    assert choose_default_method(data, task, "random") == expected
    if expected == "cutoff":
        times = data.interactions["timestamp"].groupby(make_split(data, task, "cutoff").parts)
        assert times.max()[TRAIN] < times.min()[VALIDATION] <= times.max()[VALIDATION]
        assert times.max()[VALIDATION] < times.min()[TEST]


def test_a_changing_catalogue_does_not_leak_into_training():
    # Each cohort of ten users buys five items, which are sold only in that cohort's month.
    rows = [
        (f"u{user}", f"i{user // 10}-{(user + step) % 5}", 1_600_000_000 + user // 10 * 3e6 + step)
        for user in range(100)
        for step in range(5)
    ]
    data = whyrec.from_frames(pd.DataFrame(rows, columns=["user_id", "item_id", "timestamp"]))
    split = whyrec.train(data, "popularity", store=False).context.model.holdout_model.split
    assert not set(split.get_interactions(TEST).items) & set(split.get_interactions(TRAIN).items)


def test_only_evident_launches_restrict_the_negatives():
    random = np.random.default_rng(0)
    items = np.r_[random.integers(300, size=1_000), [300] * 20]
    times = np.r_[np.arange(1_000.0), np.linspace(900, 999, 20)]
    launch_times = estimate_launch_times(items, times)
    assert launch_times[300] == 900 and np.isneginf(launch_times[:300]).all()
    sampler = NegativeSampler(np.arange(len(items)), items)
    for time, is_sampled in ((899.0, False), (900.0, True)):
        negatives = sampler.draw_launched(
            np.zeros(5_000, int), np.full(5_000, time), launch_times, random
        )
        assert (300 in negatives) == is_sampled and negatives.min() >= 0


def test_a_given_split_without_a_test_part_is_scored_on_validation():
    interactions = samples.make_shop_frames()[0]
    data = whyrec.from_frames(
        interactions.assign(split=np.where(interactions.index % 5, "train", "validation"))
    )
    run = whyrec.train(data, "mf", task="rating", config=samples.QUICK_CONFIG, store=False)
    assert run.metadata.scored_on == "validation" and run.metrics == run.metadata.validation
    assert (run.model.split.parts == VALIDATION).sum() == (interactions.index % 5 == 0).sum()


def test_too_little_data_is_refused():
    with pytest.raises(WhyRecError, match="too small to split: 5 rows"):
        make_split(whyrec.from_frames(samples.make_shop_frames()[0].head(5)), "rating", "random")


def test_negatives_are_uniform_and_exact_for_heavy_users():
    users = np.array([0] * 99 + [1] * 100 + [2])
    sampler = NegativeSampler(users, np.r_[np.arange(99), np.arange(100), 0])
    random = np.random.default_rng(0)
    assert set(sampler.draw(np.zeros(50, int), random)) == {99}
    assert set(sampler.draw(np.ones(50, int), random)) == {-1}
    counts = np.bincount(sampler.draw(np.full(99_000, 2), random))
    assert counts[0] == 0 and 850 < counts[1:].min() < counts.max() < 1_150


@pytest.mark.parametrize("exponent", [0, 0.6, 1])
def test_importance_weights_recover_the_uniform_distribution(exponent):
    random = np.random.default_rng(0)
    is_positive = random.random((60, 12)) < np.linspace(0.05, 0.9, 12)
    is_positive[0], is_positive[1], is_positive[2] = True, np.arange(12) > 1, np.arange(12) == 5
    users, positions = np.nonzero(is_positive)
    sampler = PopularitySampler(users, 3 * positions + 1, exponent)
    missing = sampler.draw(np.zeros(9, int), random)
    assert (
        set(missing) == {-1}
        and not sampler.compute_importance_weights(np.zeros(9, int), missing).any()
    )
    for user in (1, 2):
        user_indices, is_candidate = np.full(60_000, user), ~is_positive[user]
        samples = sampler.draw(user_indices, random)
        probabilities = is_candidate * (is_positive.sum(0) + 1.0) ** exponent
        frequencies = np.bincount(samples // 3, minlength=12) / len(samples)
        weighted = np.bincount(
            samples // 3, sampler.compute_importance_weights(user_indices, samples), 12
        ) / len(samples)
        np.testing.assert_allclose(frequencies, probabilities / probabilities.sum(), rtol=0.1)
        np.testing.assert_allclose(weighted, is_candidate / is_candidate.sum(), rtol=0.1)


@pytest.mark.parametrize(
    ("file", "users", "samples_in_paper"),
    [("ml-1m.zip", 5_950, 1_149_238), ("book-crossing-core.zip", 4_873, 1_050_834)],
)
def test_the_papers_sample_counts(public_data, file, users, samples_in_paper):
    data = whyrec.load_dataset(public_data / file)
    used = make_split(data, "ranking", "per-user").parts >= 0
    assert (len(np.unique(data.pairs[0][used])), 2 * used.sum()) == (users, samples_in_paper)


def test_an_item_that_the_filter_drops_is_never_a_negative():
    rows = [(f"u{u}", f"i{i}", 5) for u in range(30) for i in range(u % 2, 20, 2)]
    rows += [(f"u{u}", f"rare{u}", 5) for u in range(30)]
    interactions = pd.DataFrame(rows, columns=["user_id", "item_id", "rating"])
    interactions.loc[::7, "rating"] = 1
    data = whyrec.from_frames(interactions, columns=whyrec.Columns(min_ratings=5))
    test_examples = make_split(data, "ranking", "random").get_examples(TEST)
    negatives = data.items.index[test_examples.items[test_examples.rows < 0]]
    assert len(negatives) > 15 and not negatives.str.startswith("rare").any()
