"""A program's graph at the present step of its walk, and the node that is selected in it."""

import time
from collections.abc import Iterator

from msgspec.structs import replace

from backprop_tui.explain.details import array_details, box_details, entry_details
from backprop_tui.explain.folding import Folded
from backprop_tui.explain.steps import HEADLINE_WIDTH, Sheet
from backprop_tui.explain.words import inspection
from backprop_tui.playground.nodes import (
    deeper,
    open_around,
    open_entry,
    outward,
    selected_box,
    selected_shape,
)
from backprop_tui.playground.state import Playground
from backprop_tui.playground.walking import folded, moment, present_pass, present_walk
from backprop_tui.training.budget import KEY
from backprop_tui.views.canvas import Canvas, Span, width_of
from backprop_tui.views.circuit import Marks, circuit_height, draw_circuit, neighbor, node_at
from backprop_tui.views.glyphs import cell_len
from backprop_tui.views.palette import BOLD, Ink, Palette
from backprop_tui.views.program.array import click_in_array, draw_array, move_in_array
from backprop_tui.views.program.measuring import latest_picture
from backprop_tui.views.sheet import draw_sheet
from backprop_tui.views.view import View

_HEAVY = 3 * KEY  # the work of a gradient, of which the values are a third
_SLICE = 0.015  # seconds; in play, a job gets only one slice to a step
_WAYS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}


def _judged(playground: Playground, shown: Folded) -> dict[int, bool]:
    """A mark stands by a name: a box has only its result's, and what follows a fault has none."""
    statuses = playground.selection.drafted
    if statuses is None:
        statuses = found.statuses if (found := playground.checked) else {}
    if not statuses:
        return {}
    graph, judged = present_pass(playground).graph, dict[int, bool]()
    for name, status in statuses.items():
        node = graph.inputs.get(name, graph.named.get(name))
        if node is not None and status in ("right", "wrong"):
            at = shown.shown_as[node]
            if node == shown.results[at][-1] or node not in shown.members[at]:
                judged[at] = judged.get(at, True) and status == "right"
    return judged


def circuit_marks(playground: Playground) -> Marks:
    now, backward = moment(playground), playground.direction == "backward"
    problem, numbers, shown = playground.problem, now.flow.numbers, now.flow.folded
    selected = numbers.route.seed if now.act == "seed" else playground.selected
    inputs, wire = shown.graph.inputs, now.wire
    trained = playground.cached(
        "trained nodes",
        (shown, problem),
        lambda: frozenset(inputs[name] for name in problem.names if name in inputs),
    )
    return Marks(
        now.value,
        now.gradient if backward else None,
        now.local if backward else None,
        trained,
        wire.node if wire and not now.edge else now.node,
        now.edge,
        backward=numbers.route.by is None,
        selected=None if selected is None else shown.shown_as[selected],
        resting=shown.bulk,
        reaches=lambda node: problem.scalar or numbers.reached(shown.results[node][-1]),
        judged=_judged(playground, shown),
        sign="∂" if numbers.route.by is None else "d",
    )


def _marks_so_far(playground: Playground) -> tuple[Marks, str]:
    """A heavy pass is worked out between keys. Until it is, a note says what is shown."""
    marks, problem, step = circuit_marks(playground), playground.problem, playground.run.state.step
    if problem.scalar or playground.selection.single or problem.work <= _HEAVY:
        return marks, ""
    numbers = present_pass(playground)

    def work_out() -> Iterator[tuple[tuple[Marks, str] | None, bool]]:
        graph = numbers.route.sweep.graph if marks.gradient else numbers.graph
        due = time.perf_counter() + _SLICE
        for node in range(len(graph.nodes)):
            numbers.raw(node)
            if time.perf_counter() > due:
                yield None, False
                due = time.perf_counter() + _SLICE
        yield (marks, f"at step {step:,}"), True

    subject = numbers.route, folded(playground), playground.direction
    latest, fresh = latest_picture(playground, "circuit", subject, numbers, work_out)
    if fresh:
        return marks, ""
    if latest and playground.playing:
        return latest
    gradient = marks.gradient and (lambda _: None)
    return replace(marks, value=lambda _: None, gradient=gradient, local=None), "measuring…"


def _draw(playground: Playground, width: int, height: int, palette: Palette) -> Canvas:
    marks, note = _marks_so_far(playground)
    canvas = draw_circuit(folded(playground).graph, marks, width, height, palette)
    canvas.put(width - len(note) - 2, height - 1, note, Ink.DIM)
    return canvas


def _height(playground: Playground, width: int, most: int) -> int:
    problem = playground.problem
    sheets = len(problem.names) + 1 if problem.scalar and not problem.rows else 7
    return max(circuit_height(folded(playground).graph, width, most), sheets)  # Check's, Update's


