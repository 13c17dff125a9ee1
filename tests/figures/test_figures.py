"""Figures hold the run's own numbers, and the user's text as text."""

import io
import random
import xml.etree.ElementTree as xml

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from backprop_tui import Formula, InputError, open_scenario
from backprop_tui.figures import answers, catalog, charts, landscape
from backprop_tui.figures.files import frame_run, render
from backprop_tui.figures.replay import stops
from backprop_tui.figures.style import styled
from backprop_tui.playground.network.layers import survey
from backprop_tui.scenario.format import Scenario
from backprop_tui.views.palette import Palette
from tests.cli.calling import answer, call
from tests.formulas import random_formula
from tests.playground.playing import played

NASTY = r"$\frac{$ $x^2$ <b>&amp;</text> \usepackage"


def drawn(draw, playground):
    """The axes, and what moves on them."""
    with styled(Palette(dark=False)):
        axes = Figure().add_subplot()
        return axes, draw(axes, playground, Palette(dark=False), True)(playground)


def texts(svg):
    return ["".join(node.itertext()) for node in xml.fromstring(svg).findall(".//{*}text")]


def test_the_contours_are_the_losss_and_the_path_is_the_runs():
    axes, moving = drawn(landscape.draw_landscape, played("bowl", "step 6"))
    (lines,) = [c for c in axes.collections if isinstance(c, ContourSet) and not c.filled]
    for level, path in zip(lines.levels, lines.get_paths(), strict=True):
        w1, w2 = path.vertices.T
        assert 0.5 * (w1**2 + 0.28 * w2**2) == pytest.approx(level, rel=0.01)
    k = np.arange(7)
    assert pytest.approx(np.array([-3.7 * 0.1**k, 3 * 0.748**k])) == moving[0].get_xydata().T


def test_the_trace_has_each_racer():
    axes, moving = drawn(charts.draw_trace, played(("x^2", {"x": 1}), "race 0.25", "step 3"))
    assert [list(line.get_ydata()) for line in moving][1] == [1, 1 / 4, 1 / 16, 1 / 64]
    assert [name.get_text() for name in axes.get_legend().texts] == ["sgd 0.1", "sgd 0.25"]


def test_the_boundary_lies_where_the_score_is_zero():
    playground = played("moons", "step 60")
    _, moving = drawn(answers.draw_boundary, playground)
    line = next(c for c in moving if isinstance(c, ContourSet) and not c.filled)
    seen, places = survey(playground), line.get_paths()[0].vertices
    assert np.abs(seen.scores(seen.data.encode(places))).max() < 0.01 < len(places)


def test_the_graph_has_values_slopes_and_gradients(tmp_path):
    call(f"plot --loss 'a*b' --at a=2,b=-7 --view graph --out {tmp_path}/g.svg")
    found = texts((tmp_path / "g.svg").read_bytes())
    assert {"◆a", "◆b", "−14.0", "×(−7.00)", "×2.00"} <= set(found)
    assert found.count("−7.00") == 2  # b, and the gradient of a


@pytest.mark.parametrize("view", ["boundary", "trace", "graph"])
def test_the_users_text_stays_text(view, tmp_path):
    rows = [f"{k % 7},{k % 5},{'_hidden' if k % 7 > 3 else '$a$'}" for k in range(60)]
    (tmp_path / "t.csv").write_text("\n".join(["cost in $_$,<y>,kind", *rows]))
    for ending in ("png", "svg"):
        words = ["plot", f"--data={tmp_path}/t.csv", "--target=kind", f"--set=title={NASTY}"]
        answer([*words, "--steps=2", f"--view={view}", f"--out={tmp_path}/f.{ending}"])
    found = texts((tmp_path / "f.svg").read_bytes())
    assert any(text.startswith(NASTY) for text in found)
    assert view != "boundary" or {"cost in $_$", "<y>", "_hidden", "$a$"} <= set(found)


@pytest.mark.parametrize("seed", range(8))
def test_any_formula_has_its_figures(seed):
    playground = played(random_formula(random.Random(seed), 8, wild=True), "lr 0.7", "step 9")
    frame_run(playground)
    assert "Loss by step" in " ".join(texts(render(playground, "svg")))


@pytest.mark.parametrize(
    ("source", "views"),
    [("line", "fit sweep"), ("bowl", "sweep-map"), ("wave", "fit"), ("matrix", "plane landscape")],
)
def test_the_other_figures(source, views):
    playground = played(source, "set steps=3", "step 3")
    assert render(playground, "pdf", views.split()).startswith(b"%PDF")


def test_an_animation_has_a_frame_a_step_and_leaves_the_run_alone():
    playground = played("bowl", "race momentum", "step 2", "lr 0.5", "step 2")
    before = playground.snapshot()
    made = Image.open(io.BytesIO(render(playground, "gif")))
    assert (made.n_frames, made.convert("RGB").getpixel((0, 0))) == (5, (255, 255, 255))
    assert playground.snapshot() == before


