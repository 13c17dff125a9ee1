"""A `for` loop: rolled up where its turns are alike, and else read turn by turn."""

from backprop_tui.autodiff.graph import Term
from backprop_tui.autodiff.operations import is_truth
from backprop_tui.compile.loops import Reading, roll
from backprop_tui.language.calls import Calls, Returned
from backprop_tui.language.names import CONSTANTS
from backprop_tui.language.refusal import FormulaError, TooLarge
from backprop_tui.language.statements import Statement, every
from backprop_tui.language.tokens import spelled
from backprop_tui.language.values import Piece, Size, Stacked

FEWEST_ROLLED = 8
"""A loop of fewer turns compiles as quickly written out."""


class Leaving(Exception):
    """Carries the word `break` or `continue` out to its loop."""


class Loops(Calls):
    def do_leave(self, line: Statement) -> None:
        word = line.word
        assert word
        if not self.builder.path.rpartition("#")[0].rpartition("/")[2].startswith("for "):
            raise self.refuse(word, f"{word.text} belongs in a loop.")
        raise Leaving(word.text)

    def do_for(self, line: Statement) -> Piece | None:
        over = self.expression(line.body)
        if not line.block:
            raise self.refuse(over, "This loop has no lines. Indent those that it repeats.")
        title, last = ", ".join(target.text for target in line.targets), None
        turns = len(over.value) if isinstance(over.value, range) else 0
        items = self.items(over)
        with self.group(f"for {title}"):
            for done, item in enumerate(items):
                # The first turn may still change shapes, as when h starts at 0.
                alike = done < 2 and turns - done >= FEWEST_ROLLED
                if alike and (rolled := self.rolled(line, over.value[done:])):
                    return rolled
                label = f"{title} = {int(item)}" if turns else f"turn {done + 1}"
                try:
                    with self.builder.group(label):
                        self.unpack(line.targets, over.holding(item))
                        last = self.block(line.block)
                except Leaving as leaving:
                    if leaving.args[0] == "break":
                        break
                self.check_size(over)
        return last

    def rolled(self, line: Statement, counts: range) -> Piece | None:
        """Read the body once for all its turns, if they differ in nothing but their numbers."""
        scope, name = self.scopes[-1], line.targets[0].text
        assigned = {t.text: None for each in every(line.block) for t in each.targets}
        read = [t.text for each in every(line.block) for t in each.body if t.kind == "NAME"]
        changed = {
            x.targets[0].text for x in every(line.block) if x.assign and x.assign.text != "="
        }
        if any(x.appends and spelled(x.body[4:-1]) in changed for x in every(line.block)):
            return None  # an array that changes in place does so in the list too
        if self.rolling or len(line.targets) > 1 or not any(n.shape for n in self.builder.nodes):
            return None
        for token in self.own.free_tokens:  # an input that the body is the first to read
            new = token.text not in {*self.inputs, *scope, *CONSTANTS}
            if new and token.text in read and self.names is self.own:
                self.name(token)
        scope |= {k: self.inputs[k] for k in assigned if k not in scope and k in self.inputs}
        before, state = [dict(each) for each in self.scopes], self.state()
        starts = {
            k: self.term(Piece(scope[k], 0, 0))
            for k in assigned
            if isinstance(scope.get(k), Term | float)
        }
        lists = {
            k: scope[k] for k in self.own.lists if isinstance(scope.get(k), list) and k in read
        }
        counter, others = self.builder.input(" turn"), [x for s in before for x in s.values()]
        for k, start in starts.items():
            shared = sum(isinstance(x, Term) and x.index == start.index for x in others) > 1
            scope[k] = self.builder.input(f" {'shared' if shared else 'carried'} {k}", start.shape)
        stand_ins = {k: scope[k] for k in starts}
        scope |= {k: [] for k in lists} | {name: counter}
        self.rolling, found = True, None
        try:
            last = self.block(line.block)
            ends = {k: scope[k] for k in assigned if k in scope} | {k: scope[k][0] for k in lists}
            untouched = all(
                x is old[k] or (each is scope and k in {*ends, name})
                for old, each in zip(before, self.scopes, strict=True)
                for k, x in each.items()
                if k in old
            )
            if (
                untouched
                and self.state()[1:] == state[1:]
                and all(isinstance(x, Term) and not is_truth(x.node) for x in ends.values())
                and all(ends[k].shape == start.shape for k, start in starts.items())
                and all(not lists[k] and len(scope[k]) == 1 for k in lists)
                and all(self.names.only_appends(line.block, k) for k in lists)
                and any(x.shape for x in ends.values())
            ):
                carried = [(starts[k], stand_ins[k], ends[k]) for k in starts]
                last = last or Piece(next(iter(ends.values())), 0, 0)
                labels = [f"{name} = {k}" for k in counts]
                found = roll(counter, counts, labels, carried, [*ends.values(), self.term(last)])
        except TooLarge:
            raise
        except (FormulaError, Returned, Leaving, IndexError):
            pass  # written out, the loop either works or says what is wrong
        finally:
            self.rolling = False
        for each, old in zip(self.scopes, before, strict=True):
            each.clear()
            each |= old
        if not found:
            self.restore(state)
            return None
        run, nodes = found
        self.forget(counter.index)
        self.repeat(run.node.setting.body, len(counts))
        *values, final = (
            run.node.setting.read(run, Reading(node, "stack" if k in lists else "last"))
            for node, k in zip(nodes, [*ends, ""], strict=True)
        )
        for k, value in zip(ends, values, strict=True):
            scope[k] = Stacked(value.named(k)) if k in lists else value.named(k)
        scope[name] = Size(counts[-1])
        return Piece(final, line.body[0].start, line.body[-1].end)
