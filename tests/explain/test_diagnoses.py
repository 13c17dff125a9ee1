import random

import numpy as np
import pytest

from backprop_tui.data.spec import Data
from backprop_tui.explain.diagnoses import KINDS, diagnose
from backprop_tui.playground.commands import perform
from backprop_tui.playground.trials import notes_with_cure
from backprop_tui.scenario.files import from_tables
from backprop_tui.scenario.format import Scenario
from backprop_tui.training.landscape import Window
from backprop_tui.training.marks import rate_marks
from backprop_tui.training.optimizers import OPTIMIZERS, Settings
from backprop_tui.training.run import Run
from tests.formulas import random_formula
from tests.playground.playing import played
from tests.training.making import BOWL, ROSENBROCK, Opaque, formula, line, ran

WELLS = "x^4 - 2*x^2 + 0.5*x"
SIGNS = {"x": np.array([1.0, 2.0, 3.0]), "y": np.array([1.0, 2.0, 2.0])}

APART = {"x": np.array([-2.0, -1.0, 1.0, 3.0]), "y": np.array([0.0, 0.0, 1.0, 1.0])}
ORIGIN = {"w": 0, "b": 0}
LOG_LOSS = "z = w*x + b; p = sigmoid(z); -y*log(p) - (1 - y)*log(1 - p)"

