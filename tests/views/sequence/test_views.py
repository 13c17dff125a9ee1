import re

import numpy as np
import pytest

from backprop_tui.data.sentences import WORDS
from backprop_tui.playground.commands import perform
from backprop_tui.playground.notes import present_notes
from backprop_tui.playground.sequence.in_view import now, sentence
from backprop_tui.playground.walking import present_step, present_walk
from backprop_tui.text import number
from backprop_tui.views.palette import Palette
from backprop_tui.views.sequence.catalog import VIEWS
from tests.playground.playing import played

BY_NAME = {view.name: view for view in VIEWS}


def drawn(playground, view, width=80, height=8):
    return str(BY_NAME[view].draw(playground, width, height, Palette("none"))).splitlines()


def lane(lines, label):
    return next(line for line in lines if line.startswith(f" {label} "))[11:].split()


@pytest.mark.parametrize(
    "commands",
    [
        ["set sequence.gap=1"],
        ["set sequence.gap=200 sequence.scale=0.01 sequence.forget_bias=-9", "act backward"],
        ["set sequence.gap=9", "step 25", "backward", "select 9"],
        ["set sequence.gap=70 sequence.scale=0 sequence.embedding=3", "backward", "next 5"],
        [
            "set sequence.gap=5 optimizer.name=sgd optimizer.clip=0",
            "lr 1e150",
            "step 3",
            "backward",
        ],
        ["set sequence.gap=5 optimizer.name=sgd optimizer.clip=0", "lr 1e4", "step 30", "backward"],
    ],
)
@pytest.mark.parametrize("name", ["embeddings", "rnn", "lstm", "attention"])
def test_every_view_fills_its_pane_in_every_state(name, commands):
    playground = played(name, *commands)
    assert present_notes(playground) is not None
    for view in (view for view in VIEWS if view.offered(playground)):
        for size in ((16, 3), (35, 8), (120, 30)):
            canvas = view.draw(playground, *size, Palette())
            playground.background.work(5)
            assert (canvas.width, canvas.height) == size
        assert str(canvas).strip()


def test_the_walk_reveals_the_gradient_a_word_at_a_time_and_keeps_it_in_view():
    playground = played("rnn", "backward", "visit last", "previous")
    words = sentence(playground).spelled
    for place in reversed(range(40)):
        perform(playground, "next")
        lines = drawn(playground, "unrolled")
        assert f"▸{words[place]} " in lines[1] + " "
        assert lines[1].replace("▸", "").split()[0] == words[0]
        places = [int(text) - 1 for text in lines[0].split() if text.isdigit()]
        totals = dict(zip(places, lane(lines, "total"), strict=True))
        assert totals[place] == number(present_step(playground).carry.total)
        assert [k for k, text in totals.items() if text == "·"] == [k for k in places if k < place]


def test_a_click_selects_the_word_under_it():
    playground = played("rnn")
    x = drawn(playground, "unrolled")[0].index("38")
    assert BY_NAME["unrolled"].click(playground, x, 1, 80, 8, Palette()) == "select 38"


def test_the_lstm_shows_its_gates_and_memory_line_at_the_least_size():
    playground = played("lstm", "sentence cats near the mill")
    lines, values = drawn(playground, "unrolled"), now(playground).values
    for gate in ("forget", "write", "out"):
        shown = lane(lines, gate.replace("out", "output"))
        assert shown[1::2] == [f"{share:.0%}" for share in values[gate].mean(1)]
        assert [bar.count("█") for bar in shown[::2]] == [
            round(32 * share) // 8 for share in values[gate].mean(1)
        ]
    assert lane(lines, "memory")[0].count("(×+)") == 4


@pytest.mark.parametrize("positions", ["true", "false"])
def test_attention_shows_the_query_each_key_and_the_scores_that_make_its_shares(positions):
    settings = f"set sequence.gap=5 sequence.positions={positions}"
    playground = played("attention", settings, "step 30", "sentence cats near the mill")
    lines = drawn(playground, "unrolled", 80, 7)
    assert len(set(lane(lines, "key"))) == 4 and len(set(lane(lines, "query"))) == 1
    powers = np.exp([float(score) for score in lane(lines, "score")])
    assert powers / powers.sum() == pytest.approx(now(playground).values["shares"][:, 0], rel=0.02)
    perform(playground, f"formula {playground.problem.model.text.replace('/sqrt(len(key))', '')}")
    assert not any(line.startswith(" score") for line in drawn(playground, "unrolled"))


def test_the_memory_is_a_picture_of_its_signs():
    playground = played("lstm", "step 20", "sentence cats near the mill")
    ends = [line[-1] for line in drawn(playground, "gates", 44, 10)[3:9]]
    memory = now(playground).values["memory"][-1, :6]
    assert [end in "+#" for end in ends] == (memory > 0).tolist()


