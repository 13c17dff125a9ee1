"""What a page of a test leaves open, so that it gives neither its own answer away nor another's."""

from collections.abc import Iterator
from typing import NamedTuple

from backprop_tui.course.lesson import Lesson, Page
from backprop_tui.playground.locks import LOCKS, governing
from backprop_tui.playground.state import Playground

_IMPLIED = {"descent": {"rate"}, "optimizer": {"rate"}}
_HARMLESS = ("remember", "focus", "zoom", "log")


class Access(NamedTuple):
    locked: frozenset[str]
    gradient: bool
    """Whether it shows."""


def access(page: Page) -> Access:
    """Nothing but what the page's solution uses, unless the page itself says otherwise."""
    if page.hide or page.write:
        return Access(frozenset(LOCKS), False)
    lines = (line.strip().partition(" ") for line in page.solution)
    commands = {governing(name, rest) for name, _, rest in lines if name not in _HARMLESS}
    used = {lock for lock, names in LOCKS.items() if commands & set(names)}
    # The walk, and whatever opens a view or a node, is there to show gradients.
    blind = {name for lock in used - {"walk"} for name in LOCKS[lock]}
    gradient = page.hide is False or bool(commands - blind)
    used |= {more for lock in used for more in _IMPLIED.get(lock, ())}
    locked = set(LOCKS) - used if page.lock is None else {*page.lock, *({"model"} - used)}
    if not gradient:
        locked.add("walk")
    elif page.lock is None:
        locked.discard("walk")
    return Access(frozenset(locked), gradient)


def _computed(lesson: Lesson, index: int) -> list[str]:
    graph = Playground(lesson.scenario(index)).problem.graph
    return [name for name, node in graph.named.items() if graph.nodes[node].operands]


def giveaways(lesson: Lesson, index: int) -> Iterator[str]:
    """How this page would show its own answer, or work out another's."""

    def program(k: int) -> object:
        """Whatever its names and its spelling."""
        nodes = Playground(lesson.scenario(k)).problem.graph.nodes
        return [(node.op, node.operands, repr(node.setting)) for node in nodes]

    page = lesson.pages[index]
    if page.hide is not False and isinstance(page.answer, str):
        name = page.answer.strip().removeprefix("value_")
        if name == "loss" or name in _computed(lesson, index):
            yield (
                f"answer: the panes show {name}. Ask for it at another point, as a formula; or, if"
                " it is there to be read off, add hide = false."
            )
    locked, gradient = access(page)
    moves = not {"point", "descent"} <= locked
    for k, other in enumerate(lesson.pages):
        secret = other.task in ("answer", "write") or (other.options and other.hide)
        if k == index or not secret or access(other).gradient:
            continue
        if "model" not in locked:
            yield f"solution: it opens the editor, which would work out the answer to page {k + 1}."
        elif (gradient or (moves and not other.write)) and program(k) == program(index):
            what = "shows the gradient" if gradient else "lets the point move"
            yield (
                f"scenario: this page {what}, on the formula of page {k + 1}, and so gives that "
                "answer away. Give one of them another formula."
            )
