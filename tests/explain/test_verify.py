"""A hand-written backward pass: right ones pass, and each slip is named at its line."""

import random
import subprocess
import sys

import numpy as np
import pytest

from backprop_tui import Formula, InputError, verify
from tests.cli.calling import answer, call
from tests.explain.homework import HOMEWORK
from tests.explain.planting import by_numpy, caught, derived
from tests.formulas import random_formula
from tests.programs import random_program

SLIPS = [(title, *slip) for title, (_, _, slips) in HOMEWORK.items() for slip in slips]


def fault(text, **point):
    found = Formula(text).verify(**point).first_wrong
    return found and (found.name, found.kind)


@pytest.mark.parametrize("title", HOMEWORK)
def test_right_homework_passes_and_runs_as_its_forward_pass(title):
    text, point, _ = HOMEWORK[title]
    verdict = Formula(text).verify(**point)
    assert {mark.status for mark in verdict.lines} == {"right"}
    assert verdict.ok
    assert np.ndim(Formula(text).value(**point)) == 0


@pytest.mark.parametrize(("title", "typed", "mistyped", "name", "kind"), SLIPS)
def test_a_slip_is_named(title, typed, mistyped, name, kind):
    text, point, _ = HOMEWORK[title]
    found = Formula(text.replace(typed, mistyped, 1)).verify(**point).first_wrong
    line = text[: text.index(typed)].count("\n") + 1
    assert (found.name, found.kind, found.line) == (name, kind, line)
    assert found.right not in found.text


@pytest.mark.parametrize(("title", "typed", "mistyped", "name", "kind"), SLIPS)
def test_the_right_line_mends_it(title, typed, mistyped, name, kind):
    text, point, _ = HOMEWORK[title]
    wrong = Formula(text.replace(typed, mistyped, 1))
    found, lines = wrong.verify(**point).first_wrong, wrong.text.split("\n")
    row = lines[found.line - 1]
    indent = row[: len(row) - len(row.lstrip())]
    if found.replaces:
        lines[found.line - 1] = indent + found.right
    else:  # it is the whole gradient, which goes after the lines that made it
        indent = lines[2][: len(lines[2]) - len(lines[2].lstrip())] * ("def " in text)
        end = max(k for k, line in enumerate(lines) if line.strip().startswith(name))
        end = found.line - 1 if title == "a name used again" else end
        lines[end + 1 :] = [indent + line for line in found.right.split("\n")]
    marks = Formula("\n".join(lines)).verify(**point).lines
    shown = "dWx" if name == "back" else name  # a helper has a mark only while it is at fault
    assert [mark.status for mark in marks if mark.name == shown] == ["right"]


def random_case(seed):
    rng = random.Random(seed)
    if seed % 2:
        return random_program(rng, rng.randint(1, 4))
    text, point = random_formula(rng, rng.randint(3, 10))
    *lines, last = text.replace("; ", "\n").split("\n")
    return "\n".join([*lines, f"L = {last}"]), point


@pytest.mark.parametrize("seed", range(40))
def test_derived_lines_pass_and_numpy_agrees(seed):
    text, point = random_case(seed)
    lines = derived(text, point)
    whole = Formula("\n".join([text, *lines]))
    assert whole.verify(**point).ok
    by_hand = by_numpy(text, lines, point)
    for name, slope in whole.gradient(**point).items():
        assert by_hand[f"d{name}"] == pytest.approx(slope, abs=1e-9)
    assert whole.value(**point) == Formula(text).value(**point)


def test_planted_slips_are_caught_at_their_line():
    """Where a slope is constant, leaving it out is truly a sign or a factor too."""
    named = []
    for seed in range(14):
        text, point = random_case(seed)
        for kind, line, found, whole in caught(text, derived(text, point), point):
            assert found and found.line == line, whole
            named.append(found.kind == kind)
            assert named[-1] or kind.startswith("missing"), whole
    assert len(named) > 80
    assert np.mean(named) > 0.95


@pytest.mark.parametrize(
    "name", ["dW", "d_W", "grad_W", "gradW", "W_grad", "W.grad", "dL_dW", "dloss_dW", "dLdW"]
)
def test_every_spelling(name):
    assert fault(f"loss = W^3; {name} = 3*W^2", W=2) is None
    assert fault(f"loss = W^3; {name} = W^2", W=2) == (name, "factor")
    assert Formula(f"loss = W^3; {name} = W^2").value(W=2) == 8


