"""The diagram's element tree, against the trace and the public API."""

import json
import re
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import whyrec
from tests import samples
from tests.ui.app_testing import get_alerts, get_html, open_page
from whyrec.explain.pair import PairQuery, ScoredPair
from whyrec.models.intervention import Intervention
from whyrec.models.policy import Policy
from whyrec.views.diagram.frame import HEIGHT
from whyrec.views.diagram.ranking import compare_rankings
from whyrec.views.diagram.registry import DIAGRAM_MODELS, create_diagram
from whyrec.views.diagram.state import DiagramState

INTERVENTIONS = {
    "gnna2": {
        "uniform": ["self_attention"],
        "mute": [(("user", "age"), ("item", "id"))],
        "shut_dimensions": [2],
    },
    "lnnsr": {"uniform": ["history_attention"], "granularity": {("user", "age"): 0.5}},
}


def iterate_elements(tree):
    yield tree
    for child in tree[2:]:
        if isinstance(child, list):
            yield from iterate_elements(child)


def get_text(tree):
    return " ".join(child if isinstance(child, str) else get_text(child) for child in tree[2:])


def build_diagram(run, user="u3", item="i5", compact=False, **state):
    pair = ScoredPair(run.context, PairQuery(user, item))
    return create_diagram(pair, DiagramState(**state), compact)


def get_numbers(run, user="u3", item="i5", **state):
    """The text of each named number in the scene."""
    elements = iterate_elements(build_diagram(run, user, item, **state).build_tree())
    return {
        element[1]["data-name"]: element[2] for element in elements if "data-name" in element[1]
    }


def assert_displays(text, expected):
    """`text` is `expected`, rounded to the digits that it shows."""
    digits = text.replace("−", "-").removesuffix("%")
    expected = 100 * expected if text.endswith("%") else expected
    assert abs(float(digits) - expected) <= 0.501 * 10 ** -len(digits.partition(".")[2]), text


def iterate_scenes(run, user="u3", item="i5"):
    diagram = build_diagram(run, user, item)
    yield diagram.build_tree()
    yield build_diagram(run, user, item, compact=True).build_tree()
    for module in diagram.modules:
        for state in ({"zoom": module}, {"zoom": module, "equation": "item"}):
            diagram.state = DiagramState(**state)
            yield diagram.build_tree()


@pytest.mark.parametrize("fields", [{}, INTERVENTIONS["gnna2"]], ids=["original", "intervened"])
def test_gnna2_numbers_equal_the_trace(trained, fields):
    run, intervention = trained("gnna2"), Intervention.parse(fields)
    model = run.context.model.with_intervention(intervention)
    batch = ScoredPair(run.context, PairQuery("u3", "i5")).pair.batch
    trace, graphs = model.compute_trace(*batch)
    sides, scale, expected = {"user": trace.user, "item": trace.item}, float(model.scale), {}
    nodes = [
        (f"{side}-{token}", side, column)
        for side, graph in zip(sides, graphs, strict=True)
        for column, token in enumerate(graph.tokens[0].tolist())
    ]
    for key, side, row in nodes:
        linear_weights = graphs[side == "item"].get_linear_weights(model.network.linear)
        expected[f"match/{key}"] = scale * linear_weights[0, row].item()
        for other_key, other_side, column in nodes:
            pair, values = f"{key}/{other_key}", sides[side]
            if side == other_side:
                expected[f"self_attention/{pair}"] = values.edge_weights[0, row, column].item()
                continue
            expected[f"fusion/{pair}"] = values.fusion[0, row, column].item()
            if side == "user":
                product = values.updated[0, row] @ trace.item.updated[0, column]
                expected[f"match/{pair}"] = scale * product.item()
                expected[f"cosine/{pair}"] = trace.cosine[0, row, column].item()
                expected[f"user/{pair}"] = values.fusion[0, row, column].item()
                expected[f"item/{pair}"] = trace.item.fusion[0, column, row].item()
    cells = {name: value for name, value in expected.items() if name.startswith("match/")}
    output = float(model.score(*batch)[0])
    expected["The table"] = sum(value for name, value in cells.items() if name.count("/") == 2)
    expected["Own weights"] = sum(cells.values()) - expected["The table"]
    expected |= {"Overall level": output - sum(cells.values()), "output": output}

    checked_names = set()
    for zoom in ("", "self_attention", "fusion", "match"):
        numbers = get_numbers(run, zoom=zoom, intervention=intervention)
        assert run.context.scale.format_score(output) in numbers.pop("score")
        assert (numbers.pop("was", None) is not None) == bool(fields and not zoom)
        for name, text in numbers.items():
            assert_displays(text.replace("✕", "0.000"), expected[name])
        checked_names |= set(numbers)
    assert checked_names == set(expected)


