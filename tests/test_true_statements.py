"""Statements that were false on seeded problems, held to answers that are worked out here."""

from fractions import Fraction

import numpy as np
import pytest
import sympy

from backprop_tui import Formula, InputError, open_scenario
from backprop_tui.data.tables import read_table
from backprop_tui.data.text.corpus import encoded
from backprop_tui.data.text.reading import read_file
from backprop_tui.playground.commands import perform
from backprop_tui.playground.notes import present_notes
from backprop_tui.playground.scoring import doubts_of_coefficients
from backprop_tui.playground.settling import arrive
from backprop_tui.playground.trials import notes_with_cure
from backprop_tui.scenario.files import from_tables
from backprop_tui.training.curvature import bends_along
from backprop_tui.training.marks import rate_marks
from backprop_tui.views.landscape.bends import in_words
from tests.playground.playing import played
from tests.text.making import file_of, on_file, words
from tests.training.making import formula, ran
from tests.views.test_true_pictures import screen


def typed(loss, at, *lines, data=None, **optimizer):
    tables = {"loss": loss, "parameters": at, "optimizer": optimizer}
    return played(from_tables(tables | ({"data": data} if data else {})), *lines)


def kinds(playground):
    return [note.kind for note in present_notes(playground)]


@pytest.mark.parametrize("steps", [5, 20, 60, 400])
def test_a_valley_of_minima_is_no_saddle(steps):
    playground = typed("(b*tanh(a) - 0.6)^2", {"a": 1, "b": 0.5}, f"step {steps}", lr=0.3)
    assert rate_marks(playground.run).why == "no best: flat bottom"
    bends = bends_along(playground.problem, playground.run.state.weights, (0, 1))
    assert "saddle" not in in_words(bends)[0] or playground.run.loss > 1e-4


@pytest.mark.parametrize("angle", [0.003, 0.005, 0.3, 1.567, 2, 3.136])
def test_a_ring_of_minima_is_no_saddle(angle):
    at = {"a": 1.5 * np.cos(angle).item(), "b": 1.5 * np.sin(angle).item()}
    assert kinds(typed("(a^2 + b^2 - 2.25)^2 + 1", at, "step 200", lr=0.02)) == ["converged"]


def test_beside_a_line_of_symmetry_that_ends_in_a_minimum_is_no_saddle():
    loss, at = "(a*b*c - 1)^2 + (a^2 + b^2 + c^2)/25", {"a": -2, "b": 1, "c": 1}
    assert "saddle" not in kinds(typed(loss, at, "step 24", lr=0.091))


def test_no_rate_is_marked_from_the_weight_decay_alone():
    # The decay's own limit is 40, and a step of that size can land on the bump, whose is below 1.
    loss = "(a*exp(-(b - 1)^2*25) - 2)^2"
    assert rate_marks(typed(loss, {"a": 3, "b": -4}, weight_decay=0.05).run).stable is None
    assert rate_marks(typed(loss, {"a": 2, "b": 1.1}, weight_decay=0.05).run).stable < 1


def test_a_huge_column_does_not_hide_the_gentle_way():
    years = range(1990, 2021, 2)
    problem = formula("(a*x^2 + b*x - 1)^2", {"a": 0, "b": 0}, {"x": np.array(years, float)})
    aa, ab, bb = (Fraction(2 * sum(x**k for x in years), len(years)) for k in (4, 3, 2))
    gentle = float((aa * bb - ab * ab) / (aa + bb))
    assert bends_along(problem, problem.start, (0, 1)).values[0] == pytest.approx(gentle, 1e-6)
    for loss, why in (("a*x^2 + b*x + c", "narrow valley"), ("a*x^2 + b*x + c*3*x", "flat")):
        problem = formula(f"({loss} - 1)^2", dict.fromkeys("abc", 0), problem.columns)
        assert why in rate_marks(ran(problem)).why


def test_a_corner_is_not_like_a_plane():
    shown = screen(typed("abs(a) + abs(b)", {"a": 0, "b": 0}, "show curvature", "zoom"))
    assert "At a corner" in shown
    assert "plane" not in shown


