"""Lists, contrasts, edits and smallest changes."""

import numpy as np
import pandas as pd
import pytest

import whyrec
from whyrec.errors import WhyRecError
from whyrec.explain.edits import Edits
from whyrec.run import store_run


def test_recommendations_are_the_best_scores(run):
    scores = pd.Series(run.predict("u3", run.data.items.index), run.data.items.index)
    seen = run.history("u3")["item_id"]
    assert list(run.recommend("u3", 5)["item_id"]) == list(scores.drop(seen).nlargest(5).index)
    full_list = run.recommend("u3", 99, include_seen=True)
    assert full_list["seen"].sum() == len(seen) == 14
    np.testing.assert_allclose(full_list["score"], scores.sort_values(ascending=False), atol=1e-5)
    assert [run.explain("u3", item).rank for item in full_list["item_id"][:4]] == [1, 2, 3, 4]
    tea = run.recommend("u3", 99, True, where={"kind": "tea"})["item_id"]
    assert set(tea) == set(run.data.items.query("kind == 'tea'").index)


def test_a_contrast_splits_the_whole_gap(run):
    assert "interest" in set(run.contrast("u3", "i4", "i0")["kind"])
    gap = run.explain("u3", "i4").output - run.explain("u3", "i0").output
    assert run.contrast("u3", "i4", "i0")["effect"].sum() == pytest.approx(gap, abs=1e-4)
    assert run.why_not("u3", "i4").attrs["rival"] == run.recommend("u3")["item_id"].iloc[-1]


def test_a_synthetic_user_equals_a_known_one_without_interactions(run):
    values = [("user", field, value) for field, value in run.data.users.loc["u0"].items()]
    assert run.what_if(None, "i5", add=values).output == pytest.approx(
        run.explain("u0", "i5").output
    )
    assert run.recommend(None, add=values).equals(run.recommend("u0"))
    assert "attributes alone" in run.explain("u0", "i5").notes[-1]


def test_changing_an_attribute_follows_what_was_learned(run):
    def compute_output(age, kind):
        return run.what_if(None, None, add=[("user", "age", age), ("item", "kind", kind)]).output

    assert compute_output("young", "toy") + compute_output("old", "tea") > compute_output(
        "young", "tea"
    ) + compute_output("old", "toy")


def test_statuses(run):
    history, unused_status = (
        run.history("u3"),
        {"not used"} if run.metadata.task == "ranking" else set(),
    )
    assert set(history["status"]) == {"trained on"} | unused_status
    split = whyrec.train(
        run.data, run.metadata.model, config={"epochs": 1, "refit": False}, store=False
    )
    statuses = pd.concat(map(split.history, split.data.users.index))
    assert set(statuses["status"]) == {"trained on", "held out"} | unused_status
    assert (statuses.query("status == 'not used'")["rating"] < 4).all()
    assert [run.explain("u3", item).status for item in history["item_id"]] == list(
        history["status"]
    )
    assert run.explain("u3", run.recommend("u3")["item_id"][0]).status == "no record"


def test_history_edits_undo_each_other(run):
    explanation = run.explain("u3", "i5")
    item, rating = explanation.history_effects.iloc[0][["item_id", "rating"]]
    assert run.what_if("u3", "i5", remove_history=[item]).output != explanation.output
    assert (
        run.what_if("u3", "i5", remove_history=[item], add_history={item: rating}).output
        == explanation.output
    )
    assert run.what_if("u3", "i5", add_history={"i5": 1}).output == pytest.approx(
        explanation.output, abs=1e-6
    )
    assert run.what_if("u0", "i5", add_history={item: 5}).output != run.explain("u0", "i5").output


@pytest.mark.parametrize("goal", ["verdict", "top-10"])
def test_suggestions_do_what_they_say(run, goal):
    def meets_goal(explanation):
        return (
            explanation.verdict
            if goal == "verdict"
            else explanation.explainer.compute_ranks()[1] <= 10
        )

    solved_count = 0
    for item in run.data.items.index[1:9]:
        explanation = run.explain("u3", item)
        suggestions = explanation.smallest_changes(goal)
        for suggestion in suggestions:
            edits = suggestion.edits
            after = run.what_if(
                "u3", item, edits.remove, edits.add, edits.remove_history, edits.add_history
            )
            assert meets_goal(after) != meets_goal(explanation) and after.score == suggestion.score
            assert Edits.from_json(edits.to_json()) == edits
        removable = [p for p in explanation.players if p.field not in ("id", "history")]
        if goal == "verdict" and any(
            meets_goal(run.what_if("u3", item, [p])) != meets_goal(explanation) for p in removable
        ):
            assert suggestions[0].changes == 1
        solved_count += bool(suggestions)
    assert solved_count


def test_a_search_without_solutions_returns_an_empty_list(trained):
    assert trained("popularity").explain("u3", "i5").smallest_changes("verdict") == []


def test_an_updated_sheet_scores_newcomers_from_their_attributes(run, home):
    sheet = pd.DataFrame(
        {"item_id": ["new"], "name": "Kite", "kind": "toy", "tags": "a|unheard-of"}
    )
    updated = store_run(run.metadata, run.model).with_sheet("item", sheet)
    synthetic = run.what_if("u3", None, add=[("item", "kind", "toy"), ("item", "tags", "a")])
    assert whyrec.load_run(updated.id).predict("u3", "new")[0] == pytest.approx(
        synthetic.score, abs=1e-5
    )
    assert updated.metrics == run.metrics and "new" not in whyrec.load_run(run.id).data.items.index


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({"remove": [("user", "aeg", "old")]}, "Did you mean 'age'"),
        ({"add": [("item", "kind", "toys")]}, "Did you mean 'toy'"),
        ({"add": ("item", "kind", "toy")}, "An edit is"),
        ({"add": [("user", "id", "u4")]}, "Only attribute values"),
        ({"add_history": {"i1": 9}}, "from 1 to 5"),
        ({"remove_history": ["i99"]}, "Unknown item 'i99'"),
    ],
)
def test_bad_edits_are_named(trained, edits, message):
    with pytest.raises(WhyRecError, match=message):
        trained("lnnsr").what_if("u3", "i5", **edits)