@pytest.mark.parametrize("steps", [0, 59, 60, 61, 5000])
def test_frames_run_from_start_to_end(steps):
    found = stops(played("rosenbrock", f"step {steps}"), 60)
    assert (found[0], found[-1], len(found)) == (0, steps, min(60, steps + 1))
    assert found == sorted(set(found))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--out a.jpg", "must end in"), ("--out no/a.svg", "no folder"),
        ("--out a.svg --view boundary", "this model has no"),
        ("--out a.svg --view trase", "Did you mean trace"),
        ("--out a.svg --view graph,trace", "of its own"), ("--out a.gif --view graph", "animation"),
        ("--out a.html --view nothing", "no view"), ("--out mine.svg", "--force"),
        ("--out a.svg --view graph --race adam", "no effect"),
    ],
)  # fmt: skip
def test_refusals(options, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.svg").write_text("mine")
    result = call(f"plot bowl {options}")
    assert (result.exit_code, words in result.stderr) == (2, True), result.stderr
    assert [path.read_text() for path in tmp_path.glob("*.*")] == ["mine"]


def test_it_replaces_its_own_file_with_the_same_bytes(tmp_path):
    line = f"plot bowl --view trace --out {tmp_path}/a.svg"
    assert answer(line) == {"file": f"{tmp_path}/a.svg", "views": ["trace"], "steps": 20}
    first = (tmp_path / "a.svg").read_bytes()
    assert call(line).exit_code == 0
    assert (tmp_path / "a.svg").read_bytes() == first


def test_without_matplotlib_one_line_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setattr(catalog, "find_spec", lambda name: None)
    (line,) = call(f"plot bowl --out {tmp_path}/a.png").stderr.splitlines()
    assert "pip install" in line
    assert "[plot]" in line
    assert "[plot]" in Formula("x*y")._repr_mimebundle_()["text/plain"]
    assert call(f"plot bowl --steps 0 --out {tmp_path}/a.html").exit_code == 0


def test_a_notebook_gets_pictures():
    assert {"x", "y", "sin"} <= set(texts(Formula("x*sin(y)")._repr_mimebundle_()["image/svg+xml"]))
    assert "image/svg+xml" not in Formula("sum(W @ x)")._repr_mimebundle_()
    shown, sizes = open_scenario("bowl").run(3)._repr_mimebundle_()
    assert shown["image/png"].startswith("iVBOR")
    assert 600 < sizes["image/png"]["width"] < 1000


def test_a_descent_writes_its_figure(tmp_path):
    path = Formula("x^2").descent({"x": 1}, lr=0.25).run(2).plot(tmp_path / "a.svg", "landscape")
    assert {"x^2", "step 2, loss 0.0625"} <= {text.strip() for text in texts(path.read_bytes())}


def test_the_history_has_every_step_though_the_run_keeps_few():
    descent = Formula("sum(w^2)/2").descent({"w": [[1.0, 2.0]]}, lr=0.001).run(3000)
    descent.lr = 0.5
    history = descent.run(2).history
    descent.back(10)
    shares = np.append(0.999 ** np.arange(3001), 0.999**3000 * np.array([0.5, 0.25]))
    assert list(history.steps) == list(range(3003))
    assert history.losses == pytest.approx(2.5 * shares**2)
    assert history.parameters["w"] == pytest.approx(shares[:, None, None] * [[1, 2]])
    assert history.gradients["w"] == pytest.approx(history.parameters["w"])


def test_the_history_of_a_network_has_its_measures():
    descent = open_scenario("xor").run(45)
    metrics = descent.history.metrics
    assert (metrics["steps"][-1], metrics["test_loss"][-1]) == (45, descent.metrics["test_loss"])
    assert descent.history.parameters["W1"][-1] == pytest.approx(descent.parameters["W1"])


def test_a_graph_too_large_to_read_is_refused():
    loss = " + ".join(f"sin({k}x)" for k in range(2, 120))
    with pytest.raises(InputError, match="at most 300 nodes"):
        render(played(Scenario(loss=loss, parameters={"x": 1})), "svg", ["graph"])


@pytest.fixture
def fonts(monkeypatch, tmp_path):
    """The folder of a machine's fonts. So far it has only matplotlib's own."""
    own = [f for f in font_manager.fontManager.ttflist if "mpl-data" in f.fname]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", own)
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [*map(str, tmp_path.iterdir())])
    return tmp_path


def install_a_font_whose_cat_is_a_slab(folder):
    pen, font = TTGlyphPen(None), FontBuilder(1000)
    pen.moveTo((0, 0))
    for corner in ((0, 800), (4000, 800), (4000, 0)):
        pen.lineTo(corner)
    pen.closePath()
    font.setupGlyphOrder([".notdef", "cat"])
    font.setupCharacterMap({ord("猫"): "cat"})
    font.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "cat": pen.glyph()})
    font.setupHorizontalMetrics({".notdef": (500, 0), "cat": (4000, 0)})
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Slab", "styleName": "Regular", "psName": "Slab"})
    font.setupOS2()
    font.setupPost()
    font.save(folder / "slab.ttf")
    (folder / "broken.ttf").write_text("no font")


def test_a_letter_that_no_font_has_is_refused_until_one_is_installed(fonts, caplog):
    playground = played(Scenario(title="é猫", loss="x^2", parameters={"x": 1}), "step")
    for kind in ("png", "pdf", "gif"):
        with pytest.raises(InputError, match=r"letter 猫 \(U\+732B\) of 'é猫'.*\.svg"):
            render(playground, kind, ["trace"])
    assert "é猫" in texts(render(playground, "svg", ["trace"]))
    install_a_font_whose_cat_is_a_slab(fonts)
    for kind, dpi in (("png", 200), ("gif", 90)):
        image = Image.open(io.BytesIO(render(playground, kind, ["trace"]))).convert("L")
        inked = np.asarray(image)[: dpi // 3] < 100
        assert sliding_window_view(inked, (dpi // 12, dpi // 2)).all(axis=(2, 3)).any()
    assert b"Slab" in render(playground, "pdf", ["trace"])
    assert not caplog.records


def test_a_fit_is_labelled_with_the_tables_headers(tmp_path):
    (table := tmp_path / "t.csv").write_text("Time (s),Height (m)\n1,2\n2,5\n3,7\n")
    out = tmp_path / "fit.svg"
    loss = ["--loss", "(a*time - height)^2", "--data", str(table)]
    call(["plot", *loss, "--view", "fit", "--out", str(out)])
    assert "Time (s)" in out.read_text() and "Height (m)" in out.read_text()
