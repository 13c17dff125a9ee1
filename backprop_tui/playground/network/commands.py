"""Commands for a network: what to look at, and how to break it."""

from collections.abc import Mapping
from operator import attrgetter
from types import MappingProxyType

import numpy as np
from msgspec.structs import replace

from backprop_tui.errors import InputError, suggest
from backprop_tui.explain.entries.sums import position_of
from backprop_tui.explain.walk import Beat
from backprop_tui.playground.choosing import ACROSS_DOWN, AHEAD
from backprop_tui.playground.locks import check_unlocked
from backprop_tui.playground.looking import switch
from backprop_tui.playground.network.dials import adjust
from backprop_tui.playground.network.layers import chosen_layer, network, opened, signals
from backprop_tui.playground.network.preset import model_spec
from backprop_tui.playground.selection import Damage
from backprop_tui.playground.state import Command, Playground
from backprop_tui.playground.stepping import amount, face
from backprop_tui.playground.tuning import change
from backprop_tui.playground.walking import present_walk
from backprop_tui.scenario.format import Scenario
from backprop_tui.text import brief

FAULTS = ("rate", "activation", "equal", "scale")


def _widths(playground: Playground) -> tuple[int, ...]:
    if not network(playground).stacked:
        raise InputError("this model is no stack of layers on the inputs X.")
    return network(playground).widths


def _look_at(playground: Playground, layer: int, unit: int | None) -> None:
    state, widths = playground.selection, _widths(playground)
    state.opened = opened(playground)
    state.layer = min(max(layer, int(state.opened)), len(widths) - 1)
    state.unit = None if unit is None else min(max(unit, 0), widths[state.layer] - 1)
    playground.selected = None


def select_unit(playground: Playground, text: str) -> None:
    """`select 2 5` is unit 5 of layer 2; `left`, `right`, `up` and `down` move."""
    widths, unit = _widths(playground), playground.selection.unit
    if text in ACROSS_DOWN:
        across, down = (0, 0) if unit is None else ACROSS_DOWN[text]
        _look_at(playground, chosen_layer(playground) + across, (unit or 0) + down)
    else:
        first, _, second = text.partition(" ")
        layer = amount(first, most=len(widths) - 1)
        _look_at(playground, layer, amount(second.strip(), 1, widths[layer]) - 1)


def layer(playground: Playground, text: str) -> None:
    """`layer 2`, `layer next`, `layer previous`: the layer that views of one layer show."""
    depth, now = len(_widths(playground)) - 1, chosen_layer(playground)
    chosen = max(1, now + AHEAD[text]) if text in AHEAD else amount(text, now, depth)
    _look_at(playground, chosen, playground.selection.unit)


def _walk_to_window(playground: Playground, number: int, unit: int) -> None:
    """To the step that computes a filter's map, at the window whose sum is highest."""
    check_unlocked(playground, "next")
    playground.position, playground.selection.single = None, True
    seen, walk = signals(playground), present_walk(playground)
    node = seen.network.layer(number).steps[0]
    sums = np.asarray(seen.numbers.value(node))[0, unit]
    face(playground, walk.beats.index(Beat("forward", walk.folded.shown_as[node])))
    playground.selection.entry = (0, unit, *position_of(sums.argmax(), sums.shape))
    playground.focus = "landscape"


def open_unit(playground: Playground, text: str) -> None:
    """Show the selected unit as a scalar circuit for one example, or the layers again.

    A filter has no one circuit, so the walk goes to one of its windows.
    """
    state = playground.selection
    opening = switch(text, opened(playground))
    if opening and max(1, chosen_layer(playground)) in network(playground).convolutions:
        _walk_to_window(playground, max(1, chosen_layer(playground)), state.unit or 0)
        return
    if opening:
        _look_at(playground, max(1, state.layer), state.unit or 0)
        playground.position, playground.focus, state.single = None, "graph", True
    state.opened = opening


def _present(playground: Playground) -> Scenario:
    settings, model = playground.run.settings, model_spec(playground)
    return replace(playground.scenario, optimizer=settings, model=model)


def damage(playground: Playground) -> Damage | None:
    """What is broken now. An edit or an undo may have mended it since."""
    done = playground.selection.damage
    return done if done and attrgetter(done.key)(_present(playground)) == done.broken else None


def _restart_with(playground: Playground, changes: dict[str, object]) -> None:
    before = playground.run
    change(playground, changes)
    if playground.run is before:
        playground.experiment.restart()
        playground.renew()


def break_(playground: Playground, text: str) -> None:
    """`break equal`. Alone, it repairs what is broken, or else tries the next fault."""
    if not playground.scenario.is_network:
        raise InputError("only a built-in network has faults to try. Break this one by editing it.")
    state, done, settings = playground.selection, damage(playground), playground.run.settings
    if not text and done:
        repair(playground, "")
        return
    turn = FAULTS.index(state.damage.fault) + 1 if state.damage else 0
    fault = text or FAULTS[turn % len(FAULTS)]
    rate = float(f"{max(settings.rate * 300, 10):.1g}")
    faults: dict[str, tuple[str, object, str]] = {
        "rate": ("optimizer.lr", rate, f"the rate is far too high, at {brief(rate)}"),
        "activation": ("model.activation", "none", "the units have no activation"),
        "equal": ("model.start", "equal", "all the weights of a layer start equal"),
        "scale": ("model.start", "large", "the weights start fifty times too large"),
    }
    if fault not in faults:
        raise InputError(f"there is no fault {fault[:40]!r}. {suggest(fault, FAULTS)}")
    key, broken, words = faults[fault]
    sound = done.sound if done and done.key == key else attrgetter(key)(_present(playground))
    _restart_with(playground, ({done.key: done.sound} if done else {}) | {key: broken})
    state.damage = Damage(fault, key, sound, broken)
    playground.message = f"Broken: {words}. Press space to see what that does, and B to repair it."


def repair(playground: Playground, text: str) -> None:
    done = damage(playground)
    if done is None:
        raise InputError("nothing was broken on purpose. Press B to break something.")
    _restart_with(playground, {done.key: done.sound})
    # A scenario may have had this fault to begin with, and must not count as broken still.
    playground.selection.damage = done._replace(broken=object())
    playground.message = "Repaired, and back at the start. Press space, or B for the next fault."


COMMANDS: Mapping[str, Command] = MappingProxyType({
    "select": select_unit, "open": open_unit, "layer": layer, "adjust": adjust,
    "break": break_, "repair": repair,
})  # fmt: skip