@pytest.mark.parametrize("fields", [{}, INTERVENTIONS["lnnsr"]], ids=["original", "intervened"])
def test_lnnsr_numbers_equal_the_internals(trained, fields):
    run = trained("lnnsr")
    explanation = run.with_intervention(**fields).explain("u3", "i5")
    internals, scale = explanation.internals, run.context.scale
    numbers = get_numbers(run, intervention=Intervention.parse(fields))
    assert numbers["score"] == scale.format_score(explanation.output)
    assert numbers["interval"] == " to ".join(
        map(scale.format_score, internals["interval"]["reached"])
    )
    addends = [numbers[name] for name in ("Dot product", "Final MLP", "Overall level")]
    total = sum(float(text.replace("−", "-")) for text in addends)
    assert total == pytest.approx(explanation.output, abs=0.015)
    for index, field in enumerate(internals["granularity"]):
        assert_displays(numbers[f"share/{index}"], field["share"])
    for side in ("user", "item"):
        texts = [
            text for name, text in numbers.items() if re.fullmatch(rf"weight/{side}-\d+", name)
        ]
        for text, row in zip(texts, internals["attribute_attention"][side], strict=True):
            assert_displays(text, row["weight"])
        texts = [text for name, text in numbers.items() if f"{side}-history" in name]
        expected = 100 * sum(row["weight"] for row in internals["history_attention"][side])
        assert sum(float(text[:-1]) for text in texts) == pytest.approx(expected, abs=1.5)
    weights = {row["id"]: row["weight"] for row in internals["history_attention"]["user"]}
    original_rows = run.explain("u3", "i5").internals["history_attention"]["user"]
    for index, row in enumerate(original_rows[:3]):
        assert_displays(numbers[f"weight/user-history-{index}"], weights[row["id"]])


@pytest.mark.parametrize("variant", ["full", "paper", "no-broad", "no-attention", "no-fusion"])
def test_gnna2_worked_arithmetic_is_correct(trained, variant):
    run = trained("gnna2", variant)
    for module in ("self_attention", "fusion", "broad_attention", "match"):
        text = get_text(build_diagram(run, zoom=module, equation="item-0").build_tree())
        lines = re.findall(r"In dimension \d+:  ([−\d. ×+]+) = (−?[\d.]+)", text)
        assert len(lines) == 8
        for expression, result in lines:
            operands = np.array(re.findall(r"-?[\d.]+", expression.replace("−", "-")), float)
            expected = operands.sum() if "+" in expression else operands.prod()
            rounding = 5e-4 * (2 + np.prod(np.abs(operands) + 1))
            assert float(result.replace("−", "-")) == pytest.approx(expected, abs=rounding)


def test_lnnsr_weighted_sums_have_no_remainder_for_a_known_pair(trained):
    for module in ("attribute_attention", "history_attention"):
        for side in ("user", "item"):
            tree = build_diagram(trained("lnnsr"), zoom=module, equation=side).build_tree()
            assert "×" in get_text(tree) and "predict" not in get_text(tree)


@pytest.mark.parametrize("model", DIAGRAM_MODELS)
def test_the_item_to_item_term_and_a_policy_are_addends_of_their_own(trained, model):
    hybrid = trained(model, "hybrid")
    policy = Policy.from_arguments(boost={"i5": 0.5}).model_dump()
    run = whyrec.Run(replace(hybrid.context.metadata, policy=policy), hybrid.context.model)
    for fields in ({}, INTERVENTIONS[model]):
        diagram = build_diagram(run, intervention=Intervention.parse(fields))
        terms = diagram.score.terms
        assert terms["Policy"] == pytest.approx(0.5) and "Item to item" in terms
        assert sum(terms.values()) == pytest.approx(diagram.pair.output, abs=1e-4)
        assert "item_to_item" in diagram.modules
    mechanism = run.context.model.mechanisms[0]
    outputs = [each.explain("u3", "i5").if_uniform(mechanism) for each in (run, hybrid)]
    assert outputs[0] - outputs[1] == pytest.approx(0.5, abs=1e-5)


def test_a_dimension_names_the_items_with_its_extreme_values(trained):
    run = trained("gnna2")
    model, items = run.context.model, np.arange(len(run.data.items))
    embeddings = model.get_embeddings().copy()
    embeddings[0] = 0
    loadings = embeddings[model.get_tokens("item").numpy()].sum(1)[items, 0]
    expected = run.data.items["name"].to_numpy()[loadings.argsort()[[-1, -2, -3]]]
    text = get_text(build_diagram(run, zoom="broad_attention").build_tree())
    assert f"Dimension 1 items highest on it {' '.join(expected)} and lowest" in text