# (kinds, words that the first note holds with its cure, problem, steps, settings)
CASES = [
    ("uphill", "with the gradient", BOWL, 5, {"name": "rule", "rule": "w += lr*g"}),
    ("unassigned", "assigns u", BOWL, 0, {"name": "rule", "rule": "w -= lr*(g + u)"}),
    ("at-rest", "loss of 0.640", BOWL, 9, {"name": "rule", "rule": "w = max(w - g, 1)"}),
    ("divergence", "rate to 1, and start again.", BOWL, 200, {"lr": 2.1}),
    ("divergence", "Lower the rate", BOWL, 200, {"name": "momentum", "lr": 4.0}),
    ("divergence", "no bottom", ("-x^2", {"x": 1}), 200, {}),
    ("divergence", "Lower the rate", Opaque(), 200, {"lr": 3.0}),
    ("divergence not-finite", "step 2", ("log(x)", {"x": 1}), 9, {"lr": 0.5}),
    ("divergence not-finite", "only delays", ("log(x)", {"x": 1}), 9, {"lr": 3.0}),
    (
        "divergence not-finite",
        "only delays",
        ("sqrt(x)", {"x": 1}),
        99,
        {"name": "adam", "lr": 0.1},
    ),
    ("overshoot", "onto a plateau", ("1 - exp(-x^2)", {"x": 0.5}), 9, {"lr": 100.0}),
    ("plateau", "Switch to Adam", ("-exp(-x^2)", {"x": 4}), 20, {}),
    ("plateau", "Switch to Adam", ("100 - 100*exp(-x^2)", {"x": 3.2}), 100, {"lr": 0.01}),
    ("plateau", "Raise the rate", ("1 - exp(-x^2)", {"x": 3}), 20, {"name": "adam"}),
    ("plateau", "Start at x=0.", ("1 - exp(-x^2)", {"x": 7}), 20, {}),
    ("saddle", "Nudge the point.", ("x^2 + (y^2 - 1)^2", {"x": 1, "y": 0}), 50, {}),
    ("local-minimum", "less at x=-1.1", (f"1000 + {WELLS}", {"x": 1.5}), 100, {"lr": 0.05}),
    ("local-minimum", "x=-1.1", (f"({WELLS})/10000", {"x": 1.5}), 100, {"lr": 500.0}),
    ("dead-relu plateau", "-1.00", ("(v*relu(x) - 3)^2", {"x": -1, "v": -1}), 0, {}),
    ("not-finite", "sqrt(x)", ("sqrt(x)", {"x": 0}), 0, {}),
    ("overshoot", "8.11 to 8.50", BOWL, 1, {"lr": 2.1}),
    ("overshoot", "0.0200 to 0.0300. Lower", ("abs(x)", {"x": 1.03}), 22, {"lr": 0.05}),
    ("overshoot", "Lower", BOWL, 1, {"name": "adam", "lr": 20.0}),
    ("overshoot", "Lower", Opaque(), 30, {"lr": 2.1}),
    ("overshoot", "up from 32.5", Opaque(noise=0.1), 30, {"lr": 2.2}),
    ("zigzag", "90%", BOWL, 20, {"lr": 1.9}),
    ("zigzag", "100%", BOWL, 20, {"lr": 2.0}),
    ("zigzag", "Lower", Opaque(), 20, {"lr": 1.95}),
    ("crawling", "rate to 1.", BOWL, 20, {"lr": 0.001}),
    ("crawling", "Raise", BOWL, 20, {"name": "adam"}),
    ("crawling", "Switch to momentum", ROSENBROCK, 100, {"lr": 0.001}),
    ("crawling", "0.010 off", ("abs(x - 50)", {"x": 0}), 20, {"lr": 0.001}),
    ("crawling", "Raise", Opaque(), 60, {"lr": 1e-6}),
    ("crawling", "Raise", line(batch=4), 60, {"lr": 1e-6}),
    ("plateau", "Adam", ("1 - exp(-x^2)", {"x": 3}), 20, {}),
    ("plateau", "level", ("min(x^2, 2)", {"x": 3}), 0, {}),
    ("saddle", "not a minimum", ("x^2 - y^2", {"x": 1, "y": 0}), 100, {}),
    ("saddle", "not a minimum", ("x^3", {"x": 0}), 0, {}),
    ("saddle", "not a minimum", ("x*y*z", {"x": 0, "y": 0, "z": 0}), 0, {}),
    ("saddle", "down (-2)", ("x^2 - y^2", {"x": 1, "y": 1e-9}), 30, {}),
    ("maximum", "every side", ("cos(x)", {"x": 0}), 0, {}),
    ("maximum", "every side", ("1e15 + cos(x)", {"x": 0}), 0, {}),
    ("maximum", "Nudge", ("sin(x)", {"x": np.pi / 2}), 20, {}),
    ("maximum", "every side", ("-x^4", {"x": 0}), 0, {}),
    ("local-minimum", "-1.51 at x=-1.1. Start there.", (WELLS, {"x": 1.5}), 100, {"lr": 0.05}),
    ("no-minimum", "toward 0 as the size of x", ("exp(-x)", {"x": 0}), 20, {}),
    ("no-minimum", "toward 3 as", ("3 + 1/x + y^2", {"x": 1, "y": 1}), 100, {}),
    ("no-minimum", "toward 0", ("(sigmoid(x) - 1)^2 + y^2", {"x": 8, "y": 1}), 150, {}),
    ("no-minimum", "size of w", ("cross_entropy(w*x + b, y)", ORIGIN, APART), 50, {}),
    ("no-minimum", "size of w", ("cross_entropy(w*x + b, y)", ORIGIN, APART), 9, {"lr": 1e4}),
    ("converged", "-1.51", (WELLS, {"x": -1.5}), 100, {"lr": 0.05}),
    ("converged", "0", ("x^4", {"x": 0}), 0, {}),
    ("converged", "0", ("relu(1 - x)", {"x": 3}), 0, {}),
    ("converged", "2.00", ("max(x, 2)", {"x": 0}), 0, {}),
    ("converged", "2.00", ("abs(x - 1) + abs(x - 3)", {"x": 0.05}), 50, {}),
    ("converged", "Converged", Opaque(), 100, {"lr": 1.0}),
    ("converged corner", "Converged", ("abs(x)", {"x": 0}), 0, {}),
    ("saturation", "0.0013. Start at x=0.4.", ("(tanh(x) - 0.5)^2", {"x": 4}), 0, {}),
    ("dead-relu plateau", "Start at x=1.", ("(relu(x) - 1)^2", {"x": -1}), 0, {}),
    ("dead-relu plateau", "-1.00", ("(max(0, x) - 1)^2", {"x": -1}), 0, {}),
    ("dead-relu plateau", "-1.00", ("(max(x, 0) - 1)^2", {"x": -1}), 0, {}),
    ("dead-relu", "every row", ("(relu(w*x) + b - y)^2", {"w": -1, "b": 0}, SIGNS), 0, {}),
    ("undefined", "sqrt(-1)", ("x if sqrt(x) > 1 else x^2", {"x": -1}), 0, {}),
    ("no-minimum", "size of w", (LOG_LOSS, ORIGIN, APART), 500, {"lr": 0.5}),
    (
        "no-minimum",
        "size of w",
        (LOG_LOSS.replace("sigmoid(z)", "1/(1 + exp(-z))"), ORIGIN, APART),
        50,
        {},
    ),
    (
        "no-minimum",
        "size of w[0]",
        ("mean(cross_entropy(w[0]*x + w[1], y))", {"w": np.zeros(2)}, APART),
        50,
        {},
    ),
    (
        "saturation",
        "size 4.50",
        ("sum((tanh(x) - 0.5)^2)", {"x": np.array([4.0, 5.0])}),
        0,
        {},
    ),
    (
        "dead-relu plateau",
        "-1.00 or less in every entry",
        ("sum((relu(x) - 1)^2)", {"x": np.array([-1.0, -2.0])}),
        0,
        {},
    ),
    ("dead-relu", "every row", ("mean((relu(w*x) + b - y)^2)", {"w": -1, "b": 0}, SIGNS), 0, {}),
    ("not-finite", "entry [1]", ("sum(log(x))", {"x": np.array([1.0, -1.0])}), 0, {}),
    ("saddle", "not a minimum", ("x[0]^2 - x[1]^2", {"x": np.array([1.0, 0.0])}), 100, {}),
    (
        "local-minimum",
        "at x[0]=-1",
        ("sum(x^4 - 2*x^2 + 0.5*x)", {"x": np.array([1.5, -1.06])}),
        100,
        {"lr": 0.05},
    ),
    (
        "broadcast",
        "3×3",
        ("p = param(ones((3, 1))); mean((p - y)^2)", {}, None, None, 0, {"y": SIGNS["y"]}),
        0,
        {},
    ),
    ("squashed-twice", "twice", ("cross_entropy(sigmoid(w*x + b), y)", ORIGIN, APART), 0, {}),
    ("unused", "does not use", ("p = x^2; (x - 1)^2", {"x": 0}), 0, {}),
    ("no-path", "z has", ("z = x^2; z + 1", {"x": 1, "z": 0}), 0, {}),
]