def test_the_comparison_gives_the_part_of_the_gradient_that_the_chart_by_word_shows():
    playground = played("attention", "set sequence.gap=20")
    reach = now(playground).reach
    drawn(playground, "compare")
    playground.background.work(10)
    assert drawn(playground, "compare")[2].split()[-1] == number(reach[0] / reach.sum(), 2)


@pytest.mark.parametrize("steps", [0, 400])
@pytest.mark.parametrize("size", [(44, 8), (66, 16)])
def test_the_map_labels_every_word(steps, size):
    text = "\n".join(drawn(played("embeddings", f"step {steps}"), "map", *size))
    assert sorted(re.findall("[a-z]+", text)) == sorted(WORDS)


def test_neighbors_are_alike_and_one_hot_codes_are_not():
    rows = drawn(played("embeddings", "step 400", "word cats"), "neighbors", 35, 8)[1:]
    assert {row.split()[0] for row in rows[:3]} == {"dogs", "birds", "boats"}
    assert all(" 1.41" in row[18:] for row in rows)


def test_the_attention_map_shows_it_settling_on_the_first_word():
    *steps, axis, _ = drawn(played("attention", "step 400"), "attention", 44, 8)
    assert steps[0].split() == ["step", "0", "·" * 34]
    assert steps[-1].split()[2][0] == "█"
    assert axis.endswith("300")


def test_no_word_attends_to_a_later_one():
    rows = drawn(played("attention", "sentence cats near the mill"), "pairs", 44, 8)[:4]
    assert [len(row.split()[1:]) for row in rows] == [1, 2, 3, 4]


def test_the_comparison_counts_paths_and_waits():
    playground = played("attention", "set sequence.gap=20")
    assert "…" in drawn(playground, "compare")[1]
    playground.background.work(10)
    waits = next(line for line in drawn(playground, "compare") if "must wait" in line)
    assert waits.split()[-3:] == ["20", "20", "1"]


def dotted_columns(playground, view="gradient"):
    lines = drawn(playground, view, 60, 10)
    return {x for line in lines for x, glyph in enumerate(line) if "\u2800" < glyph <= "\u28ff"}


def test_the_gradients_line_grows_leftward_with_the_backward_pass():
    whole, playground = dotted_columns(played("rnn")), played("rnn", "act backward")
    assert not dotted_columns(playground)
    perform(playground, "visit 21")
    assert min(dotted_columns(playground)) == pytest.approx((min(whole) + max(whole)) / 2, abs=2)
    perform(playground, "next 20")
    assert dotted_columns(playground) == whole


@pytest.mark.parametrize("view", ["gradient", "gradients", "compare"])
def test_a_prediction_hides_the_gradient(view):
    playground = played("rnn", "select 3")
    playground.predicting = True
    assert "".join(drawn(playground, view)).strip() == "Hidden until you answer"
    assert BY_NAME["gradient"].title(playground) == "Gradient by word"
    assert BY_NAME["unrolled"].words(playground) == []


def test_the_three_gradients_fill_in_and_follow_the_sentence():
    playground = played("lstm")
    for command in ("row 1", "sentence rain by the mill"):
        perform(playground, command)
        assert not dotted_columns(playground, "gradients")
        playground.background.work(10)
        assert drawn(playground, "gradients")[0].split()[1::2] == ["rnn", "lstm", "attention"]


def test_in_a_low_pane_it_is_still_the_state_that_leads_to_the_verb():
    lines = drawn(played("lstm"), "unrolled", 80, 6)
    assert [line.split()[0] for line in lines if "▸" in line] == ["state"]


@pytest.mark.parametrize(
    ("name", "old", "new", "lost"),
    [
        ("rnn", "tanh", "sin", ""),
        ("lstm", "forget*memory", "0.5*forget*memory", ""),
        ("lstm", "memory", "cell", "gates"),
        ("attention", "shares", "weights", "attention pairs gradient"),
        ("rnn", "embedding", "table", "map neighbors"),
        ("rnn", "output", "guess", "accuracy compare gradients models"),
        ("rnn", "vectors", "x", "gradient compare gradients models"),
    ],
)
def test_an_edit_loses_only_the_views_that_need_what_it_took(name, old, new, lost):
    playground = played(name, "set sequence.gap=9")
    before = {view.name for view in VIEWS if view.offered(playground)}
    perform(playground, f"formula {playground.problem.model.text.replace(old, new)}")
    offered = [view for view in VIEWS if view.offered(playground)]
    assert before - {view.name for view in offered} == set(lost.split())
    for command in ("step 2", "sentence rain here", "select 1", "backward", "next 12"):
        perform(playground, command)
        assert all(step.headline for step in present_walk(playground))
        for view in offered:
            assert drawn(playground, view.name)
            playground.background.work(5)
    assert ("tanh" in "".join(drawn(playground, "unrolled"))) == (
        new in ("0.5*forget*memory", "cell", "table", "guess", "x")
    )
