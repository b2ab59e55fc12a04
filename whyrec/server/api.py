"""The HTTP API. Each route calls one method of `Run`; `guard.py` has checked the token."""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any
from urllib.parse import urlencode

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from streamlit import config

from whyrec.data.dataset import SIDES
from whyrec.data.times import format_time
from whyrec.errors import UnknownNameError, WhyRecError
from whyrec.explain.edits import Edits
from whyrec.export import to_json_value
from whyrec.run import Run
from whyrec.server import schemas
from whyrec.server.access import get_role_access, resolve_access
from whyrec.server.runs import list_visible_runs, open_run
from whyrec.server.sign_in import Role, get_sign_in
from whyrec.server.urls import get_app_path
from whyrec.store.library import summarize_run
from whyrec.store.run_index import RunEntry, index_by_name
from whyrec.version import __version__
from whyrec.views.run_summary import describe_caveats

type Arguments = dict[str, Any]
type Operation = Callable[[Run, Arguments], dict[str, Any]]

_MAX_REPORTED_PROBLEMS = 20
_ID_FIELDS = {"user": "user", "item": "item", "user_ids": "user", "item_ids": "item"}
# A few long-lived threads bound the memory, and leave the server's own pool to the pages.
_executor = ThreadPoolExecutor(4, "whyrec-api")

api = FastAPI(
    title="WhyRec",
    summary="Scores, recommendations and explanations of the runs that the app serves.",
    version=__version__,
    # Both documentation pages load their scripts from a CDN.
    docs_url=None,
    redoc_url=None,
    # This only declares the scheme in the OpenAPI document.
    dependencies=[
        Depends(HTTPBearer(auto_error=False, description="Needed off loopback or with sign-in"))
    ],
    responses={
        401: {"model": schemas.ErrorResponse, "description": "The token is missing or invalid"},
        404: {"model": schemas.ErrorResponse, "description": "An unknown run, user or item"},
        413: {"description": "The body is larger than 1 MiB"},
        422: {"model": schemas.ErrorResponse, "description": "An invalid field, named in `loc`"},
    },
    generate_unique_id_function=lambda route: route.name,
)


@api.get("/runs", response_model=list[schemas.RunSummary])
def list_runs(request: Request) -> Response:
    """List the runs that the app serves."""
    return _create_response([summarize_run(entry) for entry in _list_entries(request)])


@api.post("/predict", response_model=schemas.PredictResponse)
async def predict(request: Request, body: schemas.PredictRequest) -> Response:
    """Score pairs, as `Run.predict` does."""
    return await _respond(request, body, _compute_scores)


@api.post("/recommend", response_model=schemas.RecommendResponse)
async def recommend(request: Request, body: schemas.RecommendRequest) -> Response:
    """List a user's best items, as `Run.recommend` does."""
    return await _respond(request, body, _compute_recommendations)


@api.post("/explain", response_model=schemas.ExplainResponse)
async def explain(request: Request, body: schemas.ExplainRequest) -> Response:
    """Explain one pair, as `Run.explain` does, or `Run.what_if` if there are edits."""
    sign_in = get_sign_in()
    app_url = (
        sign_in.app_url if sign_in else str(request.url.replace(path=get_app_path(), query=""))
    )
    return await _respond(request, body, partial(_compute_explanation, app_url=app_url))


@api.exception_handler(RequestValidationError)
async def report_invalid_body(request: Request, error: RequestValidationError) -> Response:
    """FastAPI's own handler echoes the input, which may be huge or not encodable."""
    problems = [
        {key: problem[key] for key in ("loc", "msg", "type")}
        for problem in error.errors()[:_MAX_REPORTED_PROBLEMS]
    ]
    return _create_response({"detail": problems}, 422)


def _compute_scores(run: Run, arguments: Arguments) -> dict[str, Any]:
    return {"run": run.id, "scores": run.predict(**arguments)}


