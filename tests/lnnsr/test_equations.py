"""A trained LNNSR against the paper's equations, computed from the dataset's rows."""

import numpy as np
import pytest
import torch

import lnnsr
from lnnsr.aggregation import aggregate_neighbors
from whyrec.data.splits import TRAIN
from whyrec.data.vocabulary import Player
from whyrec.explain.pair import PairQuery, ScoredPair
from whyrec.models.intervention import Intervention
from whyrec.models.lnnsr.variants import VARIANTS


def apply_attention_mlp(first_layer, second_layer, output_layer, first, second):
    weight = torch.cat([first_layer.weight, second_layer.weight], 1)
    return output_layer((weight @ torch.cat([first, second]) + first_layer.bias).relu())


def compute_side(run, side, entity_id, other_id, uniform=(), muted=(), shares=None):
    """The expected vector, attribute attention and history attention of one side."""
    model, other_side = run.context.model, "item" if side == "user" else "user"
    network, settings, vocabulary = model.network, model.settings, model.vocabulary
    encoder = getattr(network, side)
    granularity = network.granularity if shares is None else torch.tensor(shares) * len(shares)
    if "granularity" in uniform:
        granularity = torch.ones_like(granularity)

    def get_row(table, *player):
        return table[vocabulary.get_token(Player(*player))]

    rows = run.data.interactions[model.split.parts == TRAIN]
    rows = rows[(rows[f"{side}_id"] == entity_id) & (rows[f"{other_side}_id"] != other_id)]
    neighbors = rows[f"{other_side}_id"]
    id_embedding = get_row(network.embedding.weight, side, "id", entity_id)
    if model.terms is not None:
        terms = [get_row(model.terms, other_side, "id", neighbor) for neighbor in neighbors]
        id_embedding = 2 * sum(terms) / (len(terms) + 1) ** 0.5

    values, logits = [], []
    layers = encoder.attention.of_value, encoder.attention.of_id, encoder.attention.logit
    for index, (field_side, field) in enumerate(vocabulary.attribute_fields):
        cell = run.data.get_table(side).at[entity_id, field] if field_side == side else None
        for value in cell.split("|") if isinstance(cell, str) else ():
            values.append(get_row(network.embedding.weight, side, field, value))
            logit = granularity[index] * apply_attention_mlp(*layers, values[-1], id_embedding)
            logit = logit * ("attribute_attention" not in uniform)
            logits.append(logit - 1e9 * (field in muted))
    attention = torch.cat(logits).softmax(0) if logits else torch.empty(0)
    attribute_sum = attention @ torch.stack(values) if values else torch.zeros(settings.dim)

    history, messages, logits = encoder.behaviour, [], []
    for neighbor, rating in zip(neighbors, rows["rating"].astype(int), strict=True):
        embedding = get_row(network.embedding.weight, other_side, "id", neighbor)
        layers = history.of_neighbour, history.of_opinion, history.fuse
        message = apply_attention_mlp(*layers, embedding, history.opinion[rating])
        messages.append(
            message + history.gain[rating] * embedding if settings.shortcuts else message
        )
        layers = history.of_message, history.of_id, history.logit
        logits.append(apply_attention_mlp(*layers, messages[-1], id_embedding))
    exponentials = torch.cat(logits).clamp(-8, 8).exp()
    if "history_attention" in uniform:
        exponentials = exponentials.mean().expand_as(exponentials)
    exponentials = exponentials * torch.tensor([neighbor not in muted for neighbor in neighbors])
    betas = exponentials / (exponentials.sum() + settings.shrinkage)
    mean = betas @ torch.stack(messages)
    if settings.shortcuts:
        norm = history.normalise
        mean = 0.3 * (mean - norm.running_mean) / (norm.running_var + norm.eps).sqrt()
    behavior = history.project(mean)
    joined = encoder.join(torch.cat([encoder.attribute_part(attribute_sum), behavior]))
    return joined + settings.shortcuts * behavior, attention, betas


