"""The walk tells a convolution and a pooling by sums that give the engine's own numbers."""

import random

import numpy as np
import pytest

from backprop_tui.explain.entries.sums import taken
from backprop_tui.playground.commands import perform
from backprop_tui.playground.walking import present_step, present_walk
from tests.playground.playing import played

X = [[[1, 2, 0], [3, 1, 2], [0, 4, 9]]]
K = [[[[1, 0], [2, -1]]]]


def told(playground):
    return " ".join(present_step(playground).reason.split())


def test_one_window_and_one_shared_weight_by_hand():
    program = "s = conv2d(x, K, c); L = sum(s^2)/2", {"x": X, "K": K, "c": [0.5]}
    playground = played(program, "act forward", "next", "entry 0,1,1")
    assert told(playground).startswith("s[0,1,1] = 1×1 + 2×0 + 4×2 + 9×(-1) + 0.5 = 0.5.")
    steps = {s.carry.target: k for k, s in enumerate(present_walk(playground)) if s.carry}
    playground.position = steps["K"]
    perform(playground, "entry 0,0,1,1")
    assert "6.5×1 + 2.5×2 + (-0.5)×4 + 0.5×9 = 14." in told(playground)
    assert "in 4 windows, and uses add" in told(playground)
    playground.position = steps["x"]
    perform(playground, "entry 0,0,1")
    assert "6.5×0 + 2.5×1 = 2.5. x[0,0,1] lies in 2 windows" in told(playground)


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("0,0", "not the largest"),
        ("0,1", "2 entries tie"),
        ("1,3", "gets all"),
        ("0,4", "No window"),
    ],
)
def test_pooling_says_why_an_entry_gets_what_it_does(entry, words):
    program = "L = sum(max_pool2d(x, 2))", {"x": [[1, 5, 0, 2, 9], [5, 3, 1, 7, 9]]}
    assert words in told(played(program, "act backward", "next", f"entry {entry}"))


def random_layer(rng):
    """Small whole numbers, so that windows tie."""
    lead, channels = rng.choice([(), (1,), (2,)]), rng.randint(1, 2)
    window, stride = [(rng.randint(1, 3), rng.randint(1, 3)) for _ in range(2)]
    padding, numbers = (
        tuple(rng.randint(0, n // 2) for n in window),
        np.random.default_rng(rng.randrange(99)),
    )
    point = {"x": numbers.integers(-3, 4, (*lead, channels, rng.randint(3, 5), 4))}
    call = rng.choice(
        ["conv2d(x, K, c,", "conv2d(x, K,", f"max_pool2d(x, {window},", f"avg_pool2d(x, {window},"]
    )
    if "K" in call:
        point["K"] = numbers.integers(-2, 3, (units := rng.randint(1, 2), channels, *window))
        point |= {"c": numbers.integers(-2, 3, units)} if "K, c" in call else {}
    text = f"s = {call} stride={stride}, padding={padding}); L = sum(sin(s))"
    return text, {name: x.tolist() for name, x in point.items()}


@pytest.mark.parametrize("seed", range(40))
def test_the_arithmetic_of_any_window_is_the_engines(seed):
    rng = random.Random(seed)
    walk, checked = present_walk(played(random_layer(rng))), 0
    for position, step in enumerate(walk):
        if not step.entry or not (step.headline.startswith(("s = ", "s→"))):
            continue
        assert "through" not in step.entry.rule
        for entry in rng.choices(list(np.ndindex(np.shape(step.entry.result.values))), k=6):
            found = walk.step(position, entry).entry
            text = found.arithmetic(lambda x: repr(float(x)), 99).replace("×", "*")
            assert eval(text, {"max": lambda *x: max(x)}) == pytest.approx(found.value, abs=1e-12)
            if len(found.parts) == 2 and found.parts[1].sign == "×" and step.carry:
                assert np.dot(*map(taken, found.parts)) == pytest.approx(found.value, abs=1e-12)
            checked += 1
    assert checked >= 12


def test_opening_a_filter_walks_to_its_best_window():
    playground = played("convolution", "set data.size=40", "select 2 3", "open")
    found = present_step(playground).entry
    assert present_step(playground).headline.startswith("s₂ = conv2d(pooled1, K2, c2)")
    assert found.position[:2] == (0, 2) and found.value == found.result.values[0, 2].max()
