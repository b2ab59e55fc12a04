"""Smallest change against brute force, and edits that only partly apply."""

import numpy as np
import pytest

import whyrec
from tests import samples
from whyrec.explain.contrast import attribute_gap_to_edits
from whyrec.explain.edits import Edits, filter_applicable_edits
from whyrec.results.explanation import Explanation
from whyrec.views.explanation.edit_text import suggest_changes


def iterate_single_edits(run, user, item):
    """Enumerated from the dataset's tables, independently of the search."""
    for side, entity_id in (("user", user), ("item", item)):
        table = run.data.get_table(side)
        for field in run.data.get_fields(side):
            cells = table[field].dropna().str.split("|")
            current = [(side, field, value) for value in cells.get(entity_id, [])]
            others = {(side, field, value) for cell in cells for value in cell} - {*current}
            yield from ({"remove": [old]} for old in current)
            for new in sorted(others):
                yield from ({"remove": [old], "add": [new]} for old in current)
                if not current or cells.str.len().max() > 1:
                    yield {"add": [new]}
    for history_item in run.explain(user, item).history_effects["item_id"]:
        yield {"remove_history": [history_item]}
    for new in run.data.items.index.difference([*run.history(user)["item_id"], item]):
        if not run.model.is_cold("item", run.data.items.index.get_loc(new)):
            yield {"add_history": [new]}


def is_listed(explanation):
    return explanation.explainer.list_rank <= 10


@pytest.mark.parametrize("goal", ["verdict", "top-10"])
def test_a_single_change_is_found_whenever_there_is_one(run, goal):
    meets_goal = is_listed if goal == "top-10" else lambda explanation: explanation.verdict
    random, solvable_count = np.random.default_rng(1), 0
    for user, item in zip(random.integers(1, 60, 6), random.integers(0, 40, 6), strict=True):
        explanation = run.explain(f"u{user}", f"i{item}")
        cases = (
            run.what_if(explanation.user, explanation.item, **e)
            for e in iterate_single_edits(run, explanation.user, explanation.item)
        )
        is_solvable = any(meets_goal(case) != meets_goal(explanation) for case in cases)
        solutions = explanation.smallest_changes(goal)
        assert is_solvable == any(suggestion.changes == 1 for suggestion in solutions)
        assert all(
            meets_goal(Explanation(explanation.explainer.with_edits(suggestion.edits)))
            != meets_goal(explanation)
            for suggestion in solutions
        )
        solvable_count += is_solvable
    assert solvable_count


def explain_aisle_pair():
    """Each product's aisle follows from its kind. The score needs spirits, or both good values."""
    log, user_table, item_table = samples.make_shop_frames()
    item_table = item_table.fillna("toy").drop(columns="tags")
    item_table["aisle"] = item_table["kind"].map(
        {"toy": "toys", "tea": "drinks", "tool": "spirits"}
    )

    def score(users, items):
        both = (users["age"] == "old").astype(float) + (users["region"] == "north")
        return 0.1 + 0.25 * both + 0.39 * (items["aisle"] == "spirits") * (1.1 - 0.1 * both)

    run = whyrec.wrap(score, log, user_table, item_table, kind="probability")
    user = user_table.query("age == 'young' and region == 'south'")["user_id"].iloc[-1]
    return run.explain(user, item_table.query("kind == 'tea'")["item_id"].iloc[0])


def test_plausible_changes_come_before_a_smaller_implausible_one():
    first, *_, last = explain_aisle_pair().smallest_changes("verdict")
    assert first.is_plausible and {p.value for p in first.edits.add} == {"old", "north"}
    assert not last.is_plausible and [p.value for p in last.edits.add] == ["spirits"]


def test_where_nothing_reaches_the_goal_the_closest_is_given():
    log, user_table, item_table = samples.make_shop_frames()

    def score(users, items):
        return 0.1 + 0.2 * (users["age"] == "old")

    run = whyrec.wrap(score, log, user_table, item_table, kind="probability")
    young = user_table.query("age == 'young'")["user_id"].iloc[-1]
    solutions, closest = suggest_changes(run.explain(young, "i5").explainer, "verdict")
    assert not solutions and closest.score == pytest.approx(0.3)
    assert [player.value for player in closest.edits.add] == ["old"]


def test_edits_that_do_not_apply_leave_the_others(run):
    history_item = run.explain("u3", "i5").history_effects["item_id"][0]
    unseen_item = run.recommend("u3", 1)["item_id"][0]
    good = Edits.from_arguments([("user", "id", "u3")], [("item", "tags", "d")], [history_item])
    assert filter_applicable_edits(run.model, "u3", "i5", good) == (good, [])
    mixed = Edits.from_arguments(
        good.remove, [("user", "age", "ancient"), *good.add], [unseen_item, history_item]
    )
    accepted, reasons = filter_applicable_edits(run.model, "u3", "i5", mixed)
    assert accepted == good and len(reasons) == 2


def test_each_edit_gets_its_mean_effect_over_both_orders(run):
    before = run.explain("u3", "i5")
    history_item = list(before.history_effects["item_id"])
    kind = [player for player in before.players if player.field == "kind"]
    a, b, both = (
        run.what_if("u3", "i5", **edits)
        for edits in (
            {"remove": kind},
            {"remove_history": history_item[:1]},
            {"remove": kind, "remove_history": history_item[:1]},
        )
    )
    effects = attribute_gap_to_edits(before.explainer, both.explainer.edits).attributions.values
    expected = (a.output - before.output + both.output - b.output) / 2
    assert effects[0] == pytest.approx(expected, abs=1e-5)
    many = run.what_if("u3", "i5", before.players[1:], remove_history=history_item)
    for after in (both, many):
        gap = after.output - before.output
        assert attribute_gap_to_edits(
            before.explainer, after.explainer.edits
        ).attributions.values.sum() == pytest.approx(gap, abs=1e-4)
