"""Functions whose Shapley values can be worked out by hand."""

import numpy as np
import pandas as pd
import pytest

import whyrec
from tests import samples
from whyrec.analysis.gallery import find_gallery_cases
from whyrec.cli import main
from whyrec.errors import WhyRecError


@pytest.fixture(scope="module")
def frames():
    random = np.random.default_rng(0)
    users = pd.DataFrame({"customer": np.arange(100, 400), "age": random.integers(18, 80, 300)})
    users["tier"] = pd.Categorical(random.choice(["gold", "basic"], 300))
    users["visits"], users["coin"] = random.random(300), random.random(300) < 0.5
    items = pd.DataFrame({"price": random.lognormal(1, 0.5, 70).round(2)})
    items = items.set_axis(pd.Index([f"p{n}" for n in range(70)], name="sku"))
    items["name"], items["stock"] = items.index.str.upper(), pd.array(range(70), "Int64")
    items["tags"] = [["a", "b"][: 1 + n % 2] for n in range(70)]
    log = pd.DataFrame({"customer": np.tile(users["customer"], 4)})
    log["sku"] = np.resize(items.index, len(log))
    return log, users, items


def get_field_effects(explanation):
    return explanation.contributions.set_index("field")["effect"]


def test_the_function_gets_the_callers_own_columns(frames):
    calls = []

    def score(users, items):
        calls.append((users, items))
        return items["price"]

    run = whyrec.wrap(score, *frames)
    assert (
        run.explain("107", "p3").output == frames[2].at["p3", "price"] and run.recommend(107).size
    )
    for users, items in calls:
        assert users.dtypes.equals(frames[1].dtypes) and items.dtypes.equals(frames[2].dtypes)
        assert users["customer"].isin(frames[1]["customer"]).all() and len(users) == len(items)
        assert items.index.name == "sku" and (items["name"] == items.index.str.upper()).all()


@pytest.mark.parametrize("exact", [None, True])
def test_effects_are_those_worked_out_by_hand(frames, exact):
    _, users, items = frames

    def score(u, i):
        return 2 * i["price"].to_numpy() + u["age"] * u["visits"] / 10 + 3 * (u["tier"] == "gold")

    explanation, user_row = whyrec.wrap(score, *frames).explain("107", "p3", exact), users.iloc[7]
    age, visits = users["age"] / 10, users["visits"]
    expected = pd.Series(
        {
            "price": 2 * (items.at["p3", "price"] - items["price"].mean()),
            "tier": 3 * ((user_row["tier"] == "gold") - (users["tier"] == "gold").mean()),
            "age": ((age[7] - age) * (visits[7] + visits) / 2).mean(),
            "visits": ((visits[7] - visits) * (age[7] + age) / 2).mean(),
        }
    )
    gap = np.linalg.norm(
        get_field_effects(explanation)[expected.index] - expected
    ) / np.linalg.norm(expected)
    assert gap < (1e-9 if exact else 0.02)
    assert (get_field_effects(explanation).drop(expected.index) == 0).all() and len(
        get_field_effects(explanation)
    ) == 9
    assert explanation.base + explanation.contributions["effect"].sum() == pytest.approx(
        explanation.output, abs=1e-9
    )
    top = explanation.interactions.iloc[0]
    assert {top["field_a"], top["field_b"]} == {"age", "visits"}
    assert top["effect"] == pytest.approx(((age[7] - age) * (visits[7] - visits)).mean())


def test_what_ifs_take_raw_numbers_and_the_datasets_ranges(frames):
    run = whyrec.wrap(lambda users, items: items["price"].fillna(-1), *frames)
    price = run.data.items.at["p3", "price"]
    assert run.what_if("107", "p3", add=[("item", "price", 123.25)]).output == 123.25
    assert run.what_if("107", "p3", remove=[("item", "price", price)]).output == -1
    typical = run.what_if(None, None, add=[("item", "price", price)]).output
    assert typical in frames[2]["price"][run.data.items["price"] == price].to_numpy()
    with pytest.raises(WhyRecError, match="whole numbers"):
        run.what_if("107", "p3", add=[("user", "age", 30.5)])


