"""The `sample` command."""

from typing import Any

import click

from backprop_tui.cli.output import progress_bar, show_json
from backprop_tui.cli.predicting import trained_from
from backprop_tui.cli.source import LOOKS, source_from
from backprop_tui.errors import InputError
from backprop_tui.scenario.text.sampling import NO_TEXT, check_options, sample

_KEPT = "\t\n\xa0\u200c\u200d\u3000"
"""Spaces and joiners, which shape a text and are no commands to a terminal."""


def _harmless(text: str) -> str:
    """A model writes any character that its text had. `--json` gives them all as they are."""
    return "".join(c if c.isprintable() or c in _KEPT else "\ufffd" for c in text)


def print_samples(
    prompt: str,
    count: int | None,
    length: int | None,
    temperature: float,
    as_json: bool,
    **options: Any,
) -> None:
    """`--seed` is the samples' own: as the scenario's, it would set a saved run aside."""
    seed = options["seed"] or 0
    check_options(count, length, temperature, seed)
    source = source_from(options | {"seed": None}, f"title {LOOKS}")
    if not source.scenario.text:
        raise InputError(NO_TEXT)
    trained = trained_from(source)
    with progress_bar("Writing"):
        samples = sample(trained, prompt, count, temperature, seed, length)
    assert trained.encoding and trained.encoding.alphabet
    if as_json:
        show_json({"samples": samples})
    else:
        between = "\n" if trained.encoding.alphabet.listed else "\n\n---\n\n"
        click.echo(between.join(map(_harmless, samples)))
