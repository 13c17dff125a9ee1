"""A training step of each sequence model, beside PyTorch's. Prints Markdown.

    pip install torch && python benchmarks/sequences.py

Every contender starts from the same weights, reads the same batches of mixed lengths, and takes
a step of Adam, in float64 on one thread. The script stops if their losses differ.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import itertools
import math
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import nn
from torch.nn import functional

from backprop_tui.scenario.sequences.build import sentences_of, sequence_problem
from backprop_tui.scenario.sequences.spec import Sequence
from backprop_tui.training.optimizers import Settings
from backprop_tui.training.run import Run

MODELS = ("rnn", "lstm", "attention")
RATE = 0.001


def ours(model, length):
    problem = sequence_problem(Sequence(model, gap=length), seed=0)
    problem.measure_every = 0  # PyTorch's side measures no held-out sentences either
    return Run(problem, Settings("adam", RATE))


def looped(spec, w):
    """The same cell, with all the words' entries made in one product before the loop."""

    def read(words, last):
        drives = functional.embedding(words.T, w["embedding"]) @ w["entry"] + w["bias"]
        state = memory = torch.zeros(len(words), spec.width)
        states = []
        for drive in drives.unbind():
            scores = torch.addmm(drive, state, w["recurrent"])
            if spec.model == "rnn":
                state = scores.tanh()
            else:
                write, forget, candidate, output = scores.chunk(4, 1)
                memory = forget.sigmoid() * memory + write.sigmoid() * candidate.tanh()
                state = output.sigmoid() * memory.tanh()
            states.append(state)
        endings = torch.stack(states[spec.shortest - 1 :])
        return endings[last + 1 - spec.shortest, torch.arange(len(words))]

    return read, []


def fused_cells(spec, w):
    layer = (nn.RNN if spec.model == "rnn" else nn.LSTM)(spec.embedding, spec.width)
    with torch.no_grad():
        layer.weight_ih_l0.copy_(w.pop("entry").T)
        layer.weight_hh_l0.copy_(w.pop("recurrent").T)
        layer.bias_ih_l0.copy_(w.pop("bias"))
        layer.bias_hh_l0.zero_().requires_grad_(False)

    def read(words, last):
        states, _ = layer(functional.embedding(words.T, w["embedding"]))
        return states[last, torch.arange(len(words))]

    return read, [layer.weight_ih_l0, layer.weight_hh_l0, layer.bias_ih_l0]


def placer(spec, w):
    """The function from a batch to its last words, all its words, and where its padding is."""
    places, column = torch.arange(spec.gap), torch.arange(spec.embedding)
    angles = places[:, None] * 1000.0 ** (-(column // 2 * 2) / spec.embedding)
    codes = torch.where(column % 2 == 1, angles.cos(), angles.sin())

    def place(words, last):
        asker = functional.embedding(words.gather(1, last[:, None]), w["embedding"])
        placed = functional.embedding(words, w["embedding"]) + codes
        return asker + codes[last, None], placed, places > last[:, None]

    return place


def written_head(spec, w):
    """One query for each sentence, with the weights applied once a sentence, as ours are."""
    place = placer(spec, w)

    def read(words, last):
        asker, placed, padding = place(words, last)
        query = (asker @ w["query"] + w["query_bias"]) / math.sqrt(spec.embedding)
        scores = (query @ w["key"].T @ placed.mT).masked_fill(padding[:, None], -math.inf)
        value = scores.softmax(-1) @ placed @ w["value"] + w["value_bias"]
        return (value @ w["out"] + w["out_bias"])[:, 0]

    return read, []


def fused_head(spec, w):
    place, layer = placer(spec, w), nn.MultiheadAttention(spec.embedding, 1, batch_first=True)
    with torch.no_grad():
        layer.in_proj_weight.copy_(torch.cat([w.pop(k).T for k in ("query", "key", "value")]))
        layer.out_proj.weight.copy_(w.pop("out").T)
    for name in ("query_bias", "value_bias", "out_bias"):  # they start at zero on both sides
        del w[name]

    def read(words, last):
        asker, placed, padding = place(words, last)
        return layer(asker, placed, placed, padding, need_weights=False)[0][:, 0]

    return read, list(layer.parameters())


def torch_stepper(spec, problem, reader):
    arrays = problem.packing.unpack(problem.start)
    w = {name: torch.tensor(array, requires_grad=True) for name, array in arrays.items()}
    read, own = reader(spec, w)
    optimizer = torch.optim.Adam([*w.values(), *own], RATE, fused=True)
    steps, (sentences, _) = itertools.count(), sentences_of(spec, seed=0)

    def step():
        batch = sentences.take(problem.batches.at(next(steps)))
        words, lengths, verbs = map(torch.from_numpy, batch)
        scores = torch.addmm(w["verb_bias"], read(words, lengths - 1), w["verb"])
        loss = functional.cross_entropy(scores, verbs)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def milliseconds(steppers, rounds=9, seconds=0.05):
    """The best round of each. They take turns, so that a busy moment is shared."""
    best = [math.inf] * len(steppers)
    for _, (k, step) in itertools.product(range(rounds), enumerate(steppers)):
        start, steps = time.process_time(), 0
        while (spent := time.process_time() - start) < seconds:
            step()
            steps += 1
        best[k] = min(best[k], 1000 * spent / steps)
    return best


def beside_pytorch():
    print("| Model | Length | Ours, ms | PyTorch, written out | Ratio | `torch.nn` | Ratio |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    for model, length in itertools.product(MODELS, (10, 40, 300)):
        run = ours(model, length)
        readers = (written_head, fused_head) if model == "attention" else (looped, fused_cells)
        peers = [torch_stepper(Sequence(model, length), run.problem, reader) for reader in readers]
        for _ in range(3):
            if not all(math.isclose(peer(), run.state.loss, rel_tol=1e-7) for peer in peers):
                raise SystemExit(f"{model} at length {length}: the losses differ")
            run.step()
        own, loop, fused = milliseconds([run.step, *peers])
        others = " | ".join(f"{peer:.2f} | {peer / own:.1f}×" for peer in (loop, fused))
        print(f"| {model} | {length} | {own:.2f} | {others} |", flush=True)


def by_length():
    print("\n| Model | Length | Build, ms | Step, ms | µs a word | Peak memory, MB | kB a word |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    for model, length in itertools.product(MODELS, (10, 40, 300, 1000)):
        start = time.process_time()
        run = ours(model, length)
        build = 1000 * (time.process_time() - start)
        (step,) = milliseconds([run.step], rounds=5)
        tracemalloc.start()
        with ThreadPoolExecutor(1) as fresh:  # a new thread has no memory planned yet
            fresh.submit(run.step).result()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(
            f"| {model} | {length} | {build:.0f} | {step:.2f} | {1000 * step / length:.1f} "
            f"| {peak / 1e6:.1f} | {peak / 1e3 / length:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float64)
    beside_pytorch()
    by_length()
