import re

import numpy as np
import pytest
from rich.cells import cell_len

from backprop_tui.playground.commands import perform
from backprop_tui.playground.facts import measure
from backprop_tui.playground.stepping import tick
from backprop_tui.playground.text.in_view import now
from backprop_tui.playground.text.samples import finished_samples, samples
from backprop_tui.views.catalog import showing
from backprop_tui.views.palette import Palette
from backprop_tui.views.screen import Trim, draw_screen
from backprop_tui.views.text.catalog import VIEWS
from tests.playground.playing import played
from tests.text.making import file_of, on_file, prose, words
from tests.tui.driving import opened, synchronous

ODD = "字語😀कि\u0e49\x1b\x07\x9b\u202e\u200d\t[]b"
OWN = "E = param(randn(letters, letters)); "


def screen(playground, size=(80, 23), depth="256"):
    """Once the work between keys is done."""
    draw_screen(playground, *size, Palette(depth), Trim())
    playground.background.work(60)
    return str(draw_screen(playground, *size, Palette(depth), Trim()).canvas)


@pytest.fixture(scope="module")
def trained():
    return played("transformer", "step 150")


def test_the_guess_shows_the_engines_numbers(trained):
    playground = trained.copy()
    perform(playground, "prompt abcd=dc")
    lines, numbers = screen(playground).splitlines(), now(playground)
    assert lines[1].split()[:9] == ["prompt", *"↵abcd=dc"]
    for line, shares in zip(lines[2:7], [*numbers.shares[0, :, -1], numbers.reach], strict=True):
        shown = line[10:].partition("│")[0].replace("·", "0").split()
        assert [int(x.removesuffix("%")) for x in shown] == np.round(100 * shares).tolist()
    assert lines[2].partition("│")[2].split()[0] == "b"


def test_each_sample_is_marked_by_the_rule_and_the_title_counts_them():
    playground = played("transformer", "step 50", "zoom")
    text = screen(playground, (120, 30))
    marked = re.findall(r"([✓✗]) (\S*)", text)
    assert len(marked) == 60 and {mark for mark, _ in marked} == {"✓", "✗"}
    for mark, line in marked:
        assert (mark == "✓") == (line == f"{line[:4]}={line[3::-1]}" and line.count("=") == 1)
    assert f"{100 * text.count('✓') // 60}% right" in text
    assert measure(playground, "right") == text.count("✓") / 60


def test_samples_renew_in_play_and_are_the_present_ones_at_rest():
    playground, steps = played("transformer", "play"), set()
    for _ in range(60):
        tick(playground, 1, 1)
        found = samples(playground, 200)
        playground.background.work(60)
        steps |= {found.step} if found else set()
    assert 3 <= len(steps) <= 5
    for line in ("play", "back 7", "prompt ab", "temperature 0.5", "restart"):
        perform(playground, line)
        screen(playground)
        assert samples(playground, 200) == finished_samples(playground)


@pytest.mark.parametrize("text", ["\n".join(words(80, ODD)), prose(8, ODD)], ids=["list", "prose"])
def test_any_characters_stay_text_in_every_view_at_any_size(tmp_path, text):
    playground = on_file(file_of(tmp_path, text), "step 2", blocks=2)
    perform(playground, 'prompt "字\\u001bकि😀"')
    assert re.search(r"字 +␛ +क +◌ि +😀", screen(playground))
    assert "कि😀" in screen(playground), "in a sample, a mark stays on its letter"
    for view in VIEWS:
        perform(playground, f"show {view.name}")
        perform(playground, f"focus {view.pane}")
        for size, depth in (((80, 23), "256"), ((24, 9), "none"), ((131, 41), "16")):
            for line in screen(playground, size, depth).splitlines():
                assert line.isprintable() and cell_len(line) <= size[0]


@pytest.mark.parametrize(
    ("loss", "graph", "said"),
    [
        (OWN + "mean(softmax_cross_entropy(E[X], y))", "circuit", "needs an output"),
        (OWN + "output = softmax(E[X]); -mean(log(output)*one_hot(y, letters))", "guess", "next"),
    ],
)
def test_a_program_of_ones_own_gets_the_views_that_it_has_names_for(tmp_path, loss, graph, said):
    playground = on_file(file_of(tmp_path, prose(8)), "step 2", loss=loss)
    text = " ".join(screen(playground).split())
    assert showing(playground, "graph").name == graph and said in text and "head 1" not in text
    perform(playground, "show compare")
    assert re.search(r"counted pairs.*lstm.*transformer.*yours", screen(playground), re.DOTALL)


def test_a_run_whose_numbers_are_not_finite_is_still_drawn(tmp_path):
    playground = on_file(file_of(tmp_path, prose(8)), "move embedding=3e38 position=3e38", "step 2")
    assert playground.run.failure
    for view in VIEWS:
        perform(playground, f"show {view.name}")
        assert "✗ not finite" in screen(playground)


def test_the_models_compared_are_those_that_the_dial_gives(tmp_path):
    path, steps = file_of(tmp_path, prose(8)), ("step 4", "lr 0.02", "step 5")
    playground, alone = on_file(path, *steps), on_file(path, "adjust model lstm", *steps)
    assert measure(playground, "lstm_loss") == measure(alone, "test_loss")
    assert measure(alone, "transformer_loss") == measure(playground, "test_loss")


@synchronous
async def test_the_guess_follows_each_key_of_a_prompt_and_the_walk_opens_the_circuit(tmp_path):
    async with opened("transformer", tmp_path) as user:
        await user.press("T", "ab")
        await user.until(lambda: "prompt ↵ a b │" in user.words)
        await user.press("", "z", "enter")
        assert "the text has no “z”" in user.advice
        await user.press("backspace", r"\nc", "enter")
        assert user.dialog is None and "prompt ↵ a b ↵ c │" in user.words
        await user.press("w")
        assert "held out ↵" in user.words
        await user.press("n")
        assert "embedding" in user.screen
        await user.press("s")
        assert "Attention and guess" in user.screen


@synchronous
async def test_every_dial_turns(tmp_path):
    async with opened("transformer", tmp_path) as user:
        await user.press("e")
        for place in range(1, len(user.dialog.fields())):
            before = user.dialog.fields()[place]
            await user.press("down right")
            assert user.dialog.fields()[place].value != before.value
        spec = user.app.playground.scenario.text
        assert (spec.blocks, spec.width, spec.heads, spec.context) == (2, 48, 6, 16)
