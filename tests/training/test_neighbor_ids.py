"""Compare with dense matrix sums, and with autograd's gradients through them."""

import numpy as np
import pytest
import torch

import whyrec
from tests import samples
from whyrec.data.splits import TRAIN
from whyrec.progress import ignore_progress
from whyrec.training import optimizer
from whyrec.training.fit import build_untrained_model
from whyrec.training.loop import TrainingLoop
from whyrec.training.plan import make_plan


def create_loop(data, model="gnna2", **config):
    plan = make_plan(data, model, config={"dim": 4} | config)
    return TrainingLoop(
        build_untrained_model(plan, torch.device("cpu")).train(), 0, ignore_progress, print
    )


def compute_dense_sums(loop, parameters, excluded_rows=()):
    model, interactions = loop.model, loop.model.split.get_interactions(TRAIN)
    users, items = (
        model.user_tokens[interactions.users, 0],
        model.item_tokens[interactions.items, 0],
    )
    degree = torch.cat([users, items]).bincount() + 1
    matrix = torch.zeros(len(degree), len(degree))
    for user, item, row in zip(users, items, interactions.rows, strict=True):
        if row not in excluded_rows:
            matrix[user, item] = matrix[item, user] = 1
    matrix = 2 * matrix / ((matrix.sum(1, keepdim=True) + 1) * degree).sqrt()
    return matrix[loop.id_trainer.tokens][:, loop.id_trainer.tokens] @ parameters


@pytest.mark.parametrize("model", ["gnna2", "lnnsr"])
def test_a_step_sees_every_interaction_but_its_own_and_scoring_sees_all(shop, model):
    loop = create_loop(shop, model, batch=30)
    trainer, table = loop.id_trainer, loop.model.network.embedding.weight
    for batch in loop.iterate_batches():
        loop.train_batch(batch, 0.5)
        trainer.exclude_rows(batch.rows)
    # Only weight decay has changed the id rows since they were written.
    decay_factor = (
        1
        - loop.model.settings.decay
        * loop.model.settings.learning_rate
        * trainer.learning_rate_factor
    )
    torch.testing.assert_close(
        table[trainer.tokens],
        decay_factor * compute_dense_sums(loop, trainer.parameters, batch.rows),
    )
    trainer.end_epoch()
    torch.testing.assert_close(table[trainer.tokens], compute_dense_sums(loop, trainer.parameters))


def test_a_round_of_several_steps_leaves_out_all_their_interactions(shop):
    loop = create_loop(shop, batch=1)
    batches = list(loop.iterate_batches())
    steps_per_round = round(len(batches) / 64)
    loop.id_trainer.exclude_rows(batches[steps_per_round].rows)
    rows = np.concatenate([batch.rows for batch in batches[steps_per_round : 2 * steps_per_round]])
    written = loop.model.network.embedding.weight[loop.id_trainer.tokens]
    assert steps_per_round > 1
    torch.testing.assert_close(written, compute_dense_sums(loop, loop.id_trainer.parameters, rows))


@pytest.mark.parametrize("large_table", [1, 10**9])
def test_the_parameters_get_the_true_gradient(shop, monkeypatch, large_table):
    monkeypatch.setattr(optimizer, "MIN_SPARSE_TABLE_ROWS", large_table)
    loop = create_loop(shop, batch=30, id_penalty=50)
    trainer, embedding = loop.id_trainer, loop.model.network.embedding
    batch = next(loop.iterate_batches())
    trainer.exclude_rows(batch.rows)
    embedding(torch.arange(embedding.num_embeddings)).sin().sum().backward()
    trainer.collect_gradients(1.0)
    remaining = embedding.weight.grad.to_dense().abs().sum(1)
    assert set(np.flatnonzero(remaining == 0)) == {0, *trainer.tokens.tolist()}  # 0 is padding.

    parameters = trainer.parameters.clone().requires_grad_()
    penalty = 50 / (4 * len(loop.interactions.rows)) * parameters.square().sum()
    (compute_dense_sums(loop, parameters, batch.rows).sin().sum() + penalty).backward()
    trainer.end_epoch()
    torch.testing.assert_close(trainer.parameters.grad, parameters.grad)


def test_neighbor_ids_are_disabled_for_few_steps_and_for_mf(shop):
    assert create_loop(shop).id_trainer and not create_loop(shop, batch=10_000).id_trainer
    assert create_loop(shop, split="new-items").id_trainer
    assert (
        not create_loop(shop, "mf").id_trainer
        and not create_loop(shop, "mf", dim=0, neighbour_ids=True).id_trainer
    )


def test_restoring_the_best_epoch_restores_the_neighbor_embeddings(shop):
    loop = create_loop(shop, epochs=40, patience=2, schedule="constant", learning_rate=0.1)
    loop.run(range(40))
    model, trainer = loop.model, loop.id_trainer
    assert np.argmax([point["validation"] for point in loop.curve]) < len(loop.curve) - 1
    written = model.network.embedding.weight[trainer.tokens].clone()
    torch.testing.assert_close(
        written, compute_dense_sums(loop, model.terms[trainer.tokens] / trainer.damping)
    )
    next(loop.iterate_batches())
    torch.testing.assert_close(written, compute_dense_sums(loop, trainer.parameters))


def test_the_negative_weight_does_not_shift_the_log_odds():
    data = samples.make_shop(users=150, items=60)
    for odds in (1, 20):
        config = {"dim": 0, "odds": odds, "calibrate": False, "decay": 0}
        model = whyrec.train(data, "mf", config=config, store=False).model
        interactions = model.split.get_interactions(TRAIN)
        # Popularity is uninformative here, so the log-odds against one negative are near 0.
        assert abs(model.score_pairs(interactions.users, interactions.items).mean()) < 0.3
