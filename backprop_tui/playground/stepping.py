"""Commands that move through time: descent, the walk, and play."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from backprop_tui.errors import InputError, suggest
from backprop_tui.explain.steps import ACTS
from backprop_tui.playground.state import Playground
from backprop_tui.playground.walking import present_walk
from backprop_tui.text import brief, count, number
from backprop_tui.training.run import Run
from backprop_tui.waiting import Stopped, go_on, measured_by

SPEEDS = {
    "descent": (1, 2, 4, 8, 15, 30, 60, 120, 300, 1000, 3000, 10_000, 100_000),
    "walk": (0.25, 0.5, 1, 2, 4, 8, 15, 30, 120),
}
"""Steps a second."""
MOST_AT_ONCE = 1_000_000


def amount(text: str, default: int = 1, most: int = MOST_AT_ONCE) -> int:
    """The count after a command, as in `step 10`."""
    if not text:
        return default
    if not (text.isascii() and text.isdigit() and len(text) < 16 and int(text) <= most):
        raise InputError(f"{text[:40]!r} is not a whole number from 0 to {most:,}.")
    return int(text)


def _leave_walk(playground: Playground) -> None:
    playground.subject, playground.position = "descent", None


def _advance(playground: Playground, steps: int, going: Callable[[], bool] | None = None) -> bool:
    """Descend. Returns whether the run came to an end: in play, convergence is one."""
    run = playground.run
    if not playground.experiment.advance(steps, playground.playing, going):
        return False
    playground.playing = False
    if run.status == "running":
        best = f"step {run.state.step}, where the held-out loss was lowest"
        playground.message = f"Stopped early, and went back to {best}."
    return True


@contextmanager
def _counting(steps: int, taken: Callable[[], int]) -> Iterator[None]:
    try:
        with measured_by(lambda _: taken() / steps):
            yield
    except Stopped:
        raise Stopped(f"Stopped after {taken():,} of {count(steps, 'step')}.") from None


def step(playground: Playground, text: str) -> None:
    steps, run = amount(text), playground.run
    _leave_walk(playground)
    playground.playing = False
    first = run.state.step
    with _counting(steps or 1, lambda: run.state.step - first):
        before = run.loss
        _advance(playground, steps)
        if run.state.step == first + 1 and not (playground.message or playground.experiment.rivals):
            playground.message = f"Step {first + 1}: loss {number(before)} → {number(run.loss)}."


def _walk(playground: Playground, text: str, move: Callable[[Playground], None]) -> None:
    steps, taken = amount(text, most=100_000), 0
    playground.playing = False
    with _counting(steps, lambda: taken):
        while taken < steps:
            go_on()
            move(playground)
            taken += 1


def back(playground: Playground, text: str) -> None:
    steps = amount(text)
    if not playground.run.state.step:
        undo(playground, "")
        return
    if playground.run.state.step == playground.run.history.first.step:
        raise InputError("the steps before this one cannot be retraced. To start again, press r.")
    _leave_walk(playground)
    playground.playing = False
    playground.experiment.seek(max(0, playground.run.state.step - steps))
    playground.message = f"Back at step {playground.run.state.step}, exactly as it was."


def undo(playground: Playground, text: str) -> None:
    if playground.experiment.undo():
        playground.renew()
        playground.message = "Undone: this is the run from before the last move, edit or race."
    else:
        playground.message = "This is the start."


def reset(playground: Playground, text: str) -> None:
    """To the start of this run; from there, to the start that the scenario gave."""
    experiment = playground.experiment
    scenario, original = experiment.scenario, experiment.original
    moved = scenario.loss == original.loss and scenario.parameters != original.parameters
    if scenario.data and original.data and scenario.data.scale != original.data.scale:
        moved = False  # the scenario's start is in other units
    if moved and not playground.run.state.step:
        settings, problem = playground.run.settings, playground.problem
        start = replace(
            scenario, parameters=original.parameters, inputs=original.inputs, optimizer=settings
        )
        alike = start.inputs == scenario.inputs and start.parameters.keys() == set(problem.names)
        if alike and problem.scalar:  # a long formula takes a second to build again
            weights = problem.vector(problem.packing.pack(start.parameters))
            experiment.begin(start, Run(problem, settings, weights))
        else:
            experiment.rebuild(start)
        playground.renew()
    else:
        experiment.restart()
    _leave_walk(playground)
    playground.playing, playground.message = False, "Back at the start."


def restart(playground: Playground, text: str) -> None:
    """To the start of this run, which `undo` brings back."""
    playground.experiment.restart(undoable=True)
    _leave_walk(playground)
    playground.playing = False
    playground.announce_run("Back at the start.")


def face(playground: Playground, position: int | None) -> None:
    if position is not None:  # first, since planning the walk may be stopped
        forward = present_walk(playground).acts[position] == "forward"
        playground.direction = "forward" if forward else "backward"
    playground.subject, playground.position = "walk", position
    playground.selection.entry = None
    playground.deselect()


def _walk_on(playground: Playground) -> None:
    position = playground.position
    if position is None:
        forward = playground.direction == "forward"
        face(playground, 0 if forward else present_walk(playground).start_of("seed"))
    elif position + 1 < len(present_walk(playground)):
        face(playground, position + 1)
    else:
        before = playground.run.state.step
        with playground.kept_if_stopped():
            if playground.experiment.advance(1, settle=True):
                playground.playing = False
            face(playground, 0 if playground.run.state.step > before else None)


def _walk_back(playground: Playground) -> None:
    if playground.position:
        face(playground, playground.position - 1)
    elif playground.run.state.step > playground.run.history.first.step:
        with playground.kept_if_stopped():
            playground.experiment.seek(playground.run.state.step - 1)
            face(playground, len(present_walk(playground)) - 1)
    else:
        face(playground, None)
        playground.message = "This is the start."


def next_(playground: Playground, text: str) -> None:
    _walk(playground, text, _walk_on)


def previous(playground: Playground, text: str) -> None:
    _walk(playground, text, _walk_back)


def act(playground: Playground, text: str) -> None:
    if text not in ACTS:
        raise InputError(f"there is no act {text!r}. {suggest(text, ACTS)}")
    face(playground, present_walk(playground).start_of(text))


def forward(playground: Playground, text: str) -> None:
    playground.direction, playground.position = "forward", None
    playground.message = (
        "Forward view: values flow from the inputs to the loss. "
        "Press n to watch each being computed."
    )


def backward(playground: Playground, text: str) -> None:
    playground.direction, playground.position = "backward", None
    playground.message = (
        "Backward view: ∂ is a gradient, how fast the loss changes as that value grows. "
        "Press n to watch each being worked out."
    )


def play(playground: Playground, text: str) -> None:
    playground.playing = not playground.playing
    if playground.subject == "descent":
        playground.position = None


def _change_speed(playground: Playground, faster: bool) -> None:
    subject = playground.subject
    now, ladder = playground.speeds[subject], SPEEDS[subject]
    beyond = [speed for speed in ladder if (speed > now if faster else speed < now)]
    speed = playground.speeds[subject] = (min if faster else max)(beyond, default=now)
    steps = count(int(speed), "step") if speed >= 1 else f"{brief(speed)} steps"
    playground.message = f"The {subject} plays at {steps} a second."


def faster(playground: Playground, text: str) -> None:
    _change_speed(playground, faster=True)


def slower(playground: Playground, text: str) -> None:
    _change_speed(playground, faster=False)


def _descending(playground: Playground) -> list[Run]:
    racers = (rival.run for rival in playground.experiment.rivals if not rival.pinned)
    runs = [run for run in (playground.run, *racers) if not run.failure]
    return runs if playground.subject == "descent" else []


def may_take_long(playground: Playground) -> bool:
    """Whether play's next step is a search on arrays, whose length the last step does not tell."""
    searching = any(run.settings.optimizer.searches for run in _descending(playground))
    return searching and not playground.problem.scalar


def preparations(playground: Playground) -> list[Callable[[], None]]:
    """The work of play's next step, which another thread may do before `tick` takes it."""
    return [run.preparation() for run in _descending(playground)]


def tick(playground: Playground, steps: int, seconds: float) -> int:
    """A slice of play: `steps` steps, or as many as fit into `seconds`. Returns how many."""
    playground.message = ""
    if playground.subject == "walk":
        _walk_on(playground)
        return 1
    first, deadline = playground.run.state.step, time.perf_counter() + seconds
    _advance(playground, steps, lambda: time.perf_counter() < deadline)
    return max(1, playground.run.state.step - first)