@pytest.mark.parametrize(
    ("text", "point", "kind"),
    [
        ("L = abs(x); dx = x/x", {"x": 2}, "missing-local"),
        ("L = relu(x)*y; dx = y", {"x": 2, "y": 1}, "missing-local"),
        ("L = x^2/2 if abs(x) < 4 else 4*abs(x) - 8; dx = x", {"x": 1}, "other"),
        ("L = 1e-15*x^2; dx = 3e-15*x", {"x": 1}, "factor"),
        ("L = x^2 + 5e-6*x^4; dx = 2*x", {"x": 1}, "missing-branch"),
        ("L = log(x - 100); dx = 1/x", {"x": 101}, "other"),
        ("L = sum(x*b); db = x[None]", {"x": [1, 2], "b": [3, 4]}, "other"),
        ("L = sqrt(x)*log(y); dx = log(y)/(2*sqrt(x))", {"x": 2, "y": 3}, None),
        ("L = relu(x); dx = x >= 0", {"x": 0}, None),
        ("L = tanh(x); dx = 1 - L^2", {"x": 30}, None),
        ("L = sum(x); dx = 1", {"x": [1, 2]}, None),
        ("L = sum((x + b - mean(x + b))^2); db = 0", {"x": [1, 2, 4], "b": 0.3}, None),
        ("L = sum(E[k]); dE = one_hot(k, 3).sum(0)", {"E": [1, 2, 3], "k": [2, 2]}, None),
        ("a = x*y; b = a; L = a*b; db = a; da = b + db", {"x": 1, "y": 2}, None),
        ("h = tanh(w*x); L = h^2; dh = 2*h; dh *= 1 - h^2; dw = dh*x", {"w": 1, "x": 2}, None),
        ("h = w*x + w; L = h^2; dh = 2*h; dh = 0", {"w": 1, "x": 2}, "missing-branch"),
        ("L = max(x, y); dx = (L == x)*x", {"x": 1, "y": 0}, "other"),
        ("L = 0 if x == 0 else x^3; dx = 3*x", {"x": 1}, "other"),
        ("L = w^2 if y == 1 else w^3; dw = 2*w*y + 3*w^2*(1 - y)", {"w": 2, "y": 1}, None),
        ("y = exp(x); dx = y", {"x": 1}, None),
        ("def f(x):\n    return x^2\ndx = 2*x", {"x": 1}, None),
        ("x = -2; y = 1; f = x*y; dx = 1; dy = x", {}, "missing-local"),
        ("w = Value(2.0); L = w^2; L.backward(); t = 2*w; dw = t; print(w.grad)", {}, None),
    ],
)
def test_what_only_other_points_show(text, point, kind):
    found = fault(text, **point)
    assert (found and found[1]) == kind


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("dx = x - y; dx^2", 1),
        ("a = x*y; dx = x - a; dx^2", 16),
        ("a = x*y; dx = (a - x)^2", 16),
        ("L = x*y; dx = x - 1; L + dx", 7),
        ("L = x*y; dx = x - 1; L += dx", 7),
        ("L = x*y; dL = (L - 1)^2", 25),
        ("L = 2*y; dx = (x - L)^2", 16),
    ],
)
def test_a_formula_with_a_name_like_a_gradient_keeps_its_meaning(text, value):
    assert Formula(text).value(x=2, y=3) == value


def test_other_commands_leave_out_a_backward_pass_even_if_it_is_broken():
    text = "L = (w*x)^2; dw = 2*w*(x @ nothing"
    result = answer(["grad", f"--loss={text}", "--at=w=1,x=2"])
    assert (result["loss"], result["notes"]) == (4, [])
    assert "never closed" in call(["verify", f"--loss={text}", "--at=w=1,x=2"]).stderr


def test_the_right_line_comes_only_on_request(tmp_path):
    (file := tmp_path / "mine.py").write_text("z = w*x\nL = sin(z)\ndz = sin(z)\ndw = dz*x\n")
    plain, asked = call(["verify", str(file)]), call(["verify", str(file), "--reveal"])
    assert (plain.exit_code, asked.exit_code) == (1, 1)
    assert "cos" not in plain.stdout + call(["verify", str(file), "--json"]).stdout
    assert "dz = cos(z)" in asked.stdout
    assert "follows" in plain.stdout


def test_an_unfinished_line_is_refused():
    with pytest.raises(InputError, match="A value is missing"):
        fault("L = sum(x); dx =", x=[1, 2])


def test_a_smaller_batch_makes_a_heavy_model_light_enough():
    assert "--batch" in call("derive rnn").stderr
    assert len(answer("derive rnn --batch 2")["backward"]) > 40


def test_no_gradient_is_refused():
    done = call(["verify", "--loss=x^2"])
    assert (done.exit_code, done.stdout) == (2, "")
    assert "dx = " in done.stderr


