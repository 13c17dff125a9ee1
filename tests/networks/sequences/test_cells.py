"""The functions that the models are made of, against PyTorch's own layers."""

import json
from pathlib import Path

import numpy as np
import pytest

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.autodiff.graph import Builder
from backprop_tui.autodiff.sweeps import reverse
from backprop_tui.networks.sequences.cells import Head, attend, position_codes, states, unroll

LINES = (Path(__file__).parents[2] / "cases" / "layers.jsonl").read_text().splitlines()
CASES = {case["layer"].partition("(")[0]: case for case in map(json.loads, LINES)}


def embedding(x, weights):
    return weights["weight"].rows(x)


def swapped(term):
    """The first two axes exchanged: the cases put the batch first, and cells the words."""
    rows, length, size = term.shape
    pieces = [(((0, length), row), term.part(row)) for row in range(rows)]
    return term.builder.assemble((length, rows, size), pieces)


def recurrence(x, weights):
    entry, recurrent = weights["weight_ih_l0"].transposed, weights["weight_hh_l0"].transposed
    bias = weights["bias_ih_l0"] + weights["bias_hh_l0"]
    return swapped(states(unroll(swapped(x), entry, recurrent, bias)))


def attention(x, weights):
    spans = [(0, 4), (4, 8), (8, 12)]
    query, key, value = (weights["in_proj_weight"].part(span).transposed for span in spans)
    query_bias, _, value_bias = (weights["in_proj_bias"].part(span) for span in spans)
    out = weights["out_proj.weight"].transposed, weights["out_proj.bias"]
    return attend(x, x, Head(query, query_bias, key, value, value_bias, *out))[0]


@pytest.mark.parametrize(
    ("name", "layer"),
    [
        ("Embedding", embedding),
        ("RNN", recurrence),
        ("LSTM", recurrence),
        ("MultiheadAttention", attention),
    ],
)
def test_output_and_gradients_are_pytorchs(name, layer):
    case, builder = CASES[name], Builder()
    given = {**case["weights"], "input": case["input"], "upstream": case["upstream"]}
    inputs = {key: np.array(value) for key, value in given.items()}
    terms = {key: builder.input(key, value.shape) for key, value in inputs.items()}
    output = layer(terms["input"], terms)
    graph = builder.graph((output * terms["upstream"]).sum())
    sweep = reverse(graph, [graph.inputs[key] for key in case["gradients"]])
    values = evaluate(sweep.graph, inputs)
    np.testing.assert_allclose(values[output.index], case["output"], atol=1e-12)
    for key, expected in case["gradients"].items():
        found = values[sweep.derivatives[graph.inputs[key]]]
        np.testing.assert_allclose(found, expected, atol=1e-12, err_msg=key)


@pytest.mark.parametrize("size", [2, 3, 8])
def test_no_two_places_share_a_code(size):
    codes = position_codes(1000, size)
    assert codes.shape == (1000, size)
    assert len(np.unique(codes.round(6), axis=0)) == 1000
