"""Effects against shap, shapiq and Captum, on the same model, pairs, players and background."""

import warnings
from collections.abc import Callable, Iterable
from functools import partial
from statistics import fmean

import numpy as np
import pandas as pd
import shap
import shapiq
import torch
from captum.attr import ShapleyValueSampling

import whyrec
from benchmarks.report import Rows, format_duration, measure_seconds
from whyrec.data.dataset import SIDES, Side
from whyrec.explain.edits import Edits
from whyrec.explain.explainer import PairExplainer
from whyrec.explain.pair import PairQuery
from whyrec.shapley.estimators import evaluate_coalitions

ValueFunction = Callable[[np.ndarray], np.ndarray]
"""Maps coalitions [N, k] of one side's players to their mean output over the background."""
Estimator = Callable[[ValueFunction, int, int], np.ndarray]
"""Maps a value function, a player count and a budget of coalitions to Shapley values."""
MAX_ERROR = 0.02
BUDGETS = (16, 24, 32, 48, 64, 96, 128, 192, 256, 384)
SAMPLE_COUNTS = (32, 48, 64, 96, 128, 192, 256, 384, 512, 1024, 2048)
warnings.simplefilter("ignore")


def run_shap_exact(function: ValueFunction, player_count: int, budget: int) -> np.ndarray:
    explainer = shap.explainers.Exact(function, np.zeros((1, player_count)))
    return explainer(np.ones((1, player_count)), batch_size=2**player_count, silent=True).values[0]


def run_shap_kernel(function: ValueFunction, player_count: int, budget: int) -> np.ndarray:
    explainer = shap.KernelExplainer(function, np.zeros((1, player_count)))
    return explainer.shap_values(np.ones(player_count), nsamples=budget, l1_reg=False, silent=True)


def run_shap_permutation(function: ValueFunction, player_count: int, budget: int) -> np.ndarray:
    explainer = shap.explainers.Permutation(function, np.zeros((1, player_count)))
    budget = max(budget, 2 * player_count + 1)
    result = explainer(np.ones((1, player_count)), max_evals=budget, batch_size=budget, silent=True)
    return result.values[0]


def run_shapiq_kernel(function: ValueFunction, player_count: int, budget: int) -> np.ndarray:
    approximator = shapiq.KernelSHAP(player_count, pairing_trick=True, random_state=0)
    values = approximator.approximate(budget, function)
    return np.array([values[(player,)] for player in range(player_count)])


