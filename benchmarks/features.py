"""Every feature through the Python API and the command line."""

import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import whyrec
from benchmarks.report import Rows, format_duration, measure_seconds
from benchmarks.subjects import DATASETS, ensure_stored_run
from whyrec.data.splits import TEST
from whyrec.results.explanation import Explanation
from whyrec.run import Run

MODELS = ("gnna2", "lnnsr")


def measure_both_models(
    measure: Callable[[str], dict[str, float]], datasets: tuple[str, ...]
) -> Rows:
    """A row per feature and a column per dataset, with GNN-A²'s time and then LNNSR's."""
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    for data in datasets:
        times = [measure(ensure_stored_run(data, model)) for model in MODELS]
        for feature in times[0]:
            rows[feature][data] = " / ".join(
                format_duration(model_times[feature]) for model_times in times
            )
    return [{"feature": feature} | cells for feature, cells in rows.items()]


def _time_python_api(name: str) -> dict[str, float]:
    loaded_runs: list[Run] = []
    times = {"open the run": measure_seconds(lambda: loaded_runs.append(whyrec.load_run(name)))}
    run = loaded_runs[0]
    log = run.data.interactions
    pairs = log.iloc[run.model.split.get_interactions(TEST).rows].sample(
        20_000, replace=True, random_state=0
    )
    ids = pairs[["user_id", "item_id"]].head(4).to_numpy()
    run.explain(*ids[3]).to_dict()
    times["predict 20,000 pairs"] = measure_seconds(
        lambda: run.predict(pairs["user_id"], pairs["item_id"])
    )
    explanations = [run.explain(*pair) for pair in ids[:3]]

    def time_median(operation: Callable[[Explanation], object]) -> float:
        return median(
            measure_seconds(partial(operation, explanation)) for explanation in explanations
        )

    explanation, (user, item) = explanations[0], ids[0]
    field = run.data.get_fields("user")[0]
    segment = run.segment({field: run.data.users[field].dropna().iloc[0]}, item)
    return times | {
        "score": time_median(lambda explanation: explanation.score),
        "effects": time_median(lambda explanation: explanation.contributions),
        "interactions and internals": time_median(
            lambda explanation: (explanation.interactions, explanation.internals)
        ),
        "rank, for a new user": measure_seconds(lambda: explanation.rank),
        "every chart of a pair": measure_seconds(
            lambda: [explanation.get_view().build_chart(name) for name in explanation.chart_names]
        ),
        "report": measure_seconds(explanation.to_html),
        "top 10 with reasons, once ranked": measure_seconds(
            lambda: run.recommend(user, reasons=True)
        ),
        "past records' effects": time_median(lambda explanation: explanation.history_effects),
        "top 10 with reasons, from three items": measure_seconds(
            lambda: run.recommend(None, add_history=explanation.history_effects["item_id"].head(3))
        ),
        "what if": measure_seconds(
            lambda: run.what_if(user, item, explanation.players[-2:-1]).contributions
        ),
        "smallest change": measure_seconds(lambda: explanation.smallest_changes(most=1)),
        "segment": measure_seconds(
            lambda: (segment.scores, segment.effects, segment.distinctive_items)
        ),
    }


def measure_python_api() -> Rows:
    import captum.attr  # noqa: F401  Imports are timed with the commands.
    import torch_geometric  # noqa: F401

    return measure_both_models(_time_python_api, tuple(DATASETS))


def _time_command(*arguments: str) -> float:
    command = [sys.executable, "-m", "whyrec", *arguments]
    return measure_seconds(lambda: subprocess.run(command, check=True, capture_output=True))


def measure_commands() -> Rows:
    def time_commands(name: str) -> dict[str, float]:
        pairs = whyrec.load_run(name).data.interactions.sample(1_000, random_state=0)
        user, item = pairs.iloc[0][["user_id", "item_id"]]
        times = {"explain": _time_command("explain", name, "--user", user, "--item", item)}
        if name.startswith(("groceries", "ml-1m")):
            with tempfile.TemporaryDirectory() as directory:
                pairs.to_csv(Path(directory) / "pairs.csv", index=False)
                times["predict 1,000 pairs"] = _time_command(
                    "predict", name, str(Path(directory) / "pairs.csv")
                )
            times["recommend"] = _time_command("recommend", name, "--user", user)
        return times

    quick_commands = (["--help"], ["runs"], ["data", "groceries"], ["evaluate", "groceries/gnna2"])
    rows = [
        {"feature": arguments[0], "groceries": format_duration(_time_command(*arguments))}
        for arguments in quick_commands
    ]
    return rows + measure_both_models(time_commands, tuple(DATASETS))