def test_the_slope_of_one_batch_is_marked():
    columns = {"x": [1, 2, 3, 4], "y": [3, -5, 2, 1]}
    for batch in (0, 2):
        data = {"columns": columns, "batch": batch}
        shown = screen(typed("(a*x + b - y)^2", {"a": 0, "b": 0}, "step", data=data))
        assert ("batch slope" in shown) == bool(batch)


@pytest.mark.parametrize(
    ("loss", "gradient", "start"),
    [
        ("(a*b - 0.81)^2", lambda a, b: 2 * (a * b - 0.81) * np.array([b, a]), (-2.1, -2.04)),
        (
            "(a^2 + b^2 - 1.04)^2",
            lambda a, b: 4 * (a * a + b * b - 1.04) * np.array([a, b]),
            (-0.38, -1.24),
        ),
        (
            "(2.1 - a)^2 + 1.89*(b - a^2)^2",
            lambda a, b: np.array([2 * a - 4.2 - 7.56 * a * (b - a * a), 3.78 * (b - a * a)]),
            (-0.32, -0.1),
        ),
    ],
)
def test_momentum_settles_at_every_rate_below_the_stable_one(loss, gradient, start):
    problem = formula(loss, dict(zip("ab", start, strict=True)))
    rates = rate_marks(ran(problem, name="momentum")).stable * np.linspace(0.3, 0.9, 13)
    w, velocity = np.array(start)[:, None] + 0 * rates, 0
    for _ in range(1500):
        velocity = 0.9 * velocity + gradient(*w)
        w = w - rates * velocity
    assert np.abs(gradient(*w)).max() < 1e-6


@pytest.mark.parametrize(
    ("loss", "at", "why"),
    [
        ("abs(3.21 - 2.64*a - 0.67*b) + 2.14*(a + 0.4*b + 0.89)^2", (-0.05, -1.87), "corner"),
        ("abs(3.71 - 1.05*a - b) + 2.44*(0.47*a - 1.2*b - 0.7)^2", (-14.67, -0.66), "corner"),
        ("abs(a - 1) + b^2", (3, 4), "corner"),
        ("(a - 1)^2 + abs(b)", (-2, 1), "corner"),
        ("-exp(-a^2 - 2*b^2) - 2*exp(-(a + 2)^2 - (b - 3)^2)", (6.83, -0.29), "no minimum"),
    ],
)
def test_a_stable_rate_that_cannot_be_backed_is_not_marked(loss, at, why):
    marks = rate_marks(ran((loss, dict(zip("ab", at, strict=True)))))
    assert marks.stable is None
    assert why in marks.why


def test_momentum_does_not_circle_a_minimum_below_the_stable_rate():
    problem = formula("sqrt(1 + (0.44*a - 2.97*b)^2) + cosh(b - 3)", {"a": 12.6, "b": 4.8})
    rates = rate_marks(ran(problem, name="momentum")).stable * np.linspace(0.3, 0.95, 27)
    w, velocity = np.array(problem.start)[:, None] + 0 * rates, 0
    for _ in range(3000):
        z = 0.44 * w[0] - 2.97 * w[1]
        gradient = np.outer([0.44, -2.97], z / np.hypot(1, z)) + np.outer([0, 1], np.sinh(w[1] - 3))
        velocity = 0.9 * velocity + gradient
        w = w - rates * velocity
    assert np.abs(gradient).max() < 1e-6


