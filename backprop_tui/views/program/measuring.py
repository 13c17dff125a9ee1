"""Pictures of the loss that are measured between keys."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from msgspec import Struct

from backprop_tui.autodiff.graph import Array
from backprop_tui.playground.state import Playground
from backprop_tui.training.landscape import Window
from backprop_tui.training.problem import Problem, Vector
from backprop_tui.training.survey import surveys

T = TypeVar("T")


def surveyed(
    problem: Problem,
    at: Callable[[float, float], Vector],
    window: Window,
    flat: bool = False,
    finer: int = 1,
) -> Iterator[tuple[Array | None, bool]]:
    """`surveys` of the loss at the weights `at` each place, with `finer` times a pane's points."""
    sample = problem.sample
    work = sample.whole_work // 3 + len(sample.start) // 10
    yield from surveys(lambda x, y: sample.loss(at(x, y)), work // finer, window, flat)


class _Progress(Struct):
    asked: object = None
    finished: bool = True
    latest: Any = None


def latest_picture(
    playground: Playground,
    name: str,
    subject: object,
    moment: object,
    start: Callable[[], Iterator[tuple[T | None, bool]]],
) -> tuple[T | None, bool]:
    """The newest picture of `subject`, and whether it is of this very `moment`.

    `start` yields the picture so far, and whether that is the last. Play would outrun every
    survey, so while it lasts each one is finished before the next begins, and shown only then.
    """
    progress = playground.cached(name, subject, _Progress)
    if progress.finished or not playground.playing:
        progress.asked = moment
    answer = playground.background.want(name, (subject, progress.asked), start)
    picture, progress.finished = answer or (None, False)
    shown = progress.finished or not playground.playing or progress.latest is None
    if picture is not None and shown:
        progress.latest = picture
    fresh = picture is not None and progress.latest is picture and progress.asked == moment
    return progress.latest, fresh
