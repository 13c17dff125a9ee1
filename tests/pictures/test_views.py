"""The views of pictures show the model's own numbers, at any size and in any state."""

import numpy as np
import pytest

from backprop_tui.playground.commands import perform
from backprop_tui.playground.network.layers import survey
from backprop_tui.playground.walking import present_step, present_walk
from backprop_tui.views.catalog import offered, showing
from backprop_tui.views.network.catalog import VIEWS
from backprop_tui.views.palette import Ink, Palette
from backprop_tui.views.screen import Trim, draw_screen
from backprop_tui.views.shading import draw_gray, draw_signed
from tests.pictures.test_model import AS_IN_PYTORCH
from tests.playground.playing import played

BY_NAME = {view.name: view for view in VIEWS}
SMALL = "set data.size=60"
COPYING = """
h = relu(conv2d(X.reshape(-1, 1, 12, 12), param(randn(3, 1, 3, 3)), padding=1))
output = conv2d(h, param(randn(1, 3, 3, 3)/5), padding=1)
loss = mean((output.reshape(len(X), -1) - X)^2)
"""
DENSE_FIRST = """
h = relu(X @ param(randn(144, 36)/12))
h = relu(conv2d(h.reshape(-1, 1, 6, 6), param(randn(2, 1, 3, 3))))
output = h.reshape(len(X), -1) @ param(randn(32, 4)/8)
loss = mean(softmax_cross_entropy(output, y))
"""
IN_CHANNELS = """
maps = conv2d(2*X.reshape(-1, 3, 6, 8) - 1, param(randn(4, 3, 6, 8)/12))
output = maps.reshape(len(X), 4)
loss = mean(softmax_cross_entropy(output, y))
"""
STATES = {
    "a dense layer first": ("convolution", SMALL, f"formula {DENSE_FIRST}", "select 0 9"),
    "scaled, in channels": ("convolution", SMALL, f"formula {IN_CHANNELS}", "select 1 2"),
    "trained": ("convolution", SMALL, "step 5", "select 2 8", "backward"),
    "the batch": ("convolution", SMALL, "row off", "select 0 1"),
    "a dense unit": ("convolution", SMALL, "adjust layers 1", "select 3 2", "open"),
    "diverged": ("convolution", SMALL, "optimizer sgd", "lr 1e30", "step 5", "backward"),
    "long and deep": (
        "convolution",
        "set data.size=20 data.kind=digits data.picture=9,40 model.filters=2,2,2,2,2,2",
    ),
    "typed": ("convolution", SMALL, f"formula {AS_IN_PYTORCH}", "select 2 1"),
    "copying by filters": ("convolution", SMALL, f"formula {COPYING}", "select 2 1"),
    "copying": ("autoencoder", SMALL, "step 2"),
}
SLOW = ("plane", "cures", "landscape", "boundary")


def drawn(playground, name, width=44, height=8, depth="true"):
    return BY_NAME[name].draw(playground, width, height, Palette(depth))


@pytest.mark.parametrize("state", STATES)
def test_every_view_draws_and_answers_keys_and_clicks(state):
    playground = played(*STATES[state])
    views = [*offered(playground, "landscape"), BY_NAME["layers"]]
    assert {"examples", "pixels"} <= {view.name for view in views}
    assert BY_NAME["layers"].offered(playground)
    for view in (view for view in views if view in VIEWS and view.name not in SLOW):
        for size, depth in (((16, 3), "16"), ((44, 8), "none"), ((150, 31), "256")):
            canvas = view.draw(playground, *size, Palette(depth))
            assert (canvas.width, canvas.height) == size and str(canvas).strip()
        view.words(playground)
        lines = [view.arrow(playground, way) for way in ("left", "down")]
        lines += [view.click(playground, x, 4, 80, 8, Palette()) for x in (3, 20, 70) if view.click]
        for line in filter(None, lines):
            perform(playground.copy(), line)


@pytest.mark.parametrize("mode", ["reverse", "forward"])
def test_the_walk_is_drawn_at_each_step_and_passes_each_convolution_as_one(mode):
    playground, headlines = played("convolution", SMALL, f"mode {mode}"), []
    for _ in range(min(36, len(present_walk(playground)) - 1)):
        perform(playground, "next")
        draw_screen(playground, 80, 23, Palette("256"), Trim())
        headlines.append(present_step(playground).headline)
    assert sum("= conv2d(" in line for line in headlines) == 2


