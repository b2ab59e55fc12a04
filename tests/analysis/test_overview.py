from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import whyrec
from tests import samples
from tests.chart_checks import assert_csv_matches_chart
from whyrec.analysis.gallery import find_gallery_cases
from whyrec.analysis.overview import analysis, embeddings
from whyrec.data.splits import TEST
from whyrec.data.vocabulary import Player
from whyrec.errors import WhyRecError
from whyrec.run import Run
from whyrec.views.overview.segment import SegmentView


@pytest.fixture(scope="module")
def run():
    return whyrec.train(
        samples.make_shop(users=120, items=60), "fm", config={"dim": 8, "refit": False}, store=False
    )


def test_importance_and_affinity_find_the_planted_fields(run):
    fields = run.overview.importance().query("field != 'id'")
    assert set(fields["field"].head(2)) == {"age", "kind"} and (fields["error"] > 0).all()
    table = run.overview.affinity("age", "kind")
    assert dict(table.idxmax(axis=1)) == {"young": "toy", "old": "tea"}
    assert [player.field for player in run.overview.strongest_affinity] == ["age", "kind"]
    assert (
        embeddings.find_neighbors(run.context, Player("user", "age", "young"))["value"].iloc[0]
        == "toy"
    )


def test_rare_neighbors_are_added_without_moving_other_points(run, monkeypatch):
    monkeypatch.setattr(embeddings, "MAX_VALUES_PER_FIELD", 1)
    selected, projection = (
        Player("user", "age", "young"),
        embeddings.project_embeddings(run.context),
    )
    chart = run.overview.build_chart("embeddings", selected)
    sizes = [size for trace in chart.traces[:2] for size in trace["marker"]["size"]]
    assert (
        sizes.count(max(sizes))
        == len(embeddings.find_neighbors(run.context, selected))
        > len(projection)
    )
    np.testing.assert_allclose(
        chart.table[["x", "y"]][: len(projection)], projection[["x", "y"]], atol=1e-6
    )


def test_a_cohorts_accuracy_is_that_of_its_rows(run):
    rows, data = run.model.split.get_examples(TEST), run.data
    rows = rows.take(data.users["region"].to_numpy()[rows.users] == "north")
    scores = run.predict(data.users.index[rows.users], data.items.index[rows.items])
    cohorts = run.overview.get_table("cohorts")
    north = cohorts.query("value == 'north'").iloc[0]
    assert north["rows"] == len(scores) and north["mean_score"] == pytest.approx(scores.mean())
    assert north["auc"] == pytest.approx(roc_auc_score(rows.targets, scores))
    totals = cohorts.query("field != 'tags'").groupby("field")["rows"].sum()
    assert totals.nunique() == 1


def test_a_segment_against_everyone_else(run):
    segment, data = run.segment({"age": "young"}, {"kind": "toy"}), run.data
    positives = (
        data.interactions.query("rating >= 4")
        .join(data.users, on="user_id")
        .join(data.items, on="item_id")
    )
    members, others = segment.scores.to_dict("records")
    assert members["users"] == (data.users["age"] == "young").sum()
    assert (
        members["users_who_chose"]
        == positives.query("age == 'young' and kind == 'toy'")["user_id"].nunique()
    )
    assert members["mean_score"] > others["mean_score"] + 0.2
    assert segment.effects.query("field != 'id'")["field"].iloc[0] == "age"
    gap = members["mean_score"] - others["mean_score"]
    assert segment.effects["difference"].sum() == pytest.approx(gap)
    assert set(data.items.loc[segment.distinctive_items["item_id"].head(5), "kind"]) == {"toy"}
    with pytest.raises(WhyRecError, match="All users match"):
        run.segment({"age": ["young", "old"]}, "i1")


def train_on_aisles(with_groups):
    """Each user shops in one of four aisles. The users in `group` "fans" shop in aisle 0."""
    random = np.random.default_rng(0)
    rows = [
        (f"u{user}", f"i{4 * position + user % 4}")
        for user in range(120)
        for position in random.permutation(16)[:8]
    ]
    users = pd.DataFrame(
        {"user_id": f"u{n}", "group": "others" if n % 4 else "fans"} for n in range(120)
    )
    items = pd.DataFrame({"item_id": f"i{n}", "aisle": f"aisle {n % 4}"} for n in range(64))
    data = whyrec.from_frames(
        pd.DataFrame(rows, columns=["user_id", "item_id"]), users if with_groups else None, items
    )
    config = {"epochs": 6, "batch": 32, "dim": 8, "refit": False, "neighbour_ids": True}
    return whyrec.train(data, "fm", config=config, store=False)


