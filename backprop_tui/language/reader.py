"""From statements to a program: each is followed in turn, and leaves nodes.

The reader is built up in layers: Recorder, Operators, Expressions, Scopes, Calls, Loops, Starts,
Branches.
"""

import math
from collections.abc import Sequence
from typing import Any

from backprop_tui.autodiff.graph import Term
from backprop_tui.autodiff.operations import is_truth
from backprop_tui.language import advice, indexing
from backprop_tui.language.backward import within_function
from backprop_tui.language.branches import Branches
from backprop_tui.language.calls import Returned
from backprop_tui.language.gradient_names import LOSSES, MEASURES, is_like_loss, is_logged, is_total
from backprop_tui.language.program import Line, Program
from backprop_tui.language.recorder import plain_shape
from backprop_tui.language.refusal import quote
from backprop_tui.language.scopes import Stale
from backprop_tui.language.shapes import elementwise
from backprop_tui.language.statements import Statement
from backprop_tui.language.tokens import Token
from backprop_tui.language.values import Piece

_VIEWS = ("part", "reshape", "transpose")


def _holds_items(value: Any, key: Sequence[Token]) -> bool:
    """Whether `value[key] = …` puts an item into a dictionary, or into a list of arrays."""
    arrays = isinstance(value, list) and all(x is None or getattr(x, "shape", ()) for x in value)
    one = not any(token.kind in ("COMMA", "COLON", "COMPARE") for token in key)
    return isinstance(value, dict) or (arrays and one and bool(value))