@pytest.mark.parametrize(
    ("loss", "at", "name", "momentum"),
    [
        # Just under the limit
        ("(a*b*c - 1.87)^2 + 1.7*(a^2 + b^2 + c^2)/50", (-2.5, 1.32, 1.78), "nesterov", 0.9),
        # Ground that only seems even
        ("0.47*sqrt(a) + 1.98*(a - 0.58)^2 + (b - 1.53)^2", (1.125, 1.345), "sgd", 0),
        # The same curvature as at the minimum, by chance
        ("a - log(a) + 3*(b + a)^2", (1, 2), "sgd", 0),
        # A corner beside the minimum
        ("0.38*(a + 1.33)^2 + (b + 1.53)^2 + 1.91*abs(b)", (-0.2, 0.78), "sgd", 0),
        # Little friction
        ("sqrt(1 + (2.52*a + 1.41*b)^2) + cosh(b + 0.28)", (2.53, 1.88), "momentum", 0.97),
    ],
)
def test_every_rate_up_to_the_stable_mark_settles(loss, at, name, momentum):
    point = dict(zip("abc", at, strict=False))
    real = {key: sympy.Symbol(key, real=True) for key in point}
    exact = sympy.sympify(loss, real)
    slopes = sympy.lambdify([*real.values()], [exact.diff(x) for x in real.values()])
    stable = rate_marks(ran((loss, point), name=name, momentum=momentum or None)).stable
    rates = stable * np.linspace(0.3, 0.99, 70)
    w, velocity = np.array(at)[:, None] + 0 * rates, 0
    for _ in range(4000):
        velocity = momentum * velocity + (gradient := np.array(slopes(*w)))
        w = w - rates * (gradient + momentum * velocity if name == "nesterov" else velocity)
    assert np.abs(gradient).max() < 1e-3
    assert np.isfinite(sympy.lambdify([*real.values()], exact)(*w)).all()


ENDLESS = "log(exp(1.57*a - 1.12*b) + exp(b - 2.38*a) + exp(-0.11*a - 2.77*b))"


@pytest.mark.parametrize(
    ("loss", "at", "name"),
    [
        ("2.54*sqrt(a) + 0.86*(a - 0.49)^2 + (b + 0.54)^2", (9.745, 9.465), "nesterov"),
        ("1.89*a*log(a) + 2.28*(b + 1.4*a)^2", (3.535, 6.475), "sgd"),
        ("2.68*a*log(a) + 0.64*(b + 0.37*a)^2", (0.405, 5.375), "momentum"),
        ("2.71*sqrt(a) + 1.63*(a - 1.87)^2 + (b + 0.76)^2", (1.085, 0.275), "momentum"),
        (ENDLESS, (0.86, -1.23), "nesterov"),
    ],
)
def test_descent_that_leaves_the_domain_has_no_stable_mark(loss, at, name):
    assert rate_marks(ran((loss, dict(zip("ab", at, strict=True))), name=name)).stable is None


def test_a_slope_that_ends_in_underflow_is_no_minimum():
    playground = typed(ENDLESS, {"a": 0.86, "b": -1.23}, lr=0.1)
    list(arrive(playground.experiment))
    assert playground.run.loss < -700
    assert playground.run.status == "running"


def test_a_fit_that_turns_into_a_valley_has_a_minimum():
    x = np.linspace(1.1, 6.8, 12)
    data = {"columns": {"x": x.tolist(), "y": (2 * np.exp(-x / 3)).tolist()}}
    playground = typed("(a*exp(-b*x) - y)^2", {"a": -0.9, "b": 1.5}, "step 20", data=data, lr=0.01)
    assert "no-minimum" not in kinds(playground)


def test_a_rule_that_waits_is_not_at_rest():
    for rule, resting in (("w = w - lr*g*(t > 50)", False), ("w = w - lr*g*(t < 3)", True)):
        assert ("at-rest" in kinds(typed("a^2", {"a": 1}, "step 9", rule=rule))) == resting


def test_outputs_that_steps_blew_up_are_not_blamed_on_the_start():
    tables = {
        "seed": 73,
        "model": {"hidden": [6] * 4, "activation": "relu"},
        "data": {"kind": "steps", "size": 40, "noise": 0.3, "batch": 0},
        "optimizer": {"name": "adam", "lr": 4.3},
    }
    assert "bad-scale" in kinds(played(from_tables(tables)))
    playground = played(from_tables(tables), "step 2")
    assert playground.run.loss > 1e6
    assert kinds(playground)[0] != "bad-scale"


def test_the_shape_that_a_refusal_asks_for_fits():
    product = Formula("sum(A @ B)")
    with pytest.raises(InputError, match="Make B 6×4×3"):
        product.value(A=np.ones((6, 5, 4)), B=np.ones((2, 3, 3)))


