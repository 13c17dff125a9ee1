"""The transformer, the convolutions and the dense network, as users of PyTorch and JAX write them.

    python benchmarks/model_peers.py LIBRARY FILE.npz

As a script it trains until the held-out loss is at the file's goal, and prints the step. It
imports nothing of ours: the file has the start, the rows, and each step's batch.
"""

import json
import sys
from itertools import count

import numpy as np

RATE, DECAY = 0.003, 0.01


def torch_loss(spec, weights):
    import torch.nn.functional as F

    def norm(x):
        return F.layer_norm(x, x.shape[-1:])

    def transformer(X):
        embedding, position, *blocks, guess = weights
        h = F.embedding(X, embedding) + position
        for k in range(0, len(blocks), 5):
            inward, out, up, bias, down = blocks[k : k + 5]
            heads = F.linear(norm(h), inward).view(*X.shape, 3, spec["heads"], -1)
            mixed = F.scaled_dot_product_attention(*heads.permute(2, 0, 3, 1, 4), is_causal=True)
            h = h + F.linear(mixed.transpose(1, 2).reshape(h.shape), out)
            h = h + F.linear(F.relu(F.linear(norm(h), up, bias)), down)
        return F.linear(norm(h), guess).flatten(0, 1)

    def network(h):
        for k in range(0, len(weights), 2):
            weight, bias = weights[k : k + 2]
            if weight.ndim == 4:
                h = h if k else h.view(-1, 1, *spec["picture"])
                h = F.max_pool2d(F.relu(F.conv2d(h, weight, bias, padding=1)), 2)
            else:
                h = F.linear(h.flatten(1), weight, bias)
                h = F.relu(h) if k + 2 < len(weights) else h
        return h

    model = transformer if "heads" in spec else network
    return lambda X, y: F.cross_entropy(model(X), y.flatten())


def pytorch(spec, arrays):
    """A function that takes a step, and one that only gives the loss."""
    import torch

    if "heads" in spec:  # one product makes the queries, keys and values
        starts = arrays[:2]
        for k in range(2, len(arrays) - 1, 7):
            starts += [np.hstack(arrays[k : k + 3]).T, *(x.T for x in arrays[k + 3 : k + 7])]
        starts.append(arrays[-1].T)
    else:
        starts = [x.T if x.ndim == 2 else x for x in arrays]
    weights = [torch.tensor(np.ascontiguousarray(x), requires_grad=True) for x in starts]
    optimizer = torch.optim.AdamW(weights, RATE, weight_decay=DECAY, fused=True)
    loss_of = torch_loss(spec, weights)

    def step(X, y):
        loss = loss_of(torch.from_numpy(X), torch.from_numpy(y))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    @torch.inference_mode()
    def measure(X, y):
        return loss_of(torch.from_numpy(X), torch.from_numpy(y)).item()

    return step, measure


def jax_loss(spec):
    import jax
    import jax.numpy as jnp

    def norm(x):
        centered = x - x.mean(-1, keepdims=True)
        return centered * jax.lax.rsqrt(jnp.mean(centered**2, -1, keepdims=True) + 1e-5)

    def transformer(weights, X):
        embedding, position, *blocks, guess = weights
        h = embedding[X] + position
        for k in range(0, len(blocks), 7):
            *inward, out, up, bias, down = blocks[k : k + 7]
            heads = [(norm(h) @ each).reshape(*X.shape, spec["heads"], -1) for each in inward]
            h = h + jax.nn.dot_product_attention(*heads, is_causal=True).reshape(h.shape) @ out
            h = h + jax.nn.relu(norm(h) @ up + bias) @ down
        return norm(h) @ guess

    def network(weights, h):
        for k in range(0, len(weights), 2):
            weight, bias = weights[k : k + 2]
            if weight.ndim == 4:  # with the channels last, as Flax has them
                h = h if k else h.reshape(-1, *spec["picture"], 1)
                order = "NHWC", "OIHW", "NHWC"
                h = jax.lax.conv_general_dilated(h, weight, (1, 1), "SAME", None, None, order)
                window = 1, 2, 2, 1
                h = jax.nn.relu(h + bias)
                h = jax.lax.reduce_window(h, -jnp.inf, jax.lax.max, window, window, "VALID")
            else:
                h = h.transpose(0, 3, 1, 2).reshape(len(h), -1) if h.ndim == 4 else h
                h = h @ weight + bias
                h = jax.nn.relu(h) if k + 2 < len(weights) else h
        return h

    def loss(weights, X, y):
        logs = jax.nn.log_softmax((transformer if "heads" in spec else network)(weights, X))
        return -jnp.take_along_axis(logs, y[..., None], -1).mean()

    return loss


def jitted_jax(spec, arrays):
    import jax
    import jax.numpy as jnp

    loss_of = jax_loss(spec)

    def update(state, X, y):
        weights, m, v, t = state
        loss, slopes = jax.value_and_grad(loss_of)(weights, X, y)
        m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, slopes)
        v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g**2, v, slopes)

        def moved(w, m, v):
            move = m / (1 - 0.9**t) / (jnp.sqrt(v / (1 - 0.999**t)) + 1e-8)
            return w - RATE * (move + DECAY * w)

        return (jax.tree.map(moved, weights, m, v), m, v, t + 1), loss

    weights = list(map(jnp.array, arrays))
    zeros = ([jnp.array(np.zeros_like(x)) for x in arrays] for _ in "mv")
    state = weights, *zeros, jnp.array(np.float32(1))
    compiled, forward = jax.jit(update, donate_argnums=0), jax.jit(loss_of)

    def step(X, y):
        nonlocal state
        state, loss = compiled(state, X, y)
        return float(loss)

    return step, lambda X, y: float(forward(state[0], X, y))


PEERS = {"PyTorch": pytorch, "JAX jit": jitted_jax}


def main():
    stored = dict(np.load(sys.argv[2]))
    spec = json.loads(str(stored["spec"]))
    arrays = [x for name, x in stored.items() if name.startswith("arr_")]
    step, measure = PEERS[sys.argv[1]](spec, arrays)
    X, y, batches = stored["X"], stored["y"], stored["batches"]
    for k in count():
        if k % spec["every"] == 0 and measure(stored["test_X"], stored["test_y"]) <= spec["goal"]:
            print(k)
            return
        step(X[batches[k]], y[batches[k]])


if __name__ == "__main__":
    main()