def holding(problem, steps, **settings):
    """A playground whose run is `ran` of the same."""
    playground = played(problem if isinstance(problem, tuple) and len(problem) == 2 else BOWL)
    playground.experiment.run = ran(problem, steps, **settings)
    return playground


def kinds(run, view=None):
    return [note.kind for note in diagnose(run, view)]


@pytest.mark.parametrize(("expected", "words", "problem", "steps", "settings"), CASES)
def test_each_diagnosis(expected, words, problem, steps, settings):
    found = notes_with_cure(holding(problem, steps, **settings))
    assert [note.kind for note in found] == expected.split()
    assert words in found[0].text
    assert all(len(note.text) <= 150 for note in found)


@pytest.mark.parametrize(
    ("loss", "kind", "words"),
    [
        ("output = relu(X[:, :1]*param(0.1) - 9); mean((output - y)^2)", "dead-relu", "every row"),
        ("output = log(X @ param(ones((2, 1)))); mean((output - y)^2)", "not-finite", "log"),
    ],
)
def test_the_nodes_of_a_model_with_a_target_are_looked_at(loss, kind, words):
    note = diagnose(played(Scenario(loss=loss, data=Data(kind="moons"))).run)[0]
    assert note.kind == kind
    assert words in note.text


def test_a_cure_can_move_entries():
    scenario = Scenario(loss="sum((relu(x) - 1)^2)", parameters={"x": [-1, -2]})
    assert played(scenario, "cure", "step 200").run.loss < 1e-9


def test_every_kind_has_a_case():
    assert {kind for case in CASES for kind in case[0].split()} == set(KINDS)