def pixels(canvas, x, y, shape):
    """The ink of each pixel of a picture in half blocks."""
    part = np.s_[y : y + shape[0] // 2, x : x + shape[1]]
    upper = np.where(canvas.chars[part] == ord("▀"), canvas.ink[part], canvas.paper[part])
    return np.stack([upper, canvas.paper[part]], 1).reshape(shape)


def test_a_filter_and_its_map_are_drawn_the_right_way_round():
    weights = "[[[[0,0,0],[-1,0,1],[0,0,0]]]]"
    playground = played(
        "convolution", f"{SMALL} data.noise=0 model.filters=1 parameters.K1={weights}"
    )
    inks = pixels(drawn(playground, "filters", 8, 4), 1, 1, (6, 6))[::2, ::2]
    assert (
        inks[1].tolist() == [Ink.NEGATIVE, Ink.PANEL, Ink.POSITIVE]
        and (inks[::2] == Ink.PANEL).all()
    )
    padded = np.pad(playground.problem.dataset.train.x[0].reshape(12, 12), 1)
    rises = (padded[:, 2:] - padded[:, :-2])[1:-1]
    inks = pixels(drawn(playground, "maps"), 1, 1, (12, 12))
    assert (inks[rises <= 0] == Ink.PANEL).all() and inks.flat[rises.argmax()] == Ink.POSITIVE


def test_the_mistakes_are_the_held_out_rows_that_accuracy_counts_as_wrong():
    playground = played("convolution", f"{SMALL} data.kind=digits", "step 20")
    wrong = round(30 * (1 - playground.run.metrics["test_accuracy"]))
    assert BY_NAME["mistakes"].title(playground) == f"Wrong: {wrong} of 30 held out"
    labels = [word for word in str(drawn(playground, "mistakes", 150, 31)).split() if "→" in word]
    seen = survey(playground)
    pairs = zip(seen.test.labels, seen.scores(seen.test.x.copy()).argmax(1), strict=True)
    assert 0 < len(labels) <= wrong and set(labels) <= {f"{a}→{b}" for a, b in pairs if a != b}


def test_the_gradient_at_a_pixel_is_how_fast_that_pictures_own_loss_changes():
    playground = played("convolution", f"{SMALL} precision=float64", "step 5")
    seen = survey(playground)
    rows = seen.train.take(slice(3))

    def loss(nudge):
        columns = {"X": rows.x[2:] + nudge * np.eye(144)[65], "y": rows.y[2:]}
        return float(seen.problem.answers(seen.trained, columns, "")[0])

    slope = (loss(1e-6) - loss(-1e-6)) / 2e-6
    assert abs(slope) > 1e-5 and seen.input_gradients(rows)[2, 65] == pytest.approx(slope, rel=1e-4)
    assert "∂" in str(drawn(playground, "pixels"))
    playground.predicting = True
    assert "∂" not in str(drawn(playground, "pixels"))


def test_a_copy_is_the_models_output():
    playground = played(
        "autoencoder", SMALL, "formula output = param(1.0) - X; loss = mean(output)"
    )
    assert showing(playground, "landscape").name == "copies"
    canvas, x = drawn(playground, "copies"), playground.problem.dataset.train.x[0].reshape(10, 10)
    picture, copy = (pixels(canvas, left, 1, (10, 10)) for left in (1, 12))
    assert (picture[x == 0] == Ink.PANEL).all() and (copy[x == 0] == Ink.STRONG).all()
    assert picture.flat[x.argmax()] == Ink.STRONG and copy.flat[x.argmax()] == Ink.PANEL


def test_without_color_ink_and_sign_are_glyphs():
    plain = Palette("none")
    assert str(draw_gray(np.array([[1.0, 1, 0, 0], [1, 0, 1, 0]]), (2, 4), plain)) == "█▀▄·"
    assert str(draw_signed(np.array([[-1, -0.5, 0, 0.5, 1, np.nan]]), 1, (2, 6), plain)) == "=-·+#╱"