@pytest.mark.parametrize(
    ("line", "ok"),
    [("2*(w*a - b)*a", True), ("mean(2*(w*a - b)*a)", True), ("sum(2*(w*a - b)*a)", False)],
)
def test_a_table_is_taken_by_the_row_or_as_a_whole(line, ok, tmp_path):
    (table := tmp_path / "t.csv").write_text("a,b\n1,2\n2,5\n3,5\n")
    done = call(["verify", f"--loss=L = (w*a - b)^2; dw = {line}", f"--data={table}"])
    assert done.exit_code == (0 if ok else 1)


def test_derive_gives_the_textbook_form_and_closed_forms():
    text = "Z = X @ W; loss = mean(softmax_cross_entropy(Z, y))"
    words = [f"--loss={text}", "--at=W=[[1,2,0],[0,1,3]]", "--fix=X=[[1,2],[3,1]],y=[0,2]"]
    assert answer(["derive", *words]) == {
        "backward": ["dZ = 0.5*(softmax(Z) - one_hot(y, 3))", "dW = X.T @ dZ"], "gradient": {},
    }  # fmt: skip
    result = answer(["derive", "--loss=x*sin(x*y) + sigmoid(y)"])
    assert result["gradient"]["x"] == "x*y*cos(x*y) + sin(x*y)"
    assert "sigmoid(y)" in result["gradient"]["y"]
    latex = call(["derive", "--loss=log(θ)", "--to=latex"]).stdout
    assert latex == "\\frac{\\partial L}{\\partial θ} = \\frac{1}{θ}\n"


@pytest.mark.parametrize(
    "text",
    [
        "sum(max_pool2d(conv2d(x[None], K, padding=1), 2)^2)",
        "sum(layer_norm(x)*attention(x, x, x)) + K.var()",
        "sum(log_softmax(x, axis=0)*x) + sum(logsumexp(x, axis=1)^2) + norm(K)",
        "def f(h):\n    g = tanh(h @ param(eye(4)))\n    return g\nsum(f(f(x))) + sum(K)",
        "sum(where(x > 0, sqrt(x), 0)) + K.max()",
    ],
)
def test_layers_are_derived(text):
    rng = np.random.default_rng(0)
    point = {"x": rng.normal(size=(4, 4)), "K": rng.normal(size=(2, 1, 3, 3))}
    whole = Formula("\n".join([text, *derived(text, point)]))
    assert whole.verify(**point).ok
    assert whole.value(**point) == Formula(text).value(**point)


def test_algebra_is_stopped_in_time_and_loaded_only_for_it():
    script = """
import sys
from backprop_tui.explain.derive.closed_form import closed_forms
from backprop_tui.language.worked import Point
assert closed_forms("x*9^9^9^9", Point({"x": 1.0}), ["x"], seconds=0.3) == {}
assert "sympy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)


def layer(spoil=lambda slopes: slopes):
    def function(W, b, X, y):
        scores = np.maximum(X @ W + b, 0)
        chances = np.exp(scores) / np.exp(scores).sum(1, keepdims=True)
        loss = -np.log(chances[range(len(y)), y]).mean()
        chances[range(len(y)), y] -= 1
        back = chances * (scores > 0) / len(y)
        return loss, spoil({"W": X.T @ back, "db": back.sum(0), "rows": back})

    return function


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(
    ("spoil", "kind"),
    [
        (lambda g: {"W": g["W"], "db": g["db"]}, None),
        (lambda g: {"W": -g["W"]}, "sign"),
        (lambda g: {"W": 4 * g["W"]}, "factor"),
        (lambda g: {"W": g["W"].T}, "transposed"),
        (lambda g: {"b": g["rows"]}, "not-summed"),
        (lambda g: {"W": np.abs(g["W"])}, "other"),
    ],
)
def test_a_python_function(spoil, kind, exact):
    rng = np.random.default_rng(1)
    point = {
        "W": np.zeros((2, 3)),
        "b": np.zeros(3),
        "X": rng.normal(size=(4, 2)),
        "y": [0, 2, 1, 1],
    }
    program = Formula("mean(softmax_cross_entropy(relu(X @ W + b), y))")
    verdict = (program.verify if exact else verify)(layer(spoil), **point)
    assert (verdict.first_wrong and verdict.first_wrong.kind) == kind
    assert not point["W"].any()


def test_a_function_is_judged_away_from_its_point_and_must_return_gradients():
    assert not verify(lambda w, x: (w * x, {"w": 1}), w=2, x=1.0)
    assert not verify(lambda w, x: (w * x, {"w": 1}), w=2, x=1)
    assert verify(lambda x, n: (sum(x**k for k in range(n)), {"x": 1 + 2 * x}), x=1, n=3)
    found = Formula("x*y + sin(x)").verify(lambda x, y: {"x": y}, x=1, y=2).first_wrong
    assert found.kind == "missing-branch"
    with pytest.raises(InputError, match="return loss"):
        verify(lambda x: x * x, x=1)