@pytest.mark.parametrize(
    ("problem", "settings"),
    [
        *[(BOWL, {"lr": lr}) for lr in (0.1, 0.9, 1.5625)],
        *[(BOWL, {"name": "momentum", "lr": lr}) for lr in (0.02, 0.3, 2.97)],
        *[(BOWL, {"name": name, "lr": 0.1}) for name in ("nesterov", "rmsprop", "adam", "adamw")],
        (BOWL, {"name": "adagrad", "lr": 1.0}),
        (BOWL, {"lr": 0.5, "schedule": "cosine", "period": 30}),
        (BOWL, {"lr": 0.5, "schedule": "warmup"}),
        (ROSENBROCK, {"name": "momentum", "lr": 0.001}),
        (("x^2 + 1000", {"x": 3}), {}),
        (("1 + (x^2 + 2*y^2)/10000", {"x": 3, "y": 2}), {"lr": 1000.0}),
        (("1 + (x^2 + 2*y^2)/10000", {"x": 3, "y": 2}), {"name": "adam", "lr": 0.1}),
        (("(x - 3)^2", {"x": 3.0}), {"weight_decay": 0.5}),
        (("(relu(w*x - 1.5) - y + 1)^2", {"w": 1}, SIGNS), {}),
        (line(), {}),
        *[(line(batch=size, seed=size), {"lr": 0.05}) for size in (1, 2, 8)],
        (line(batch=4), {"name": "adam", "lr": 0.1}),
        (Opaque(), {"name": "momentum", "lr": 0.1}),
        (Opaque(noise=0.3), {"lr": 0.2}),
    ],
)
def test_healthy_runs_stay_quiet(problem, settings):
    run = ran(problem, **settings)
    for _ in range(150):
        assert kinds(run) in ([], ["converged"]), run.state.step
        run.step()


def test_a_loss_that_leaps_past_its_first_value_is_on_no_plateau():
    tables = {"model": {"hidden": [2]}, "data": {"kind": "circle", "batch": 4}}
    run, passes = played(from_tables(tables | {"optimizer": {"name": "adam", "lr": 1.0}})).run, 0
    for _ in range(100):
        run.advance(run.problem.measure_every)
        losses = [measure.metrics["train_loss"] for measure in run.history.measures[-4:]]
        if max(losses) - min(losses) > 0.2 * run.first_loss:
            passes += abs(run.loss - run.first_loss) < min(0.05, run.state.step / 1e4) * run.loss
            assert "plateau" not in kinds(run)
    assert passes


def test_a_valley_is_not_mistaken_for_a_local_minimum_of_itself():
    run = ran(("300*(x - 1.6)^2", {"x": 0.5}), lr=0.0003)
    for _ in range(60):
        run.step()
        assert "local-minimum" not in kinds(run)


@pytest.mark.parametrize("seed", range(60))
def test_any_formula_can_be_diagnosed(seed):
    rng = random.Random(seed)
    run = ran(random_formula(rng, 8, wild=True), name=rng.choice(list(OPTIMIZERS)), lr=0.1)
    for steps in (0, 1, 12, 100):
        run.advance(steps)
        assert bool({"divergence", "not-finite"} & {*kinds(run)}) == (run.status == "diverged")


@pytest.mark.parametrize("seed", range(25))
def test_any_formula_can_be_given_marks_and_a_cure(seed):
    rng = random.Random(seed)
    problem, name = random_formula(rng, 8, wild=True), rng.choice(["sgd", "momentum", "adam"])
    playground = holding(problem, 30, name=name, lr=rng.choice([0.001, 0.1, 10.0]))
    stable, best, _ = rate_marks(playground.run)
    assert best is None or best < stable
    if any(note.cure for note in notes_with_cure(playground)):
        perform(playground, "cure")
        assert not playground.run.failure


def test_lowest_means_lowest_in_view():
    run = ran((WELLS, {"x": 1.5}), 100, lr=0.05)
    assert kinds(run, ((0,), Window((0.0, 2.0), (0.0, 1.0)))) == ["converged"]
    assert kinds(run, ((0,), Window((-2.0, 2.0), (0.0, 1.0)))) == ["local-minimum"]


def test_a_cure_clears_its_note():
    run = ran(BOWL, 20, lr=2.1)
    run.change(Settings(lr=0.9))
    run.step()
    assert kinds(run) == []


