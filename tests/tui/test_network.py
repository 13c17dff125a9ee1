"""The network lab by keys alone."""

from backprop_tui.playground.network.preset import architecture
from tests.tui.driving import opened, synchronous


@synchronous
async def test_edit_the_model_and_the_data_live(tmp_path):
    async with opened("xor", tmp_path) as user:
        await user.press("s s e right down down right down down down right q")
        now = architecture(user.app.playground)
        assert (now.widths, now.activation) == ((2, 6, 4, 4, 1), "sigmoid")
        assert "ring" in user.screen
        await user.press("u u u")
        assert (user.run.state.step, architecture(user.app.playground).widths) == (2, (2, 6, 4, 1))


@synchronous
async def test_break_it_repair_it_and_open_a_unit(tmp_path):
    async with opened("xor", tmp_path) as user:
        await user.press("B B B s")
        assert "Linear:" in user.screen
        await user.press("B s")
        assert "Linear:" not in user.screen
        await user.press("i down w b")
        assert "Unit 2 of layer 1" in user.screen
        assert "example 2" in user.screen
        assert "tanh out" in user.screen
        await user.press("escape")
        assert "∂h1 1×6" in user.screen


@synchronous
async def test_the_cures_train_between_keys(tmp_path):
    async with opened("overfit", tmp_path) as user:
        await user.press("C s")
        assert user.run.state.step == 1
        await user.until(lambda: "the data" in user.screen and "training…" not in user.screen)
        assert all(cure in user.screen for cure in ("early stop", "decay", "dropout"))
        await user.press("C")
        assert "Decision boundary" in user.screen


@synchronous
async def test_the_cures_train_while_a_diagnosis_tries_its_own(tmp_path):
    async with opened("overfit", tmp_path) as user:
        user.app.send("step 600")
        await user.press("C")
        await user.until(lambda: "the data" in user.screen and "training…" not in user.screen)
        await user.until(lambda: "X does that" in user.screen)