@torch.no_grad()
def assert_matches_equations(run, model, user, item, **options):
    """`model` is the scorer of `run`, with the intervention that `options` describe."""
    sides = {
        "user": compute_side(run, "user", user, item, **options),
        "item": compute_side(run, "item", item, user, **options),
    }
    user_vector, item_vector = sides["user"][0], sides["item"][0]
    if model.settings.shortcuts:
        inputs = torch.cat([user_vector, item_vector, user_vector * item_vector])
        output = model.network.head(inputs) + user_vector @ item_vector
    else:
        output = model.network.head(torch.cat([user_vector, item_vector]))
    pair = ScoredPair(run.context, PairQuery(user, item)).pair
    expected_output = (output * model.scale + model.shift).item()
    assert model.score(*pair.batch)[0] == pytest.approx(expected_output, abs=1e-5)
    internals = model.create_inspector(pair).get_internals(run.context.names)
    for side, (_, attention, betas) in sides.items():
        for name, expected in (("attribute_attention", attention), ("history_attention", betas)):
            actual = sorted(row["weight"] for row in internals[name][side])
            np.testing.assert_allclose(actual, expected.sort().values, atol=1e-5)


@pytest.mark.parametrize("variant", [name for name in VARIANTS if name != "hybrid"])
def test_network_matches_the_equations(trained, variant):
    run = trained("lnnsr", variant)
    for user, item in run.data.interactions[["user_id", "item_id"]].to_numpy()[::90]:
        assert_matches_equations(run, run.context.model, user, item)


@pytest.mark.parametrize("item", ["i5", "i6", "i7"])
def test_each_intervention_matches_the_equations(trained, item):
    run = trained("lnnsr")
    model = run.context.model
    past_items = run.data.items.index[model.get_history("user", 3).neighbours]
    past_item = next(past_item for past_item in past_items if past_item != item)
    shares = model.network.granularity.numpy().copy()
    shares = [0.5, *(0.5 * shares[1:] / shares[1:].sum()).tolist()]
    cases = [({"uniform": [name]}, {"uniform": [name]}) for name in model.mechanisms]
    cases += [
        ({"granularity": {("user", "age"): 0.5}}, {"shares": shares}),
        ({"mute": [(("user", "region"), ("user", "id"))]}, {"muted": ["region"]}),
        ({"mute": [(("user", "id"), ("item", "id", past_item))]}, {"muted": [past_item]}),
    ]
    for fields, options in cases:
        changed = model.with_intervention(Intervention.parse(fields))
        assert_matches_equations(run, changed, "u3", item, **options)
    assert_matches_equations(run, model, "u3", item)


def test_aggregation_has_the_gradients_of_a_dense_sum():
    torch.manual_seed(0)
    entities, columns = torch.tensor([0, 0, 0, 2, 2]), torch.tensor([0, 1, 3, 1, 2])
    weights = torch.rand(5, dtype=torch.double, requires_grad=True)
    table = torch.rand(4, 3, dtype=torch.double, requires_grad=True)
    expected = torch.zeros(4, 3, dtype=torch.double).index_add(
        0, entities, weights[:, None] * table[columns]
    )
    torch.testing.assert_close(aggregate_neighbors(weights, entities, columns, table, 4), expected)
    assert torch.autograd.gradcheck(
        lambda w, t: aggregate_neighbors(w, entities, columns, t, 4), (weights, table)
    )


def test_every_gradient_agrees_with_finite_differences():
    torch.manual_seed(0)
    network = lnnsr.Network(torch.arange(8) % 2, 2, 3, lnnsr.Config(dim=3)).double()
    tokens = torch.tensor([[1, 4, 5, 6], [2, 5, 7, 0], [3, 4, 0, 0]])
    entities, message, neighbour, level = torch.tensor([[0, 0, 1], [0, 1, 2], [1, 2, 3], [1, 2, 1]])
    side = lnnsr.Entities(
        tokens, (tokens > 0).double(), lnnsr.Edges(entities, message, neighbour, level)
    )
    names, weights = zip(*network.named_parameters(), strict=True)

    def compute_outputs(*values):
        inputs = side, side, torch.arange(3), torch.tensor([1, 2, 0])
        return torch.func.functional_call(network, dict(zip(names, values, strict=True)), inputs)

    assert torch.autograd.gradcheck(compute_outputs, weights)
