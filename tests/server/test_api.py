"""The HTTP API against the Python API."""

import gc
import html
import inspect
import json
import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urlsplit

import pytest
import schemathesis
from hypothesis import HealthCheck, given, seed, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

import whyrec
from tests import samples
from tests.timed_shop import store_timed_shop_run
from tests.ui.app_testing import get_alerts, get_html, open_page
from whyrec.export import to_json_value
from whyrec.locations import get_app_root
from whyrec.results.explanation import Explanation
from whyrec.server import schemas

RUN, USER, ITEM = "groceries/fm", "7", "129005"
AGE_EDIT = ["user", "age", "19-24"]


@pytest.fixture
def client(create_client):
    return create_client()


def post(client, route, **body):
    return client.post(f"/api/v1/{route}", json={"run": RUN} | body)


@pytest.mark.parametrize("model", ["gnna2", "lnnsr"])
def test_predict_equals_python(client, demo, model):
    run = demo(model)
    items = list(run.data.items.index[:5])
    for users in (USER, [USER], list(run.data.users.index[:5])):
        answer = post(client, "predict", run=f"groceries/{model}", user_ids=users, item_ids=items)
        assert answer.json() == {"run": run.id, "scores": run.predict(users, items).tolist()}


@pytest.mark.parametrize(
    ("schema", "methods"),
    [
        (schemas.PredictRequest, ["predict"]),
        (schemas.RecommendRequest, ["recommend"]),
        (schemas.ExplainRequest, ["explain", "what_if"]),
    ],
)
def test_fields_are_the_python_arguments(schema, methods):
    signatures = [inspect.signature(getattr(whyrec.Run, method)) for method in methods]
    arguments = {name for signature in signatures for name in signature.parameters}
    assert set(schema.model_fields) == arguments - {"self", "progress"} | {"run"}


def test_documented_requests_succeed(client):
    guide = (get_app_root() / "docs" / "http-api.md").read_text("utf-8")
    examples = re.findall(r"^`POST (\S+)`.*?```json\n(.*?)```", guide, re.DOTALL | re.MULTILINE)
    assert len(examples) >= 4
    for path, body in examples:
        # The routes are the same for every model, and this one is the fastest.
        assert client.post(path, json=json.loads(body) | {"run": RUN}).status_code == 200, body


def test_numbers_are_read_as_ids(client, demo):
    scores = post(client, "predict", user_ids=[7], item_ids=129005).json()["scores"]
    assert scores == demo("fm").predict(USER, ITEM).tolist()


@pytest.mark.parametrize(
    "arguments",
    [
        {"user": USER},
        {"user": USER, "k": 2, "reasons": True, "where": {"brand": "store brand"}},
        {"user": USER, "k": 3, "order": "personal", "include_seen": True},
        {"user": USER, "candidates": [ITEM], "add": [AGE_EDIT], "include_seen": True},
        {"user": USER, "k": 2, "reason_style": "customer"},
        {"user": None, "k": 2, "add_history": {ITEM: 5}},
    ],
)
def test_recommend_equals_python(client, demo, arguments):
    expected = to_json_value(demo("fm").recommend(**arguments))
    assert expected and post(client, "recommend", **arguments).json()["items"] == expected


@pytest.mark.parametrize(
    ("method", "arguments", "page"),
    [
        ("explain", {"user": USER}, "/explain"),
        ("explain", {"user": USER, "samples": 16}, "/explain"),
        ("what_if", {"user": USER, "add": [AGE_EDIT]}, "/what-if"),
        ("what_if", {"user": None, "add": [AGE_EDIT]}, "/what-if"),
    ],
)
def test_explain_equals_python_and_links_to_view(client, demo, method, arguments, page):
    arguments = {"item": ITEM} | arguments
    answer = post(client, "explain", run="groceries/lnnsr", **arguments).json()
    link = urlsplit(answer.pop("link"))
    explanation = getattr(demo("lnnsr"), method)(**arguments)
    assert answer == explanation.to_dict()
    assert (link.netloc, link.path) == ("127.0.0.1:8501", page)
    app = open_page(page.removeprefix("/"), **dict(parse_qsl(link.query)))
    page_text = html.unescape(get_html(app))
    assert explanation.get_view().score_text in page_text
    assert set(get_alerts(app)) <= set(explanation.notes)
    if "samples" not in arguments and page == "/explain":
        assert explanation.headline in page_text


