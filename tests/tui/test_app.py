import contextlib
import re
from pathlib import Path

import pytest
from textual import events

from backprop_tui.data.spec import Data
from backprop_tui.playground.state import Playground
from backprop_tui.playground.walking import present_step
from backprop_tui.scenario.files import read
from backprop_tui.scenario.format import Scenario
from backprop_tui.tui.host import Host
from backprop_tui.views.narration import draw_status
from backprop_tui.views.trace import loss_series
from tests.tui.driving import opened, synchronous
from tests.tui.stress import session


def click(x, y):
    return events.MouseDown(None, x, y, 0, 0, 1, False, False, False, x, y)


@synchronous
async def test_stepping_both_ways_and_the_rate(tmp_path):
    async with opened("bowl", tmp_path) as user:
        assert re.search(r"step 0 +loss 8\.105 +lr 0\.9", user.screen)
        await user.press("s")
        assert user.run.state.weights == pytest.approx((-0.37, 3 * (1 - 0.9 * 0.28)))
        await user.press("+ s s")
        assert re.search(r"step 3 .*lr 1 ", user.screen)
        assert "lr 1" in user.screen.split("Loss by step")[1].split("step 3")[0]
        await user.press("u u u")
        assert re.search(r"step 0 +loss 8\.105 +lr 0\.9", user.screen)


@synchronous
async def test_the_walk_ends_in_a_step_of_descent(tmp_path):
    async with opened("chain", tmp_path) as user:
        await user.press("b n n n")
        assert "upstream 0.500 × local -0.800 = -0.400" in user.words
        await user.press("4")
        assert "✓ agree" in user.screen
        await user.press("5 n")
        assert (user.run.state.step, user.app.playground.position) == (1, 0)
        await user.press("p")
        assert user.run.state.step == 0
        assert present_step(user.app.playground).act == "update"


@synchronous
async def test_keys_that_arrive_at_once_keep_their_order_through_dialogs(tmp_path):
    async with opened("bowl", tmp_path) as user:
        await user.press("l", "0.259", "backspace enter s l 1 enter s")
        assert [leg.settings.rate for leg in user.run.legs] == [0.25, 1]
        assert (user.run.state.step, user.dialog) == (2, None)


@synchronous
async def test_a_bad_edit_loses_nothing(tmp_path):
    async with opened("bowl", tmp_path) as user:
        await user.press("s s e", "+sigmod(w1)", "enter")
        assert "sigmoid" in user.advice
        await user.press("escape")
        assert user.run.state.step == 2
        await user.press("e")
        assert user.dialog.page.text.endswith("+sigmod(w1)")
        await user.press("ctrl+u", "w1^2 + k", "enter")
        assert user.app.playground.problem.names == ("w1", "k")
        await user.press("u")
        assert (user.run.state.step, user.app.playground.problem.names) == (2, ("w1", "w2"))


@synchronous
async def test_the_point_moves_by_arrows_mouse_and_typing(tmp_path):
    async with opened("bowl", tmp_path, (120, 40)) as user:
        await user.press("right up")
        w1, w2 = user.run.state.weights
        assert w1 > -3.7 and w2 > 3
        await user.press("i", "w1=-3.1, w2=2.6", "enter")
        assert "loss 5.751" in user.words and "3.18" in user.screen
        box = user.app.frame.panes["landscape"]
        await user.send(click(box.x + 35, box.y + box.height - 4))
        w1, w2 = user.run.state.weights
        assert w1 > 0 > w2


@synchronous
async def test_a_typed_command_comes_before_what_only_a_synonym_finds(tmp_path):
    async with opened("two-units", tmp_path) as user:
        await user.press(":", "optimizer momentum", "enter")
        assert user.run.settings.name == "momentum"
        await user.press(":", "gif", "enter")
        assert "PyTorch program" in [choice.label for choice in user.dialog.choices]


@synchronous
async def test_a_selected_node_shows_every_contribution(tmp_path):
    async with opened("two-units", tmp_path) as user:
        await user.press(":", "select x", "enter")
        pane = user.screen.split("Gradient of x")[1]
        assert re.search(r"m2 .*m1 .*total +-0\.381", pane, re.DOTALL)


@synchronous
async def test_play_pauses_at_convergence_and_divergence_explains_itself(tmp_path):
    async with opened("bowl", tmp_path) as user:
        await user.press("] ] ] ] ] space")
        await user.until(lambda: "✓ converged" in user.screen)
        assert not user.app.playground.playing
        await user.press("r l", "3", "enter space")
        await user.until(lambda: "✗ diverged" in user.screen)
        assert "Diverged at step" in user.words and user.run.loss < float("inf")


