"""An experiment: a scenario, its run, the runs that it is compared with, and the way back."""

import copy
import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from msgspec.structs import replace

from backprop_tui.autodiff.graph import Array
from backprop_tui.errors import InputError
from backprop_tui.scenario.arrays import packed, unlisted, unpacked, with_starts
from backprop_tui.scenario.build import Built, build
from backprop_tui.scenario.format import Past, Racer, Scenario
from backprop_tui.scenario.idle import idle
from backprop_tui.scenario.saved_history import under, within
from backprop_tui.scenario.saved_run import (
    record,
    record_model,
    restore,
    setup_fingerprint,
    setup_of,
    spelt_out,
)
from backprop_tui.scenario.unused import notices_of
from backprop_tui.training.labels import run_labels
from backprop_tui.training.optimizers import Settings
from backprop_tui.training.problem import Problem, Vector
from backprop_tui.training.run import Run, kept_if_stopped
from backprop_tui.waiting import Stopped

MOST_RIVALS = 6
_LARGE = 2_000  # parameters, beyond which a run's history takes megabytes


class Rival(NamedTuple):
    """Another run on the same trace. A racer steps along; a pinned one stays as it ended."""

    run: Run
    pinned: bool = False
    scenario: Scenario | None = None
    """Of a pinned run, which may be of another formula or model than the present one."""


