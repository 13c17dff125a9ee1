"""An exported program takes the very steps that the run would have taken next."""

import pytest

from backprop_tui.data.spec import Data
from backprop_tui.scenario.export import export
from backprop_tui.scenario.format import Scenario
from backprop_tui.training.optimizers import OPTIMIZERS
from tests.playground.playing import played
from tests.scenario.export.running import check, needs_torch, output, torch_outputs

STOPS = "set steps=2000 optimizer.patience=60"
FIT = Scenario(
    loss="(a*exp(b*(year - k)) - y)^2",
    parameters={"a": 300.0, "b": 0.01},
    inputs={"k": 1900.0},
    data=Data(columns={"year": [1990, 2000, 2010, 2020], "y": [900, 1100, 1500, 1700]}, batch=2),
)
NETWORKS = [
    "seed=3",
    "data.kind=blobs model.normalization=batch model.activation=gelu optimizer.name=momentum",
    "data.kind=wave model.normalization=layer model.l1=0.01 model.frozen=1 data.batch=0",
    "data.kind=shapes model.loss=squared_error model.activation=leaky_relu optimizer.clip=0.1",
    "model.loss=absolute_error model.activation=none data.held_out=0 optimizer.schedule=cosine",
]
SQUARE, CAP = ("x^2", {"x": 1.0}), ("-x^2", {"x": 1.0})
DIVERGING = {
    "running away": (SQUARE, "set steps=99", "lr 1.5", "step 2"),
    "run away already": (SQUARE, "set steps=99", "lr 1.5", "step 50"),
    "overflowing": (("exp(x^2)", {"x": 2.0}), "set steps=9", "lr 1"),
    "falling for ever": (CAP, "set steps=99", "lr 0.5", "step 3"),
    "a network running away": (
        "moons",
        "set steps=99 model.activation=relu",
        "optimizer sgd",
        "lr 99",
    ),
}
CASES = {
    **DIVERGING,
    "a deep bottom": (("(x - 9000)^2 - 9000^2", {"x": 0.0}), "set steps=30", "lr 0.1"),
    "coming back": (
        SQUARE,
        "set steps=9 optimizer.schedule=step optimizer.period=11",
        "lr 1.6",
        "step 2",
    ),
    **{changes: ("moons", f"set steps=5 data.size=60 {changes}", "step 4") for changes in NETWORKS},
    **{
        name: ("rosenbrock", "set steps=9", "step 3", "lr 0.0005", f"optimizer {name}", "step 6")
        for name in OPTIMIZERS
    },
    **{
        rule: ("rosenbrock", "set steps=9 optimizer.clip=9", f"rule {rule}", "step 6")
        for rule in (
            "w -= lr*sign(momentum*m + 0.1*g); m = 0.99*m + 0.01*g",
            "np = w; w += (w - lambda)*(t > 1)/2 - lr*g/norm(g); lambda = np",
            "w = clip(w - g/(99 + size), -1.1, 2); size = t",
        )
    },
    "a search on batches": ("minibatch", "set steps=3", "optimizer line-search"),
    "taking over": ("rosenbrock", "set steps=9", "optimizer momentum", "step 4", "optimizer adam"),
    "newton on unscaled rows": (FIT, "set steps=2 optimizer.weight_decay=0.1", "optimizer newton"),
    "newton on a network": ("xor", "set steps=2 model.hidden=2", "step 9", "optimizer newton"),
    "schedule": ("bowl", "set steps=9 optimizer.schedule=cosine optimizer.period=20", "step 7"),
    "batches": ("minibatch", "set steps=9", "optimizer adam", "step 7"),
    "dropout": ("moons", "set steps=9 model.dropout=0.3 model.frozen=1", "step 7"),
    "many weights": ("shapes", "set steps=3 data.size=60", "step 2"),
    **{
        name: (name, "set steps=3", "step 2") for name in ("embeddings", "rnn", "lstm", "attention")
    },
    "1,000 words": ("rnn", "set steps=1 sequence.gap=1000 sequence.width=4 sequence.batch=2"),
    "early stopping": ("overfit", STOPS, "step 15"),
    "batch statistics": ("overfit", f"{STOPS} model.normalization=batch", "step 15"),
    "an earlier best": ("overfit", "set steps=2000", "step 400", "set optimizer.patience=450"),
}


def started(name, to):
    playground = played(*CASES[name])
    return playground, export(playground.scenario, playground.run, to)


def check_case(name, playground, printed):
    run = playground.run
    first = run.state.step
    check(printed, playground.scenario, run, 1e-6)
    assert bool(run.failure) == (name in DIVERGING)
    assert (run.state.step < first) == (name == "an earlier best")
    early = run.state.step < first + playground.scenario.steps
    assert early == bool(run.failure or run.settings.patience)
    if name in ("a deep bottom", "coming back"):
        assert abs(run.loss) > run.limit


@pytest.mark.parametrize("name", CASES)
def test_numpy(name):
    playground, text = started(name, "numpy")
    check_case(name, playground, output(text))


def test_a_thousand_words_take_no_more_lines_than_a_few():
    texts = (started(name, "numpy")[1] for name in ("rnn", "1,000 words"))
    few, many = (text[text.index("def model") : text.index("def answer")] for text in texts)
    assert many.count("\n") == few.count("\n")
    assert "for t in reversed(range(1000)):" in many


@needs_torch
def test_pytorch():
    playgrounds, texts = zip(*(started(name, "torch") for name in CASES), strict=True)
    for name, playground, printed in zip(CASES, playgrounds, torch_outputs(texts), strict=True):
        print(name)  # shown on failure
        check_case(name, playground, printed)