@pytest.mark.parametrize(
    "loss",
    [
        "mean(softmax_cross_entropy(output, y))",
        "softmax_cross_entropy(output, y).mean(axis=1)",
        "F.cross_entropy(output.reshape(-1, letters), y.reshape(-1))",
        "-sum(one_hot(y, letters)*log_softmax(output))/y.size",
        "sum(softmax_cross_entropy(output, y)*real)/sum(real)",
    ],
)
def test_each_character_of_a_list_counts_once(tmp_path, loss):
    path = file_of(tmp_path, "\n".join(map(str.title, words(3000))))
    problem = on_file(
        path, loss=f"E = param(randn(letters, letters)); output = E[X]; {loss}"
    ).problem
    scores = problem.point(problem.start)["E"]
    logs = scores - np.log(np.exp(scores).sum(1, keepdims=True))
    codes = encoded(problem.corpus.held_out, problem.alphabet)
    pairs = codes[:-1], codes[1:]
    assert problem.final_metrics(problem.start) == pytest.approx(
        {
            "test_loss": -logs[pairs].mean(),
            "pairs_test_loss": -problem.corpus.pair_scores()[pairs].mean(),
        },
        1e-5,
    )


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_stray_byte_does_not_garble_the_rest(tmp_path, ending):
    lines = ["Größe,Ort", "1,Köln", "2,東京", "3,"]
    path = file_of(tmp_path, ending.join(lines).encode() + "Zürich".encode("cp1252"))
    table = read_table(path)
    assert list(table.names) == ["Größe", "Ort"]
    assert list(table.texts("Ort")) == ["Köln", "東京", "Zürich"]
    assert "on line 4" in table.notes[0]
    text, notices = read_file(path)
    assert text == "\n".join(lines) + "Zürich"
    assert "on line 4" in notices[0]


def test_windows_1252_that_spells_utf_8_by_chance_stays_as_it_is(tmp_path):
    names = ["CAFÉ\u2019S", "Zürich", "Köln"]
    path = file_of(
        tmp_path, "\n".join(["x,Ort", *(f"1,{name}" for name in names)]).encode("cp1252")
    )
    assert list(read_table(path).texts("Ort")) == names


def test_rounding_in_float32_is_no_overshoot():
    random = np.random.default_rng(0)
    tables = {
        "loss": "-sum((X @ w)^2)/sum(w^2)",
        "parameters": {"w": [1.0, -2.0, 0.5]},
        "inputs": {"X": (30 + random.normal(size=(20, 3))).tolist()},
        "optimizer": {"lr": 1e-5},
        "precision": "float32",
    }
    playground, rises = played(from_tables(tables), "step 20"), 0
    for _ in range(60):
        before = playground.run.loss
        rises += playground.run.step() > before
        assert "overshoot" not in kinds(playground)
    assert rises


@pytest.mark.parametrize(
    ("loss", "at", "steps", "optimizer"),
    [
        (
            "sin(2.29*a)*cos(1.34*b) + 0.29*(a^2 + b^2)",
            {"a": 0.37, "b": 1.61},
            54,
            {"lr": 1.5, "schedule": "warmup"},
        ),
        (
            "-exp(-(a + 3.3)^2 - 1.9*b^2) - 2.21*exp(-(a + 2)^2 - (b - 0.69)^2)",
            {"a": 0.13, "b": -1.21},
            36,
            {},
        ),
        (
            "abs(0.52*a - 0.09*b + 2.06) + 2.31*(0.59*a + 0.04*b + 0.86)^2",
            {"a": -0.7, "b": -0.38},
            81,
            {"lr": 0.08},
        ),
        (
            "2.69*(1.77 - 1.26*a - 0.89*b)^2 + 0.64*(0.36*b - 1.39)^2",
            {"a": 5.1, "b": 0.73},
            58,
            {"lr": 0.074, "schedule": "warmup", "rule": "w = w - lr*g*(t > 5)"},
        ),
    ],
)
def test_a_cure_does_not_fall_behind_later(loss, at, steps, optimizer):
    playground = typed(loss, at, f"step {steps}", **optimizer)
    assert kinds(playground)
    cured = playground.copy()
    for note in notes_with_cure(playground):
        for line in note.cure:
            perform(cured, line)
    for each in (cured, playground):
        each.run.advance(1000)
    assert cured.run.loss <= playground.run.loss + 1e-6


