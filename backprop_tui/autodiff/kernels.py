"""The arithmetic of the operations that NumPy or `math` has no single function for."""

import math

import numpy as np

from backprop_tui.autodiff.graph import Part, Shape, Value

LEAK = 0.01
GELU_SCALE, GELU_CUBIC = math.sqrt(2 / math.pi), 0.044715


def sigmoid(x: Value) -> Value:
    return 1 / (1 + np.exp(-x))


def softplus(x: Value) -> Value:
    """log(1 + eˣ), arranged so that the exponential cannot overflow."""
    return np.maximum(x, 0.0) + np.log1p(np.exp(-np.abs(x)))


def relu(x: Value) -> Value:
    return np.maximum(x, 0.0)


def leaky_relu(x: Value) -> Value:
    return np.maximum(x, LEAK * x)


def gelu(x: Value) -> Value:
    return 0.5 * x * (1 + np.tanh(GELU_SCALE * (x + GELU_CUBIC * x * x * x)))


def squared_error(guess: Value, target: Value) -> Value:
    return np.square(guess - target)


def cross_entropy(score: Value, label: Value) -> Value:
    """−log of the chance that sigmoid(score) gives the label, without ever rounding that chance."""
    return np.maximum(score, 0.0) - label * score + np.log1p(np.exp(-np.abs(score)))


def subscript(part: Part) -> tuple[int | slice, ...]:
    return tuple([slice(*span) if isinstance(span, tuple) else span for span in part])


def assemble(*arguments: Value) -> Value:
    *pieces, (shape, parts) = arguments
    whole = np.zeros(shape)
    for part, piece in zip(parts, pieces, strict=True):
        whole[subscript(part)] += piece
    return whole


def scatter(rows: Value, positions: Value, shape: Shape) -> Value:
    """Each row added into its position: a position that occurs twice gets both."""
    size = math.prod(shape)
    whole, cells = np.zeros(size), np.arange(size).reshape(shape).take(positions, 0)
    np.add.at(whole, cells.ravel(), rows.ravel())  # several times quicker when all are flat
    return whole.reshape(shape)