def _title(playground: Playground) -> str:
    problem = playground.problem
    title = "forward mode" if playground.selection.forward_mode else f"{playground.direction} view"
    following = problem.rows and (problem.scalar or playground.selection.single)
    return f"{title}, row {playground.row + 1:,}" if following else title


def _arrow(playground: Playground, way: str) -> str:
    shown, node = folded(playground), playground.selected
    graph = shown.graph
    at = graph.output if node is None else neighbor(graph, shown.shown_as[node], *_WAYS[way])
    return f"select #{shown.results[at][-1]}"


def _click(
    playground: Playground, x: int, y: int, width: int, height: int, _: Palette
) -> str | None:
    """A click selects, and a second one opens."""
    shown = folded(playground)
    at = node_at(shown.graph, circuit_marks(playground), width, height, x, y)
    if at is None:
        return "select"
    node = shown.results[at][-1]
    again = node == playground.selected and playground.focus == "graph" and _inspecting(playground)
    return (again and deeper(playground)) or f"select #{node}"


def _inspecting(playground: Playground) -> bool:
    return playground.selected is not None and not playground.predicting


def _inspection(playground: Playground) -> tuple[str, str, Sheet]:
    node, flow, entry = playground.selected, present_walk(playground).flow(), open_entry(playground)
    names = playground.problem.names

    def inspect() -> tuple[str, str, Sheet]:
        assert node is not None
        if entry:
            return entry_details(flow, node, entry, names)
        if box := selected_box(playground):
            return box_details(flow, box, node, names)
        return (array_details if selected_shape(playground) else inspection)(flow, node, names)

    return playground.cached("inspection", (flow, node, entry), inspect)


def _words(playground: Playground) -> list[Span]:
    if not _inspecting(playground):
        return []
    headline, reason, _ = _inspection(playground)
    entry = open_entry(playground)
    groups = [] if entry else open_around(playground)
    place = [group.title for group in groups if "…" not in group.title]
    where: list[Span] = [(f"In {' › '.join(place[-3:])}. ", Ink.DIM)] if place else []
    keys = {"} opens": not entry and deeper(playground), "{ closes": entry or groups}
    hints: list[Span] = []
    for key in (key for key, applies in keys.items() if applies):
        if cell_len(headline + key) + width_of(hints) < HEADLINE_WIDTH + 5:
            hints += [(f"   {key[0]}", Ink.ACTIVE + BOLD), (key[1:], Ink.DIM)]
    return [(headline, Ink.STRONG), *hints, "\n", *where, reason]


def _sheet(playground: Playground) -> Sheet | None:
    return _inspection(playground)[2] if _inspecting(playground) else None


def _label(playground: Playground) -> str:
    return present_pass(playground).labels[playground.selected or 0]


def _sheet_title(playground: Playground) -> str:
    if entry := open_entry(playground):
        return f"Gradient of {_label(playground)}[{','.join(map(str, entry))}]"
    if box := selected_box(playground):
        return f"Largest entries in {box.title}"
    return f"Gradient of {_label(playground)}"


def _previewing(playground: Playground) -> bool:
    return _inspecting(playground) and not open_entry(playground) and deeper(playground) == "values"


CIRCUIT = View(
    "circuit", "graph", _title,
    "The formula as a circuit. Under each gate are its value and, in the backward view, its "
    "gradient ∂: blue if positive, orange if negative. ◆ marks a parameter, ∂ · is not reached "
    "yet, and a trailing + has more to add. Arrows select a node, to show its rule and every "
    "contribution to its gradient. A large array is a picture, and ± is its largest entry. A call "
    "or a loop is one [box]. } opens a box or an array, and { closes it.",
    _draw, arrow=_arrow, click=_click, back=outward, height=_height, words=_words, sheet=_sheet,
)  # fmt: skip

ARRAY = View(
    "array", "graph", lambda playground: f"inside {_label(playground)}",
    "An array's values beside its gradients ∂. Arrows choose an entry. Where the numbers do not "
    "fit, ticks beside the picture mark those in view. z makes room for more, and { closes it.",
    draw_array, offered=lambda playground: False, arrow=move_in_array, click=click_in_array,
    back=outward, words=_words, sheet=_sheet,
    takes_over=lambda playground: _inspecting(playground) and bool(open_entry(playground)),
)  # fmt: skip

VALUES = View(
    "values", "trace", lambda playground: f"{_label(playground)} and its gradient",
    "The selected array, and its gradient ∂: blue if positive, orange if negative.",
    draw_array, offered=lambda playground: False, takes_over=_previewing,
)  # fmt: skip

CONTRIBUTIONS = View(
    "contributions", "trace", _sheet_title,
    "Each use of the selected node sends back a part of its gradient, and the parts add up. For a "
    "box: the entry farthest from 0 in each of its parameters and results, and in their gradients.",
    lambda playground, width, height, _: draw_sheet(_inspection(playground)[2], width, height),
    offered=lambda playground: False, takes_over=_inspecting,
)  # fmt: skip
