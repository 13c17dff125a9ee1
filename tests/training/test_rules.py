"""Typed update rules: their numbers, their refusals, and what is said of them."""

import numpy as np
import pytest

from backprop_tui import Formula, InputError
from backprop_tui.playground.commands import perform
from backprop_tui.playground.notes import present_notes
from backprop_tui.playground.state import Playground
from backprop_tui.playground.tuning import marks, starting_rule
from backprop_tui.playground.walking import present_walk
from backprop_tui.scenario.files import from_toml, to_toml
from backprop_tui.training.optimizers import OPTIMIZERS, Settings
from backprop_tui.training.rates import ghost
from tests.cli.calling import answer, call, kinds
from tests.playground.playing import played
from tests.training.making import BOWL, ran

RULES = [name for name, row in OPTIMIZERS.items() if not row.searches]
LION = "w = w - lr*sign(0.9*m + 0.1*g); m = 0.99*m + 0.01*g"


def bowl(size):
    start, bends = np.linspace(-2, 3, size), np.arange(1.0, size + 1) / size
    loss = " + ".join(f"{bend / 2}*w{k}^2" for k, bend in enumerate(bends))
    return (loss, {f"w{k}": w for k, w in enumerate(start)}), start, bends


@pytest.mark.parametrize("source", ["rosenbrock", "xor"])
@pytest.mark.parametrize("ending", ["", "; w = 1*w"], ids=["as it is", "edited"])
@pytest.mark.parametrize("name", RULES)
def test_a_typed_copy_gives_the_built_in_numbers(name, ending, source):
    setup = f"optimizer {name}", "lr 0.0007", "set optimizer.clip=50"
    built_in, typed = played(source, *setup, "step 25"), played(source, *setup)
    perform(typed, f"rule {starting_rule(typed.run.settings)}{ending}")
    perform(typed, "step 25")
    assert typed.run.settings.name == "rule"
    assert list(typed.run.state.weights) == list(built_in.run.state.weights)


def lion(w, g, m, t):
    return w - 0.03 * np.sign(0.9 * m + 0.1 * g), 0.99 * m + 0.01 * g


BY_HAND = {
    LION: lion,
    "w = clip(w - lr*g, -1, 0.5)": lambda w, g, m, t: (np.clip(w - 0.03 * g, -1, 0.5), m),
    "w -= lr*g/norm(g)": lambda w, g, m, t: (w - 0.03 * g / np.linalg.norm(g), m),
    "w -= lr*(g + m); m = max(abs(g))": lambda w, g, m, t: (w - 0.03 * (g + m), abs(g).max()),
    "w -= lr*(g - dw/2)  # optimism\ndw = g": lambda w, g, m, t: (w - 0.03 * (g - m / 2), g),
    "w -= lr*(g + q)/(1 + q)": lambda w, g, m, t: (w - 0.03 * g, m),
    "w -= lr*m + q*norm(g); m = g": lambda w, g, m, t: (w - 0.03 * m, g),
    "w -= g/(9 + e); e = t": lambda w, g, m, t: (w - g / (9 + m), t),
    "w -= lr*pi*up; up = g > 0": lambda w, g, m, t: (w - 0.03 * np.pi * m, 1.0 * (g > 0)),
    "was = w; w += 0.5*(w - old)*(t > 1) - lr*g; old = was": lambda w, g, m, t: (
        w + 0.5 * (w - m) * (t > 1) - 0.03 * g, w,
    ),
}  # fmt: skip


@pytest.mark.parametrize("size", [1, 3, 70])
@pytest.mark.parametrize("rule", BY_HAND)
def test_a_rule_means_what_numpy_means(rule, size):
    problem, w, bends = bowl(size)
    run, m = ran(problem, 9, name="rule", rule=rule, lr=0.03, weight_decay=0.2), 0.0
    for t in range(1, 10):
        w, m = BY_HAND[rule](w, bends * w + 0.2 * w, m, t)
    assert list(run.state.weights) == pytest.approx(list(w), rel=1e-12)


@pytest.mark.parametrize("source", ["rosenbrock", "layer"])
@pytest.mark.parametrize("rule", BY_HAND)
def test_it_is_walked_previewed_rewound_and_saved(rule, source):
    playground = played(source, "step 2", "set optimizer.clip=2", f"rule {rule}", "step 3")
    run, update = playground.run, present_walk(playground)[len(present_walk(playground)) - 1]
    reopened, ahead = Playground(from_toml(to_toml(playground.snapshot()))), ghost(run, 2)
    for each in (playground, reopened):
        perform(each, "step")
    place = run.problem.packing.place
    for row in update.sheet.rows:
        assert row[-1] == pytest.approx(run.state.weights[place(row[0])], rel=1e-12)
    assert list(ahead[0]) == list(run.state.weights) == list(reopened.run.state.weights)
    there = list(run.state.weights)
    for line in ("back 6", "step 6"):
        perform(reopened, line)
    assert list(reopened.run.state.weights) == there


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("", "is empty"), ("# nothing", "is empty"), ("w - lr*g", "never sets w"),
        ("w = w", "never sets w"), ("w = w - eta*g", "1:9: eta .* Did you mean lr"),
        ("w = w - lr*m", "m is never assigned"), ("w = w - lr*(g", "never closed"),
        ("w -= lr*g/v", "v is never assigned"), ("w -= LR*g + g", "Did you mean lr"),
        ("speed = 0.9*sped + g; w -= lr*speed", "Did you mean speed"),
        ("w = w -", "1:"), ("w -= lr*g[0]", "alike"), ("w -= sum(outer(g, g))", "alike"),
        ("w -= g*ones(2)", "alike"), ("w -= g + randn()", "no random"),
        ("w -= param(1)*g", "no parameters"), ("t += 1; w -= g/t", "counted for you"),
        ("clip += g; w -= clip", "is a setting"), ("w -= " + "g + " * 999 + "g", "2,000"),
        ("for k in range(999): w -= g", "300 nodes"), ("w = __import__('os')", "1:"),
    ],
)  # fmt: skip
def test_a_bad_rule_is_refused_and_changes_nothing(rule, words):
    playground = played("bowl", "step 2")
    before = playground.run.settings
    with pytest.raises(InputError, match=words):
        perform(playground, f"rule {rule}")
    assert playground.run.settings == before


