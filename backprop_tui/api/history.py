"""The past of a descent, as arrays."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from backprop_tui.autodiff.graph import Array
from backprop_tui.errors import InputError
from backprop_tui.training.history import State
from backprop_tui.training.run import Run

MOST_NUMBERS = 100_000_000


class History:
    """Each array has an entry for every step up to the present, the start included.

    A run keeps only some of its past, so the rest is taken again when it is first asked for.
    """

    def __init__(self, run: Run) -> None:
        self._run = run.copy()

    def __len__(self) -> int:
        return self._run.state.step - self._run.history.first.step + 1

    def __repr__(self) -> str:
        return f"<History: steps {self._run.history.first.step} to {self._run.state.step}>"

    def _states(self) -> Iterator[State]:
        twin = self._run.fork()  # which takes no measures
        twin.resume(self._run.history.first, past=False)
        yield twin.state
        for _ in range(len(self) - 1):
            twin.step()
            yield twin.state

    @property
    def steps(self) -> NDArray[np.int_]:
        return np.arange(self._run.history.first.step, self._run.state.step + 1)

    @cached_property
    def losses(self) -> Array:
        """With mini-batches, each is that of its step's batch."""
        kept = self._run.history.losses
        whole = len(kept) == len(self)
        return np.array(kept if whole else [state.loss for state in self._states()], float)

    @cached_property
    def parameters(self) -> dict[str, Array]:
        """By name. The first axis is the step's."""
        return self._by_name("weights")

    @cached_property
    def gradients(self) -> dict[str, Array]:
        return self._by_name("gradient")

    def _by_name(self, part: str) -> dict[str, Array]:
        packing, size = self._run.problem.packing, len(self._run.state.weights)
        if len(self) * size > MOST_NUMBERS:
            raise InputError(
                f"{len(self):,} steps of {size:,} parameters pass the limit of {MOST_NUMBERS:,} "
                "numbers. Use step(), and keep what you need."
            )
        flat = np.empty((len(self), size))
        for row, state in zip(flat, self._states(), strict=True):
            row[:] = getattr(state, part)
        return {
            name: flat[:, packing.spans[name]].reshape(len(self), *shape)
            for name, shape in packing.shapes.items()
        }

    @cached_property
    def metrics(self) -> dict[str, Array]:
        """These are measured only now and then, at the steps under "steps"."""
        run = self._run
        found = {measure.step: measure.metrics for measure in run.history.measures}
        found[run.state.step] = run.metrics
        columns = {name: np.array([row[name] for row in found.values()]) for name in run.metrics}
        return {"steps": np.array([*found]), **columns}
