"""What a large model's view works out between keys is what a small one draws at once."""

import pytest

from backprop_tui.playground.commands import perform
from backprop_tui.views.catalog import catalog
from backprop_tui.views.network import insides
from backprop_tui.views.palette import Palette
from backprop_tui.views.program import formulas, graph
from backprop_tui.views.screen import Trim, draw_screen
from tests.playground.playing import played


@pytest.mark.parametrize(
    ("name", "module", "limit", "waiting"),
    [
        ("units", insides, "_HEAVY", "measuring…"),
        ("features", insides, "_HEAVY", "measuring…"),
        ("formulas", formulas, "_MANY_WEIGHTS", "checking the backward pass…"),
        ("circuit", graph, "_HEAVY", "measuring…"),
    ],
)
def test_a_heavy_view_waits_and_then_shows_the_present(name, module, limit, waiting, monkeypatch):
    playground = played("moons", f"show {name}", "backward")
    view = next(view for view in catalog(playground) if view.name == name)

    def drawn(playground):
        return view.draw(playground, 100, 20, Palette())

    later = played("moons", f"show {name}", "backward", "step 20")
    expected = drawn(later)
    assert waiting not in str(expected)
    monkeypatch.setattr(module, limit, 0)
    for command in ("step 0", "step 20"):
        perform(playground, command)
        if command == "step 0" or name != "formulas":  # which no step changes
            assert waiting in str(drawn(playground))
        while playground.background.busy:
            playground.background.work(1)
        assert waiting not in str(drawn(playground))
    assert (drawn(playground).cells == expected.cells).all()


@pytest.mark.parametrize(("terms", "at_once"), [(2, True), (400, False)])
def test_only_a_light_formulas_sweep_is_in_the_first_frame(terms, at_once):
    loss = "+".join(f"(x - {k})^2" for k in range(terms))
    playground = played((loss, {"x": 1.0}), "show sweep")

    def is_drawn():
        return "Loss after" in str(draw_screen(playground, 80, 23, Palette("256"), Trim()).canvas)

    assert is_drawn() == at_once
    playground.background.work(30)
    assert is_drawn()
