"""The HTTP API on loopback: each route's latency and throughput, and a long mixed load."""

import json
import random
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from statistics import median
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import numpy as np

import whyrec
from benchmarks.browser import Server, start_server
from benchmarks.report import Rows
from benchmarks.subjects import ensure_stored_run

CLIENT_COUNT = 8
DATASETS, MODELS = ("groceries", "ml-1m"), ("gnna2", "lnnsr")
ROUTE_REQUEST_COUNTS = {"runs": 48, "predict": 48, "recommend": 24, "explain": 8}
LOAD_REQUEST_COUNT, LOAD_ROUND_COUNT = 5_000, 10
LOAD_WEIGHTS = {"runs": 15, "predict": 66, "recommend": 15, "explain": 3, "what_if": 1}


class ApiRequest(NamedTuple):
    route: str
    body: dict[str, Any] | None


class ApiAnswer(NamedTuple):
    status: int
    content: Any
    seconds: float


def create_request(run: whyrec.Run, kind: str, generator: random.Random) -> ApiRequest:
    """Create a request for a random user, so that earlier requests have cached nothing for it."""
    user = generator.choice(run.data.users.index)
    items = [generator.choice(run.data.items.index) for _ in range(100)]
    pair = {"run": run.id, "user": user, "item": items[0]}
    return {
        "runs": ApiRequest("runs", None),
        "predict": ApiRequest("predict", {"run": run.id, "user_ids": user, "item_ids": items}),
        "recommend": ApiRequest("recommend", {"run": run.id, "user": user}),
        "explain": ApiRequest("explain", pair),
        "what_if": ApiRequest("explain", pair | {"add_history": items[1:2]}),
    }[kind]


def send_requests(server: Server, requests: Sequence[ApiRequest]) -> list[ApiAnswer]:
    """Send `requests` one after another, on one connection."""
    connection, answers = HTTPConnection(urlsplit(server.url).netloc, timeout=120), []
    for route, body in requests:
        start_time = time.perf_counter()
        method, payload = ("POST", json.dumps(body).encode()) if body else ("GET", None)
        connection.request(
            method, f"/api/v1/{route}", payload, {"Content-Type": "application/json"}
        )
        response = connection.getresponse()
        content = response.read()
        seconds = time.perf_counter() - start_time
        is_ok = response.status == 200
        answers.append(
            ApiAnswer(response.status, json.loads(content) if is_ok else content, seconds)
        )
    connection.close()
    return answers


def send_concurrently(
    server: Server, requests: Sequence[ApiRequest]
) -> tuple[list[ApiAnswer], float]:
    """Split `requests` among the clients. Return the answers in order, and the total seconds."""
    shares = [requests[client::CLIENT_COUNT] for client in range(CLIENT_COUNT)]
    start_time = time.perf_counter()
    with ThreadPoolExecutor(CLIENT_COUNT) as executor:
        answers = list(executor.map(lambda share: send_requests(server, share), shares))
    seconds = time.perf_counter() - start_time
    indices = range(len(requests))
    return [answers[index % CLIENT_COUNT][index // CLIENT_COUNT] for index in indices], seconds


def matches_python(run: whyrec.Run, request: ApiRequest, content: Any) -> bool:
    """Whether `content` has the scores that the Python API gives for this very `request`."""
    if request.body is None:
        return run.id in (summary["id"] for summary in content)
    arguments = {key: value for key, value in request.body.items() if key != "run"}
    if request.route == "predict":
        scores, expected = content["scores"], run.predict(**arguments)
    elif request.route == "recommend":
        scores = [item["score"] for item in content["items"]]
        expected = run.predict(arguments["user"], [item["item_id"] for item in content["items"]])
    else:
        scores, expected = content["score"], run.what_if(**arguments).score
    return content["run"] == run.id and np.allclose(scores, expected, atol=1e-5)


def measure_routes(datasets: Sequence[str] = DATASETS) -> Rows:
    """Latency with one client, and requests a second with eight. `predict` scores 100 pairs."""
    runs = [
        whyrec.load_run(ensure_stored_run(data, model)) for data in datasets for model in MODELS
    ]
    generator, rows = random.Random(0), []
    with start_server() as server:
        for run in runs:
            for route, count in ROUTE_REQUEST_COUNTS.items():
                requests = [create_request(run, route, generator) for _ in range(2 * count + 1)]
                # The first request loads the run.
                _, *answers = send_requests(server, requests[: count + 1])
                concurrent_answers, seconds = send_concurrently(server, requests[count + 1 :])
                assert all(answer.status == 200 for answer in answers + concurrent_answers)
                milliseconds = [1e3 * answer.seconds for answer in answers]
                rows.append(
                    {
                        "run": f"{run.context.metadata.dataset}/{run.context.metadata.model}",
                        "route": route,
                        "median": f"{median(milliseconds):.1f} ms",
                        "95th percentile": f"{np.percentile(milliseconds, 95):.1f} ms",
                        f"requests a second, {CLIENT_COUNT} clients": f"{count / seconds:.0f}",
                    }
                )
    return rows


def measure_mixed_load(request_count: int = LOAD_REQUEST_COUNT) -> Rows:
    """A row per round of mixed requests on both demo models, with the server's memory after it."""
    runs = [whyrec.load_run(f"groceries/{model}") for model in MODELS]
    generator, rows = random.Random(0), []
    round_size = request_count // LOAD_ROUND_COUNT
    with start_server() as server:
        for round_number in range(1, LOAD_ROUND_COUNT + 1):
            kinds = generator.choices(list(LOAD_WEIGHTS), list(LOAD_WEIGHTS.values()), k=round_size)
            round_runs = generator.choices(runs, k=round_size)
            requests = [
                create_request(run, kind, generator)
                for run, kind in zip(round_runs, kinds, strict=True)
            ]
            answers, seconds = send_concurrently(server, requests)
            mismatch_count = sum(
                answer.status == 200 and not matches_python(run, request, answer.content)
                for run, request, answer in zip(round_runs, requests, answers, strict=True)
            )
            rows.append(
                {
                    "requests": f"{round_number * round_size:,}",
                    "requests a second": f"{round_size / seconds:.0f}",
                    "errors": sum(answer.status != 200 for answer in answers),
                    "wrong answers": mismatch_count,
                    "server memory": f"{server.process.memory_info().rss / 1e6:.0f} MB",
                }
            )
    return rows