@pytest.mark.parametrize(
    ("route", "body", "status", "field"),
    [
        ("predict", {"run": "groceries/gnn"}, 404, "run"),
        ("predict", {"run": "assets/runs"}, 404, "run"),
        ("predict", {"user_ids": [USER, "nobody"]}, 404, "user_ids"),
        ("predict", {"item_ids": ["bacon"]}, 404, "item_ids"),
        ("predict", {"user_ids": [USER] * 2, "item_ids": [ITEM] * 3}, 422, "item_ids"),
        ("predict", {"item_ids": [ITEM] * 10_001}, 422, "item_ids"),
        ("recommend", {"user": "nobody"}, 404, "user"),
        ("recommend", {"k": 2, "candidates": ["nothing"]}, 404, "candidates"),
        ("recommend", {"add_history": ["nothing"]}, 404, "add_history"),
        ("recommend", {"k": 0}, 422, "k"),
        ("recommend", {"k": 10**9}, 422, "k"),
        ("recommend", {"k": 101, "reasons": True}, 422, "k"),
        ("recommend", {"k": 2, "where": {"colour": "red"}, "add": [AGE_EDIT]}, 422, "where"),
        ("recommend", {"k": 101, "reason_style": "customer"}, 422, "k"),
        ("recommend", {"remove_interests": ["Knitting"]}, 422, "remove_interests"),
        ("recommend", {"order": "random"}, 422, "order"),
        ("recommend", {"top": 5}, 422, "top"),
        ("explain", {"item": "nothing"}, 404, "item"),
        ("explain", {"add": [["user", "colour", "red"]]}, 422, "add"),
        ("explain", {"as_of": "last Tuesday"}, 422, "as_of"),
        ("explain", {"samples": 10**9}, 422, "samples"),
        ("explain", {"samples": 8, "add": [AGE_EDIT]}, 422, "samples"),
    ],
)
def test_invalid_request_names_field(client, route, body, status, field):
    valid_bodies = {
        "predict": {"user_ids": [USER], "item_ids": [ITEM]},
        "recommend": {"user": USER},
        "explain": {"user": USER, "item": ITEM},
    }
    response = post(client, route, **valid_bodies[route] | body)
    assert response.status_code == status
    assert response.json()["detail"][0]["loc"][:2] == ["body", field]


def test_user_is_required_without_additions(client):
    assert post(client, "explain", item=ITEM).json()["detail"][0]["loc"] == ["body", "user"]
    assert len(post(client, "recommend", k=1, add_history=[ITEM]).json()["items"]) == 1


@pytest.mark.parametrize(
    ("content", "status"),
    [
        (b"{", 422),
        (b'{"run": "\\ud800", "\\ud800": NaN}', 422),
        (b"[" * 100_000, 400),
        (b" " * (2**20 + 1), 413),
    ],
    ids=["truncated", "surrogate", "nested", "oversized"],
)
def test_malformed_body_is_refused(client, content, status):
    headers = {"Content-Type": "application/json"}
    assert client.post("/api/v1/predict", content=content, headers=headers).status_code == status


@pytest.mark.parametrize("as_of", ["2024-01-08", 1704672000])
def test_as_of_equals_python(create_client, home, as_of):
    run, client = store_timed_shop_run(), create_client()
    arguments = {"user": "u3", "as_of": as_of}
    items = post(client, "recommend", run=run.id, **arguments).json()["items"]
    assert items == to_json_value(run.recommend(**arguments)) != to_json_value(run.recommend("u3"))
    answer = post(client, "explain", run=run.id, item="i5", **arguments).json()
    assert answer.pop("link").endswith("as_of=2024-01-08")
    assert answer == run.explain(item="i5", **arguments).to_dict()


