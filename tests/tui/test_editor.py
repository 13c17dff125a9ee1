import itertools
import os
import random
from pathlib import Path

import pytest
from msgspec.structs import replace
from textual import events
from textual.geometry import Region

from backprop_tui import Formula
from backprop_tui.playground.state import Playground
from backprop_tui.scenario.files import read
from backprop_tui.scenario.format import Scenario
from backprop_tui.tui.host import Host
from backprop_tui.tui.page import typeable
from backprop_tui.tui.watch import reload_program
from backprop_tui.views.catalog import catalog, showing
from tests.tui.driving import key_event, opened, synchronous

PROGRAM = "W = param(randn(3, 2))\nx = array([1, 2])\nh = tanh(W @ x)\nL = sum(h^2)\n"


async def shown(user):
    await user.pilot.pause()
    await user.pilot.pause()
    return [strip.text for strip in user.dialog._compositor.render_strips()]


def saved(path, text):
    before = path.stat().st_mtime_ns
    path.write_text(text)
    os.utime(path, ns=(before + 10**9,) * 2)


@synchronous
async def test_each_line_has_its_shape_beside_it(tmp_path):
    async with opened(Scenario(loss=PROGRAM), tmp_path) as user:
        await user.press("e")
        rows = [row.split("│") for row in await shown(user) if " = " in row]
        assert [row[2].strip() for row in rows] == ["3×2", "(2)", "(3)", "number"]


@synchronous
async def test_a_fault_far_down_is_brought_into_view_with_all_of_its_message(tmp_path):
    text = PROGRAM + "".join(f"h = h + {k}\n" for k in range(30)) + "z = W @ h\nL = sum(z)\n" * 5
    async with opened("bowl", tmp_path) as user:
        await user.press("e ctrl+u")
        await user.send(events.Paste(text))
        await user.press("enter")
        await shown(user)
        rows = await shown(user)
        assert user.dialog.page.fault == ((34, 4), (34, 9))
        assert any("35  z = W @ h" in row and "✗" in row for row in rows)
        assert "W.T @ h" in user.advice and "Line 35" in user.advice
        assert user.advice in " ".join(" ".join(rows).replace("│", " ").split())


@synchronous
async def test_blocks_indent_themselves_and_an_indented_paste_keeps_its_blocks(tmp_path):
    async with opened("bowl", tmp_path) as user:
        await user.press("e ctrl+u", "def f(a):", "ctrl+j")
        await user.press("", "return a^2", "ctrl+j")
        await user.press("tab backspace", "f(w1)")
        assert user.dialog.page.text == "def f(a):\n    return a^2\nf(w1)"
        await user.press("ctrl+u")
        await user.send(events.Paste("\tfor k in range(3):\r\t\tw1 = 2*w1\r\tw1 = w1 + 1\r"))
        await user.press("enter")
        assert user.run.loss == pytest.approx(8 * user.run.state.weights[0] + 1)


@pytest.mark.parametrize(("name", "key"), [("neuron", "e"), ("bowl", "e"), ("xor", "e")])
@synchronous
async def test_the_pane_in_focus_is_not_covered(name, key, tmp_path):
    async with opened(name, tmp_path) as user:
        await user.press(f"tab {key}")
        await shown(user)
        await user.send()
        pane = user.app.frame.panes[user.app.playground.focus]
        assert pane.height >= 6 and pane.width >= 32
        assert not user.dialog.children[0].region.overlaps(Region(*pane))


@synchronous
async def test_a_program_file_reloads_and_survives_an_error_and_a_save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := Path("model.py")).write_text(PROGRAM)
    async with opened("bowl", tmp_path) as user:
        await user.press("O", "model.py", "enter s s")
        weights, first = list(user.run.state.weights), user.run
        saved(path, PROGRAM.replace("W @ x", "x @ W"))
        await user.until(lambda: "model.py:3:10: @ cannot" in user.words)
        assert user.run is first
        await user.press("e")
        assert user.dialog.page.fault[0] == (2, 9)
        await user.press("escape")
        saved(path, text := PROGRAM.replace("tanh", "sin"))
        await user.until(lambda: user.run is not first)
        assert (list(user.run.state.weights), user.app.playground.scenario.loss) == (weights, text)
        await user.press("S")
        assert user.dialog.line.value == "model.toml"
        await user.press("", "model.py", "enter enter")
        assert "your program" in user.advice and path.read_text() == text
        await user.press("escape S enter")
        assert read(Path("model.toml")).loss == text
        saved(path, PROGRAM)
        await user.until(lambda: user.app.playground.scenario.loss == PROGRAM)


@synchronous
async def test_a_guest_cannot_open_a_program_file(tmp_path):
    (path := tmp_path / "model.py").write_text(PROGRAM)
    async with opened("bowl", tmp_path, host=Host(files=False)) as user:
        await user.press("O")
        assert user.dialog is None
        await user.press("e ctrl+u", str(path), "enter")
        assert "randn" not in user.advice + user.app.playground.scenario.loss


