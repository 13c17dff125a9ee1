"""In a text with no `param`, the plain numbers that would be the starts of parameters.

A first reading finds them, each by a key: `call/dictionary/name`. A second one is given the keys
as `written`, and makes a parameter of all that is put there.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from backprop_tui.autodiff.graph import Node, Term
from backprop_tui.autodiff.operations import is_truth
from backprop_tui.language.conventions import is_weight
from backprop_tui.language.loops import Loops
from backprop_tui.language.new_arrays import param
from backprop_tui.language.program import Drawn
from backprop_tui.language.scripts import STEPPED
from backprop_tui.language.tokens import Token
from backprop_tui.language.values import Piece

_DEEPEST_LISTS = 3


class Starts(Loops):
    def __init__(self, *given: Any, **settings: Any) -> None:
        super().__init__(*given, **settings)
        self.plain_numbers: dict[str, bool] = {}
        """For each key, whether all that was put there is plain numbers."""
        self.assigned_at: dict[str, int] = {}
        """Where the first statement stands that assigned to it."""
        self.placed: list[tuple[int, str]] = []
        """The nodes of those numbers, each with its key."""
        self.scales: set[int] = set()
        """The nodes that random starts are scaled by."""

    def forget(self, first: int) -> None:
        self.placed = [(i, key) for i, key in self.placed if i < first]
        self.scales = {i for i in self.scales if i < first}
        super().forget(first)

    def plain_keys(self) -> frozenset[str]:
        """After the first reading. What has served as a size or a scale is no parameter."""
        settled = {key for i, key in self.placed if i in self.counted or i in self.scales}
        return frozenset(key for key, plain in self.plain_numbers.items() if plain) - settled

    def key_of(self, name: str, holder: str = "") -> str:
        return "/".join([*self.calling, holder, name])

    def rule_out(self, name: str, holder: str = "") -> None:
        self.plain_numbers[self.key_of(name, holder)] = False

    def start(self, target: Token, result: Piece, first: int, holder: str, listed: bool) -> Term:
        """The array that a statement, which began at node `first`, puts under a name.

        A name counts if one statement alone assigns it, and a list if all its items are plain.
        In a function or a loop, arrays count once it has drawn random ones: it makes the starts.
        """
        name, term, key = target.text, result.value, self.key_of(target.text, holder)
        drawing = bool(term.shape and self.draws_before and self.draws > self.draws_before[-1])
        if self.calling and not drawing:
            return self.term(result)
        alone = listed or self.assigned_at.setdefault(key, target.start) == target.start
        counts = drawing or listed or bool(holder) or "for " not in self.builder.path
        plain = self.plain_numbers.get(key, True) and alone and counts
        self.plain_numbers[key] = plain and self.is_plain(term, first, name)
        if self.plain_numbers[key]:
            self.placed.append((term.index, key))
        if key in self.written and self.starts.keys().isdisjoint(self.above(term)):
            term = param(self, result)
            self.wishes[term.index] = name
        return self.term(result.holding(term))

    def restart(self, target: Token) -> None:
        """What a loop steps starts where the loop finds it, as after `W /= sqrt(n)`."""
        name, key = target.text, self.key_of(target.text, STEPPED)
        value = self.lookup(name)
        if not isinstance(value, Term) or value.node.op == "input":
            return
        if key in self.written:
            self.scopes[-1][name] = made = param(self, Piece(value, target.start, target.end))
            self.wishes[made.index] = name
        elif not (self.plain_numbers.get(self.key_of(name)) or self.sources(value).inputs):
            self.plain_numbers[key] = True
            self.scales |= self.above(value)

    def starts_in(
        self,
        target: Token,
        held: Piece,
        first: int,
        holder: str = "",
        depth: int = 0,
        by_word: bool = False,
    ) -> Any:
        """The same for the items of a list or a tuple, and for a dictionary's by their keys."""
        value = held.value
        if value is None or (isinstance(value, Term) and value.index in self.starts):
            return value
        sizes = type(value) is float and value and value % 1 == 0 and not is_weight(target.text)
        if type(value) is float and by_word and not (self.calling or sizes):
            held = held.holding(value := self.builder.constant(value))
        if isinstance(value, Term) and (value.shape or self.draws or by_word):
            return self.start(target, held, first, holder, listed=True)
        if not isinstance(value, list | tuple | dict) or depth > _DEEPEST_LISTS:
            self.rule_out(target.text, holder)
            return value
        typed = isinstance(value, dict) and self.text[held.start] == "{"
        if len(self.builder.nodes) == first and not typed:  # another name for what is there
            return value
        items: Any = list(value) if isinstance(value, tuple) else value
        keys: Iterable[Any] = list(value) if isinstance(value, dict) else range(len(value))
        for key in keys:
            by_word = isinstance(key, str) and key.isidentifier()
            name, outer = (target._replace(text=key), target.text) if by_word else (target, holder)
            item = held.holding(items[key])
            items[key] = self.starts_in(name, item, first, outer, depth + 1, by_word)
        return tuple(items) if type(value) is tuple else value

    def is_plain(self, term: Term, first: int, name: str) -> bool:
        """Whether it is numbers that are written out from node `first` on.

        Random numbers may be scaled by what came before, as in `std*randn(3)`, and by sizes.
        """
        nodes, waiting, new, earlier = self.builder.nodes, [term.index], set[int](), set[int]()
        while waiting:
            if (i := waiting.pop()) not in new:
                (new if i >= first else earlier).add(i)
                waiting += nodes[i].operands if i >= first else ()
        drawn = any(isinstance(nodes[i].setting, Drawn) for i in new)
        sizes = self.counted if drawn else ()
        if not new or any(nodes[i].name not in ("", name) and i not in sizes for i in new):
            return False
        if self.is_mask(term) or (drawn and any(is_truth(nodes[i]) for i in new)):
            return False
        if earlier:
            scaled = drawn and term.node.op in ("multiply", "divide")
            if not scaled or any(nodes[i].shape and i not in sizes for i in earlier):
                return False
            self.scales |= self.above(term) - new
        return True

    def name_parameters(self) -> None:
        """One that is made several times is numbered: W1, W2."""
        wishes = {i: self.wishes.get(i) or _unnamed(self.builder.nodes[i]) for i in self.starts}
        for name in self.unread.intersection(wishes.values()):
            del self.inputs[name]  # its value was given as that parameter's start
        made, numbers = Counter(wishes.values()), Counter[str]()
        taken = {*self.inputs, *(wish for wish in made if made[wish] == 1)}
        for i, wish in wishes.items():
            name = wish
            while name in self.inputs or (made[wish] > 1 and (name == wish or name in taken)):
                numbers[wish] += 1
                name = f"{wish}{'_' * wish[-1].isdigit()}{numbers[wish]}"
            taken.add(name)
            self.inputs[name] = Term(self.builder, i).named(name)


def _unnamed(parameter: Node) -> str:
    """One that is assigned to no name is called after the function that made it."""
    calls = [part for part in parameter.group.split("/") if "#" in part and " " not in part]
    return f"{calls[-1].partition('#')[0]}_param" if calls else "param"
