"""Recurrence and attention, as arithmetic on terms. A sweep derives their backward passes."""

import math
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from backprop_tui.autodiff.graph import Array, Term
from backprop_tui.networks.layers import dense, softmax

GATES = ("write", "forget", "candidate", "output")
"""The four blocks of an LSTM's weights, in PyTorch's order."""


class Cell(NamedTuple):
    """What a recurrent model computes at one word.

    Here each sentence is a column, so that a gate's numbers lie together in memory.
    """

    word: Term
    scores: Term
    """The shared weights times the state before, the word, and a 1 for the bias."""
    state: Term
    memory: Term | None = None
    gates: tuple[Term, ...] = ()

    @property
    def lines(self) -> list[Term]:
        """What is handed on to the next word."""
        return [self.state, self.memory] if self.memory else [self.state]

    @property
    def named(self) -> dict[str, Term]:
        named = {"scores": self.scores, "state": self.state}
        if self.memory:
            named |= {"memory": self.memory, **dict(zip(GATES, self.gates, strict=True))}
        return named


def rnn_cell(word: Term, scores: Term, before: Cell) -> Cell:
    """The whole state goes through the matrix and a tanh: nothing passes unchanged."""
    return Cell(word, scores, scores.apply("tanh"))


def lstm_cell(word: Term, scores: Term, before: Cell) -> Cell:
    """The memory is only scaled by the forget gate, and added to: no matrix lies in its way."""
    assert before.memory is not None
    width = before.state.shape[0]
    write, forget, candidate, output = gates = tuple(
        scores.part((k * width, (k + 1) * width)).apply(
            "tanh" if gate == "candidate" else "sigmoid"
        )
        for k, gate in enumerate(GATES)
    )
    memory = forget * before.memory + write * candidate
    return Cell(word, scores, output * memory.apply("tanh"), memory, gates)


def shared_weights(entry: Term, recurrent: Term, bias: Term) -> Term:
    """The one matrix that every word's cell uses."""
    return _stacked(recurrent, entry, bias.reshape(1, *bias.shape)).transposed


def next_cell(shared: Term, word: Term, before: Cell) -> Cell:
    """Weights for four times as many scores as the state has numbers make it an LSTM."""
    one = word.builder.constant(1).broadcast((1, word.shape[1]))
    cell = rnn_cell if shared.shape[0] == before.state.shape[0] else lstm_cell
    return cell(word, shared @ _stacked(before.state, word, one), before)


def unroll(vectors: Term, entry: Term, recurrent: Term, bias: Term) -> list[Cell]:
    """A cell for each word of `vectors` (words, sentences, numbers), all with the same weights."""
    builder = vectors.builder
    length, sentences, _ = vectors.shape
    shared, words = shared_weights(entry, recurrent, bias), vectors.transposed
    nothing = builder.constant(0).broadcast((recurrent.shape[0], sentences))
    cells = [Cell(nothing, nothing, nothing, nothing)]
    for place in range(length):
        with builder.group(f"word {place + 1}"):
            cells.append(next_cell(shared, words.part(place), cells[-1]))
    return cells[1:]


def _stacked(*matrices: Term) -> Term:
    ends = list(accumulate(matrix.shape[0] for matrix in matrices))
    pieces = [(((end - m.shape[0], end),), m) for end, m in zip(ends, matrices, strict=True)]
    return matrices[0].builder.assemble((ends[-1], matrices[0].shape[1]), pieces)


def states(cells: list[Cell]) -> Term:
    """The states of `cells`, as one array (words, sentences, numbers)."""
    first = cells[0].state
    pieces = [((place,), cell.state) for place, cell in enumerate(cells)]
    return first.builder.assemble((len(cells), *first.shape), pieces).transposed


class Head(NamedTuple):
    """The weights of one attention head. Keys have no bias: softmax would cancel it."""

    query: Term
    query_bias: Term
    key: Term
    value: Term
    value_bias: Term
    out: Term
    out_bias: Term


def attend(askers: Term, words: Term, head: Head, hidden: Term | None = None) -> tuple[Term, Term]:
    """What each asker gathers from `words`, and the share that it takes from each.

    Both are (rows, words, numbers). `hidden` is −∞ for the words that an asker may not see.
    """
    queries = dense(askers, head.query, head.query_bias) * (1 / math.sqrt(head.key.shape[1]))
    # q·(xK) is (qKᵀ)·x, and a mean of values is the value of the mean. So the weights are applied
    # once for each asker, not once for each word. `words` is never transposed, so the gradients of
    # its two uses lie alike in memory and add up quickly.
    scores = (words @ dense(queries, head.key.transposed).transposed).transposed
    shares = softmax(scores if hidden is None else scores + hidden)
    values = dense(shares @ words, head.value, head.value_bias)
    return dense(values, head.out, head.out_bias), shares


def position_codes(length: int, size: int) -> Array:
    """Sines and cosines of each word's place, from quick waves to slow ones."""
    column = np.arange(size)
    angles = np.outer(np.arange(length), 1000.0 ** (-(column // 2 * 2) / size))
    codes: Array = np.where(column % 2, np.cos(angles), np.sin(angles))
    return codes
