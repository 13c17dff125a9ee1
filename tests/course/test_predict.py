import contextlib
import re
from collections import Counter

import numpy as np
import pytest

from backprop_tui.course.practice import ARRAYS, HARDEST, UNAIDED, exercise
from backprop_tui.course.predict import Predictor
from backprop_tui.errors import InputError
from backprop_tui.language.parse import parse
from backprop_tui.playground.commands import COMMANDS, perform
from backprop_tui.playground.facts import fact, measure
from backprop_tui.playground.state import Playground
from backprop_tui.playground.walking import present_step
from backprop_tui.scenario.format import Scenario
from backprop_tui.scenario.library import load
from backprop_tui.views.course import question_words
from backprop_tui.views.palette import Palette
from backprop_tui.views.screen import Trim, draw_screen


def at_the_inner_product():
    """L = 3·(x·y) + x at x = 2, y = 7: upstream 3 and local 7, while x holds 1 already."""
    scenario = Scenario(loss="a = x*y; L = 3*a + x", parameters={"x": 2, "y": 7})
    predictor = Predictor(Playground(scenario))
    for truth in (1, 1, 3):
        assert predictor.answer(truth) == "right"
        predictor.go_on()
    return predictor


@pytest.mark.parametrize(
    ("guess", "kind"),
    [(3, "forgot-local"), (7, "forgot-upstream"), (-21, "sign"), (10, "added"), (5, "other")],
)
def test_a_wrong_contribution_is_known_by_its_kind(guess, kind):
    predictor = at_the_inner_product()
    assert predictor.answer(guess) == kind and predictor.open


def test_a_second_use_must_be_added():
    predictor = at_the_inner_product()
    assert [predictor.answer(x) for x in (21, 21, 1, 22)] == [
        "right",
        "overwrote",
        "ignored",
        "right",
    ]
    assert not predictor.open and predictor.mistakes == 1


def test_nothing_on_screen_gives_the_answer_away():
    scenario = Scenario(loss="L = sin(a*b)", parameters={"a": 1.37, "b": 0.59})
    predictor = Predictor(Playground(scenario))
    while not predictor.finished:
        prompt = question_words(predictor)[:4]  # all but the choices
        frame = draw_screen(predictor.playground, 200, 50, Palette(), Trim(words=prompt))
        hidden = [predictor.flow.carry(k) for k in range(predictor.edge, predictor.edges)]
        assert not [c for c in hidden if f"{c.contribution:.3f}" in str(frame.canvas)]
        predictor.answer(predictor.truth)
        predictor.go_on()
    assert "0.408" in str(draw_screen(predictor.playground, 200, 50, Palette(), Trim()).canvas)


@pytest.mark.parametrize("level", range(1, ARRAYS))
def test_practice_has_easy_numbers_and_one_right_choice(level):
    for seed in range(12):
        scenario = exercise(seed, level, {})
        assert scenario == exercise(seed, level, {})
        predictor = Predictor(Playground(scenario))
        while not predictor.finished:
            truth, choices = predictor.truth, predictor.question.choices
            assert truth * 256 == pytest.approx(round(truth * 256)) and abs(truth) <= 200
            assert len(set(choices)) == 4 and choices.count(truth) == 1
            assert predictor.answer(truth) == "right"
            if not predictor.open:
                predictor.go_on()


def test_practice_grows_and_leans_toward_the_shaky_rule():
    def rules(level, shaky):
        graphs = [parse(exercise(seed, level, shaky).loss) for seed in range(40)]
        return Counter(node.op for graph in graphs for node in graph.nodes)

    assert rules(ARRAYS - 1, {}).total() > 1.5 * rules(1, {}).total()
    assert rules(5, {"tanh": 4})["tanh"] > 2 * rules(5, {})["tanh"]


