import random

import pytest

from backprop_tui.course.lesson import find, read_course
from backprop_tui.course.mistakes.answers import recognized
from backprop_tui.course.tutor import Tutor
from backprop_tui.playground.commands import perform
from backprop_tui.playground.facts import measure
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.format import Scenario
from tests.course.typical_slips import SLIPS

LESSONS = read_course()


def opened(name, title):
    lesson = find(LESSONS, name)
    return Tutor(lesson, [page.title for page in lesson.pages].index(title))


def kind_of(playground, formula, guess):
    truth = measure(playground, formula)
    found = recognized(playground, formula, guess, lambda x: abs(x - truth) < 1e-9)
    return set(found.kind.split(" or ") if found else ())


@pytest.mark.parametrize(("name", "title", "wrong", "kinds"), SLIPS)
def test_the_engine_alone_names_a_typical_slip(name, title, wrong, kinds):
    tutor = opened(name, title)
    guess = float(f"{measure(tutor.playground, wrong):.3g}")
    assert kind_of(tutor.playground, str(tutor.page.answer), guess) & kinds


@pytest.mark.parametrize("seed", range(5))
def test_each_planted_slip_is_named_at_any_point_and_a_stray_number_is_not(seed):
    chance = random.Random(seed)
    w, x, b, y = (chance.uniform(1.1, 2.9) * sign for sign in (1, 1, -1, -1))
    program = "z = w*x + b; e = z - y; L = e^2 + 3*w"
    playground = Playground(Scenario(loss=program, parameters={"w": w, "b": b, "x": x, "y": y}))
    e, lr = w * x + b - y, playground.run.rate
    slope = 2 * e * x + 3
    planted = {
        "uphill": w + lr * slope, "no-rate": w - slope, "missing-branch": w - lr * 2 * e * x,
        "exponent": w - lr * (e * x + 3), "forgot-local": w - lr * (2 * e + 3),
    }  # fmt: skip
    for kind, guess in planted.items():
        assert kind_of(playground, "w - lr*grad_w", guess) == {kind}
    strays = [kind_of(playground, "grad_w", chance.uniform(-2, 2) * slope) for _ in range(30)]
    assert sum(map(bool, strays)) <= 4


def test_slips_with_arrays():
    arrays = {"W": [[1, 2], [3, 5]], "b": [7, -4]}
    inputs = {"X": [[2, 11], [-3, 1], [4, 6]], "C": [[1, 13], [5, 2], [-2, 3]]}
    playground = Playground(
        Scenario(loss="Z = X @ W + b; L = sum(Z*C)", parameters=arrays, inputs=inputs)
    )
    assert kind_of(playground, "grad_W[0,1]", 2 * 13) == {"one-use"}
    assert kind_of(playground, "grad_W[0,1]", 11 * 1 + 1 * 5 + 6 * -2) == {"transposed"}
    assert kind_of(playground, "grad_b[1]", (13 + 2 + 3) / 3) == {"averaged"}
    assert kind_of(playground, "Z[0,0]", 2 * 1 + 11 * 3) == {"no-term"}
    assert kind_of(playground, "Z[0,0]", 2 * 1 + 11 * 2 + 7) == {"transposed"}


def test_a_slip_is_judged_on_the_page_as_it_opened():
    tutor = opened("steps", "The rule for a step")
    uphill = measure(tutor.playground, "w + lr*grad_w")
    tutor.playground.locked = frozenset()
    perform(tutor.playground, "step 3")
    assert not tutor.answer(uphill) and "uphill" in tutor.reply.lower()
