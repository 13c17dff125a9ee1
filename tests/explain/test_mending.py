"""The right line is short and mends the whole pass, and an answer key runs in NumPy."""

import numpy as np
import pytest

from backprop_tui import Formula
from tests.cli.calling import answer, call

LOOKUP = """import numpy as np
table = np.random.randn(4, 2)
ids = np.array([3, 1, 3])
rows = table[ids]
loss = np.sum(rows**3)
drows = 3*rows**2
dtable = np.zeros_like(table)
np.add.at(dtable, ids, drows)
"""
AVERAGED = """import numpy as np
X = np.random.randn(2, 5)
Y = np.array([[1, 0, 1, 1, 0]])
W = np.random.randn(1, 2)
b = np.zeros((1, 1))
Z = W @ X + b
A = 1/(1 + np.exp(-Z))
loss = -np.mean(Y*np.log(A) + (1 - Y)*np.log(1 - A))
dZ = A - Y
dW = dZ @ X.T/5
db = dZ.sum(axis=-1, keepdims=True)/5
"""
CHAIN = """import numpy as np
W = np.random.randn(2, 2)
hs = [np.array([0.5, -1.0])]
loss = 0
for t in range(3):
    hs.append(np.tanh(W @ hs[t]))
    loss += np.sum(hs[t + 1]**2)
dW = np.zeros_like(W)
dlater = np.zeros(2)
for t in reversed(range(1, 4)):
    arriving = 2*hs[t] + dlater
    inner = arriving*(1 - hs[t]**2)
    dW += np.outer(inner, hs[t - 1])
    dlater = W.T @ inner
"""


def saved(tmp_path, text):
    (file := tmp_path / "mine.py").write_text(text)
    return str(file)


@pytest.mark.parametrize(
    ("text", "typed", "mistyped", "kind"),
    [
        (LOOKUP, "np.add.at(dtable, ids, drows)", "dtable[ids] += drows", "missing-branch"),
        (LOOKUP, "np.add.at(dtable, ids, drows)", "dtable[ids] = drows", "missing-branch"),
        (LOOKUP, "ids, drows)", "ids, -drows)", "sign"),
        (AVERAGED, "A - Y", "Y - A", "sign"),
        (AVERAGED, "= A - Y", "= 2*(A - Y)", "factor"),
        (AVERAGED, "axis=-1, keepdims=True", "axis=0", "not-summed"),
        (CHAIN, " + dlater", "", "missing-branch"),
        (CHAIN, "hs[t - 1])", "hs[t])", "other"),
    ],
)
def test_the_right_line_mends_the_whole_pass(text, typed, mistyped, kind):
    assert Formula(text).verify().ok
    lines = text.replace(typed, mistyped).splitlines()
    fault = Formula("\n".join(lines)).verify().first_wrong
    assert (fault.kind, fault.line) == (kind, text[: text.index(typed)].count("\n") + 1)
    assert fault.replaces
    lines[fault.line - 1] = lines[fault.line - 1].replace(
        lines[fault.line - 1].strip(), fault.right
    )
    assert Formula("\n".join(lines)).verify().ok


def test_the_whole_gradient_has_the_factor_that_later_lines_divide_by():
    fault = Formula(AVERAGED.replace("A - Y", "A*A - Y*A + 1")).verify().first_wrong
    assert Formula(AVERAGED.replace("dZ = A - Y", fault.right)).verify().ok


def test_the_data_is_no_suspect():
    text = CHAIN.replace("loss = 0", "loss = 0; picks = [0, 1, 0]").replace(
        "2*hs[t]", "hs[picks[0]]"
    )
    assert "picks (line" not in Formula(text).verify().first_wrong.text


@pytest.mark.parametrize(
    "at", ["[2, 0, 2]", "1", "([0, 0, 1], [2, 2, 0])", "np.array([[0, 1], [1, 1]]).ravel()[:3]"]
)
def test_add_at_is_numpys(at):
    text = f"a = np.ones((3, 3))*w\nnp.add.at(a, {at}, w*np.array([1, 2, 4]))\n"
    text += "L = np.sum(a**2*np.arange(9).reshape(3, 3))"
    exec(text, names := {"np": np, "w": 1.5})
    found = answer(["grad", "--loss", text, "--at", "w=1.5"])
    assert found["loss"] == pytest.approx(names["L"])
    assert found["gradient"]["w"] == pytest.approx(2 * names["L"] / 1.5)