@pytest.mark.parametrize(
    ("model", "variant"),
    [
        *product(DIAGRAM_MODELS, ["full", "paper", "hybrid"]),
        *product(["gnna2"], ["no-attention", "no-fusion", "no-broad", "mlp-update"]),
        *product(["lnnsr"], ["no-user-attributes", "even-granularity"]),
    ],
)
def test_every_scene_is_finite(trained, model, variant):
    pairs = (
        [("u3", "i5"), ("u0", "i0"), (None, None)]
        if variant in ("full", "paper")
        else [("u3", "i5")]
    )
    for user, item in pairs:
        for tree in iterate_scenes(trained(model, variant), user, item):
            assert not re.search(r"\b(nan|inf)\b", json.dumps(tree))


@pytest.mark.parametrize("model", DIAGRAM_MODELS)
def test_a_wide_pair_is_folded_into_the_canvas_and_still_adds_up(model):
    config = {"epochs": 1, "dim": 8, "refit": False} | (
        {"search": False} if model == "lnnsr" else {}
    )
    run = whyrec.train(samples.make_library(), model, config=config, store=False)
    tree = build_diagram(run, item="i1").build_tree()
    assert re.search(r"\d\d more values", get_text(tree))
    texts = [element for element in iterate_elements(tree) if element[0] == "text"]
    assert all(0 < float(element[1]["y"]) < HEIGHT for element in texts)
    if model == "gnna2":
        numbers = get_numbers(run, item="i1")
        addends = [text for name, text in numbers.items() if re.match("match/|Overall", name)]
        total = sum(float(text.replace("−", "-")) for text in addends)
        assert total == pytest.approx(run.explain("u3", "i1").output, abs=0.005 * len(addends))


def test_the_diagram_identifies_no_other_user(trained):
    for tree in iterate_scenes(trained("lnnsr")):
        assert not set(re.findall(r"\bu\d+\b", json.dumps(tree, ensure_ascii=False))) - {"u3"}


@pytest.mark.parametrize("model", DIAGRAM_MODELS)
def test_each_intervention_control_changes_the_output_and_can_be_undone(trained, model):
    run, actions = trained(model), {}
    for tree in iterate_scenes(run):
        for _, attributes, *_ in iterate_elements(tree):
            action = json.loads(attributes.get("data-action", "{}"))
            if "toggle" in action:
                field, entry = action["toggle"]
                actions[field, str(entry) if field == "uniform" else len(str(entry))] = action
    expected_fields = {"uniform", "mute"} | ({"shut_dimensions"} if model == "gnna2" else set())
    assert {field for field, _ in actions} == expected_fields
    for action in actions.values():
        state = DiagramState().apply_action(action)
        assert DiagramState.from_query(state.to_query()) == state
        diagram = build_diagram(run, intervention=state.intervention)
        assert diagram.pair.output != diagram.original.output
        assert state.apply_action(action) == state.apply_action({"reset": True}) == DiagramState()


def test_the_ranking_is_that_of_the_intervened_run(demo):
    run = demo("gnna2")
    user, item = run.data.users.index[0], run.recommend(run.data.users.index[0])["item_id"][9]
    diagram = build_diagram(run, user, item, intervention=Intervention(uniform=("fusion",)))
    change = compare_rankings(diagram.pair, diagram.original, lambda *_: None)
    expected = run.with_intervention(uniform=["fusion"]).recommend(user, k=len(run.data.items))
    assert [entry.name for entry in change.entries] == expected["name"][:10].tolist()
    assert change.rank == f"#{expected['item_id'].tolist().index(item) + 1}"
    assert change.rank_note.startswith("was #10,")


@pytest.mark.parametrize(
    "intervention", ["{", '{"uniform": ["<b>"]}', '{"shut_dimensions": [999]}', '{"other": 1}']
)
def test_an_invalid_link_shows_the_unchanged_network_with_a_message(intervention):
    app = open_page("network", model="gnna2", intervention=intervention, zoom="unknown")
    (alert,) = get_alerts(app)
    assert "Showing the network unchanged" in alert and "wr-ranking" in get_html(app)


def test_a_model_without_a_network_offers_those_with_one():
    app = open_page("network", model="fm")
    assert "no network to take apart" in get_html(app)
    assert "wr-ranking" in get_html(app.button("show_lnnsr").click().run())