def _compute_recommendations(run: Run, arguments: Arguments) -> dict[str, Any]:
    items = run.recommend(**arguments)
    return {"run": run.id, "items": items, "notes": describe_caveats(run.context)}


def _compute_explanation(run: Run, arguments: Arguments, app_url: str) -> dict[str, Any]:
    edit_arguments = {name: arguments[name] for name in schemas.EDIT_FIELDS if name in arguments}
    edits = Edits.from_arguments(**edit_arguments, as_of=arguments.get("as_of"))
    if edits or None in (arguments["user"], arguments["item"]):
        explanation = run.what_if(**arguments)
    else:
        explanation = run.explain(
            **{name: arguments[name] for name in arguments.keys() - edit_arguments}
        )
    return explanation.to_dict() | {"link": app_url + _format_view(run, arguments, edits)}


def _format_view(run: Run, arguments: Arguments, edits: Edits) -> str:
    """Return the page and query string under which the app shows this explanation."""
    made_up_side = next((side for side in SIDES if arguments[side] is None), None)
    query = {
        "dataset": run.context.metadata.dataset,
        "run": run.id,
        "user": arguments["user"],
        "item": arguments["item"],
        "new": made_up_side,
        "edits": edits.to_json(),
        "as_of": None if edits.as_of is None else format_time(edits.as_of),
    }
    page = "what-if" if edits or made_up_side else "explain"
    return f"{page}?{urlencode({key: value for key, value in query.items() if value})}"


def _list_entries(request: Request) -> list[RunEntry]:
    """With sign-in, a token sees what a viewer sees."""
    if get_sign_in():
        return list_visible_runs(get_role_access(Role.VIEWER))
    return list_visible_runs(resolve_access(config.get_option("server.address"), request.headers))


async def _respond(request: Request, body: schemas.RunRequest, operation: Operation) -> Response:
    loop = asyncio.get_running_loop()
    return await loop.run_in_executor(_executor, _execute, request, body, operation)


def _execute(request: Request, body: schemas.RunRequest, operation: Operation) -> Response:
    entries = index_by_name(_list_entries(request))
    try:
        if body.run not in entries:
            raise UnknownNameError("run", body.run, entries)
        run = open_run(entries[body.run])
    except WhyRecError as error:
        return _create_error_response(error, "run")
    arguments = body.get_arguments()
    try:
        return _create_response(operation(run, arguments))
    except WhyRecError as error:
        field = _find_invalid_field(partial(operation, run), arguments, error)
        return _create_error_response(error, field)


def _find_invalid_field(
    operation: Callable[[Arguments], object], arguments: Arguments, error: WhyRecError
) -> str | None:
    """Return the field that caused `error`: the one without which that error does not occur.

    The Python API thus stays the only validator of what depends on the run.
    """
    for field in arguments.keys() & _ID_FIELDS:
        ids = arguments[field] if isinstance(arguments[field], list) else [arguments[field]]
        is_unknown_id = isinstance(error, UnknownNameError) and error.kind == _ID_FIELDS[field]
        if is_unknown_id and error.name in ids:
            return field
    suspects = []
    for field in (field for field in arguments if field not in _ID_FIELDS):
        try:
            operation({name: value for name, value in arguments.items() if name != field})
        except WhyRecError as other_error:
            if str(other_error) != str(error):
                suspects.append(field)
        else:
            return field
    return next(iter(suspects), None)


def _create_error_response(error: WhyRecError, field: str | None) -> Response:
    is_not_found = isinstance(error, UnknownNameError) and error.kind in ("run", "user", "item")
    problem = {
        "loc": ["body", field] if field else ["body"],
        "msg": str(error),
        "type": "not_found" if is_not_found else "value_error",
    }
    return _create_response({"detail": [problem]}, 404 if is_not_found else 422)


def _create_response(content: object, status_code: int = 200) -> Response:
    text = json.dumps(to_json_value(content), separators=(",", ":"))
    return Response(text, status_code, media_type="application/json")
