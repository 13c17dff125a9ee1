"""The graph while it is being recorded: values to nodes, nodes to known numbers, and the limits."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from backprop_tui.autodiff.evaluate import evaluate
from backprop_tui.autodiff.graph import Builder, Graph, Node, Shape, Term, Value
from backprop_tui.autodiff.operations import is_truth
from backprop_tui.language import refusal
from backprop_tui.language.conventions import AS_STORED
from backprop_tui.language.program import Mask, Start
from backprop_tui.language.refusal import FormulaError, TooLarge, Unknown, quote
from backprop_tui.language.tokens import Token
from backprop_tui.language.values import Extremes, Piece, Size, Stacked, Unjoined
from backprop_tui.text import brief, dimensions
from backprop_tui.waiting import go_on

_REARRANGING = ("mask", "reshape", "transpose", "part", "broadcast", "copy")
_SCALING = ("constant", "input", "copy", "multiply", "divide")


class Recorder:
    def __init__(self, text: str, seed: int, dropping: bool, sizes: Mapping[str, float]) -> None:
        self.builder = Builder()
        self.text = text
        """What is being read: the program, or a function of the library."""
        self.as_stored = text.endswith(AS_STORED)
        self.seed, self.dropping, self.sizes = seed, dropping, sizes
        self.starts: dict[int, Start] = {}
        """For each input that `param` made, where it starts."""
        self.wishes: dict[int, str] = {}
        """What each parameter would be called, were it the only one."""
        self.masks: list[Mask] = []
        self.statistics: list[int] = []
        self.origins: dict[int, str] = {}
        """Where each named node comes from, for a shape error to say."""
        self.counted: set[int] = set()
        """The nodes whose values have served as sizes, axes or positions."""
        self.listed: set[int] = set()
        """The arrays that were typed as lists, with no `array` around them."""
        self.decisive: list[object] = []
        """See `Program.decisive`."""
        self.draws = 0
        self.numpy_random: Any = None
        """What `np.random.seed` began, if the program calls it."""
        self.own_seed: int | None = None
        self.seeded = False
        """See `Program.seeded`."""
        self.elementwise = True
        self.rolling = False
        """Whether a loop's body is being read once for all its turns."""
        self.spared = 0
        """Nodes that do not count toward the limit on those typed, as the library made them."""
        self._checked = self._entries = self._repeated = self._work = 0

    def refuse(self, place: Token | Piece, message: str) -> FormulaError:
        return FormulaError(message, self.text, place.start, place.end)

    def typed(self, place: Token | Piece) -> str:
        return quote(self.text[place.start : place.end])

    def check_size(self, place: Token | Piece) -> None:
        """Nothing has been computed yet, so a program past a limit costs nothing."""
        go_on()
        nodes, self._work = self.builder.nodes, self._work + 1
        for node in nodes[self._checked :]:
            if node.shape:
                self.check_shape(place, node.shape)
                self._entries += math.prod(node.shape)
        self._checked = len(nodes)
        if len(nodes) - self.spared > refusal.MOST_NODES:
            raise refusal.too_many_nodes(self.text, place.end - 1, place.end)
        if max(len(nodes) + self._repeated, self._work // 3) > refusal.MOST_STEPS:
            message = f"Its loops and calls pass the limit of {refusal.MOST_STEPS:,} operations."
            raise self.refuse(place, f"{message} Use fewer turns, or whole arrays.")
        if self._entries > refusal.MOST_NUMBERS:
            message = f"Together, the arrays pass the limit of {refusal.MOST_NUMBERS:,} numbers."
            raise TooLarge(f"{message} Make them smaller.", self.text, place.start, place.end)

    def check_shape(self, place: Token | Piece, shape: Shape) -> None:
        self.elementwise = False
        if len(shape) > refusal.MOST_AXES:
            raise self.refuse(place, f"This array passes the limit of {refusal.MOST_AXES} axes.")
        if min(shape, default=1) < 1:
            raise self.refuse(place, f"This array is {dimensions(shape)}, and so has no entries.")
        if math.prod(shape) > refusal.MOST_ENTRIES:
            message = (
                f"An array of {quote(dimensions(shape))} passes the limit of "
                f"{refusal.MOST_ENTRIES:,} numbers. Make it smaller."
            )
            raise TooLarge(message, self.text, place.start, place.end)

    def repeat(self, body: Graph, turns: int) -> None:
        """Count a loop that stays rolled up as if it were written out."""
        self._repeated += turns * len(body.nodes)
        made = (node for node in body.nodes if node.operands and node.op != "part")
        self._entries += turns * sum(math.prod(node.shape) for node in made)

    def forget(self, first: int) -> None:
        """Drop what is noted of the nodes from `first` on, which have been taken back."""
        self._checked = min(self._checked, first)
        self.counted = {i for i in self.counted if i < first}
        self.listed = {i for i in self.listed if i < first}
        self.origins = {i: text for i, text in self.origins.items() if i < first}

    def term(self, piece: Piece) -> Term:
        """The node of a piece, be it a number, an array or a condition."""
        value = piece.value
        if isinstance(value, Term):
            return value
        if isinstance(value, float | bool):
            return self.builder.constant(value)
        if isinstance(value, Stacked):
            return value.array
        if isinstance(value, Unjoined):
            message = (
                f"Whether or not {value.typed}, {value.name} needs a value of one shape. "
                "Give it one before that if, or in an else."
            )
            raise Unknown(message, self.text, piece.start, piece.end)
        if isinstance(value, Extremes):
            fix = "Add .values or .indices, or write amax or amin; or maximum, to compare two."
            raise self.refuse(piece, f"In PyTorch this also gives positions. {fix}")
        if isinstance(value, range):
            self.check_shape(piece, (len(value),))
            call = f"arange({value.start}, {value.stop}, {value.step})"
            return self.builder.array((len(value),), lambda: np.array(value, float), call)
        if isinstance(value, tuple) and (comma := re.search(r"\(\d+,\d+\)", self.typed(piece))):
            typed = comma[0]
            fixes = f"{typed.replace(',', '.')}, or [{typed[1:-1].replace(',', ', ')}] for an array"
            raise self.refuse(piece, f"A number has no comma in it. Write {fixes}.")
        if not isinstance(value, list | tuple) or not value:
            empty = isinstance(value, list | tuple)
            fault = "is empty. Put a value in it" if empty else "is no number. Remove it"
            quoted = "A formula needs no quotes. Remove them." if isinstance(value, str) else ""
            raise self.refuse(piece, quoted or f"{self.typed(piece)} {fault}.")
        if (shape := plain_shape(value)) is not None:
            self.check_shape(piece, shape)
            numbers = np.array(value, float)
            array = self.builder.array(shape, lambda: numbers)
            return array.apply("unequal", 0) if np.array(value).dtype == bool else array
        return self.stack(piece, [self.amount(piece.holding(item)) for item in value], 0)

    def stack(self, place: Piece, terms: Sequence[Term], axis: int) -> Term:
        shape = terms[0].shape
        for k, term in enumerate(terms):
            if term.shape != shape:
                raise self.refuse(place, (
                    f"The items of an array must have one shape, but the first is "
                    f"{dimensions(shape)} and item {k + 1} is {dimensions(term.shape)}."
                ))  # fmt: skip
        pieces = [((*[(None, None)] * axis, k), term) for k, term in enumerate(terms)]
        return self.builder.assemble((*shape[:axis], len(terms), *shape[axis:]), pieces)

    def amount(self, piece: Piece) -> Term:
        """The node of a piece as numbers. A condition is 1 where it holds, and 0 elsewhere."""
        term = self.term(piece)
        return term.apply("mask") if is_truth(term.node) else term

    def array(self, piece: Piece) -> Term:
        """The same, for a function that would mean something else on one row than on many."""
        self.elementwise = False
        return self.amount(piece)

    def flag(self, piece: Piece | None) -> bool:
        return bool(piece and piece.value is not None and self.number(piece, "True or False"))

    def maker(self, term: Term) -> Node:
        """The node that made its entries, before they were only rearranged."""
        node = term.node
        while node.op in _REARRANGING:
            node = self.builder.nodes[node.operands[0]]
        return node

    def is_mask(self, term: Term) -> bool:
        """Whether NumPy would hold it as true and false."""
        return is_truth(self.maker(term))

    def condition(self, piece: Piece, strict: bool = True) -> Term:
        """The node of a piece as true or false. Unless `strict`, any number but 0 is true."""
        term = self.term(piece)
        if is_truth(term.node):
            return term
        if strict and not self.is_mask(term) and not isinstance(piece.value, bool):
            example = f"{self.typed(piece)} > 0"
            raise self.refuse(piece, f"A condition must compare two values, as in {example}.")
        return term.apply("unequal", 0)

    def items(self, piece: Piece) -> Sequence[Any]:
        """What a `for` goes over: the items of a list, or the rows of an array."""
        value = piece.listed.value
        if isinstance(value, list | tuple):
            return value
        if isinstance(value, dict):
            return [key if isinstance(key, str) else Size(key) for key in value]
        if not isinstance(value, range) and not (value := self.amount(piece)).shape:
            self.elementwise = False
            raise self.refuse(piece, f"{self.typed(piece)} is one number, and has no items.")
        count = len(value) if isinstance(value, range) else value.shape[0]
        if count > refusal.MOST_TURNS:
            message = f"{count:,} turns pass the limit of {refusal.MOST_TURNS:,}. Use whole arrays."
            raise self.refuse(piece, message)
        if isinstance(value, range):
            return list(map(Size, value))
        rows = [value.part(k) for k in range(count)]
        self.listed.update(row.index for row in rows if row.shape and value.index in self.listed)
        return rows

    def above(self, term: Term) -> set[int]:
        """`term`, and the nodes that it is computed from, without a look at any other."""
        nodes, found, waiting = self.builder.nodes, {term.index}, [term.index]
        while waiting:
            new = set(nodes[waiting.pop()].operands) - found
            found |= new
            waiting += new
        self._work += len(found) // 10
        return found

    def sources(self, term: Term) -> Graph:
        nodes = self.builder.nodes
        moved = {old: new for new, old in enumerate(sorted(self.above(term)))}
        kept = [
            nodes[i]._replace(operands=tuple(map(moved.__getitem__, nodes[i].operands)))
            for i in moved
        ]
        return Graph(tuple(kept), len(kept) - 1)

    def constant(self, piece: Piece, role: str) -> Graph:
        """The graph of a piece that has to be known before any number is computed."""
        graph = self.sources(self.amount(piece))
        unknown = [name for name in graph.inputs if name not in self.sizes]
        if unknown or any(node.op == "loop" for node in graph.nodes):
            cause = unknown[0] if unknown and unknown[0].isidentifier() else "what is computed"
            typed = self.typed(piece)
            fault = f"{typed} is not" if typed == cause else f"{typed} depends on {cause}"
            message = (
                f"{role} must be known in advance, and {fault}. "
                "Use plain numbers, shapes or fixed inputs."
            )
            raise Unknown(message, self.text, piece.start, piece.end)
        return graph

    def is_chosen(self, value: Any) -> bool:
        """Whether comparing values leads to it, so that it is another at another point."""
        nodes = (self.builder.nodes[i] for i in self.above(value)) if type(value) is Term else ()
        return not self.as_stored and any(x.op == "argmax" or is_truth(x) for x in nodes)

    def places(self, value: Any) -> int:
        """How many places there are to choose from, if it is an argmax; else 0."""
        if not isinstance(value, Term) or (node := self.maker(value)).op != "argmax":
            return 0
        return int(self.builder.nodes[node.operands[0]].shape[node.setting])

    def known(self, piece: Piece, role: str) -> Value:
        if isinstance(piece.value, float | bool):
            return piece.value
        piece = piece.holding(term := self.amount(piece))
        graph = self.constant(piece, role)
        self._work += sum(math.prod(node.shape) for node in graph.nodes) // 1000
        values = evaluate(graph, self.sizes)
        compared = (values[node.operands[0]] for node in graph.nodes if node.op == "argmax")
        one_hot = all(np.isin(x, (0, 1)).all() for x in compared)  # labels may be held still
        if not (one_hot or self.as_stored):
            message = f"{role} must be known in advance, and an argmax moves with the weights."
            fix = "It may stand alone in square brackets, as in x[k]."
            raise Unknown(f"{message} {fix}", self.text, piece.start, piece.end)
        self.counted |= self.above(term)
        if not graph.nodes[-1].shape and any(node.op not in _SCALING for node in graph.nodes):
            self.decisive += [float(np.sum(x)) for x in values]
        return values[graph.output]

    def number(self, piece: Piece, role: str) -> float:
        value = self.known(piece, role)
        if np.ndim(value):
            raise self.refuse(piece, f"{role} is one number, and not {dimensions(value.shape)}.")
        return float(value)

    def whole(self, piece: Piece, role: str) -> int:
        value = self.number(piece, role)
        if value % 1 != 0 or abs(value) > 1e15:
            fault = "is past every limit" if abs(value) > 1e15 else "is not"
            raise self.refuse(piece, f"{role} is a whole number, and {brief(value)} {fault}.")
        return int(value)

    def wholes(self, pieces: Sequence[Piece], role: str) -> Shape:
        """`2, 3` or `(2, 3)`."""
        value = pieces[0].value if len(pieces) == 1 else 0.0
        if value.shape if isinstance(value, Term) else not isinstance(value, float | bool):
            pieces = [pieces[0].holding(item) for item in self.items(pieces[0])]
        return tuple(self.whole(piece, role) for piece in pieces)

    def axis(self, piece: Piece, shape: Shape, extra: int = 0) -> int:
        """An axis of an array of `shape`, or of one with `extra` more."""
        axis, rank = self.whole(piece, "An axis"), len(shape) + extra
        if not -rank <= axis < rank:
            has = f"axes 0 to {rank - 1}" if rank > 1 else "only axis 0" if rank else "no axes"
            raise self.refuse(piece, f"There is no axis {axis}: {dimensions(shape)} has {has}.")
        return axis % rank


def plain_shape(value: Any) -> Shape | None:
    """The shape of lists that hold nothing but plain numbers, in equal rows."""
    if not isinstance(value, list | tuple):
        return () if isinstance(value, float | bool) else None
    shapes = set(map(plain_shape, value))
    inner = shapes.pop() if len(shapes) == 1 else None
    return None if inner is None else (len(value), *inner)
