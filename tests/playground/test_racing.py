"""A race varies any setting, and the sweep maps two."""

import csv

import numpy as np
import pytest

from backprop_tui.errors import InputError
from backprop_tui.playground.commands import perform
from backprop_tui.playground.racing import entry, spelt, words_of
from backprop_tui.training.labels import settings_in_use
from tests.cli.calling import answer, call
from tests.playground.playing import played

SIGN, BOX = "rule='w -= lr*sign(g)'", "rule='w = clip(w - lr*g, 0, 1)'"


@pytest.mark.parametrize(
    ("first", "race", "labels"),
    [
        ("optimizer momentum", "momentum=0.5", ["momentum=0.9", "momentum=0.5"]),
        ("lr 1", "adam:0.1, 0.5", ["sgd 1", "adam 0.1", "sgd 0.5"]),
        ("lr 1", "1.0001", ["sgd 1", "sgd 1.0001"]),
        ("lr 1", "clip=2 schedule=step", [
            "clip=0 schedule=constant", "clip=2 schedule=constant", "clip=0 schedule=step",
        ]),
        ("lr 1", "beta1=0.5 newton", ["sgd 1", "adam 1 beta1=0.5", "newton"]),
        ("rule w -= lr*g", f"{SIGN} {BOX}", ["w-=lr*g", "w-=lr*sign(g)", "w=clip(w-lr*g,0,1)"]),
    ],
)  # fmt: skip
def test_each_run_is_labeled_by_what_differs(first, race, labels):
    playground = played("bowl", first, f"race {race}")
    assert playground.experiment.labels == labels
    base = playground.run.settings
    for racer in (rival.run.settings for rival in playground.experiment.rivals):
        again = entry(base, *words_of(spelt(base, racer)))  # as the dialog offers it
        assert again.optimizer == racer.optimizer
        assert (again.rate, settings_in_use(again)) == (racer.rate, settings_in_use(racer))


@pytest.mark.parametrize(
    ("race", "words"),
    [
        ("sgd,momentum=0.5", "no effect"), ("momentun=0.5", "Did you mean momentum"),
        ("momentum=2", "< 1"), ("newton:0.1", "no rate"), ("adam,sgd", "is no entry"),
        ("rule", "no rule has been typed"), ("rule='w = ", "left open"), ("adam,w=1", "rule="),
        ("patience=3", "no setting"), ("period=x", "period"),
    ],
)  # fmt: skip
def test_a_bad_entry_is_refused(race, words):
    with pytest.raises(InputError, match=words):
        played("bowl", f"race {race}")


def test_the_log_has_every_racer(tmp_path):
    path = tmp_path / "log.csv"
    call(f"run bowl --optimizer momentum --steps 9 --race 'momentum=0.5 newton' --csv {path}")
    rows = list(csv.DictReader(path.read_text().splitlines()))
    alone = answer("run bowl --optimizer momentum --set optimizer.momentum=0.5 --steps 9")
    assert float(rows[9]["w2 [momentum 0.9 momentum=0.5]"]) == alone["parameters"]["w2"]
    assert [bool(row["loss [newton]"]) for row in rows[:3]] == [True, True, False]


def test_the_map_is_momentum_on_a_parabola():
    found = answer("run --loss x^2/2 --at x=1 --lr 0.1 --steps 60 --sweep-map")["sweep_map"]
    rates, momenta = np.meshgrid(found["rates"], found["momenta"])
    x, velocity = np.ones_like(rates), 0
    for _ in range(60):
        velocity = momenta * velocity + x
        x = x - rates * velocity
    losses, stable = np.array(found["losses"], float), rates < 2 * (1 + momenta)
    assert losses[stable] == pytest.approx(x[stable] ** 2 / 2, rel=1e-6, abs=1e-25)
    assert np.isnan(losses[rates > 3 * (1 + momenta)]).all()


def test_a_run_is_named_by_what_took_its_steps():
    playground = played("rosenbrock", "rule w = w - lr*sign(g)", "race adam", "step 6")
    before = playground.experiment.labels
    for lines, label in (
        (["optimizer sgd"], before[0]),
        (["step"], "rule→sgd 0.001"),
        (["reset", "step 2", "lr 0.0005", "step"], "sgd 5e-4 since step 2"),
    ):
        for line in lines:
            perform(playground, line)
        assert playground.experiment.labels[0] == label


@pytest.mark.parametrize(
    "rule", ["w = w - lr*sign(g)", "w-=lr*g", "m = 0.5*m + g; w = w - lr*clip(m, -1, 1)"]
)
def test_a_bare_rule_is_the_last_entry(rule):
    rivals = played("bowl", f"race momentum=0.5 {rule}").experiment.rivals
    assert [rival.run.settings.rule for rival in rivals] == [None, rule]


def test_a_rival_that_is_the_same_as_the_run_is_pointed_out():
    said = played("bowl", "optimizer momentum", "race momentum=0.5 momentum=0.9").message
    assert "momentum=0.9 is the same as your run" in said
    assert "0.5" not in said
