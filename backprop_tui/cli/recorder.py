"""The files that `run` writes: a log with a line for each step, and the trained run."""

import csv
import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from backprop_tui.cli.output import say
from backprop_tui.errors import InputError
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.library import own_file
from backprop_tui.storage import data_folder, digest, write_atomically
from backprop_tui.text import inert
from backprop_tui.training.budget import seeks_minimum
from backprop_tui.training.run import Run

_HEADER = ("step", "loss", "lr", "steepness")
_MOST_ENTRIES = 200
"""The entries of arrays get a column each, unless there are more than this."""


def _receipt(path: Path) -> Path:
    """Where a log's checksum is kept. In the log itself, it would trip up programs that read it."""
    return data_folder() / "logs" / digest(os.fsencode(path.resolve()))


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def check_replaceable(option: str, path: Path, advice: str) -> None:
    """Refuse a file with something in it, unless that is just what a command here wrote."""
    if not path.is_file() or not path.stat().st_size:
        return
    if not (receipt := _receipt(path)).is_file():
        raise InputError(f"{option}: {path} holds something else. {advice}")
    if receipt.read_bytes() != _checksum(path):
        raise InputError(f"{option}: {path} has changed since it was written. {advice}")


def leave_receipt(path: Path) -> None:
    with suppress(OSError):  # with no receipt, the file is only never replaced
        if path.is_file():
            write_atomically(_receipt(path), _checksum(path))


def _check_log(path: Path, playground: Playground) -> None:
    scenario = playground.scenario
    if scenario.file and path.is_file() and path.samefile(scenario.file):
        what = "text" if scenario.text else "table"
        raise InputError(f"--csv: {path} is the {what} that this run reads. Name another file.")
    check_replaceable("--csv", path, "Remove it, or name another file.")


@contextmanager
def recorder(path: Path | None, playground: Playground) -> Iterator[Callable[[], None] | None]:
    """A function that writes the run's present step, if it has not been written yet."""
    if path is None:
        yield None
        return
    run, experiment = playground.run, playground.experiment
    problem, names = run.problem, []
    if seeks_minimum(problem) and (problem.scalar or len(problem.start) <= _MOST_ENTRIES):
        names = [problem.packing.label(k) for k in range(len(problem.start))]
    metrics, written, opened = list(run.metrics), -1, False
    rivals = zip(experiment.rivals, experiment.labels[1:], strict=True)
    racers = [(rival.run, label) for rival, label in rivals if not rival.pinned]

    def cells(one: Run) -> list[object]:
        state, measures = one.state, one.history.measures
        known = not problem.measure_every or (measures and measures[-1].step == state.step)
        row: list[object] = [
            state.loss, one.rate if one.settings.optimizer.has_rate else "", state.steepness,
            *map(float, state.weights[: len(names)]),
            *(one.metrics[name] if known else "" for name in metrics),
        ]  # fmt: skip
        return row if state.step == run.state.step else [""] * len(row)  # a racer that has ended

    try:
        _check_log(path, playground)
        with path.open("w", newline="", encoding="utf-8") as file:
            opened, writer = True, csv.writer(file, lineterminator="\n")
            own = [
                f"{name} (parameter)" if name in (*_HEADER, *metrics) else name for name in names
            ]
            header = [*_HEADER[1:], *own, *metrics]
            theirs = [inert(f"{name} [{label}]") for _, label in racers for name in header]
            writer.writerow([_HEADER[0], *header, *theirs])

            def record() -> None:
                nonlocal written
                if run.state.step > written:
                    written = run.state.step
                    others = [cell for racer, _ in racers for cell in cells(racer)]
                    writer.writerow([written, *cells(run), *others])

            yield record
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"--csv: {path}: {error.strerror}.") from None
    finally:
        if opened:
            leave_receipt(path)


def saver(path: Path | None, source: str | None, log: Path | None) -> Callable[[Playground], None]:
    """A function that saves the run. A path that will not do is refused now, before the steps."""
    if path is None:
        return lambda playground: None
    from backprop_tui.scenario.saving import check_place, save_run

    opened = own_file(source) if source else None
    if log and log.resolve() == path.resolve():
        raise InputError("--save and --csv name the same file. Give each its own.")
    try:
        check_place(path, opened)
    except InputError as error:
        raise InputError(f"--save: {error}") from None

    def keep(playground: Playground) -> None:
        written = save_run(playground.snapshot(), path, opened)
        say(f"Saved {', and its weights in '.join(map(str, written))}.")

    return keep