class Experiment:
    """`scenario` describes the start. The optimizer settings in force are the run's."""

    def __init__(self, scenario: Scenario) -> None:
        arrays = unpacked(scenario.run.arrays) if scenario.run else {}
        scenario = with_starts(scenario, arrays)
        built, past = build(scenario), scenario.run or Past(0)
        if len(past.race) + len(past.pins) > MOST_RIVALS:
            raise InputError(f"run: at most {MOST_RIVALS} runs can be compared with this one.")
        if edited := past.setup and past.setup != setup_fingerprint(built.scenario):
            built = build(replace(scenario, run=None))
        self.run, notices = restore(built, arrays)
        if edited and past.step:
            notices = ["The file was edited after its run was saved, so a new run starts here."]
        self.scenario = self.original = replace(built.scenario, run=None)
        self.notices = [*notices, *built.notices, *notices_of(idle(scenario, built.problem))]
        self.said_before = built.notices if self.run.state.step else []
        """Those of the notices that were said already, when its saved run began."""
        self.rate_given = scenario.optimizer.lr is not None
        self.decay_given = scenario.optimizer.weight_decay is not None
        self.start_given = bool(scenario.parameters)
        self.rivals: list[Rival] = []
        for k, racer in enumerate(past.race, 1):
            own = replace(
                self.scenario, optimizer=racer.optimizer, run=None if edited else racer.run
            )
            run, _ = restore(Built(own, self.problem, []), within(f"race{k}/", arrays))
            self.rivals.append(Rival(run))
        for k, pin in enumerate(past.pins, 1):
            self.rivals.append(self._pinned(pin, within(f"pin{k}/", arrays)))
        self._earlier: deque[tuple[Scenario, Run, list[Rival]]] = deque(maxlen=50)

    def _pinned(self, pin: Scenario, arrays: dict[str, Array]) -> Rival:
        if pin.run and pin.run.data and not pin.file and not (pin.text and pin.text.kind):
            pin = pin.with_file(self.scenario.file)
        run, _ = restore(build(pin), arrays)
        return Rival(run, True, replace(pin, run=None))

    @property
    def problem(self) -> Problem:
        return self.run.problem

    @property
    def start(self) -> Vector:
        """The weights at step 0, to which a run that outlasted its table cannot step back."""
        first = self.run.history.first
        return self.problem.start if first.step else first.weights

    def copy(self) -> "Experiment":
        """The run and its past, to try something on. It has no rivals, and nothing to undo."""
        twin = copy.copy(self)
        twin.run, twin.rivals, twin._earlier = self.run.copy(), [], deque()
        twin.notices = self.notices.copy()
        return twin

    @contextmanager
    def kept_if_stopped(self) -> Iterator[None]:
        before = vars(self) | {"rivals": self.rivals.copy(), "_earlier": self._earlier.copy()}
        try:
            with kept_if_stopped([self.run, *(rival.run for rival in self._racers())]):
                yield
        except Stopped:
            vars(self).update(before)
            raise

    def snapshot(self) -> Scenario:
        """A scenario that opens to the present numbers, with the racers and the pinned runs."""
        scenario = replace(self.scenario, optimizer=spelt_out(self.run.settings), check=())
        begun = self.run.state.step or (scenario.file and self.run.status == "converged")
        if not (begun or self.run.failure or self.rivals or unlisted(scenario)):
            return scenario
        past, arrays = record(scenario, self.run)
        race: list[Racer] = []
        pins: list[Scenario] = []
        for run, _, own in self.rivals:
            theirs, more = record(own or scenario, run)
            if own:
                # A pin names no file unless it must, so that the table can move.
                pin = setup_of(own).with_file(None if scenario.file else own.file)
                pins.append(replace(pin, optimizer=spelt_out(run.settings), run=theirs))
            else:
                race.append(Racer(spelt_out(run.settings), theirs))
            arrays |= under(f"pin{len(pins)}/" if own else f"race{len(race)}/", more)
        model, fixed = record_model(scenario, self.run)
        past = replace(past, race=tuple(race), pins=tuple(pins), model=model)
        arrays |= fixed | unlisted(replace(scenario, run=past))
        return replace(scenario, run=replace(past, arrays=packed(arrays)))

    def begin(self, scenario: Scenario, run: Run, undoable: bool = True) -> None:
        """Make `run` the present one. Racers start again beside it."""
        if undoable:
            self._earlier.append((self.scenario, self.run, self._racers()))
            while len(self._earlier) > 3 and len(self.problem.start) > _LARGE:
                self._earlier.popleft()
        racers = [rival.run.settings for rival in self._racers()]
        self.scenario, self.run = replace(scenario, run=None), run
        self.race(racers)

    def _racers(self) -> list[Rival]:
        return [rival for rival in self.rivals if not rival.pinned]

    def make_original(self) -> None:
        """Neither undo nor reset leads back past the start of the present run."""
        self.original = self.scenario
        self._earlier.clear()

    def rebuild(self, scenario: Scenario) -> None:
        """Start a new run on a changed scenario. If it is refused, nothing has changed."""
        built = build(replace(scenario, run=None))
        self.begin(built.scenario, Run(built.problem, built.scenario.optimizer))
        self.notices = built.notices

    def restart(self, undoable: bool = False) -> None:
        """Back to the start, with the present settings."""
        run = Run(self.problem, self.run.settings, self.start)
        self.begin(self.scenario, run, undoable)

    def undo(self) -> bool:
        """Return to the run before the latest move, edit or race, with the racers that it had."""
        if not self._earlier:
            return False
        self.scenario, self.run, racers = self._earlier.pop()
        pinned = [rival for rival in self.rivals if rival.pinned]
        self.rivals = racers[: MOST_RIVALS - len(pinned)] + pinned
        return True

    def race(self, entries: list[Settings]) -> None:
        """Race these settings against the run, from its start."""
        pinned = [rival for rival in self.rivals if rival.pinned]
        self.rivals = [Rival(Run(self.problem, entry, self.start)) for entry in entries] + pinned
        self._keep_pace()

    def pin(self) -> None:
        """Keep the run as it is, to compare with, and start again."""
        if len(self.rivals) >= MOST_RIVALS:
            raise InputError(f"at most {MOST_RIVALS} runs can be compared with this one.")
        self.rivals.append(Rival(self.run, True, self.scenario))
        self.restart()

    def _keep_pace(self) -> bool:
        """Bring each racer to the run's step, or to its own end. Returns whether all have ended."""
        step, ended = self.run.state.step, True
        for run, pinned, _ in self.rivals:
            if pinned:
                continue
            if run.state.step > step:
                run.seek(step)
            elif run.status == "running":
                run.advance(step - run.state.step, settle=True)
            ended = ended and run.status != "running"
        return ended

    def advance(
        self, steps: int, settle: bool = False, going: Callable[[], bool] | None = None
    ) -> bool:
        """`Run.advance`, with the racers in step. A race settles when all its runs have."""
        if not self.rivals:
            return self.run.advance(steps, settle, going)
        for _ in range(steps):
            step = self.run.state.step
            stopped = self.run.advance(1)
            try:
                ended = self._keep_pace()
            except Stopped:  # or some would be ranked a step ahead of the others
                for run in (self.run, *(rival.run for rival in self._racers())):
                    run.seek(min(step, run.state.step))
                raise
            if stopped or (settle and ended and self.run.status == "converged"):
                return True
            if going and not going():
                break
        return False

    def seek(self, step: int) -> None:
        with self.kept_if_stopped():
            self.run.seek(step)
            self._keep_pace()

    @property
    def labels(self) -> list[str]:
        """For the run and then for each rival: its optimizer and rate, and what else differs."""
        field = [Rival(self.run), *self.rivals]
        names = run_labels([rival.run for rival in field])
        return ["pinned " * rival.pinned + name for rival, name in zip(field, names, strict=True)]

    def ranking(self) -> list[tuple[int, Rival]]:
        """The run (number 0) and its rivals (from 1): lowest loss first, then fewest steps."""

        def standing(entry: tuple[int, Rival]) -> tuple[bool, float, int]:
            run = entry[1].run
            if run.failure or math.isnan(run.loss):  # the longer it lasted, the better
                return True, 0, -run.state.step
            # Runs that ended at one minimum differ only in the last digits of its loss.
            loss = float(f"{run.loss:.9g}") if run.status == "converged" else run.loss
            return False, loss, run.state.step

        return sorted(enumerate([Rival(self.run), *self.rivals]), key=standing)