@synchronous
async def test_the_optimizer_form_and_a_race(tmp_path):
    async with opened("bowl", tmp_path) as user:
        await user.press("o right down down down down left q")
        assert (user.run.settings.name, user.run.settings.momentum) == ("momentum", 0.8)
        await user.press("R enter s s")
        assert len(re.findall(r"\d\. \w+ [\d.]+:", user.words)) == 4


@synchronous
async def test_saving_asks_before_it_replaces_and_reopens_to_the_same_numbers(tmp_path):
    with contextlib.chdir(tmp_path):
        Path("mine.toml").write_text("precious")
        async with opened("rosenbrock", tmp_path) as user:
            await user.press("s s + s S", "mine", "enter")
            assert "exists" in user.advice and Path("mine.toml").read_text() == "precious"
            await user.press("enter")
            assert Playground(read(Path("mine.toml"))).run.state == user.run.state
            await user.press("x", "screenshot", "enter enter")
            assert "<svg" in Path("screenshot.svg").read_text("utf-8")


@synchronous
async def test_an_open_file_reloads_and_a_broken_one_changes_nothing(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('loss = "x^2"\n[parameters]\nx = 3\n')
    async with opened(read(path), tmp_path, path=path) as user:
        path.write_text('loss = "x^2 + 1"\n[parameters]\nx = 3\n')
        await user.until(lambda: user.run.loss == 10)
        path.write_text('los = "x^2"\n')
        await user.until(lambda: "Did you mean loss?" in user.words)
        assert user.run.loss == 10


@synchronous
async def test_without_files_no_action_names_one(tmp_path):
    async with opened("bowl", tmp_path, host=Host(files=False)) as user:
        await user.press("S O")
        assert user.dialog is None
        await user.press("x")
        assert {choice.detail for choice in user.dialog.choices} == {"copy to the clipboard"}
        await user.press("enter")
        assert "loss =" in user.app.clipboard


@synchronous
async def test_what_tmux_would_drop_is_not_sent_to_the_clipboard(tmp_path, monkeypatch):
    async with opened("bowl", tmp_path, host=Host(files=False)) as user:
        for size, said in ((786_426, "asked to copy"), (786_427, "past the 786 kB")):
            monkeypatch.setattr("backprop_tui.tui.files.to_toml", lambda _, n=size: "#" * n)
            await user.press("x enter")
            assert said in user.words
            assert len(user.app.clipboard) == 786_426


@synchronous
async def test_markup_and_escapes_in_a_title_stay_text(tmp_path):
    title = "[@click=app.quit]x[/]\x1b[2J"
    async with opened(Scenario(title=title, about=title, loss="x^2"), tmp_path, (120, 40)) as user:
        assert "[@click=app.quit]x[/]" in user.screen and "\x1b" not in user.screen
        await user.press("d")
        assert "\x1b" not in str(user.dialog.page.children[0].content)


@pytest.mark.parametrize("source", ["minibatch", "xor", "rnn"])
@synchronous
async def test_no_two_actions_share_a_key_and_the_manual_has_them_all(source, tmp_path):
    from backprop_tui.tui.actions import available
    from backprop_tui.tui.course import EVERYWHERE

    manual = Path(__file__).parents[2].joinpath("docs/keys.md").read_text("utf-8")
    async with opened(source, tmp_path) as user:
        actions = available(user.app, EVERYWHERE)
    keys = [key for action in actions for key in action.keys.split()]
    assert len(keys) == len(set(keys))
    firsts = {a.keys.partition(" ")[0] for a in actions if a.keys and a.group}
    assert not {key for key in firsts if f"`{key}`" not in manual}


@pytest.mark.parametrize("seed", [2, 5, 23, 31, 60])
@synchronous
async def test_random_input_neither_crashes_nor_hangs(seed, tmp_path):
    with contextlib.chdir(tmp_path):
        await session(seed, 120, tmp_path)


@synchronous
async def test_a_table_reloads_under_a_formula_that_has_no_file(tmp_path):
    table = tmp_path / "rows.csv"
    table.write_text("x,y\n1,2\n")
    scenario = Scenario(loss="(w*x - y)^2", parameters={"w": 0}, data=Data(file=str(table)))
    async with opened(scenario, tmp_path) as user:
        await user.press("z s")
        table.write_text("x,y\n1,2\n1,4\n")
        await user.until(lambda: "rows.csv changed" in user.words)
        assert (user.run.loss, user.app.playground.zoomed) == (10, True)
        assert user.app.study.earlier[0].run.state.step == 1


@synchronous
async def test_a_saved_file_becomes_the_open_one(tmp_path):
    with contextlib.chdir(tmp_path):
        async with opened("bowl", tmp_path) as user:
            await user.press("S", "mine", "enter S")
            assert user.dialog.line.value == "mine.toml"
            await user.press("ctrl+c O", "rows.csv", "enter")
            assert "--data rows.csv" in user.advice
            await user.press("escape O")
            assert "mine.toml" in user.advice
            await user.press("escape")
            Path("mine.toml").write_text('loss = "x + 7"\n[parameters]\nx = 0\n')
            await user.until(lambda: user.run.loss == 7)


@synchronous
async def test_a_pasted_formula_of_inputs_that_were_fixed_trains_them_at_a_safe_rate(tmp_path):
    async with opened("chain", tmp_path) as user:
        await user.press("e ctrl+u")
        await user.send(events.Paste("a = (1 - x)^2\r\na + 100(y - x^2)^2"))
        await user.press("enter")
        assert (user.app.playground.problem.names, user.run.loss) == (("x", "y"), 901)
        await user.press(":", "step 50", "enter")
        assert user.run.state.step == 50 and user.run.loss < 1


@synchronous
async def test_a_race_begun_late_can_be_undone_and_hides_no_news(tmp_path):
    async with opened("bowl", tmp_path) as user:
        await user.press("s s s R enter s ]")
        assert "60 steps a second" in user.words and "Ranking" in user.words
        racers = user.app.playground.experiment.rivals
        await user.press("left U")
        assert user.app.playground.experiment.rivals == racers
        await user.press("U")
        assert (user.run.state.step, user.app.playground.experiment.rivals) == (3, [])


@pytest.mark.parametrize("name", ["miles", "line", "fold", "rosenbrock", "minibatch"])
@synchronous
async def test_the_title_and_the_slider_are_whole_at_80_columns(name, tmp_path):
    async with opened(name, tmp_path) as user:
        lines = user.screen.splitlines()
        assert user.app.playground.scenario.title in lines[0]
        assert len(lines[-3]) < 80 and "━●" in lines[-4].rpartition("lr")[2]
        assert name != "rosenbrock" or "●┤" in lines[-4]  # 0.001 and 0.00133


@synchronous
async def test_a_playing_model_is_not_measured_for_the_status_line(tmp_path, monkeypatch):
    async with opened("rnn", tmp_path) as user:
        await user.press("s")
        playground = user.app.playground
        user.run.step()
        playground.playing = True
        accuracy = user.run.history.measures[-1].metrics["test_accuracy"]
        with monkeypatch.context() as patch:  # once paused, a cure's trial may measure it
            patch.setattr(type(playground.problem), "metrics", None)
            assert f"held-out {accuracy:.0%}" in str(draw_status(playground, 80))
        playground.playing = False


@synchronous
async def test_the_footer_offers_tab_as_soon_as_a_pane_is_hidden(tmp_path):
    async with opened("bowl", tmp_path) as user:
        assert "tab pane" not in user.screen
        await user.press("z")
        assert "tab pane" in user.screen


@synchronous
async def test_many_rows_in_small_batches_trace_each_batch(tmp_path):
    data = Data(columns={"y": [k % 7 for k in range(1000)]}, batch=2)
    async with opened(Scenario(loss="(w - y)^2", data=data), tmp_path, (80, 23)) as user:
        await user.press(":", "step 9", "enter")
        assert "Batch loss by step" in user.screen
        assert list(loss_series(user.run, 0).xs) == list(range(10))


@synchronous
async def test_a_narrow_status_line_keeps_its_three_numbers(tmp_path):
    async with opened("bowl", tmp_path, (30, 8)) as user:
        assert "step 0 loss 8.105 lr 0.9" in user.screen


@synchronous
async def test_a_prompt_keeps_every_line_of_a_paste(tmp_path):
    async with opened("bowl", tmp_path) as user:
        await user.press("i")
        await user.send(events.Paste("w1 = 4\r\nw2 = 5\n"))
        await user.press("enter")
        assert user.run.state.weights == (4, 5)


@synchronous
async def test_the_help_is_laid_out_again_when_the_terminal_narrows(tmp_path):
    def widest():
        return max(map(len, str(user.dialog.page.children[0].content).splitlines()))

    async with opened("bowl", tmp_path, (120, 40)) as user:
        await user.press("?")
        assert widest() > 60
        await user.pilot.resize_terminal(50, 10)
        await user.until(lambda: widest() <= 45 and user.dialog.page.size.height < 10)
        await user.press("space")
        await user.until(lambda: user.dialog.page.scroll_y)
        assert user.dialog.page.scroll_y < 10
