"""`Run.with_intervention`. The tests in gnna2/ and lnnsr/ check it against the equations."""

import pickle
from functools import partial

import numpy as np
import pytest

import whyrec
from tests import samples
from whyrec.errors import WhyRecError

AGE, KIND = ("user", "age"), ("item", "kind")
CASES = [
    ("gnna2", {"uniform": ["fusion"], "mute": [(AGE, KIND)], "shut_dimensions": [1, 8]}),
    ("lnnsr", {"uniform": ["history_attention"], "granularity": {AGE: 0.5}}),
]


@pytest.mark.parametrize(("model", "fields"), CASES)
def test_an_intervened_run_is_consistent_and_leaves_the_original_unchanged(trained, model, fields):
    run = trained(model)
    items = run.data.items.index
    scores, metrics = run.predict(["u3"], items), dict(run.metrics)
    changed = run.with_intervention(**fields)
    changed_scores = changed.predict(["u3"], items)
    assert np.abs(changed_scores - scores).max() > 1e-5

    top = changed.recommend("u3", k=5)
    np.testing.assert_allclose(top["score"], changed.predict(["u3"], top["item_id"]), atol=1e-5)
    batch = changed.recommend_all(k=5, users=["u3"], workers=1)
    np.testing.assert_allclose(batch["score"], top["score"], atol=1e-5)
    explanation = changed.explain("u3", "i5")
    assert explanation.score == pytest.approx(changed_scores[5], abs=1e-5)
    total = explanation.base + explanation.reasons["effect"].sum()
    assert total == pytest.approx(explanation.output, abs=1e-4)
    assert "uniform" in changed.title and changed.id != run.id
    assert changed.metrics.keys() == metrics.keys() and changed.metrics != metrics
    assert whyrec.compare(run, changed).metrics["run"].nunique() == 2

    np.testing.assert_array_equal(run.predict(["u3"], items), scores)
    assert run.metrics == metrics


def test_a_run_that_is_sent_to_a_worker_keeps_its_intervention(trained, monkeypatch):
    def map_in_process(function, source, tasks, *_):
        return map(partial(function, pickle.loads(pickle.dumps(source))), tasks)

    changed = trained("gnna2").with_intervention(**CASES[0][1])
    local = changed.recommend_all(k=3, workers=1)
    monkeypatch.setattr("whyrec.explain.bulk.map_tasks", map_in_process)
    remote = changed.recommend_all(k=3, workers=2)
    np.testing.assert_allclose(remote["score"], local["score"], atol=1e-6)


def test_interventions_compose_and_equal_if_uniform(trained):
    run = trained("gnna2")
    uniform = run.with_intervention(uniform="fusion")
    assert uniform.explain("u3", "i5").output == run.explain("u3", "i5").if_uniform("fusion")
    chained = uniform.with_intervention(shut_dimensions=[3])
    combined = run.with_intervention(uniform=["fusion"], shut_dimensions=[3])
    assert (chained.id, chained.title) == (combined.id, combined.title)
    assert chained.predict(["u3"], ["i5"]) == combined.predict(["u3"], ["i5"])


def test_a_muted_edge_and_a_shut_dimension_are_zero_in_the_internals(trained):
    run = trained("gnna2")
    age = (*AGE, run.data.users.at["u3", "age"])
    changed = run.with_intervention(mute=[(("item", "id"), age)], shut_dimensions=[8])
    internals = changed.explain("u3", "i5").internals
    assert np.argwhere(internals["fusion"]["user"] == 0).tolist() == [[1, 0]]
    assert np.argwhere(internals["fusion"]["item"] == 0).tolist() == [[0, 1]]
    np.testing.assert_allclose(internals["fusion"]["user"].sum(1), 1, atol=1e-6)
    assert np.flatnonzero(~internals["broad_attention"]["item"].any(0)).tolist() == [7]


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_the_other_fields_share_the_rest_in_proportion(trained, share):
    runs = trained("lnnsr"), trained("lnnsr").with_intervention(granularity={AGE: share})
    before, after = (
        np.array([row["share"] for row in run.explain("u3", "i5").internals["granularity"]])
        for run in runs
    )
    np.testing.assert_allclose(
        after, [share, *(1 - share) * before[1:] / before[1:].sum()], atol=1e-6
    )


@pytest.mark.parametrize(
    ("model", "fields", "message"),
    [
        ("gnna2", {"uniform": ["fuson"]}, "Did you mean 'fusion'"),
        ("gnna2", {"uniform": 3}, "Invalid uniform"),
        ("gnna2", {"shut_dimensions": [0]}, "from 1 to 8; got 0"),
        ("gnna2", {"mute": [(AGE, ("item", "knd"))]}, "Did you mean 'kind'"),
        ("gnna2", {"mute": [(AGE, (*KIND, "tee"))]}, "Did you mean 'tea'"),
        ("gnna2", {"mute": [AGE]}, "Invalid mute"),
        ("gnna2", {"granularity": {AGE: 0.5}}, "only LNNSR"),
        ("lnnsr", {"shut_dimensions": [1]}, "only GNN-A²"),
        ("lnnsr", {"mute": [(AGE, KIND)]}, "An LNNSR edge"),
        ("lnnsr", {"granularity": {AGE: 1.5}}, "Invalid granularity"),
        ("lnnsr", {"granularity": {AGE: float("nan")}}, "Invalid granularity"),
        ("lnnsr", {"granularity": {AGE: 0.7, KIND: 0.7}}, "sum to 1.4"),
        ("lnnsr", {"granularity": {("user", "aeg"): 0.5}}, "Did you mean 'age'"),
        ("fm", {"uniform": ["fusion"]}, "Only GNN-A² and LNNSR"),
    ],
)
def test_an_invalid_intervention_raises_an_error_that_names_it(trained, model, fields, message):
    with pytest.raises(WhyRecError, match=message):
        trained(model).with_intervention(**fields)


def test_an_intervened_run_cannot_be_stored_as_if_it_were_the_original(trained, tmp_path):
    changed = trained("gnna2").with_intervention(uniform=["fusion"])
    with pytest.raises(WhyRecError, match="intervention"):
        changed.save(tmp_path / "run")
    with pytest.raises(WhyRecError, match="intervention"):
        changed.with_sheet("item", samples.make_shop_frames()[2])
    assert not list(tmp_path.iterdir())