@pytest.mark.parametrize(
    ("loss", "at", "rate", "bottom"),
    [
        ("x*log(x)", {"x": 2}, 5.0, -1 / np.e),
        ("x - log(x)", {"x": 5}, 8.0, 1),
        ("-log(x) - log(1 - x)", {"x": 0.05}, 0.1, 2 * np.log(2)),
        ("(x*y - 10)^2", {"x": 0.1, "y": 0.2}, 0.5, 0),
        ("log(1 + x^2)", {"x": 0.5}, 3.0, 0),
        ("1 - exp(-x^2)", {"x": 0.5}, 10.0, 0),
    ],
)
def test_the_lower_rate_that_is_suggested_reaches_the_bottom(loss, at, rate, bottom):
    playground = holding((loss, at), 51, lr=rate)
    perform(playground, "cure")
    assert playground.run.settings.rate < rate
    perform(playground, "step 300")
    assert playground.run.loss == pytest.approx(bottom, abs=1e-6)


def test_the_higher_rate_that_is_suggested_does_not_overshoot():
    problem = "sqrt(1 + x^2)", {"x": 100}
    assert played(problem, "lr 0.01", "step 200", "cure", "step 200").loss < 10


@pytest.mark.parametrize(
    ("problem", "steps", "settings", "false"),
    [
        (("(sigmoid(w) - 0.9)^2", {"w": 0}), 500, {"lr": 100.0}, "maximum"),
        (("(sigmoid(w) - 0.9)^2", {"w": 0}), 500, {"lr": 3000.0}, "maximum"),
        (("(sigmoid(20*w) - 0.9)^2 + y^2", {"w": 0.6, "y": 1}), 99, {"lr": 0.1}, "saddle"),
        (("sin(x)", {"x": np.pi / 2}), 20, {}, "crawling"),
        (("1 + (x - 3)^2", {"x": 3.001}), 20, {"lr": 1e-4}, "crawling"),
        (("-log(sigmoid(x))", {"x": -6}), 0, {}, "saturation"),
        (("relu(1 - x)^2", {"x": -1}), 200, {}, "no-minimum"),
        (("relu(1 - x)", {"x": -9}), 20, {}, "no-minimum"),
        (("exp(-x) + 1e-12*x^2", {"x": 0}), 50, {}, "no-minimum"),
        (("exp(-x)", {"x": 0}), 50, {"weight_decay": 1e-6}, "no-minimum"),
        (("-log(x)", {"x": 1}), 50, {}, "no-minimum"),
    ],
)
def test_what_only_looks_so_is_not_said(problem, steps, settings, false):
    assert false not in kinds(ran(problem, steps, **settings))


@pytest.mark.parametrize("batch", [1, 4, 16])
def test_the_noise_floor_of_batches_is_no_crawl(batch):
    bottom = ran(line(), 500).state.weights
    run = Run(line(batch=batch), Settings(lr=0.01), bottom)
    for _ in range(150):
        run.advance(5)
        assert kinds(run) == []


def test_a_unit_that_one_row_among_many_activates_is_alive():
    x = np.ones(50_000)
    problem = "(relu(w*x) + b - y)^2", {"w": -1, "b": 0}
    assert kinds(ran((*problem, {"x": x.copy(), "y": np.full(50_000, 2.0)}))) == ["dead-relu"]
    x[43_210] = -1
    assert kinds(ran((*problem, {"x": x, "y": np.full(50_000, 2.0)}))) == []


def test_a_rate_raised_in_mid_run_is_noticed():
    run = ran(Opaque(), 60, lr=0.05)
    run.change(Settings(lr=2.5))
    run.advance(12)
    assert kinds(run) == ["overshoot"]


@pytest.mark.parametrize("batch", [None, 8])
def test_one_bad_row_among_many_is_found(batch):
    x = np.ones(300_000)
    x[287_654] = -1
    (note,) = diagnose(ran(formula("(w - log(x))^2", {"w": 1}, {"x": x}, batch)))
    assert note.kind == "not-finite"
    assert note.text.startswith("Row 287,655:")