@pytest.mark.parametrize("source", ["bowl", "xor", "rnn"])
def test_a_memory_that_is_never_assigned_stays_0_and_is_named(source):
    plain = played(source, "optimizer sgd", "step 3")
    typed = played(source, "rule v = 0.9*u + g; w -= lr*v", "step 3")
    assert list(typed.run.state.weights) == list(plain.run.state.weights)
    assert any("never assigns u, so it stays 0" in note.text for note in present_notes(typed))


def test_another_rule_starts_with_a_fresh_memory():
    playground = played("bowl", f"rule {LION}", "step 3", "lr 0.5")
    assert any(playground.run.memory[0])
    perform(playground, f"rule {LION.replace('0.99', '0.98')}")
    assert not any(playground.run.memory[0])


def test_a_rule_outlasts_a_change_of_optimizer():
    playground = played("bowl", f"rule {LION}", "optimizer sgd", "step")
    reopened = Playground(from_toml(to_toml(playground.snapshot())))
    assert reopened.run.settings.name == "sgd"
    perform(reopened, "optimizer rule")
    assert reopened.run.settings.optimizer.rule == LION
    perform(reopened, "set optimizer.rule=")
    assert reopened.run.settings == Settings(lr=0.9)


def test_a_scenario_and_python_take_a_rule():
    text = "loss = 'x^2'\n[parameters]\nx = 1\n[optimizer]\nlr = 0.25\nrule = 'w -= lr*sign(g)'"
    assert played(from_toml(text), "step 3").run.state.weights == (0.25,)
    descent = Formula("x^2").descent({"x": 1}, rule="w -= lr*sign(g)", lr=0.25)
    assert descent.run(3).parameters == {"x": 0.25}
    with pytest.raises(InputError, match=r"optimizer\.rule would have no effect"):
        from_toml(f"{text}\nname = 'adam'")


def test_a_rule_that_never_reads_the_rate_has_none():
    assert answer("run bowl --rule 'w -= g/2'")["lr"] is None
    assert "never reads lr" in call("run bowl --rule 'w -= g/2' --lr 1").stderr


def test_the_default_rate_suits_the_rule():
    rates = [Settings("rule", rule=rule).rate for rule in (LION, "w -= lr*g", "w -= lr*g/norm(g)")]
    assert rates == [0.01, 0.1, 0.01]


def test_plain_descents_marks_are_not_given_for_a_rule():
    assert marks(played("bowl", "rule w -= 100*lr*g"))[:2] == (None, None)


@pytest.mark.parametrize(
    ("rule", "lr", "steps", "noted"),
    [
        ("w = w + lr*g", 0.1, 5, {"uphill"}),
        ("w = clip(w - lr*g, 1, 5)", 0.5, 60, {"at-rest"}),
        ("w = clip(w - lr*g, 1, 5)", 0.001, 60, set()),  # slow, but the minimum is out of bounds
        ("w = clip(w - lr*g, 9, 20)", 0.1, 1, set()),
        ("w = w - lr*(g + w - 9)", 0.1, 900, {"at-rest"}),
        ("w = w - lr*g", 0.0001, 60, {"crawling"}),
        ("w = w - lr*g", 2.1, 12, {"overshoot"}),
        ("w = w - lr*sign(g)", 0.3, 60, {"zigzag"}),
        ("w = w - lr*g/2", 1, 200, {"converged"}),
        ("w = w - lr*sqrt(g)", 1, 3, {"not-finite"}),
    ],
)
def test_diagnoses(rule, lr, steps, noted):
    result = answer(["run", "bowl", f"--rule={rule}", f"--lr={lr}", f"--steps={steps}"])
    assert kinds(result) - {"input", "uphill" * (steps == 1)} == noted
    assert (result["status"] == "converged") == ("converged" in noted)


def test_the_update_act_tells_uphill_from_too_far():
    for rule, words in (("w += g", "It goes uphill"), ("w -= 9g", "It overshoots")):
        walk = present_walk(played(BOWL, f"rule {rule}"))
        assert walk[len(walk) - 1].reason.startswith(words)
