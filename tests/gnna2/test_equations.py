"""The network against the paper's equations, computed one node at a time."""

from dataclasses import fields

import pytest
import torch
from torch import nn
from torch.nn.functional import cosine_similarity, leaky_relu

from gnna2 import Config, Graphs, Intervention, Network
from whyrec.models.gnna2.variants import VARIANTS

CONFIG_FIELDS = {field.name for field in fields(Config)} - {"dim"}
CONFIGS = {
    name: Config(6, **{key: variant.values[key] for key in CONFIG_FIELDS & set(variant.values)})
    for name, variant in VARIANTS.items()
} | {"more-steps": Config(dim=6, mapping_steps=2, enhancement_steps=3, ridge=0.1)}
USER_TOKENS, ITEM_TOKENS = [1, 2, 3], [5, 6, 7, 9]
MUTED_EDGES = {"user": (1, 3), "item": (9, 6), "cross": (2, 7)}
INTERVENTIONS = {
    "none": {},
    "uniform-self-attention": {"uniform": ["self_attention"]},
    "uniform-fusion": {"uniform": ["fusion"]},
    "uniform-gate": {"uniform": ["broad_attention"]},
    "muted-edges": {"muted_edges": MUTED_EDGES},
    "shut-dimensions": {"shut_dimensions": [0, 4]},
    "all": {
        "uniform": ["self_attention", "fusion", "broad_attention"],
        "muted_edges": MUTED_EDGES,
        "shut_dimensions": [2],
    },
}


def compute_alpha(network, config, first, second):
    if not config.attention:
        return 0.0
    similarity = 8 * cosine_similarity(first, second, 0) if config.rescale else first @ second / 6
    hidden = torch.stack([similarity.view(1), torch.zeros(1)])
    *hidden_layers, output_layer = network.self_attention.excite
    for layer in hidden_layers:
        hidden = layer(hidden).relu()
    logit, logit_at_zero = output_layer(hidden)[:, 0]
    return (logit - logit_at_zero if config.rescale else logit).sigmoid()


def compute_gates(broad, config, sums):
    def apply_step(layers, features):
        return leaky_relu(layers[2](leaky_relu(layers[0](features))))

    rows = []
    for feature in sums:
        mapped, enhanced = [], []
        for _ in range(config.mapping_steps):
            feature = apply_step(broad.mapping, feature)
            mapped.append(feature)
        feature = sum(mapped) / len(mapped)
        for _ in range(config.enhancement_steps):
            feature = apply_step(broad.enhancement, feature)
            enhanced.append(feature)
        rows.append(torch.cat(mapped + enhanced))
    delta = torch.stack(rows)
    xi = delta @ broad.attend.weight.T
    if config.ridge:
        gram = delta @ delta.T
        xi = gram @ torch.linalg.inv(gram + config.ridge * torch.eye(len(gram))) @ xi
    return xi.sigmoid()


def update_node(network, config, node, message):
    if config.update == "sum":
        return node + message
    if config.update == "mlp":
        return network.update.mlp(torch.cat([node, message]))
    cell, gru, gates = nn.GRUCell(config.dim, config.dim), network.update, ("reset", "keep", "new")
    cell.weight_ih.data = torch.cat([gru.of_input[gate].weight for gate in gates])
    cell.weight_hh.data = torch.cat([gru.of_state[gate].weight for gate in gates])
    cell.bias_ih.data = torch.cat([torch.zeros(2 * config.dim), gru.new_bias])
    cell.bias_hh.data = torch.cat([gru.of_state[gate].bias for gate in gates])
    return cell(message, node)