@pytest.mark.parametrize("d", ["d", "∂"])
def test_gradients_as_on_paper(d):
    text = "a = w*x; L = a^3; @L/@a = 3a^2; @a/@w = x; @L/@w = @L/@a * @a/@w".replace("@", d)
    assert Formula(text).verify(w=1, x=2).ok
    fault = Formula(text.replace("3a", "2a")).verify(w=1, x=2).first_wrong
    assert (fault.name, fault.kind) == (f"{d}L/{d}a", "factor")


def test_a_quotient_that_is_not_assigned_divides():
    assert answer(["grad", "--loss", "dy/dx", "--at", "dy=6,dx=2"])["loss"] == 3


@pytest.mark.parametrize(
    ("forward", "line"),
    [
        ("s = 1/(1 + np.exp(-W)); loss = np.sum(s*X)", "dW = ds*s*(1 - s)"),
        (
            "p = np.exp(W)/np.exp(W).sum(1, keepdims=True); loss = np.sum(p*X)",
            "dW = p*(dp - (dp*p).sum(axis=1, keepdims=True))",
        ),
        ("loss = (1/2)*np.linalg.norm(W)**2", "dW = W"),
        ("loss = np.linalg.norm(W)", "dW = W/loss"),
        ("loss = np.linalg.norm(W) + np.sum(W*X)", "np.linalg.norm(W)"),
    ],
)
def test_an_answer_key_is_a_textbooks_and_runs(forward, line, tmp_path):
    def run(shift, key=""):
        exec(f"{start}W += shift\n{forward}\n{key}", names := {"shift": shift})
        return names

    start = (
        "import numpy as np\nW = np.array([[1., -2], [.5, 3]]); X = np.array([[2., 1], [-1, 4]])\n"
    )
    key = "\n".join(answer(["derive", saved(tmp_path, start + forward)])["backward"])
    assert line in key
    way = np.array([[1, 2], [-3, 5]])
    slope = (run(1e-6 * way)["loss"] - run(-1e-6 * way)["loss"]) / 2e-6
    assert np.sum(run(0, key)["dW"] * way) == pytest.approx(slope)


@pytest.mark.parametrize("command", ["grad", "derive"])
def test_a_total_is_not_labelled_as_its_part(command):
    said = call([command, "--loss", "L = w^2; L_reg = L + w^4", "--at", "w=1"]).stdout
    assert "∂L_reg/∂w" in said and "∂L/" not in said


def test_an_equation_for_a_column_with_a_unit_is_answered_with_the_fit(tmp_path):
    (file := tmp_path / "t.csv").write_text("Time (s),Height (m)\n1,2\n2,5\n3,7\n")
    done = call(["grad", "--data", str(file), "--loss", "height = a*time"])
    assert "write (a*time - height)^2." in " ".join(done.output.split())


@pytest.mark.parametrize("line", ["np.subtract.at(dt, ids, -up)", "np.copyto(dt, up)"])
def test_a_line_of_a_function_that_cannot_be_read_is_named_and_not_passed_over(line, tmp_path):
    text = LOOKUP.partition("dtable")[0] + (
        f"def back(t, up):\n    dt = np.zeros_like(t)\n    {line}\n    return dt\n"
        "dtable = back(table, drows)\n"
    )
    done = call(["verify", saved(tmp_path, text)])
    assert done.exit_code == 2 and "mine.py:9:5" in done.output


def test_a_key_is_derived_where_a_written_out_sigmoid_hides_the_scores():
    loss = "w = zeros(2); h = 1/(1 + exp(-X @ w)); J = -(y @ log(h) + (1 - y) @ log(1 - h))"
    given = ["--loss", loss, "--at", "X=[[1,2],[3,-1]],y=[0,1]"]
    names = {"X": np.array([[1.0, 2], [3, -1]]), "y": np.array([0.0, 1]), "zeros": np.ones}
    names |= {"log": np.log, "exp": np.exp}
    exec("\n".join([loss, *answer(["derive", *given])["backward"]]), names)
    assert names["dX"] == pytest.approx(np.outer(names["h"] - names["y"], names["w"]))


def test_a_name_that_only_the_backward_pass_reads_has_no_key(tmp_path):
    text = "def back(dout):\n    return dout*k\nx = np.ones(2)\nloss = sum(x^2)\ndx = back(2*x)"
    assert answer(["derive", saved(tmp_path, text), "--at", "x=[1,2],k=1"])["backward"] == [
        "dx = 2*x"
    ]
