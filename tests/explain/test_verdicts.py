"""No right pass is called wrong, nor a wrong one right, for the choice of loss or for rounding."""

import numpy as np
import pytest

from backprop_tui import Formula, verify
from tests.cli.calling import answer, call
from tests.explain.test_coursework import FILES, run

DATA = "X = [[1, 2], [3, -1], [0.5, 0.5]]\nt = [1, 0, 2]\nw = [0.5, -0.3]\nlam = 0.1\ny = X @ w\n"
FIT, PENALTY = "0.5*sum((y - t)**2)", "0.5*sum(w**2)"
WHOLE = 0.5 * (1.1**2 + 1.8**2 + 1.9**2) + 0.1 * 0.5 * 0.34
RIDGE = f"{DATA}L = {FIT}\nR = {PENALTY}\nL_reg = L + lam*R\n"


@pytest.mark.parametrize("gradient", ["d{}", "{}_bar", "g_{}", "g{}"])
@pytest.mark.parametrize(
    "loss",
    [
        "L = {0}; R = {1}; L_reg = L + lam*R",
        "loss = {0}; total_loss = loss + lam*{1}; rmse = sqrt(total_loss)",
        "cost = {0}; F = cost + lam*{1}; running_loss = 0.1*F",
        "L = {0}; L + lam*{1}",
        "loss = (y - t)**2 + lam*2/3*{1}; J = sum(loss)/2",
        "J = {0} + lam*{1}; mae = mean(abs(y - t))",
        "train_loss = {0} + lam*{1}; test_loss = sum(w)",
        "def f(w):\n    return {0}, {0} + lam*{1}\nloss, total = f(w)",
    ],
)
def test_the_loss_is_the_total(loss, gradient):
    dy, dw = gradient.format("y"), gradient.format("w")
    forgot = f"{DATA}{loss.format(FIT, PENALTY)}\n{dy} = y - t\n{dw} = X.T @ {dy}"
    right = Formula(f"{forgot} + lam*w")
    assert right.verify() and right.value() == pytest.approx(WHOLE)
    assert Formula(forgot).verify().first_wrong.name == dw


def test_a_total_is_the_loss_though_an_accuracy_follows():
    text = f"{DATA}loss = {FIT}\ntotal = loss + lam*{PENALTY}\nacc = mean(y > 0)"
    assert Formula(text).value() == pytest.approx(WHOLE)


def test_the_choice_is_said_once_and_can_be_settled(tmp_path):
    said = "The loss is taken to be L_reg (line 8). If you mean L (line 6), write L.backward()"
    backward = "dw = X.T @ (y - t)"
    for command in ("verify", "grad"):
        done = run(tmp_path, command, RIDGE + backward)
        assert " ".join((done.stdout + done.stderr).split()).count(said) == 1
    settled = Formula(f"{RIDGE}L.backward()\n{backward}").verify()
    assert settled and not any("taken to be" in remark for remark in settled.remarks)
    doubtful = Formula(f"{DATA}L = {FIT}\nhalf = L/2\n{backward}").verify()
    assert doubtful and "be L (line 6). If you mean half (line 7)" in doubtful.remarks[0]
    rooted = Formula(f"{DATA}mse = {FIT}\nrmse = sqrt(mse)\n{backward}").verify()
    assert "be rmse (line 7). If you mean mse (line 6)" in rooted.remarks[0]
    assert not Formula(f"{DATA}L = {FIT}\n{backward}").verify().remarks


SOFTMAX = "z = [1, 2, -1]; y = [0, 1, 0]; eps = 1e-8; p = exp(z)/sum(exp(z)); "
NEURON = "x = 2; t = 1; w = 0.5; z = w*x; y = 1/(1 + exp(-z)); "


