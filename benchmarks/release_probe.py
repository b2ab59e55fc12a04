"""Time lists and explanations through the public API of any release, and print JSON.

`benchmarks.release` runs this file with one checkout on `PYTHONPATH`.
"""

import json
import sys
import time
from statistics import median

import whyrec

USER_COUNT = 10


def time_single_lists(run: whyrec.Run) -> dict[str, object]:
    seconds, entries = [], []
    for user_id in (
        run.data.interactions["user_id"].drop_duplicates().sample(USER_COUNT + 1, random_state=0)
    ):
        start_time = time.perf_counter()
        item_ids = run.recommend(user_id)["item_id"]
        seconds.append(time.perf_counter() - start_time)
        entries += [f"{user_id} {item_id}" for item_id in item_ids]
    return {"first": seconds[0], "seconds": median(seconds[1:]), "entries": entries}


def time_all_lists(run: whyrec.Run) -> dict[str, object]:
    start_time = time.perf_counter()
    lists = run.recommend_all()
    seconds = time.perf_counter() - start_time
    return {"seconds": seconds, "entries": list(lists["user_id"] + " " + lists["item_id"])}


def time_explanations(run: whyrec.Run) -> dict[str, object]:
    """Each call has a user of its own. The first of each kind warms up, and is not counted."""
    pairs = run.data.interactions.sample(frac=1, random_state=0).drop_duplicates("user_id")
    pairs = pairs.drop_duplicates("item_id").head(2 * USER_COUNT + 2)
    explanation_seconds, list_seconds = [], []
    for position, (user_id, item_id) in enumerate(pairs[["user_id", "item_id"]].to_numpy()):
        start_time = time.perf_counter()
        if position % 2:
            run.recommend(user_id, reasons=True)
            list_seconds.append(time.perf_counter() - start_time)
        else:
            explanation = run.explain(user_id, item_id)
            _ = explanation.summary, explanation.reasons, explanation.rank
            explanation_seconds.append(time.perf_counter() - start_time)
    return {
        "an explanation, with its sentence and rank": median(explanation_seconds[1:]),
        "a top 10 with reasons": median(list_seconds[1:]),
    }


CASES = {"single": time_single_lists, "all": time_all_lists, "explanations": time_explanations}

if __name__ == "__main__":
    case, run_name = sys.argv[1:]
    print(json.dumps(CASES[case](whyrec.load_run(run_name))))