def test_a_small_table_gets_its_least_squares(tmp_path):
    x, y = [1, 2, 4, 5, 7, 9, 12], [2.5, 3.1, 6.2, 6.1, 9.9, 10.4, 15.5]
    text = f'model.hidden = []\ndata.target = "y"\ndata.columns = {{x = {x}, y = {y}}}'
    fitted = open_scenario(file_of(tmp_path, text, "fit.toml")).run()
    slope, intercept = np.polyfit(x, y, 1)
    assert fitted.model.coefficients == pytest.approx({"intercept": intercept, "x": slope})


@pytest.mark.parametrize("loss", ["sqrt(x^2 + y^2)", "abs(x) + abs(y)"])
def test_a_corner_far_ahead_does_not_lower_the_rate_that_a_formula_opens_at(loss):
    run = played(from_tables({"loss": loss, "parameters": {"x": 4, "y": 5}})).run
    assert run.rate == 0.1


@pytest.mark.parametrize("start", [(0, 1), (1, 0), (0, -0.5), (1, 0.5)])
def test_just_inside_a_ring_of_minima_is_no_saddle(start):
    tables = {"loss": "(a^2 + b^2 - 2)^2", "parameters": dict(zip("ab", start, strict=True))}
    playground = played(from_tables(tables | {"optimizer": {"lr": 0.05}}))
    while playground.run.status == "running":
        perform(playground, "step")
    assert [note.kind for note in present_notes(playground)] == ["converged"]


def test_a_convex_loss_is_never_curved_like_a_hilltop():
    columns = {"x": [31.4, 47.8, 66.2, 90.6], "y": [-1, -1, 1, 1]}
    for a in np.linspace(1.5, 6, 30).tolist():
        tables = {"loss": "log(1 + exp(-y*(a*x + b)))", "parameters": {"a": a, "b": 2.19}}
        run = played(from_tables(tables | {"data": {"columns": columns}})).run
        assert "like a" not in rate_marks(run).why


def test_an_input_that_follows_from_another_is_found_whatever_its_rounding():
    for seed in range(80, 130):
        x, y = np.random.default_rng(seed).normal(size=(2, 150))
        columns = {"x": (x + 50).tolist(), "z": (y[0] * x + 50).tolist(), "y": y.tolist()}
        data = {"columns": columns, "target": "y", "held_out": 0}
        run = played(from_tables({"model": {"hidden": []}, "data": data})).run
        assert "follows from the others" in " ".join(doubts_of_coefficients(run))


def test_momentum_has_no_mark_beside_a_corner_that_it_can_circle():
    a, b, velocity = 0.0, 0.0, np.zeros(2)
    for _ in range(5000):
        slopes = np.array([6.05 * a - 12, 2.05 * b - 4 + 3 * np.sign(b)])
        velocity = 0.8 * velocity + slopes
        a, b = np.array([a, b]) - 0.188 * velocity
    assert abs(velocity[1]) > 1  # for ever, though the curvature allows a rate of 0.59
    problem = formula("3*(a - 2)^2 + (b - 2)^2 + 3*abs(b)", {"a": 0, "b": 0})
    assert rate_marks(ran(problem, name="momentum", momentum=0.8, weight_decay=0.05)).stable is None


def test_a_line_that_ends_in_a_minimum_is_near_no_saddle():
    """At the origin the second derivatives are 0.04 times the identity."""
    tables = {"loss": "(a*b*c - 1)^2 + (a^2 + b^2 + c^2)/50", "optimizer": {"lr": 1}}
    playground = played(from_tables(tables | {"parameters": {"a": 0, "b": 1, "c": 0}}))
    perform(playground, "step 39")
    assert "saddle" not in [note.kind for note in present_notes(playground)]
