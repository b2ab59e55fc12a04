"""The partition into interests, and the split of a history among them."""

import numpy as np
import pandas as pd
import pytest
import torch
from captum.attr import ShapleyValues

import whyrec
from tests import samples
from whyrec.explain.history_game import HistoryGame
from whyrec.explain.list_entries import explain_items
from whyrec.models.profiles import Profiles
from whyrec.run_statistics.interests.partition import find_interests
from whyrec.shapley.estimators import compute_shapley_values, enumerate_coalitions


def test_no_interest_mixes_planted_series_or_is_labelled_by_a_noise_column():
    data = samples.make_series(count=10)
    interests = find_interests(data)
    series = data.items.index.str.partition("-").get_level_values(0)
    assert pd.crosstab(series, interests.item_interests).gt(0).sum(axis=0).max() == 1
    assert len(set(interests.labels)) == len(interests) >= 10
    assert all(label.startswith("Items like ") for label in interests.labels)


def test_labels_name_the_enriched_values_and_are_true_of_their_items(shop):
    interests = find_interests(shop)
    assert sorted(interests.labels) == ["Tea", "Tool", "Toy"]
    labels = pd.Series(interests.labels)[interests.item_interests].str.lower()
    assert (labels.to_numpy() == shop.items["kind"].to_numpy())[1:].all()


def test_all_runs_of_a_dataset_share_about_a_dozen_interests(demo):
    table = demo("gnna2").get_interests()
    find_interests.cache_clear()
    assert table.equals(whyrec.load_run("groceries/lnnsr").get_interests())
    assert list(table["item_id"]) == list(demo("gnna2").data.items.index)
    assert 10 <= table["interest"].nunique() <= 12 and table["interest"].str.len().max() <= 52


@pytest.mark.parametrize("shape", [(1, 30), (30, 1), (5, 5)])
def test_degenerate_data_gets_interests(shape):
    users, items = np.indices(shape).reshape(2, -1)
    log = pd.DataFrame({"user_id": users.astype(str), "item_id": items.astype(str)})
    run = whyrec.wrap(lambda users, _: users["history"].str.len(), log, history=True)
    explanation = run.explain("0", "0")
    assert len(run.get_interests()) == shape[1]
    assert explanation.reasons["effect"].sum() == pytest.approx(
        explanation.output - explanation.base
    )


def test_a_users_counts_match_the_history_that_the_model_reads(run):
    item = run.recommend("u3")["item_id"][0]
    explanation, catalogue = run.explain("u3", item), run.get_interests().set_index("item_id")
    expected = catalogue.loc[explanation.history_effects["item_id"], "interest"].value_counts()
    table = run.get_interests("u3").set_index("interest")
    assert table["record_count"].loc[lambda counts: counts > 0].to_dict() == expected.to_dict()
    assert table["typical_count"].sum() == pytest.approx(expected.sum(), rel=0.25)
    reasons = explanation.reasons
    assert reasons.query("kind == 'activity'")["record_count"].item() == expected.sum()
    single_count = (reasons["kind"] == "record").sum()
    assert (
        reasons.query("kind == 'interest'")["record_count"].sum() + single_count == expected.sum()
    )


def test_the_parts_of_a_history_sum_to_the_ids_contribution(run):
    explanation = run.explain("u3", "i5")
    parts = explanation.reasons.query("side == 'user' and kind != 'attribute'")
    expected = explanation.contributions.query("side == 'user' and field == 'id'")["effect"]
    assert parts["effect"].sum() == pytest.approx(expected.item())
    assert {"interest", "activity"} <= set(parts["kind"])


def test_the_history_game_matches_captum_on_what_ifs(run):
    """An absent interest or record is replaced by the peer's records of the same items."""
    context, item_ids = run.context, run.data.items.index
    user, item = run.explain("u3", "i5").explainer.pair
    history = context.model.get_history("user", user.index)
    peers = context.peers.find_peers(user.index, len(history.neighbours), context.interests)
    peers = peers._replace(users=peers.users[:3], histories=peers.histories[:3])
    single = int(history.neighbours[history.neighbours != item.index][0])
    game = HistoryGame(context, user, peers, Profiles.from_profiles([user] * 3), [single])
    groups = context.interests.item_interests.copy()
    groups[single] = len(context.interests)

    def compute_output(mask, peer):
        removed = history.neighbours[~mask[groups[history.neighbours]]]
        is_added = ~mask[groups[peer.neighbours]]
        added = dict(zip(item_ids[peer.neighbours[is_added]], peer.ratings[is_added], strict=True))
        return run.what_if("u3", "i5", remove_history=item_ids[removed], add_history=added).output

    masks = enumerate_coalitions(game.player_count)
    values = torch.tensor([np.mean([compute_output(m, p) for p in peers.histories]) for m in masks])
    powers = 2.0 ** torch.arange(game.player_count)
    expected = ShapleyValues(lambda rows: values[(rows @ powers).long()]).attribute(
        torch.ones(1, len(powers))
    )
    attributions = compute_shapley_values(
        lambda rows, masks: game.evaluate_rows(rows, masks, [item])[0],
        len(powers),
        np.ones(3),
        True,
    )
    np.testing.assert_allclose(attributions.values, expected[0], atol=1e-4)