@pytest.fixture(scope="module")
def aisles_run():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(analysis, "LISTED_USER_COUNT", 6)
        yield train_on_aisles(with_groups=True)


def test_the_opening_pair_is_in_the_users_top_10(aisles_run):
    user, item = aisles_run.overview.get_opening_pair()
    assert item in set(aisles_run.recommend(user, 10)["item_id"])


def test_the_interest_table_and_map_match_plain_counts(aisles_run):
    run, table = aisles_run, aisles_run.overview.interests.set_index("interest")
    interests = run.get_interests().set_index("item_id")["interest"]
    assert dict(table["item_count"]) == dict(interests.value_counts())
    shares = run.data.interactions["item_id"].map(interests).value_counts(normalize=True)
    assert dict(table["record_share"]) == pytest.approx(dict(shares))
    assert table["list_share"].sum() == pytest.approx(1) and 0.5 < table["reason_share"].sum() <= 1
    points = run.overview.build_chart("interests").table
    assert dict(points.set_index("item_id")["interest"]) == dict(interests)
    cells = points[["x", "y"]].round().assign(interest=points["interest"]).drop_duplicates()
    assert len(cells) == len(cells.drop_duplicates(["x", "y"])) == len(table)


def test_a_segments_history_is_split_into_the_planted_interest(aisles_run):
    run, aisles = aisles_run, aisles_run.data.items["aisle"]
    items = aisles.index[aisles == "aisle 0"]
    segment = run.segment({"group": "fans"}, items)
    assert segment.reasons["difference"].sum() == pytest.approx(segment.effects["difference"].sum())
    strongest = segment.reasons.query("kind == 'interest'").iloc[0]
    interests = run.get_interests().set_index("item_id")["interest"]
    assert strongest["field"] in set(interests[items]) and strongest["difference"] > 0
    assert strongest["segment_count"] > 3 * strongest["others_count"]
    assert_csv_matches_chart(SegmentView(segment.analysis).build_chart("effects"))


def test_gallery_cases_are_what_they_claim(aisles_run):
    run = train_on_aisles(with_groups=False)
    cases = {case.kind: case.pair for case in find_gallery_cases(run.overview)}
    personal, interest = cases["personal"], cases["interest"]
    assert personal.item in set(run.recommend(personal.user, 10)["item_id"])
    assert interest.item in set(run.recommend(interest.user, 10)["item_id"])
    edited = run.what_if(
        interest.user, interest.item, remove_interests=interest.edits.remove_interests
    )
    assert edited.rank >= 15
    hit, miss = (run.explain(cases[kind].user, cases[kind].item) for kind in ("hit", "miss"))
    assert hit.status == miss.status == "held out" and hit.rank <= 10 < miss.rank
    cold_start = find_gallery_cases(aisles_run.overview)[-1]
    assert (
        cold_start.kind == "new user" and cold_start.pair.user is None and cold_start.pair.edits.add
    )


def test_a_weak_run_gets_no_personal_gallery_case(aisles_run):
    metadata = aisles_run.context.metadata
    weak_run = Run(replace(metadata, popularity=metadata.metrics), aisles_run.context.model)
    cases = find_gallery_cases(weak_run.overview, other=aisles_run.overview)
    assert weak_run.caveats and {case.kind for case in cases} == {"hit", "miss", "new user"}


def test_the_gallery_finds_a_disagreement(trained):
    runs = trained("gnna2"), trained("gnna2", "no-fusion")
    cases = find_gallery_cases(*(run.overview for run in runs))
    (pair,) = (case.pair for case in cases if case.kind == "disagreement")
    low, high = sorted(run.explain(pair.user, pair.item).rank for run in runs)
    assert high >= 2 * low


def test_only_runs_on_the_same_rows_share_metrics(trained):
    comparison = whyrec.compare(trained("gnna2"), trained("gnna2", "no-broad"), trained("lnnsr"))
    assert list(map(len, comparison.view.accuracy.groups)) == [2, 1]
    differences = comparison.metrics.dropna(subset="difference").set_index("metric")
    assert set(differences["run"]) == {trained("gnna2", "no-broad").title}
    gap = trained("gnna2", "no-broad").metrics["auc"] - trained("gnna2").metrics["auc"]
    assert differences.at["auc", "difference"] == pytest.approx(gap)
    gaps = comparison.disagreements(trained("lnnsr").title)
    assert gaps.attrs["unit"] == "percentile" and len(gaps)
    for user, item in gaps[["user_id", "item_id"]].to_numpy():
        assert {
            trained(m).explain(user, item).explainer.outcome.is_held_out for m in ("gnna2", "lnnsr")
        } == {True}
    with pytest.raises(WhyRecError, match="different data"):
        whyrec.compare(trained("gnna2"), "groceries/gnna2")