class Reader(Branches):
    def result(self, last: Piece | None) -> Term:
        """The loss, given the value of the last statement."""
        result = self.loss or last or Piece(None, len(self.text) - 1, len(self.text))
        if isinstance(result.value, tuple) and isinstance(self.scopes[0].get("loss"), Term):
            result = result.holding(self.scopes[0]["loss"])
        elif not self.loss:
            result = self.named_loss(result)
        if result.value is None or type(result.value) is tuple:
            raise advice.no_loss(self.text, self.body, result)
        output = self.term(result)
        if is_truth(output.node):
            raise self.refuse(result, advice.only_a_condition(self.typed(result)))
        self.check_size(result)
        return output

    def read(self) -> Program:
        output = self.result(self.block(self.own.statements))
        self.name_parameters()
        whole = self.builder.graph(output)
        inputs = [whole.inputs[mask.name] for mask in self.masks]
        inputs += [term.index for term in self.inputs.values()]
        # Gradients that a function works out beside its loss are no lines that were forgotten.
        lines = self.own.statements
        stated = () if within_function(lines) or any(x.steps for x in lines) else self.stated
        graph, moved = whole.only([*inputs, *whole.dependents(inputs).intersection(stated)])
        names = {k: x.index for k, x in self.scopes[0].items() if isinstance(x, Term)}
        sizes = frozenset(k for k in self.sizes if whole.inputs.get(k) in self.counted)
        return Program(
            graph, {whole.nodes[i].name: start for i, start in self.starts.items()},
            {name: moved[i] for name, i in names.items() if i in moved}, tuple(self.masks),
            tuple(moved[i] for i in self.statistics if i in moved), tuple(self.lines),
            sizes, self.elementwise, frozenset(self.written),
            tuple(self.decisive), self.seeded,
        )  # fmt: skip

    def named_loss(self, last: Piece) -> Piece:
        """In a program of arrays, `loss` is the loss, though accuracy or gradients follow it."""
        looped = self.own.statements[-1].kind == "for"  # its last line is last by chance
        names = ("loss", "cost", *(("total_loss", "L", "J", *MEASURES) if looped else ()))
        named = (self.scopes[0].get(name) for name in names)
        loss = next((x for x in named if isinstance(x, Term) and x.node.operands), None)
        if (self.elementwise and not looped) or not loss or math.prod(loss.shape) > 1:
            return last
        if (typed := self.typed(last)).isidentifier() and is_total(typed):
            return last
        after = self.builder.graph(loss).dependents([loss.index])
        for name, x in self.scopes[0].items():  # a total, of which that loss is a part
            whole = is_like_loss(name) and not (is_logged(name) or name[0] in "dg")
            if whole and isinstance(x, Term) and not x.shape and loss.index < x.index in after:
                loss = x
        if isinstance(last.value, Term) and last.value.index != loss.index:
            assigned = any(x is last.value for x in self.scopes[0].values())
            if not assigned or loss.index in self.builder.graph(loss).sources([last.value.index]):
                return last
        return last.holding(loss.reshape())

    def do_def(self, line: Statement) -> None:
        self.functions[line.targets[0].text] = line

    def do_return(self, line: Statement) -> Piece:
        result = self.noted(self.expression(line.body))
        if self.calling:
            raise Returned(result.value)
        self.loss = self.loss or result
        return result

    def do_plain(self, line: Statement) -> Piece | None:
        targets, first = line.targets, len(self.builder.nodes)
        for token in (*targets, *line.arguments):
            if self.names.is_keyword(token.text) or "." in token.text:
                raise self.refuse(token, f"{quote(token.text)} cannot name a value. Rename it.")
        if not self.calling:
            self.declare(line)
        if not (targets and line.assign):
            result = self.expression(line.body)
            if line.appends and self.names is self.own:
                items = self.lookup(line.body[0].text)
                items[-1] = self.starts_in(line.body[0], result.holding(items[-1]), first)
            return None if result.value is None else self.noted(result)
        if line.key and _holds_items(self.lookup(targets[0].text), line.key):
            return self.store(line, line.assign.text[:-1])
        if line.key or line.assign.text != "=":
            result = self.update(line, line.assign.text[:-1])
        else:
            result = self.expression(line.body)
        self.check_size(result)
        if len(targets) > 1:
            self.unpack(targets, result)
            if isinstance(result.value, tuple) and self.names is self.own:
                self.each_assigned(targets, result, first)
            names = [x.text for x in targets if is_total(x.text)]
            names += [x.text for x in targets if x.text in (*LOSSES, "J")]
            names += [x.text for x in targets if x.text.startswith(("loss_", "cost_"))]
            losses = (self.scopes[-1][name] for name in names)
            loss = next((x for x in losses if isinstance(x, Term) and x.node.operands), None)
            return result.holding(loss.reshape()) if loss and math.prod(loss.shape) == 1 else None
        name = targets[0].text
        one_array = result.lone and isinstance(result.value, Term) and result.value.shape
        is_list = self.names.python and self.is_list(result)
        result = result.listed if is_list else result
        if name in self.own.lists or (one_array and name in self.own.itemized):
            value = result.listed.value
        elif isinstance(result.value, list) and plain_shape(result.value) is None:
            value = result.value
        elif type(result.value) in (float, list):
            value = self.term(result)
        else:
            value = result.value
        if isinstance(value, Term) and self.names is self.own:
            value = self.assigned(targets[0], result.holding(value), first)
        elif isinstance(value, Term) and not value.node.name:
            value.named(name)
        elif isinstance(value, list | tuple | dict) and self.names is self.own:
            value = self.starts_in(targets[0], result.holding(value), first)
        for item in value if isinstance(value, list) else ():
            if isinstance(item, Term) and item.index >= first and item.index in self.starts:
                self.wishes[item.index] = name
        if is_list and isinstance(value, Term):
            self.listed.add(value.index)
        self.scopes[-1][name] = value
        return self.noted(Piece(value, targets[0].start, result.end))

    def declare(self, line: Statement) -> None:
        """A value that is listed, or overwritten unread, is still an input: one with no path."""
        given = self.own.given
        for token in line.arguments:
            if given is None or token.text in given:
                self.name(token)
        for target in line.targets:
            unread = target.text in (given or ()) and all(t.text != target.text for t in line.body)
            plain = line.assign and line.assign.text == "=" and not line.key
            if unread and plain and target.text not in self.scopes[0] and not self.rolling:
                self.name(target)
                self.unread.add(target.text)

    def each_assigned(self, targets: Sequence[Token], result: Piece, first: int) -> None:
        """`w, b = zeros(3), 0`, as if each had a line of its own."""
        for target, item in zip(targets, result.value, strict=True):
            if type(item) is float and not self.calling:
                item = self.builder.constant(item)
            if isinstance(item, Term) and item.index >= first:
                self.scopes[-1][target.text] = self.assigned(target, result.holding(item), first)
            elif isinstance(item, list | tuple | dict):
                self.scopes[-1][target.text] = self.starts_in(target, result.holding(item), first)

    def assigned(self, target: Token, result: Piece, first: int, holder: str = "") -> Term:
        """Give the user's name to a new node, and note where it comes from.

        `holder` is the dictionary of which the name is a key.
        """
        name, term = target.text, self.start(target, result, first, holder, listed=False)
        if term.index in self.starts and term.index >= first:
            self.wishes[term.index] = name
        elif not term.node.name or (term.index >= first and term.node.group != self.builder.path):
            term = term if term.node.op == "input" else term.named(name)
        if term.index >= first and term.shape:
            row = self.text.count("\n", 0, target.start) + 1
            self.origins[term.index] = f"from line {row}: {self.between(target.start, result.end)}"
        return term

    def noted(self, result: Piece) -> Piece:
        if isinstance(result.value, Term) and self.names is self.own:
            self.lines[Line(result.start, result.end, result.value.shape)] = None
            self.stated.append(result.value.index)
        return result

    def store(self, line: Statement, sign: str) -> Piece | None:
        """`params["W"] = …`, and `xs[t][k] = …` in an array that a dictionary holds."""
        if self.rolling:
            raise self.refuse(line.targets[0], "A dictionary or a list changes from turn to turn.")
        base, parts = self.expression(line.key, key=True).value
        items, first = self.key(parts), len(self.builder.nodes)
        new = self.expression(line.body).listed
        if not isinstance(base.value, dict | list):
            self.rule_out(line.targets[0].text)
            after = self.with_entries(base, items, sign, new)
            self.overwrite(self.typed(base), self.amount(base), after)
            return self.noted(after)
        key: Any = self.dictionary_key(items)
        place = Piece(None, base.start, new.end)
        if listed := isinstance(base.value, list):
            self.whole(items[0], "A position in a list")
            indexing.positions(self, items[0], len(base.value))  # refuses one past the end
        if sign:
            before = base.holding(base.value[key]) if listed else self.entry(base, items)
            new = self.combine(sign, before, new)
            self.rule_out(str(key), self.typed(base))
            if isinstance(before.value, Term) and before.value.shape:
                self.overwrite(self.typed(base), before.value, new)
        value = self.term(new) if type(new.value) is float else new.value
        if isinstance(value, Term) and isinstance(key, str) and key.isidentifier():
            target = line.targets[0]._replace(text=key)
            value = self.assigned(target, new.holding(value), first, self.typed(base))
        else:
            value = self.starts_in(line.targets[0], new.holding(value), first)
        base.value[key] = value
        self.check_size(place)
        return self.noted(place.holding(value))

    def update(self, line: Statement, sign: str) -> Piece:
        """`x += y` and `x[key] = y`. As in NumPy, they change an array under all of its names."""
        base = self.name(name := line.targets[0])
        self.rule_out(name.text)
        if not line.key:
            result = self.combine(sign, base, self.expression(line.body))
        else:
            if not self.amount(base).shape:
                raise self.refuse(base, f"{self.typed(base)} is one number, and has no entries.")
            inner, parts = self.expression(line.key, key=True).value
            items = [*self.leading(base, inner), *self.key(parts)]
            new = self.expression(line.body)
            result = self.with_entries(base, items, sign, new, line.adds_at)
        if isinstance(base.value, list) and isinstance(result.value, list):
            base.value[:] = result.value
            return result.holding(base.value)
        if isinstance(base.value, Term) and base.value.shape:
            self.overwrite(name.text, base.value, result)
        return result

    def leading(self, base: Piece, inner: Piece) -> list[Piece]:
        """The i of `out[i][j] = …`, where `inner` is `out[i]`."""
        found, term = list[Piece](), self.amount(inner)
        while inner.end != base.end and term.index != self.amount(base).index:
            if term.node.op != "part" or any(type(k) is not int for k in term.node.setting):
                fix = f"Put the positions in one pair of brackets, as in {self.typed(base)}[i, j]."
                raise self.refuse(inner, f"This is a part of {self.typed(base)}. {fix}")
            found[:0] = (inner.holding(float(k)) for k in term.node.setting)
            term = Term(self.builder, term.node.operands[0])
        return found

    def with_entries(
        self, base: Piece, items: Sequence[Piece], sign: str, new: Piece, repeats: bool = False
    ) -> Piece:
        """The array after `base[items] = new`, or `+=` if `sign` is +."""
        if mask := indexing.whole_mask(self, base, items) if sign else None:
            changed = self.combine(sign, base, new)
            sides = [(items[0], mask), (changed, changed.value), (base, self.amount(base))]
            return Piece(elementwise(self, "where", sides), base.start, new.end)
        if repeats and (added := indexing.add_at(self, base, items, new)):
            return Piece(added, base.start, new.end)
        if sign:
            new = self.combine(sign, base.holding(indexing.take(self, base, items)), new)
        return Piece(indexing.assign(self, base, items, new), base.start, new.end)

    def overwrite(self, name: str, before: Term, after: Piece) -> None:
        def memory(term: Term) -> int:
            while term.node.op in _VIEWS:
                term = Term(self.builder, term.node.operands[0])
            return term.index

        visited: set[int] = set()

        def seen(value: Any) -> Any:
            if isinstance(value, list | dict) and id(value) not in visited:
                visited.add(id(value))
                for key in list(value) if isinstance(value, dict) else range(len(value)):
                    value[key] = seen(value[key])
            if not isinstance(value, Term) or not value.shape or memory(value) != memory(before):
                return value
            return after.value if value.index == before.index else Stale(name)

        if self.rolling and before.node.op == "input" and before.node.name.startswith(" shared"):
            raise self.refuse(after, "An array with two names is changed in a loop.")
        for scope in self.scopes:
            scope |= {other: seen(value) for other, value in scope.items()}
