"""The `predict` command."""

import csv
import io
import math
from pathlib import Path
from typing import Any

import click
import numpy as np

from backprop_tui.cli.output import notes_json, say, show_json
from backprop_tui.cli.source import LOOKS, TRAINING, Source, playground_from, source_from
from backprop_tui.errors import InputError
from backprop_tui.playground.scoring import score_in_words
from backprop_tui.scenario.predictions import Predictions, predict
from backprop_tui.scenario.trained import Trained, saved_in, trained_by
from backprop_tui.scenario.unused import is_under
from backprop_tui.text import count, inert


def trained_from(source: Source) -> Trained:
    """A saved model, which needs no data. A source that has not been trained is trained first."""
    if source.scenario.run and source.scenario.run.step:
        late = [key for key in source.given if is_under(key, TRAINING)]
        source.refuse(dict.fromkeys(late, "this model is trained already"))
    if trained := saved_in(source.scenario):
        return trained
    scenario = source.scenario
    untrained = not (scenario.run and scenario.run.step) and scenario.steps != 0
    playground = playground_from(source, quiet=untrained)
    if untrained:
        from backprop_tui.cli.descend import train

        train(playground, source)
        if step := playground.run.state.step:
            steps = count(step, "step")
            say(f"It was not trained yet, so it took {steps}. `run --save` keeps a trained model.")
        for line in score_in_words(playground.run):
            say(line)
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


def print_predictions(rows: Path, chances: bool, as_json: bool, **options: Any) -> None:
    found = predict(trained_from(source_from(options, f"title {LOOKS}")), rows)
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
        show_json(result | {"notes": notes_json((), found.notices)})
        return
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows(map(_cell, row) for row in _table(found, chances))
    click.echo(text.getvalue(), nl=False)
