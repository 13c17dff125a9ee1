"""The `predict` command."""

import csv
import io
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click
import numpy as np

from backprop_tui.cli.output import say, show_json
from backprop_tui.cli.source import playground_from, scenario_from
from backprop_tui.errors import InputError
from backprop_tui.scenario.predictions import Predictions, predict
from backprop_tui.scenario.trained import Trained, saved_in, trained_by
from backprop_tui.text import count, inert


def trained_from(source: Mapping[str, Any]) -> Trained:
    """A saved model, which needs no data. A source that has not been trained is trained first."""
    if trained := saved_in(scenario_from(source)[0]):
        if source["lr"] or source["optimizer"]:
            raise InputError("this model is trained already, so leave out --lr and --optimizer.")
        return trained
    playground = playground_from(source)
    if not playground.run.state.step and playground.scenario.steps != 0:
        from backprop_tui.cli.descend import train

        train(playground, source)
        steps = count(playground.run.state.step, "step")
        say(f"It was not trained yet, so it took {steps}. `run --save` keeps a trained model.")
    if playground.run.failure:
        raise InputError("its training diverged, so its answers mean nothing. `run` says why.")
    return trained_by(playground.scenario, playground.run)


def _cell(value: object) -> object:
    if isinstance(value, float):
        return "" if math.isnan(value) else value
    return "" if value is None else inert(str(value))


def _table(found: Predictions, chances: bool) -> list[list[Any]]:
    answers = found.answers
    header = [found.target]
    if answers.ndim > 1:
        header = [f"{found.target}{list(at)}" for at in np.ndindex(answers.shape[1:])]
    rows = answers.reshape(len(answers), -1).tolist()
    if chances:
        header += [f"chance of {name}" for name in found.classes]
        rows = [row + more for row, more in zip(rows, found.numbers.tolist(), strict=True)]
    return [header, *rows]


def print_predictions(source: Mapping[str, Any], rows: Path, chances: bool, as_json: bool) -> None:
    found = predict(trained_from(source), rows)
    if chances and not found.classes:
        raise InputError(f"--chances is for classes, and {found.target} is a number. Leave it out.")
    for notice in found.notices:
        say(notice)
    if as_json:
        answers = [None if x != x else x for x in found.answers.tolist()]
        result: dict[str, object] = {
            "target": found.target,
            "predictions": answers,
            "lines": found.lines,
        }
        result |= {"classes": found.classes, "chances": found.numbers} if found.classes else {}
        show_json(result | {"notes": [{"kind": "input", "text": text} for text in found.notices]})
        return
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows(map(_cell, row) for row in _table(found, chances))
    click.echo(text.getvalue(), nl=False)