def compute_side(network, config, tokens, other_tokens, options):
    """The expected values of one side's trace, by attribute name."""
    uniform, muted_edges = options.get("uniform", ()), options.get("muted_edges", {})
    muted = [set(edge) for edge in muted_edges.values()]
    nodes, others = network.embedding.weight[tokens], network.embedding.weight[other_tokens]
    alphas = torch.tensor([[compute_alpha(network, config, a, b) for b in nodes] for a in nodes])
    if "self_attention" in uniform:
        alphas = alphas.mean().expand_as(alphas)
    edge_weights, logits = 1 + alphas, torch.zeros(len(nodes), len(others))
    for row, token in enumerate(tokens):
        edge_weights[row, [{token, other} in muted for other in tokens]] = 0
        if config.fusion and "fusion" not in uniform:
            temperature = network.fusion.log_temperature.exp() if config.rescale else 1
            logits[row] = temperature * cosine_similarity(nodes[row, None], others)
        logits[row, [{token, other} in muted for other in other_tokens]] = -torch.inf
    gammas = logits.softmax(1)
    inner_gain, cross_gain = (5, 45) if config.rescale else (1, 1)
    inner = inner_gain * nodes * (edge_weights @ nodes)
    cross = cross_gain * nodes * (gammas @ others)
    messages, gate = inner + cross, None
    if config.broad:
        gate = compute_gates(network.broad, config, messages)
        if "broad_attention" in uniform:
            gate = torch.full_like(gate, gate.mean())
        gate[:, options.get("shut_dimensions", [])] = 0
        product = network.broad.of_product(inner * cross) * network.broad.of_sum(inner + cross)
        messages = (2 if config.rescale else 1) * product * gate
    updated = [
        update_node(network, config, *inputs) for inputs in zip(nodes, messages, strict=True)
    ]
    return {
        "self_attention": alphas if config.attention else None,
        "edge_weights": edge_weights,
        "fusion": gammas,
        "inner": inner,
        "cross": cross,
        "gate": gate,
        "message": messages,
        "updated": torch.stack(updated),
    }


@pytest.mark.parametrize("options", INTERVENTIONS.values(), ids=list(INTERVENTIONS))
@pytest.mark.parametrize("config", CONFIGS.values(), ids=list(CONFIGS))
@torch.no_grad()
def test_network_matches_the_equations(config, options):
    torch.manual_seed(1)
    network = Network(12, config).eval()
    for parameter in network.parameters():
        parameter.add_(0.05 * torch.randn_like(parameter))
    user = compute_side(network, config, USER_TOKENS, ITEM_TOKENS, options)
    item = compute_side(network, config, ITEM_TOKENS, USER_TOKENS, options)
    expected_output = user["updated"].sum(0) @ item["updated"].sum(0)
    if config.linear:
        expected_output += network.bias + network.linear.weight[USER_TOKENS + ITEM_TOKENS].sum()

    muted_edges = {
        kind: [tuple(torch.tensor([token]) for token in edge)]
        for kind, edge in options.get("muted_edges", {}).items()
    }
    intervention = Intervention(**options | {"muted_edges": muted_edges})
    # The masked node and the padding must not affect any value.
    user_graph = Graphs(torch.tensor([*USER_TOKENS, 4, 0]), torch.tensor([1.0, 1, 1, 0, 0]))
    item_graph = Graphs(torch.tensor(ITEM_TOKENS), torch.ones(4))
    output, trace = network(user_graph, item_graph, intervention, trace=True)

    assert network(user_graph, item_graph, intervention)[0] == output
    torch.testing.assert_close(output, expected_output, atol=1e-5, rtol=1e-5)
    for side_trace, expected_values in ((trace.user, user), (trace.item, item)):
        for name, expected in expected_values.items():
            actual = getattr(side_trace, name)
            if expected is not None:
                actual = actual[: expected.shape[0], : expected.shape[1]]
            torch.testing.assert_close(actual, expected, atol=1e-5, rtol=1e-5)


def test_broadcast_graphs_give_the_outputs_and_gradients_of_copies():
    torch.manual_seed(0)
    network = Network(12, Config(dim=6, noise=0))
    user = Graphs(torch.tensor([1, 2, 3]), torch.rand(7, 1, 3).round())
    item = Graphs(torch.tensor([5, 6]), torch.rand(1, 5, 2).round())
    copies = [
        Graphs(*(part.expand(7, 5, -1).clone() for part in side[:2])) for side in (user, item)
    ]
    outputs = network(user, item)[0], network(*copies)[0]
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(
        *(torch.autograd.grad(output.sum(), network.embedding.weight) for output in outputs)
    )
