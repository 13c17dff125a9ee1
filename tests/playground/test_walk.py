import math
import random
import textwrap
from itertools import groupby

import pytest

from backprop_tui.explain.checking import Entry
from backprop_tui.explain.steps import ACTS, HEADLINE_WIDTH
from backprop_tui.playground.commands import perform
from backprop_tui.playground.notes import present_notes
from backprop_tui.playground.walking import present_step, present_walk
from backprop_tui.training.optimizers import OPTIMIZERS
from tests.formulas import random_formula
from tests.playground.playing import FORMULA_FILES, played


def carries(playground):
    return [step.carry for step in present_walk(playground) if step.carry]


def told(playground):
    return " ".join(step.text for step in present_walk(playground))


def test_two_units():
    playground = played("two-units")
    assert tuple(act for act, _ in groupby(present_walk(playground).acts)) == ACTS
    edges = carries(playground)
    assert len(edges) == 19
    h1, h2 = math.tanh(0.7), math.tanh(-1.5)
    blame = 2 * (1.1 * h1 + 0.7 * h2 - 0.5)
    first, second = blame * 1.1 * (1 - h1**2), blame * 0.7 * (1 - h2**2)
    to_x = [edge.total for edge in edges if edge.target == "x"]
    assert to_x == pytest.approx([-1.2 * second, -1.2 * second + 0.8 * first])
    assert [e.total for e in edges if e.target == "w1"] == pytest.approx([1.5 * first])
    assert "h2 is nearly saturated" in told(playground)
    assert "z1 = m1 + b1 = 1.20 + (-0.500) = 0.700" in told(playground)
    assert "h1 is" not in told(playground)
    assert "Branches add: 0.142 + (-0.524) = -0.381" in told(playground)


def test_stepping_both_ways_across_update():
    playground = played("chain", "optimizer adam", "act update")
    before = present_step(playground)
    perform(playground, "next")
    assert (playground.run.state.step, playground.position) == (1, 0)
    assert playground.run.state.weights == pytest.approx([row[-1] for row in before.sheet.rows])
    assert playground.run.state.weights == pytest.approx((0.6, 0.7))
    perform(playground, "previous")
    assert (playground.run.state.step, present_step(playground)) == (0, before)


def test_the_walk_follows_one_row_and_then_averages():
    playground = played("miles", "row 4")
    assert carries(playground)[-2].total == pytest.approx(2 * (0.5 * 5 - 8.05) * 5)
    assert "this row's loss" in told(playground)
    assert "descent will" not in told(playground)
    columns = playground.scenario.data.columns
    slopes = [2 * (0.5 * m - k) * m for m, k in zip(columns["miles"], columns["km"], strict=True)]
    rows = present_walk(playground)[present_walk(playground).start_of("update")].sheet.rows
    assert [row[2] for row in rows[:4]] == pytest.approx(slopes[:4])
    assert rows[-1][2] == pytest.approx(sum(slopes) / 8)


@pytest.mark.parametrize("seed", range(40))
def test_both_walks_agree_with_the_generated_function_and_with_nudging(seed):
    loss, point = random_formula(random.Random(seed), 12)
    playground = played((loss, point))
    generated = dict(zip(point, playground.run.state.gradient, strict=True))
    totals = dict.fromkeys(point, 0) | {e.target: e.total for e in carries(playground)}
    assert {name: totals[name] for name in point} == pytest.approx(generated)
    for edge in carries(playground):
        assert edge.contribution in (0, edge.upstream * edge.local)
    if not any(note.kind == "corner" for note in present_notes(playground)):
        nudged = {name: present_walk(playground).check.difference(Entry(name)) for name in point}
        assert nudged == pytest.approx(generated, rel=1e-4, abs=1e-6)
    perform(playground, "mode forward")
    walk = present_walk(playground)
    assert walk.acts.count("seed") == len(point)
    pushed = {name: walk.flow(Entry(name)).numbers.derivative(walk.graph.output) for name in point}
    assert pushed == pytest.approx(generated)


@pytest.mark.parametrize(
    ("loss", "x", "words"),
    [
        ("relu(x)", 0, "because the point is on a corner"),
        ("sqrt(x)", 0, "no finite gradient"),
        ("x if x > -1 else log(x)", -0.5, "but the loss will be one"),
        ("sin(1e7*x)", 1, "bends too sharply"),
        ("1e300*x^2", 1, "That step diverges"),
    ],
)
def test_trouble_is_told_as_it_is(loss, x, words):
    assert words in told(played((loss, {"x": x}), "lr 0.1"))


def assert_fits(playground):
    for step in present_walk(playground):
        assert len(step.headline) <= HEADLINE_WIDTH, step
        assert 1 <= len(textwrap.wrap(step.reason, 78)) <= 2, step


@pytest.mark.parametrize("mode", ["reverse", "forward"])
def test_every_step_fits_80_columns(mode):
    sources = [*map(str, FORMULA_FILES)]
    for seed in range(40):
        loss, point = random_formula(random.Random(seed), 10, wild=True)
        long = "a_rather_long_name_for_a_weight" if seed % 2 else "w1"
        sources.append((loss.replace("w1", long), {k.replace("w1", long): point[k] for k in point}))
    for source in sources:
        assert_fits(played(source, f"mode {mode}"))


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize("extras", ["lr=0.1", "lr=9 optimizer.clip=1 optimizer.weight_decay=0.1"])
def test_every_update_fits_and_ends_in_the_new_weight(name, extras):
    playground = played("bowl", f"optimizer {name}", f"set optimizer.{extras}", "step 2")
    assert_fits(playground)
    update = present_walk(playground)[len(present_walk(playground)) - 1]
    assert "w = w" in update.reason
    perform(playground, "step")
    new = [row[-1] for row in update.sheet.rows[-2:]]
    assert playground.run.state.weights == pytest.approx(new)
