"""A network gets Adam unless an optimizer is chosen, and a choice is never lost."""

import pytest

from backprop_tui.cli.source import playground_from, source_from
from backprop_tui.course.lesson import read_course
from backprop_tui.playground.commands import perform
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.files import from_toml, to_toml

NOTHING = dict.fromkeys(("source", "loss", "batch", "optimizer", "lr", "seed"))


@pytest.mark.parametrize(
    ("options", "name", "rate"),
    [
        ({}, "adam", 0.003),
        ({"lr": "0.05"}, "adam", 0.05),
        ({"optimizer": "sgd"}, "sgd", 0.03),
        ({"sets": ["optimizer.name=sgd"]}, "sgd", 0.03),
        ({"optimizer": "sgd", "lr": "0.05"}, "sgd", 0.05),
    ],
)
def test_on_the_command_line_and_after_editing_and_saving(tmp_path, options, name, rate):
    path = tmp_path / "table.csv"
    path.write_text("a,y\n" + "".join(f"{k},{k * k}\n" for k in range(12)))
    given = NOTHING | {"data": str(path), "target": "y", "at": (), "fix": (), "sets": ()}
    playground = playground_from(source_from(given | options), quiet=True)
    perform(playground, "adjust width 4")
    perform(playground, "step 3")
    reopened = Playground(from_toml(to_toml(playground.snapshot())))
    for run in (playground.run, reopened.run):
        assert (run.settings.name, run.settings.rate) == (name, rate)
    assert reopened.run.loss == playground.run.loss


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ('data.kind = "xor"', "adam"),
        ('data.kind = "xor", optimizer.lr = 0.1', "adam"),
        ('data.kind = "xor", optimizer.name = "sgd"', "sgd"),
        ('loss = "x^2", optimizer.lr = 0.1', "sgd"),
    ],
)
def test_in_a_file_and_in_a_lesson(tmp_path, text, name):
    assert Playground(from_toml(text.replace(", ", "\n"))).run.settings.name == name
    path = tmp_path / "lesson.toml"
    path.write_text(f'title = "L"\n[[page]]\ntitle = "P"\ntext = "T"\nscenario = {{ {text} }}')
    assert read_course(path)[0].scenario(0).optimizer.name == name
