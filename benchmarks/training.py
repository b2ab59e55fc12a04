"""Training speed, against the baselines and as the data grows."""

import time
from functools import partial
from itertools import islice

import loky
import numpy as np
import psutil
import torch
from torch_geometric.loader import DataLoader

from benchmarks import generated
from benchmarks.baselines import PerEdgeGnnA2, PerPairLnnsr, build_pair_graph
from benchmarks.report import Rows, format_duration, measure_seconds
from benchmarks.subjects import get_dataset
from whyrec.models.trainable import Recommender
from whyrec.training.fit import build_untrained_model
from whyrec.training.loop import TrainingLoop
from whyrec.training.neighbor_ids import ROUNDS_PER_EPOCH
from whyrec.training.plan import make_plan

CPU = torch.device("cpu")
DIM = 64
TARGET_RMSE = 0.87
TIMEOUT_FACTOR = 11
"""The per-pair version is stopped after this many times WhyRec's time."""


def create_loop(model: Recommender) -> TrainingLoop:
    return TrainingLoop(model.train())


def measure_gnna2_throughput() -> Rows:
    loop = create_loop(
        build_untrained_model(make_plan(get_dataset("ml-1m"), "gnna2", config={"dim": DIM}), CPU)
    )
    model, batches = loop.model, list(islice(loop.iterate_batches(), 45))
    times = [measure_seconds(partial(loop.train_batch, batch, 0.5)) for batch in batches]
    # Use the mean, since only some steps aggregate the neighbor ids.
    whyrec_result = batches[0].items.size / float(np.mean(times[5:]))

    pairs = [
        (user, item)
        for batch in batches[:8]
        for user, items in zip(batch.users, batch.items, strict=True)
        for item in items
    ]
    graphs = [
        build_pair_graph(model.user_tokens[u], model.item_tokens[i], float(n % 2 == 0))
        for n, (u, i) in enumerate(pairs)
    ]
    network = PerEdgeGnnA2(len(model.vocabulary), DIM)
    optimizer = torch.optim.AdamW(network.parameters(), 0.001, fused=True)

    def train_epoch(size: int) -> None:
        for batch in DataLoader(graphs, size, shuffle=True):
            torch.nn.functional.binary_cross_entropy_with_logits(network(batch), batch.y).backward()
            optimizer.step()
            optimizer.zero_grad()

    per_edge = len(graphs) / min(
        measure_seconds(partial(train_epoch, size)) for size in (1024, 512, 1024, 2048)
    )
    # Fourteen d × d products per node, two operations each, once forward and twice backward.
    operations = np.mean([graph.num_nodes for graph in graphs]) * 14 * DIM**2 * 2 * 3
    tall, square = torch.randn(16_384, DIM), torch.randn(DIM, DIM)
    ceiling = 2 * tall.numel() * DIM / measure_seconds(lambda: tall @ square, 300) / operations
    rates = {
        "WhyRec": whyrec_result,
        "per-edge PyG, with its loader": per_edge,
        "the matrix products alone": ceiling,
    }
    return [
        {
            "version": name,
            "rows a second": f"{rate:,.0f}",
            "WhyRec ÷ it": f"{whyrec_result / rate:.2f}",
        }
        for name, rate in rates.items()
    ]


def _train_until_target(loop: TrainingLoop, check_every: int, limit: float) -> tuple[float, float]:
    """Training time until validation RMSE reaches the target or `limit` passes; and that RMSE."""
    elapsed, steps, rmse = 0.0, 0, np.inf
    per_epoch = loop.steps_per_epoch
    for _ in range(loop.epochs):
        for batch in loop.iterate_batches():
            start_time = time.perf_counter()
            loop.train_batch(batch, steps / (loop.epochs * per_epoch))
            steps += 1
            is_checked = steps % check_every == 0 or elapsed > limit
            if loop.id_trainer and (is_checked or steps % per_epoch == 0):
                loop.id_trainer.end_epoch()  # This copies the neighbor embeddings to the model.
            elapsed += time.perf_counter() - start_time
            if is_checked:
                loop.model.eval()
                rmse = min(rmse, -loop.validate_epoch(0.0))
                loop.model.train()
                if rmse <= TARGET_RMSE or elapsed > limit:
                    return elapsed, rmse
    return elapsed, rmse


def measure_lnnsr_convergence() -> Rows:
    data = get_dataset("ml-1m")
    whyrec_result, reached = _train_until_target(
        create_loop(build_untrained_model(make_plan(data, "lnnsr"), CPU)), 10, np.inf
    )
    plan = make_plan(
        data,
        "lnnsr",
        config={"epochs": 1, "batch": 512, "dropout": 0, "learning_rate": 0.005, "decay": 0.1},
    )
    reference = build_untrained_model(plan, CPU)
    per_pair = PerPairLnnsr(plan.split, reference.settings)  # ty: ignore[invalid-argument-type]
    per_pair.load_state_dict(reference.state_dict())
    results = {
        "WhyRec": (whyrec_result, reached),
        "per pair, batches of 512": _train_until_target(
            create_loop(per_pair), 100, TIMEOUT_FACTOR * whyrec_result
        ),
    }
    return [
        {"version": name, "time": format_duration(seconds), "validation RMSE": f"{rmse:.4f}"}
        | {"× WhyRec": "over " * (rmse > TARGET_RMSE) + f"{seconds / whyrec_result:.1f}"}
        for name, (seconds, rmse) in results.items()
    ]


def _measure_epoch(millions: int, model: str) -> tuple[float, float]:
    """Seconds per epoch, from its set-up and its first steps; and the peak memory in GB."""
    data = (
        generated.generate_by_row_count(millions)
        if millions
        else generated.generate_taobao_shaped()
    )
    loop = create_loop(build_untrained_model(make_plan(data, model, config={"dim": 32}), CPU))
    start_time, batches = time.perf_counter(), loop.iterate_batches()
    first = next(batches)
    setup_seconds = time.perf_counter() - start_time
    loop.train_batch(first, 0.5)
    step = measure_seconds(
        lambda: loop.train_batch(next(batches), 0.5), 3 if model == "lnnsr" else 32
    )
    steps = loop.steps_per_epoch
    # Where a round of neighbour ids spans many steps, the median step lacks its cost.
    rounds = (
        ROUNDS_PER_EPOCH * measure_seconds(loop.id_trainer.end_epoch)
        if loop.id_trainer and steps > 2 * ROUNDS_PER_EPOCH
        else 0
    )
    return setup_seconds + step * steps + rounds, _get_peak_bytes() / 1e9


def _get_peak_bytes() -> int:
    if psutil.WINDOWS:
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if psutil.MACOS else 1024)


def measure_epoch_growth() -> Rows:
    rows = []
    for model in ("gnna2", "lnnsr"):
        results = {}
        for millions in (1, 10, 0):
            with loky.ProcessPoolExecutor(1) as process:
                results[millions] = process.submit(_measure_epoch, millions, model).result()
        names = {1: "1M rows", 10: "10M rows", 0: "Taobao's shape"}
        row = {
            names[key]: f"{format_duration(seconds)}, {memory:.1f} GB"
            for key, (seconds, memory) in results.items()
        }
        ratios = np.divide(results[10], results[1])
        rows.append(
            {"model": model} | row | {"10M ÷ 1M": "{:.1f}× time, {:.1f}× memory".format(*ratios)}
        )
    return rows