# fmt: off
DELICATE = [
    (NEURON + "L = 0.5*(y - t)**2; dy = y - t; dz = dy*y*(1-y); dw = dz*x", "(1-y)", "(1+y)"),
    (NEURON + "L = -log(y); dy = -1/(y + 1e-12); dz = dy*y*(1-y); dw = dz*x", "-1/", "-1.001/"),
    (SOFTMAX + "L = -sum(y*log(p + 1e-9)); dz = p - y", "p - y", "p - y + 1e-4"),
    (SOFTMAX + "c = 1e-10; L = -sum(y*log(p + c)); dz = p - y", "p - y", "p - 0.999*y"),
    (SOFTMAX + "L = -sum(y*log(p + eps)); dz = p - y", "p - y", "p - 0.999*y"),
    (SOFTMAX + "L = -sum(y*log(clip(p, eps, 1 - eps))); dz = p - y", "p - y", "p*p - y"),
    ("z = [1, 2]; q = [0.2, 0.8]; p = softmax(z); L = -sum(q*log(p)); dz = p - q", "- q", "- 0.5"),
    ("z = [1, -2]; alpha = 0.1; L = sum(maximum(z, alpha*z)); dz = where(z > 0, 1, alpha)",
     "1, alpha)", "1, 0.1)"),
    ("x = [1, -1]; w = 200; y = [0, 1]; z = w*x; p = exp(z)/sum(exp(z)); L = -sum(y*log(p)); "
     "dp = -y/p; dz = p*(dp - sum(dp*p))", "dp*p)", "dp)"),
    (SOFTMAX + "L = -log(p @ y); dp = -y/p; J = np.diag(p) - outer(p, p); dz = J @ dp",
     ") - o", ") + o"),
    ("w = 2; lam = 1e-9; L = w^2 + lam*w^2; dw = 2*w + 2*lam*w", " + 2*lam*w", ""),
    ("w = 2; L = sqrt(w^2 + 1e-3); dw = w/sqrt(w^2 + 1e-3)", "w/sqrt(w^2 + 1e-3)", "w/abs(w)"),
    ("w = [1, 2]; a = np.append(1, w); J = sum(a^2); g_a = 2*a; g_w = g_a[1:]", "1:]", ":2]"),
]
# fmt: on


@pytest.mark.parametrize(("text", "typed", "mistyped"), DELICATE)
def test_rounding_and_guards_are_no_fault_and_hide_none(text, typed, mistyped):
    assert Formula(text).verify()
    assert Formula(text.replace(typed, mistyped)).verify().first_wrong


@pytest.mark.parametrize(("typed", "right"), [("X, [[5, 6]], axis=0", 3), ("X, [5, 6]", 6)])
def test_append_is_numpys(typed, right):
    text = f"X = [[1, 2], [3, 4]]; A = np.append({typed}); sum(A) + 100*len(A)"
    assert Formula(text).value() == 21 + 100 * right


def test_diag_is_numpys():
    assert Formula("sum(np.diag([[1, 2], [3, 4]])*[1, 10])").value() == 41
    assert Formula("sum(np.diag([1, 2])*[[1, 10], [100, 1000]])").value() == 2001


def test_what_is_missing_is_said(tmp_path):
    assert "concatenate" in run(tmp_path, "grad", "z = [1, 2]; sum(np.insert(z, 0, 1))").stderr
    done = call(["grad", "--loss=m = X.shape[1]; sum(X)/m"])
    assert "X has no value" in done.stderr and "X.shape is empty" in done.stderr


@pytest.mark.parametrize(("lam", "loss"), [("", 1.0), ("lam = 0.5; ", 3.0)])
def test_a_run_that_was_trained_without_the_total_opens_at_its_weights(lam, loss, tmp_path):
    text = f"L = (w - 3)^2; {lam}L_reg = L + lam*w^2; dw = 2*(w - 3)"
    (file := tmp_path / "old.toml").write_text(
        f'format = 2\nloss = "{text}"\n[parameters]\nw = 1.0\n[optimizer]\nlr = 0.25\n'
        "[run]\nstep = 1\n[run.weights]\nw = 2.0\n"
    )
    opened = answer(["run", str(file), "--steps=0"])
    assert (opened["parameters"], opened["loss"]) == ({"w": 2.0}, loss)


PLANAR = FILES["a planar classifier"]


@pytest.mark.parametrize(
    ("slope", "said", "right"),
    [
        ("A1*(1 - A1)", "is the slope of a sigmoid", "* (1 - A1**2)"),
        ("(A1 > 0)", "is the slope of a relu", "* (1 - A1**2)"),
        ("np.cos(A1)", "and the gradient is", "*(1 - A1**2)"),
    ],
)
def test_the_right_line_is_in_the_students_names(slope, said, right):
    fault = Formula(PLANAR.replace("(1 - np.power(A1, 2))", slope)).verify().first_wrong
    assert said in fault.text and right in fault.right
    assert "Z1_1" not in fault.right and "3*" not in fault.right


def test_the_evidence_is_a_plain_difference():
    def cubic(x):
        return np.sin(x), {"x": 1 - x**2 / 2}

    written = Formula("L = sin(x); dx = 1 - x^2/2").verify(x=0.1)
    for fault in (written.first_wrong, verify(cubic, x=0.1).first_wrong):
        mine, true = (float(x.split()[0].rstrip(",.")) for x in fault.text.split(" is ")[1:])
        assert abs(mine - true) > abs(true) / 10


def test_a_verdict_prints_as_the_command_does(tmp_path):
    text = f"{RIDGE}dw = X.T @ (y - t) + lam*w"
    assert str(Formula(text).verify()).split() == run(tmp_path, "verify", text).stdout.split()
    found = verify(lambda x: (x**2, {"x": -2 * x}), x=1.0)
    assert repr(found) == "  x  ✗ wrong\nx (sign): x has the right size and the wrong sign."
