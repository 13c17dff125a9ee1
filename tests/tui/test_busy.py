from backprop_tui.tui.busy import Busy


def watched():
    lines = []
    return Busy(lines.append, lambda: lines.append("cleared")), lines


def miss(busy, beats):
    for _ in range(beats):
        busy.beat(lambda: None)


def test_a_loop_that_answers_shows_nothing():
    busy, lines = watched()
    for _ in range(5):
        miss(busy, 2)
        busy.answer()
    assert lines == []


def test_held_up_it_shows_the_share_and_then_clears():
    busy, lines = watched()
    miss(busy, 3)
    assert busy.going(0.25)
    miss(busy, 1)
    busy.answer()
    assert "Working…" in lines[0] and "esc" not in lines[0]
    assert lines[1].count("━") == 5 and "25%" in lines[1] and "esc stops" in lines[1]
    assert lines[2:] == ["cleared"]


def test_only_a_key_pressed_while_the_line_shows_stops_and_only_that_work():
    busy, _ = watched()
    busy.stop()
    miss(busy, 3)
    assert busy.going(0.1)
    busy.stop()
    assert not busy.going(0.2)
    busy.answer()
    assert busy.going(0)
