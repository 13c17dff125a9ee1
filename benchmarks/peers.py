"""A step of descent in micrograd, autograd, PyTorch and JAX, each as its experts would write it.

Each maker returns a function that takes one step, and returns the loss before it as a float.
"""

import itertools
import math
from types import SimpleNamespace

import autograd
import autograd.numpy as anp
import jax
import jax.numpy as jnp
import numpy as np
import torch
from micrograd.engine import Value

jax.config.update("jax_enable_x64", True)
torch.set_num_threads(1)


def _loss(work, xp, arrays, unpack=tuple):
    """The loss of one vector: on whole arrays, or term by term as the formula has it."""
    if arrays:
        return work.on_arrays(xp)
    functions = {name: getattr(xp, name) for name in ("sin", "exp", "tanh")}
    by_name = eval(f"lambda {', '.join(work.start)}: {work.loss}", functions)
    return lambda w: by_name(*unpack(w))


def _adam(w, g, m, v, t, rate):
    m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
    return w - rate / (1 - 0.9**t) * m / ((v / (1 - 0.999**t)) ** 0.5 + 1e-8), m, v


def _micrograd_function(function, local):
    """micrograd has only relu. Its lecture adds the others like this."""

    def apply(x):
        out = Value(function(x.data), (x,))

        def backward():
            x.grad += local(x.data, out.data) * out.grad

        out._backward = backward
        return out

    return apply


def with_micrograd(work, optimizer, arrays):
    functions = SimpleNamespace(
        sin=_micrograd_function(math.sin, lambda x, _: math.cos(x)),
        exp=_micrograd_function(math.exp, lambda _, out: out),
        tanh=_micrograd_function(math.tanh, lambda _, out: 1 - out * out),
    )
    loss_of, weights = _loss(work, functions, arrays), [Value(x) for x in work.start.values()]
    m, v, clock = [0.0] * len(weights), [0.0] * len(weights), itertools.count(1)

    def step():
        loss, t = loss_of(weights), next(clock)
        loss.backward()
        for k, w in enumerate(weights):
            if optimizer == "sgd":
                w.data -= work.rate * w.grad
            else:
                w.data, m[k], v[k] = _adam(w.data, w.grad, m[k], v[k], t, work.rate)
            w.grad = 0
        return loss.data

    return step


def with_autograd(work, optimizer, arrays):
    w, m, v, clock = list(work.start.values()), 0.0, 0.0, itertools.count(1)
    loss_of = _loss(work, anp, arrays)
    w, both = np.array(w), autograd.value_and_grad(loss_of)

    def step():
        nonlocal w, m, v
        loss, g = both(w)
        if optimizer == "sgd":
            w = w - work.rate * g
        else:
            w, m, v = _adam(w, g, m, v, next(clock), work.rate)
        return float(loss)

    return step


def with_pytorch(work, optimizer, arrays):
    w = torch.tensor(list(work.start.values()), dtype=torch.float64, requires_grad=True)
    loss_of, data = _loss(work, torch, arrays, torch.unbind), w.detach()
    adam = torch.optim.Adam([w], work.rate, fused=True) if optimizer == "adam" else None

    def step():
        loss = loss_of(w)
        loss.backward()
        if adam:
            adam.step()
        else:  # quicker than torch.optim.SGD
            data.sub_(w.grad, alpha=work.rate)
        w.grad = None
        return loss.item()

    return step


def with_jax(work, optimizer, arrays):
    """The whole step is one compiled call, and its state one array: each costs time to pass."""
    both = jax.value_and_grad(_loss(work, jnp, arrays, jnp.unstack))
    state = np.array(list(work.start.values()))

    def sgd(w):
        loss, g = both(w)
        return w - work.rate * g, loss

    def adam(state):
        w, m, v, t = state
        loss, g = both(w)
        return jnp.stack([*_adam(w, g, m, v, t[0] + 1, work.rate), t + 1]), loss

    if optimizer == "adam":
        state = np.stack([state, *np.zeros((3, len(state)))])
    compiled = jax.jit(sgd if optimizer == "sgd" else adam, donate_argnums=0)
    state = jax.device_put(state)

    def step():
        nonlocal state
        state, loss = compiled(state)
        return float(np.asarray(loss))

    return step


PEERS = {
    "micrograd": with_micrograd,
    "autograd": with_autograd,
    "PyTorch": with_pytorch,
    "JAX jit": with_jax,
}
