from tests.tui.driving import opened, synchronous


@synchronous
async def test_an_unknown_word_is_named_and_the_sentence_can_be_mended(tmp_path):
    async with opened("rnn", tmp_path) as user:
        await user.press("T")
        await user.press("", "cats near the milk", "enter")
        assert "“milk”. Did you mean mill?" in user.advice
        await user.press("backspace l enter")
        assert user.dialog is None
        assert "Your sentence: “cats near the mill” →" in user.words


@synchronous
async def test_every_dial_turns(tmp_path):
    async with opened("lstm", tmp_path) as user:
        await user.press("e")
        for place in range(1, len(user.dialog.fields())):
            before = user.dialog.fields()[place]
            await user.press("down right")
            assert user.dialog.fields()[place].value != before.value
        spec = user.app.playground.scenario.sequence
        assert (spec.gap, spec.scale, spec.forget_bias, user.run.settings.clip) == (60, 1, 5, 5)
        await user.press("down right")
        assert "positions" in [field.label for field in user.dialog.fields()]


@synchronous
async def test_one_key_opens_the_comparison_and_closes_it(tmp_path):
    async with opened("rnn", tmp_path) as user:
        await user.press("s s s C")
        await user.until(lambda: "steps trained 3 3 3" in user.words)
        assert "wait for each other 40 40 1" in user.words
        await user.press("C")
        assert "tanh" in user.screen
        assert "all three" not in user.screen
