"""The optimizer's dialog leads to the rule."""

from tests.tui.driving import opened, synchronous


@synchronous
async def test_edit_a_built_in_rule(tmp_path):
    async with opened("bowl", tmp_path) as user:
        await user.press("o right up enter")
        assert user.dialog.page.text.startswith("velocity = momentum*velocity + g\n")
        await user.press("", "*eta", "enter")
        assert "Did you mean lr?" in user.advice
        await user.press("backspace backspace backspace", "2", "enter")
        assert user.dialog.heading == "Optimizer"  # so that q closes it, as after any other row
        await user.press("q s")
        assert user.run.settings.name == "rule"
        assert user.run.state.weights[0] == -3.7 + 0.9 * 3.7 * 2
        await user.press("o left right")
        assert user.dialog.field.value == "rule"