def test_probabilities_are_explained_in_log_odds_and_ratings_in_points(shop):
    log, users, items = samples.make_shop_frames()
    probability_run = whyrec.wrap(
        lambda u, i: 0.2 + 0.6 * (i.kind == "toy"), log, users, items, "p", "probability"
    )
    toy = items.query("kind == 'toy'")["item_id"].iloc[0]
    assert (
        probability_run.explain("u3", toy).output == pytest.approx(np.log(4))
        and probability_run.unit == "log-odds"
    )
    rating_run = whyrec.wrap(lambda u, i: np.full(len(u), 7), log, users, items, kind="rating")
    assert rating_run.predict("u3", toy) == 5 and rating_run.explain("u3", toy).output == 7


def test_a_segments_reasons_add_up_to_the_gap_in_its_table():
    log, users, items = samples.make_shop_frames()

    def score(u, i):
        return 3.0 * (u["age"] == "young") * (i["kind"] == "toy") + 0.5 * (u["region"] == "north")

    segment = whyrec.wrap(score, log, users, items).segment({"age": "young"}, {"kind": "toy"})
    north = (users["region"] == "north").groupby(users["age"]).mean()
    differences = segment.effects.set_index("field")["difference"]
    assert differences.sum() == pytest.approx(-segment.scores["mean_score"].diff().iloc[1])
    expected = {"age": 3, "region": 0.5 * (north["young"] - north["old"]), "id": 0}
    assert dict(differences) == pytest.approx(expected, abs=0.02)


def test_accuracy_is_only_of_rows_that_are_said_to_be_held_out():
    log, users, items = samples.make_shop_frames()

    def score(u, i):
        return (u["age"] == "young") == (i["kind"] == "toy")

    assert whyrec.wrap(score, log, users, items).metrics == {}
    log["split"] = np.where(np.arange(len(log)) % 4, "train", "test")
    run = whyrec.wrap(score, log, users, items)
    assert run.metrics["auc"] > 0.6 and "log_loss" not in run.metrics
    assert (run.history("u3")["status"] == "held out").any()


@pytest.mark.parametrize(
    ("score", "kind", "message"),
    [
        (lambda u, i: u["height"], "score", "raised KeyError: 'height'"),
        (lambda u, i: np.full(len(u), np.nan), "score", "returned NaN"),
        (lambda u, i: np.ones(3), "score", "wrong length"),
        (lambda u, i: np.ones((len(u), 2)), "score", "one number per row"),
        (lambda u, i: i["name"], "score", "not numbers"),
        (lambda u, i: u["age"], "probability", "no probabilities"),
        ("ranker", "score", "must be a function"),
        (lambda u, i: u["age"], "chance", "Unknown kind"),
    ],
)
def test_a_function_that_cannot_score_is_told_why(frames, score, kind, message):
    with pytest.raises(WhyRecError, match=message):
        whyrec.wrap(score, *frames, kind=kind)


def test_a_function_that_needs_every_value_is_never_asked_without(frames, tmp_path):
    run = whyrec.wrap(lambda u, i: u["age"].astype(int) / i["price"].to_numpy(), *frames)
    explanation = run.explain(*run.overview.get_opening_pair())
    assert (
        explanation.smallest_removal is None
        and explanation.smallest_changes()
        and find_gallery_cases(run.overview)
    )
    assert explanation.headline in explanation.to_html().replace("&#x27;", "'")
    assert run.explain_many(
        frames[0].head(2).set_axis(["user_id", "item_id"], axis=1), tmp_path / "x.csv"
    )
    with pytest.raises(WhyRecError, match="never stored"):
        run.save(tmp_path / "run")


def test_a_model_file_that_fails_stops_the_app_with_one_line(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("WHYREC_MODEL", "")
    for text, message in (("x = 1", "must define `run`"), ("1 / 0", "ZeroDivisionError")):
        (tmp_path / "model.py").write_text(text)
        assert main(["app", "--model", str(tmp_path / "model.py")]) == 1
        assert message in capsys.readouterr().err