@pytest.mark.parametrize("name", ["xor", "spiral", "rnn", "attention"])
@synchronous
async def test_a_built_in_model_is_edited_from_its_dials_and_goes_on(name, tmp_path):
    async with opened(name, tmp_path) as user:
        playground = user.app.playground
        await user.press("s s e")
        before, views = user.run, [view.name for view in catalog(playground)]
        assert "E program" in user.dialog.heading
        await user.press("E")
        assert user.dialog.page.text == playground.problem.model.text.rstrip()
        await user.press("", "", "ctrl+j")
        await user.send(events.Paste("# my own\n"))
        await user.press("enter")
        assert "# my own" in playground.scenario.loss
        assert list(user.run.state.weights) == list(before.state.weights)
        assert user.run.metrics == pytest.approx(before.metrics)
        assert user.run.settings == before.settings
        assert [view.name for view in catalog(playground)] == views
        await user.press("u")
        assert user.run is before and playground.scenario.loss is None


@synchronous
async def test_a_lesson_that_locks_the_model_locks_its_program(tmp_path):
    async with opened("rnn", tmp_path) as user:
        user.app.playground.locked = frozenset({"model"})
        await user.press("E")
        assert user.dialog is None and "locked" in user.words


NEURON = "z = w*x\nL = sin(z)\n"


@synchronous
async def test_a_backward_pass_is_marked_as_it_is_typed(tmp_path):
    async with opened(Scenario(loss=NEURON, parameters={"w": 1, "x": 1}), tmp_path) as user:
        await user.press("e")
        await user.send(events.Paste("\ndz = cos(z)\ndw = dz\ndx = dw*w/x"))
        await user.pilot.pause(0.4)
        rows = [row.split("│") for row in await shown(user) if " = " in row]
        assert [row[2].strip() for row in rows[2:5]] == ["✓ right", "✗ wrong", "? not judged yet"]
        assert "Line 4: d" in user.advice and "dz*x" not in user.advice
        assert "z✓" in user.screen and "w✗" in user.screen and "x✗" not in user.screen
        await user.press("ctrl+r")
        assert "dw = dz*x" in user.advice
        await user.press("escape")
        assert "z✓" not in user.screen


@synchronous
async def test_a_long_backward_pass_opens_at_its_wrong_line(tmp_path):
    text = "# a remark\n" * 30 + NEURON + "dw = cos(z)\n"
    async with opened(Scenario(loss=text, parameters={"w": 1, "x": 1}), tmp_path) as user:
        await user.press("e")
        await shown(user)
        assert user.dialog.page.cursor_location == (32, 0)
        assert any("dw = cos(z)" in row and "✗ wrong" in row for row in await shown(user))


@synchronous
async def test_a_watched_backward_pass_is_checked_when_it_is_saved(tmp_path):
    (path := tmp_path / "mine.py").write_text(NEURON + "dw = cos(z)\n")
    playground = Playground(read(path), path)
    assert "Line 3: d" in playground.message
    path.write_text(NEURON + "dw = cos(z)*x\n")
    reload_program(playground, path, {})
    assert "is right" in playground.message


@synchronous
async def test_the_graph_pane_shows_formulas_but_not_in_predict_mode(tmp_path):
    async with opened(Scenario(loss=NEURON, parameters={"w": 1, "x": 1}), tmp_path) as user:
        user.app.send("show formulas")
        await user.pilot.pause()
        assert "dz = cos(z)" in user.screen and "z = w*x" in user.screen
        user.app.playground.predicting = True
        assert showing(user.app.playground, "graph").name == "circuit"


@pytest.mark.parametrize("seed", range(5))
def test_a_huge_line_is_shown_as_short_ones_that_mean_the_same(seed):
    chance = random.Random(seed)
    terms = ["+x^-2", " - 1e-3*x", "+2.E+1x", " + max(x, -1)", "-sum([x, 1, -x])", "+-x", "-{x}"]
    line = "x" + "".join(chance.choices(terms, k=600))
    text = f"def f(x):\n    a, b = {line}, {line}\n    a -= {line}\n    return a + b\nf(w)"
    shown = typeable(text)
    assert max(map(len, shown.splitlines())) < 600
    assert Formula(shown).gradient(w=0.7) == Formula(text).gradient(w=0.7)


@synchronous
async def test_the_check_of_a_long_text_gives_way_to_a_key_and_comes_later(tmp_path):
    loss = "+".join(f"(a*{k}-b)^2" for k in range(900))
    async with opened(Scenario(loss=loss), tmp_path) as user:
        await user.press("s e")
        app, asked = user.app, itertools.count()

        def going(share):
            if next(asked) == 50:
                app.overhear(key_event("x"))
            return True

        app.going = going
        await user.press("", "c*")
        await user.until(lambda: app.key_heard_at)
        assert "Trained" not in user.advice and next(asked) == 51
        await user.until(lambda: "Trained" in user.advice)
        await user.press("backspace backspace enter")
        assert (user.dialog, user.run.state.step) == (None, 1)


@synchronous
async def test_drawing_can_be_stopped_and_the_next_command_draws_again(tmp_path):
    async with opened("rosenbrock", tmp_path) as user:
        user.app.going = lambda share: False
        user.app.playground.run.change(replace(user.run.settings, name="newton"))
        await user.press("t")
        assert "Drawing the panes was stopped" in user.words
        del user.app.going
        await user.press("s")
        assert "step 1" in user.words and "was stopped" not in user.words


@synchronous
async def test_undo_leads_from_a_draft_back_to_the_running_text(tmp_path):
    async with opened(Scenario(loss="x^2 + y^2"), tmp_path) as user:
        await user.press("e ctrl+u", "oops +", "escape e")
        assert user.dialog.page.text == "oops +"
        await user.press("ctrl+z")
        assert user.dialog.page.text == "x^2 + y^2"