def test_api_sees_exactly_the_served_runs(create_client, home):
    runs = {
        name: whyrec.train(samples.make_shop(name), "popularity") for name in ("shop", "private")
    }
    all_runs = create_client().get("/api/v1/runs").json()
    assert {run["dataset"] for run in all_runs} >= {"shop", "private", "groceries"}
    client = create_client(WHYREC_DATASETS="shop")
    assert [run["id"] for run in client.get("/api/v1/runs").json()] == [runs["shop"].id]
    pair = {"user_ids": "u1", "item_ids": "i1"}
    assert post(client, "predict", run="shop/popularity", **pair).status_code == 200
    for name in (runs["private"].id, str(runs["private"].context.directory), RUN):
        response = post(client, "predict", run=name, **pair)
        assert response.status_code == 404 and "private" not in response.text.replace(name, "")
    whyrec.delete_run(runs["shop"].id)
    assert post(client, "predict", run=runs["shop"].id, **pair).status_code == 404


def test_policy_run_and_removed_interest_equal_python(create_client, home):
    run, client = (
        store_timed_shop_run().with_policy(0.3, max_per_value={"kind": 2}),
        create_client(),
    )
    arguments = {"user": "u3", "remove_interests": [run.get_interests("u3")["interest"].iloc[0]]}
    items = post(client, "recommend", run=run.id, **arguments).json()["items"]
    assert items == to_json_value(run.recommend(**arguments))
    answer = post(client, "explain", run=run.id, item="i5", **arguments).json()
    assert "remove_interests" in answer.pop("link")
    assert answer == run.what_if(item="i5", **arguments).to_dict()


def test_short_name_follows_newest_dataset_version(create_client, home):
    client = create_client()
    for data_seed in (0, 1, 0):
        run = whyrec.train(samples.make_shop(seed=data_seed), "popularity")
        answer = post(client, "predict", run="shop/popularity", user_ids="u1", item_ids="i1")
        assert answer.json()["run"] == run.id


def test_api_obeys_base_path_and_has_no_cdn_pages(create_client):
    client = create_client(base_path="whyrec")
    document = client.get("/whyrec/api/v1/openapi.json").json()
    assert set(document["paths"]) == {"/runs", "/predict", "/recommend", "/explain"}
    assert document["servers"] == [{"url": "/whyrec/api/v1"}]
    assert client.get("/api/v1/runs").text == "from Streamlit"
    assert {client.get(f"/whyrec/api/v1/{page}").status_code for page in ("docs", "redoc")} == {404}
    body = {"run": RUN, "user": USER, "item": ITEM}
    link = client.post("/whyrec/api/v1/explain", json=body).json()["link"]
    assert link.startswith("http://127.0.0.1:8501/whyrec/explain?")
    assert client.get(link).headers["location"] == f"./?{urlsplit(link).query}"


def test_concurrent_requests_get_own_answers_and_leave_no_results(client, demo):
    def count_explanations():
        gc.collect()
        return sum(type(value) is Explanation for value in gc.get_objects())

    def request_score(user):
        return post(client, "explain", user=user, item=ITEM).json()["score"]

    users, count_before = list(demo("fm").data.users.index[:8]), count_explanations()
    with ThreadPoolExecutor(8) as executor:
        scores = list(executor.map(request_score, users))
    assert scores == pytest.approx(demo("fm").predict(users, ITEM), abs=1e-6)
    assert count_explanations() <= count_before


@pytest.mark.parametrize("route", ["/predict", "/recommend", "/explain"])
@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode))
def test_schemathesis_finds_no_server_error(client, route, mode):
    schema = schemathesis.openapi.from_dict(client.get("/api/v1/openapi.json").json())
    valid_ids = {"run": RUN, "user": USER, "item": ITEM, "user_ids": USER}

    @seed(0)
    @settings(max_examples=15, suppress_health_check=list(HealthCheck))
    @given(schema[route]["POST"].as_strategy(generation_mode=mode))
    def check_case(case):
        bodies = [case.body]
        if isinstance(case.body, dict):
            # Random ids stop at a 404, so also send the other fields with valid ids.
            bodies.append({key: valid_ids.get(key, value) for key, value in case.body.items()})
        for body in bodies:
            case.body = body
            response = case.call(base_url="http://127.0.0.1:8501/api/v1", app=client.app)
            case.validate_response(response, [not_a_server_error, response_schema_conformance])

    check_case()