def run_captum_sampling(function: ValueFunction, player_count: int, budget: int) -> np.ndarray:
    explainer = ShapleyValueSampling(lambda masks: torch.tensor(function(masks.numpy())).float())
    attributions = explainer.attribute(
        torch.ones(1, player_count),
        n_samples=max(1, budget // player_count),
        perturbations_per_eval=player_count,
    )
    return attributions[0].numpy()


PEERS: dict[str, Estimator] = {
    "shap, permutation": run_shap_permutation,
    "shap, kernel": run_shap_kernel,
    "shapiq, paired kernel": run_shapiq_kernel,
    "Captum, sampling": run_captum_sampling,
}


def create_value_function(explainer: PairExplainer, side: Side) -> ValueFunction:
    """Score each coalition on each background row in batches, as the peers' maskers do."""
    game = explainer.game

    def score_rows(rows: np.ndarray, masks: np.ndarray) -> np.ndarray:
        outputs = game.model.score(*game.build_inputs(rows, game.expand_coalitions(side, masks)))
        return np.broadcast_to(outputs, len(rows))

    weights = game.background.weights
    return lambda masks: evaluate_coalitions(score_rows, np.asarray(masks) > 0.5, weights)


def create_memoized_value_function(explainer: PairExplainer, side: Side) -> ValueFunction:
    """For the search for each peer's budget, which is not timed."""
    function, values = create_value_function(explainer, side), {}

    def look_up_values(masks: np.ndarray) -> np.ndarray:
        masks = np.asarray(masks) > 0.5
        if new_masks := [mask for mask in np.unique(masks, axis=0) if mask.tobytes() not in values]:
            keys = [mask.tobytes() for mask in new_masks]
            values.update(zip(keys, function(np.array(new_masks)), strict=True))
        return np.array([values[mask.tobytes()] for mask in masks])

    return look_up_values


def estimate_with_peer(
    estimator: Estimator,
    budget: int,
    explainer: PairExplainer,
    functions: list[ValueFunction] | None = None,
) -> np.ndarray:
    np.random.seed(0)
    torch.manual_seed(0)
    functions = functions or [create_value_function(explainer, side) for side in SIDES]
    steps = zip(functions, explainer.sides, strict=True)
    return np.concatenate([estimator(function, len(side), budget) for function, side in steps])


def estimate_uncached(explainer: PairExplainer, samples: int | None = None) -> np.ndarray:
    """WhyRec's effects, with nothing cached about the item."""
    explainer.context.baseline.cache.clear()
    return PairExplainer(explainer.context, explainer.query, samples=samples).effects


def compare_estimators(explainers: list[PairExplainer], expected: list[np.ndarray]) -> Rows:
    """Time each method at the smallest budget that keeps its mean error within `MAX_ERROR`."""
    results: list[tuple[str, float, float]] = []

    def compute_error(estimates: Iterable[np.ndarray]) -> float:
        pairs = zip(estimates, expected, strict=True)
        return fmean(float(np.linalg.norm(a - b) / np.linalg.norm(b)) for a, b in pairs)

    def measure(name: str, estimate: Callable[[PairExplainer], np.ndarray], repeats: int) -> None:
        error = compute_error(map(estimate, explainers))
        seconds = fmean(measure_seconds(partial(estimate, each), repeats) for each in explainers)
        results.append((name, error, seconds))

    for samples in SAMPLE_COUNTS:
        if compute_error(estimate_uncached(each, samples) for each in explainers) <= MAX_ERROR:
            break
    measure(f"WhyRec, {samples} permutations", partial(estimate_uncached, samples=samples), 3)
    measure("WhyRec, by default", estimate_uncached, 3)
    results.sort(key=lambda result: (result[1] > MAX_ERROR, result[2]))
    memoized = [[create_memoized_value_function(e, side) for side in SIDES] for e in explainers]
    for name, estimator in PEERS.items():
        for budget in BUDGETS:
            estimate = partial(estimate_with_peer, estimator, budget)
            if compute_error(map(estimate, explainers, memoized, strict=True)) <= MAX_ERROR:
                break
        measure(name, estimate, 1)
    if max(len(side) for each in explainers for side in each.sides) <= 10:
        measure("shap, exact", partial(estimate_with_peer, run_shap_exact, 0), 1)
    return [
        {
            "method": name,
            "error": f"{error:.1%}",
            "time": format_duration(seconds),
            "× the first": f"{seconds / results[0][2]:.1f}",
        }
        for name, error, seconds in results
    ]


def load_holdout_queries(count: int) -> list[PairQuery]:
    pairs = whyrec.load_run("groceries/gnna2").overview.get_table("held_out").head(count)
    return list(map(PairQuery, pairs["user_id"], pairs["item_id"], strict=True))


def compare_with_exact(run: whyrec.Run, pair_count: int) -> Rows:
    queries = load_holdout_queries(pair_count)
    expected = [PairExplainer(run.context, query, exact=True).effects for query in queries]
    return compare_estimators([PairExplainer(run.context, query) for query in queries], expected)


def measure_demo() -> Rows:
    return compare_with_exact(whyrec.load_run("groceries/gnna2"), 5)


def measure_many_players() -> Rows:
    run, (query,) = whyrec.load_run("groceries/gnna2"), load_holdout_queries(1)
    categories = run.data.items["category"]
    others = categories[categories != categories[str(query.item)]].drop_duplicates()
    added = [("item", "category", name) for name in others.sample(17, random_state=0)]
    explainer = PairExplainer(run.context, query).with_edits(Edits.from_arguments(add=added))
    return compare_estimators([explainer], [estimate_uncached(explainer, 16 * 512)])


def measure_lightgbm() -> Rows:
    from lightgbm import LGBMClassifier

    data = whyrec.load_dataset("groceries")
    users, items = data.users.astype("category"), data.items.drop(columns="name").astype("category")

    def build_features(users: pd.DataFrame, items: pd.DataFrame) -> pd.DataFrame:
        return pd.concat([side.reset_index(drop=True) for side in (users, items)], axis=1)

    positives = data.interactions.sample(50_000, random_state=0)
    negative_items = items.sample(len(positives), replace=True, random_state=0)
    features = pd.concat(
        build_features(users.loc[positives["user_id"]], sampled_items)
        for sampled_items in (items.loc[positives["item_id"]], negative_items)
    )
    model = LGBMClassifier(verbose=-1).fit(features, np.repeat([1, 0], len(positives)))

    def score(users: pd.DataFrame, items: pd.DataFrame) -> np.ndarray:
        return np.asarray(model.predict(build_features(users, items), raw_score=True))

    return compare_with_exact(whyrec.wrap(score, data.interactions, users, items), 3)
