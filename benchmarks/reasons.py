"""The quality of the reasons. `python -m benchmarks.reasons [PART…]` fills docs/results.md."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import whyrec
from benchmarks import report
from benchmarks.accuracy import get_dataset
from benchmarks.report import Rows
from tests.samples import make_series
from whyrec.data.splits import TEST, TRAIN, VALIDATION
from whyrec.explain.explainer import PairExplainer
from whyrec.explain.list_entries import explain_items
from whyrec.models.gnna2.lift import compute_cosine_and_lift
from whyrec.models.profiles import HistoryEdits, Profile, Profiles
from whyrec.views.explanation.attribute_graph import build_step_nodes
from whyrec.views.explanation.view import ExplanationView

USER_COUNT = 30
PICK_COUNT, DRAW_COUNT = 5, 10
SERIES_SHAPES = ((12, 6), (24, 8), (40, 5))
"""The number of series and their length."""
CatalogueScorer = Callable[[np.ndarray], np.ndarray]
"""Maps the indices of a cold-start user's items to a score for every item."""


def train_on_movielens(model: str, seed: int = 0, **config: Any) -> whyrec.Run:
    config = {"split": "per-user"} | config
    return whyrec.train(get_dataset("ml-100k"), model, seed=seed, task="ranking", config=config)


def measure_entry(explainer: PairExplainer, other_seed: PairExplainer) -> dict[str, float]:
    """One top-10 entry. Its history's effect is that of the interests and single records."""
    kinds = ("interest", "record")
    effects = [r.effect for r in explainer.get_step_reasons("user") if r.kind in kinds]
    named = [r.effect for r in explainer.selection.user_reasons if r.kind in kinds]
    nodes = build_step_nodes(ExplanationView(explainer), "user")
    top_interests = [np.asarray(e.interest_effects).argmax() for e in (explainer, other_seed)]
    return {
        "total": abs(sum(effects)),
        "named": np.sign(sum(effects)) * sum(named),
        "absolute total": float(np.abs(effects).sum()),
        "absolute named": float(np.abs(named).sum()),
        "names any": bool(named),
        "remainder is largest": max(nodes, key=lambda node: abs(node.effect)).kind == "smaller",
        "same top interest": top_interests[0] == top_interests[1],
    }


def summarize_entries(run: whyrec.Run, other_seed: whyrec.Run) -> dict[str, str]:
    entries = []
    for user in run.data.users.sample(USER_COUNT, random_state=1).index:
        item_ids = run.recommend(user)["item_id"]
        explainers = [explain_items(each.context, user, item_ids) for each in (run, other_seed)]
        entries += [measure_entry(a, b) for a, b in zip(*explainers, strict=True) if a.has_history]
    table = pd.DataFrame(entries)
    means = table.mean()
    shares = {
        "named share of the history's effect": (table["named"] / table["total"]).clip(0, 1).mean(),
        "of its absolute effects": means["absolute named"] / means["absolute total"],
        "names an interest or record": means["names any"],
        "smaller interests are the largest bar": means["remainder is largest"],
        "same top interest for another seed": means["same top interest"],
    }
    return {"run": run.title.split(" · ")[0]} | {k: f"{share:.0%}" for k, share in shares.items()}


def measure_interests() -> Rows:
    return [
        summarize_entries(*(train_on_movielens(model, seed) for seed in (0, 1)))
        for model in ("gnna2", "lnnsr")
    ]


def measure_series() -> Rows:
    """How often the first record that a summary names is from the recommended item's series."""
    rows = []
    for seed, (count, length) in enumerate(SERIES_SHAPES, 1):
        run = whyrec.train(make_series(600, count, length, seed), "gnna2", store=False)
        is_correct = []
        for user in run.data.users.index[:100]:
            (explainer,) = explain_items(run.context, user, run.recommend(user, 1)["item_id"])
            titles = ExplanationView(explainer).summary.split("“")[1:]
            series = str(explainer.item).partition("-")[0]
            is_correct.append(bool(titles) and f"{series}-" in titles[0].partition("”")[0])
        rows.append(
            {"series": count, "parts": length, "right record": f"{np.mean(is_correct):.0%}"}
        )
    return rows


def compute_cold_start_recall(run: whyrec.Run, part: int, scorer: CatalogueScorer) -> float:
    """Recall@10 of each held-out user's other items, given five of them at random."""
    split, random, recalls = run.context.model.split, np.random.RandomState(0), []
    training_items = np.unique(split.get_interactions(TRAIN).items)
    holdout = split.get_interactions(part)
    for user in np.unique(holdout.users).repeat(DRAW_COUNT):
        items = random.permutation(holdout.items[holdout.users == user])
        picks = items[np.isin(items, training_items)][:PICK_COUNT]
        outputs = scorer(picks).astype(float)
        outputs[picks] = -np.inf
        recalls.append(np.isin(np.argsort(-outputs)[:10], items).sum() / (len(items) - len(picks)))
    return float(np.mean(recalls))


def score_catalogue(run: whyrec.Run, picks: np.ndarray) -> np.ndarray:
    user = Profile(history_edits=HistoryEdits((), tuple((int(item), 5.0) for item in picks)))
    items = run.context.model.get_profiles("item", np.arange(len(run.data.items)))
    return run.context.model.score(Profiles.from_profiles([user]), items)


def measure_few_items() -> Rows:
    runs = [train_on_movielens(model, split="new-users") for model in ("gnna2", "lnnsr", "fm")]
    training_items = runs[0].context.model.split.get_interactions(TRAIN).items
    counts = np.bincount(training_items, minlength=len(runs[0].data.items))
    ease_scorers = [
        partial(
            score_catalogue, train_on_movielens("ease", split="new-users", similarity_penalty=p)
        )
        for p in (50, 200, 800)
    ]
    scorers: dict[str, CatalogueScorer] = {
        run.title.split(" · ")[0]: partial(score_catalogue, run) for run in runs
    }
    scorers["EASE"] = max(ease_scorers, key=partial(compute_cold_start_recall, runs[0], VALIDATION))
    scorers["Popularity"] = lambda picks: counts
    recalls = {name: compute_cold_start_recall(runs[0], TEST, s) for name, s in scorers.items()}
    return [
        {
            "run": name,
            "Recall@10": f"{recall:.4f}",
            "× popularity": f"{recall / recalls['Popularity']:.2f}",
        }
        for name, recall in recalls.items()
    ]


def measure_cosines() -> Rows:
    rows = []
    for run in (whyrec.load_run("groceries/gnna2"), train_on_movielens("gnna2")):
        table = compute_cosine_and_lift(run.context.model)
        correlation = f"{table['cosine'].corr(table['lift']):.2f}"
        rows.append(
            {"data": run.data.name, "pairs of values": len(table), "correlation": correlation}
        )
    return rows


PARTS = {
    "interests": measure_interests,
    "series": measure_series,
    "few-items": measure_few_items,
    "cosines": measure_cosines,
}


def main() -> None:
    for name in sys.argv[1:] or PARTS:
        table = report.format_markdown_table(PARTS[name]())
        print(table, end="\n\n", flush=True)
        report.replace_docs_section("results.md", name, table)


if __name__ == "__main__":
    main()
