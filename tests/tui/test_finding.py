"""The footer, help and palette lead to what is looked for, and escape stops what goes on."""

import itertools

from tests.tui.driving import opened, synchronous


@synchronous
async def test_the_palette_puts_the_likely_choice_first(tmp_path):
    wanted = {
        "line-search": "Optimizer", "own rule": "your own", "rule": "your own", "arrows": "field",
        "rotate": "surface", "go to step": "Go to a step", "save figure": "Export",
        "train a network": "Train a network", "check my backward": "Check a backward pass",
        "verify": "Check a backward pass", "train w1": "train w1",
    }  # fmt: skip
    async with opened("bowl", tmp_path) as user:
        for text, label in wanted.items():
            await user.press(":", text)
            user.dialog.on_input_changed()
            assert label in user.dialog.found[0].label, text
            if text == "rotate":
                assert "From straight above, it is the map." in user.advice
            await user.press("escape")
        for step in (12, 5):
            await user.press(":", "go to a step", "enter")
            await user.press("", str(step), "enter")
            assert user.run.state.step == step


@synchronous
async def test_the_narrow_footer_has_the_editor_and_the_palette(tmp_path):
    for name in ("chain", "xor"):
        async with opened(name, tmp_path) as user:
            for keys, own in (("s", "+/- lr"), ("f n", "f/b view")):
                await user.press(keys)
                footer = user.screen.splitlines()[-1]
                assert all(key in footer for key in (own, "e edit", "m menu", ": find", "? help"))


@synchronous
async def test_escape_stops_play_and_then_work_between_keys(tmp_path, monkeypatch):
    monkeypatch.setattr("backprop_tui.playground.background._NOTICEABLE", 0.02)
    monkeypatch.setattr(
        "backprop_tui.views.program.studies.mapping", lambda *_: itertools.repeat(None)
    )
    async with opened("rosenbrock", tmp_path) as user:
        playground = user.app.playground
        await user.press("z space escape")
        assert playground.zoomed
        assert not playground.playing
        await user.press("z")
        user.app.send("show sweep-map")
        await user.until(lambda: "working: esc stops" in user.screen)
        await user.press("escape")
        assert not playground.background.busy
        assert "Stopped." in user.screen
        await user.press("s")
        assert playground.background.busy