def test_an_additive_model_gets_each_interests_excess_over_the_peers():
    log, users, items = samples.make_shop_frames()
    toys = set(items.query("kind == 'toy'")["item_id"])

    def count_toys(users, _):
        return [len(toys.intersection(history)) for history in users["history"]]

    run = whyrec.wrap(count_toys, log, users, items, history=True)
    tool = items.query("kind == 'tool'")["item_id"].iloc[0]
    counts = run.get_interests("u3").set_index("interest").loc["Toy"]
    explainer = run.explain("u3", tool).explainer
    effects = dict(zip(run.context.interests.labels, explainer.interest_effects, strict=True))
    excess = counts["record_count"] - counts["typical_count"]
    assert effects == pytest.approx({"Toy": excess, "Tea": 0, "Tool": 0}) and abs(excess) > 1


def test_the_length_of_a_history_is_activity_and_no_interest():
    log, users, items = samples.make_shop_frames(users=200)
    lengths = 3 + log["user_id"].str[1:].astype(int) % 3 * 5
    log = log[log.groupby("user_id").cumcount() < lengths]
    run = whyrec.wrap(lambda users, _: users["history"].str.len(), log, users, items, history=True)
    explanation = run.explain("u2", run.recommend("u2")["item_id"][0])
    effects = explanation.reasons.groupby("kind")["effect"].sum()
    assert effects["activity"] == pytest.approx(5, abs=0.5)
    assert effects["interest"] == pytest.approx(0, abs=0.5)
    assert "their long history (13 items, where 8 is typical)" in explanation.summary


def test_a_record_that_decides_alone_is_its_own_player():
    log, users, items = samples.make_shop_frames()
    prequel = log.query("user_id == 'u3' and item_id != 'i5'")["item_id"].iloc[0]

    def score_sequel(users, _):
        return [float(prequel in history) for history in users["history"]]

    explanation = whyrec.wrap(score_sequel, log, users, items, history=True).explain("u3", "i5")
    reasons = explanation.reasons
    record = reasons.query("kind == 'record'").squeeze()
    assert record["item_id"] == prequel and record["in_summary"]
    assert (reasons.query("kind == 'interest'")["effect"] == 0).all()
    assert f"“Thing {prequel[1:]}”" in explanation.headline


def test_a_batch_has_the_interests_of_single_explanations(run):
    item_ids = [*run.recommend("u3", 3)["item_id"], run.history("u3")["item_id"][0]]
    for explainer in explain_items(run.context, "u3", item_ids):
        single = run.explain("u3", explainer.item).explainer
        np.testing.assert_allclose(explainer.interest_effects, single.interest_effects, atol=1e-4)
        total = sum(reason.effect for reason in explainer.get_step_reasons("user"))
        assert total == pytest.approx(single.output - single.for_everyone, abs=1e-4)


def test_dropping_an_interest_forgets_its_records(run):
    interest = run.get_interests("u3")["interest"][0]
    members = run.get_interests().query("interest == @interest")["item_id"]
    history = run.explain("u3", "i0").history_effects["item_id"]
    dropped = run.what_if("u3", "i0", remove_interests=interest)
    expected = run.what_if("u3", "i0", remove_history=history[history.isin(members)])
    assert (
        dropped.output == pytest.approx(expected.output)
        and dropped.output != run.explain("u3", "i0").output
    )
    assert f"the records in {interest} forgotten" in dropped.to_html()
    with pytest.raises(whyrec.WhyRecError, match=r"Unknown interest 'Toys'\. Did you mean 'Toy'"):
        run.what_if("u3", "i0", remove_interests=["Toys"])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_bulk_output_can_have_the_reasons(fitted, tmp_path, suffix):
    run, path = fitted("gnna2"), tmp_path / f"reasons.{suffix}"
    run.explain_many(pd.DataFrame({"user_id": ["u3", "u0"], "item_id": "i5"}), path, reasons=True)
    table = getattr(pd, f"read_{suffix}")(path)
    for user, rows in table.groupby("user_id"):
        expected = run.explain(user, "i5").reasons
        for column in ("kind", "label", "in_summary"):
            assert list(rows[column]) == list(expected[column])
        np.testing.assert_allclose(rows["effect"], expected["effect"])