def test_practice_offers_four_different_choices_and_no_run_of_zeros():
    for seed in range(48):
        shaky = {"tanh": 6, "max": 6} if seed % 3 == 0 else {}
        predictor = Predictor(Playground(exercise(seed, seed % 8 + 1, shaky)))
        while not predictor.finished:
            if not predictor.open:
                predictor.go_on()
                continue
            assert len({f"{choice:.3g}" for choice in predictor.question.choices}) == 4
            assert predictor.flow.carry(predictor.edge).upstream != 0
            for key, choice in enumerate(predictor.question.choices, 1):
                assert choice == key or choice not in (1, 2, 3, 4)
            predictor.answer(predictor.truth)


@pytest.mark.parametrize("name", ["xor", "rnn", "layer"])
def test_no_command_takes_the_walk_from_under_a_question(name):
    playground = Playground(load(name))
    Predictor(playground)
    asked = present_step(playground).headline
    for command in COMMANDS:
        for rest in ("", "1", "1 1", "next", "layers", "unrolled", "cats near", "all"):
            with contextlib.suppress(InputError):
                perform(playground, f"{command} {rest}")
            assert present_step(playground).headline == asked, (command, rest)


def product(label, playground):
    """What a label such as `Xᵀ @ ∂Z` comes to, by NumPy alone; None if the shapes do not fit."""
    code = label.replace("∂", "grad_").replace("ᵀ", ".T").replace("×", "*")
    names = {name: fact(playground, name) for name in re.findall(r"grad_\w|\b[WXx]\b", code)}
    with contextlib.suppress(ValueError):
        return eval(code, {"outer": np.outer}, names)


@pytest.mark.parametrize("level", range(ARRAYS, UNAIDED))
def test_arrays_are_asked_by_shape_product_and_entry_and_one_choice_is_right(level):
    for seed in range(8):
        playground = Playground(exercise(seed, level, {}))
        predictor, rules = Predictor(playground), []
        while not predictor.finished:
            if not predictor.open:
                predictor.go_on()
                continue
            question, target = predictor.question, predictor.flow.carry(predictor.edge).target
            rules.append(question.rule)
            if question.rule == "products":
                true = fact(playground, f"numeric_{target}")
                made = (product(label, playground) for label in question.labels)
                fits = [np.shape(x) == true.shape and np.allclose(x, true, atol=1e-5) for x in made]
                assert fits == [k == question.truth for k in range(len(fits))] and len(fits) > 2
            if question.rule == "shapes":
                sizes = tuple(map(int, re.findall(r"\d", question.label(question.truth))))
                assert sizes == fact(playground, target).shape
            if question.labels:
                screen = draw_screen(playground, 120, 40, Palette(), Trim(words=["?"]))
                assert "ᵀ" not in str(screen.canvas) and "outer" not in str(screen.canvas)
                wrong = next(x for x in question.choices if x != question.truth)
                assert predictor.answer(wrong) == question.rule
            assert predictor.answer(predictor.truth) == "right"
        assert "shapes products matmul" in " ".join(rules)


@pytest.mark.parametrize("level", range(UNAIDED, HARDEST + 1))
def test_the_top_levels_ask_for_whole_gradients_and_show_none(level):
    for seed in range(5):
        playground = Playground(exercise(seed, level, {}))
        predictor = Predictor(playground, whole=True)
        for _ in playground.problem.names:
            question = predictor.question
            screen = draw_screen(
                playground, 120, 40, Palette(), Trim(words=question_words(predictor))
            )
            assert not question.choices
            assert not re.search(r"∂\w* *[-+]?[\d.]|upstream", str(screen.canvas))
            nudged = measure(playground, f"numeric_{question.about}")
            if abs(nudged) > 1e-6:
                assert predictor.answer(-nudged) == "sign"
            assert predictor.answer(round(nudged, 4)) == "right"
            predictor.go_on()
        assert predictor.finished


def test_a_parameter_that_the_loss_does_not_use_is_asked_for_too():
    scenario = Scenario(loss="z = 3*w; L = z^2", parameters={"z": 5, "w": 1})
    predictor = Predictor(Playground(scenario), whole=True)
    assert predictor.truth == 0 and "does not use" in predictor.question.hint
