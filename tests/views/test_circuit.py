"""The circuit is judged by its painted characters, as a reader would judge it."""

import math
import random
import re

import pytest
from msgspec.structs import replace
from rich.cells import cell_len

from backprop_tui.autodiff.graph import Builder
from backprop_tui.explain.spelling import gate, labels
from backprop_tui.language.parse import parse
from backprop_tui.text import squeeze
from backprop_tui.views.circuit import (
    Marks,
    circuit_height,
    draw_circuit,
    neighbor,
    node_at,
    viewport,
)
from backprop_tui.views.circuit.layout import DENSITIES, best_plan, lay_out
from backprop_tui.views.palette import BOLD, Ink
from tests.formulas import random_formula

CHAIN = "h = w1*x; guess = w2*h; error = guess - y; L = 0.5*error^2"
BOWL = "0.5*(w1^2 + 0.28*w2^2)"
TWO_UNITS = (
    "m1 = w1*x; z1 = m1 + b1; h1 = tanh(z1); p1 = v1*h1; m2 = w2*x; z2 = m2 + b2; h2 = tanh(z2);"
    "p2 = v2*h2; ŷ = p1 + p2; e = ŷ - y; L = e^2"
)
FORMULAS = [
    CHAIN,
    BOWL,
    TWO_UNITS,
    "L = (v1*tanh(w1*x + b1) + v2*tanh(w2*x + b2) - y)^2",
    "a = x^2; b = exp(a); c = a + b; d = sqrt(c); e = cos(c); f = d + e",
    "z = r^2*theta; z = z + 1; r = r if r <= 1.5 else 3 - r; r = 1 + (r - 1)*exp(-1);"
    "L = r^2 + theta^2 + z^2",
    "(1 - x)^2 + 100*(y - x^2)^2",
    "(x^2 + y - 11)^2 + (x + y^2 - 7)^2",
    "z = w1*x1 + w2*x2 + b; p = sigmoid(z); L = -(y*log(p) + (1 - y)*log(1 - p))",
]
BEALE = "(1.5 - x + x*y)^2 + (2.25 - x + x*y^2)^2 + (2.625 - x + x*y^3)^2"

UP, DOWN, LEFT, RIGHT = (0, -1), (0, 1), (-1, 0), (1, 0)
ARMS = {
    char: arms
    for chars, arms in {
        "─━◂▸": {LEFT, RIGHT}, "│┃▴▾": {UP, DOWN},
        "╭┏": {DOWN, RIGHT}, "╮┓": {DOWN, LEFT}, "╰┗": {UP, RIGHT}, "╯┛": {UP, LEFT},
        "┬┯┱┳": {LEFT, RIGHT, DOWN}, "┴┷┹┻": {LEFT, RIGHT, UP},
    }.items()
    for char in chars
}  # fmt: skip
HEAVY = set("━┃┏┓┗┛┯┱┳┷┹┻◂▸▴▾")
WIDEST = -1.23e-10
CROWDED = Marks(lambda i: WIDEST, lambda i: (WIDEST, True), lambda i, port: -0.5)
PLAIN = Marks(lambda i: 0.5, lambda i: (-0.25, False))


def random_graph(rng, size):
    """Any shape: shared and repeated operands, unused inputs and unused results."""
    builder = Builder()
    terms = [builder.input(f"n{i}") for i in range(rng.randint(1, 4))]
    for _ in range(size):
        op, arity = rng.choice(
            [("add", 2), ("multiply", 2), ("subtract", 2), ("divide", 2), ("tanh", 1), ("where", 3)]
        )
        term = builder.apply(op, *(rng.choice(terms[-6:]) for _ in range(arity)))
        terms.append(term.named(f"n{term.index}"))
        if rng.random() < 0.3:
            terms.append(builder.input(f"n{len(builder.nodes)}"))
    return builder.graph(rng.choice(terms[-3:]))


def follow(rows, x, y, heading):
    """The cells from a port back to the gate or name at which its wire starts."""
    path = []
    while True:
        path.append((x, y))
        char = rows[y][x]
        if heading == LEFT and char not in ARMS:
            local = re.search(r"[─━◂▸](×-?[\d.]+)$", rows[y][: x + 1])
            if not local:
                return path
            x -= len(local[1])
            continue
        arms = ARMS[char]
        if not (heading == LEFT and arms == {UP, DOWN}):  # else it passes under a crossing
            assert (-heading[0], -heading[1]) in arms
            onward = arms - {(-heading[0], -heading[1])}
            (heading,) = {LEFT} if LEFT in onward else onward
        x, y = x + heading[0], y + heading[1]


def wires_into(rows, y, start, end):
    """The wires into the gate in those columns, in reading order: above, left, below."""
    found = []
    if y and DOWN in ARMS.get(rows[y - 1][end - 2], ()):
        found.append(follow(rows, end - 2, y - 1, UP))
    if start and RIGHT in ARMS.get(rows[y][start - 1], ()):
        found.append(follow(rows, start - 1, y, LEFT))
    if y + 1 < len(rows) and UP in ARMS.get(rows[y + 1][end - 2], ()):
        found.append(follow(rows, end - 2, y + 1, DOWN))
    return found


def rows_of(canvas):
    return [canvas.line(y) for y in range(canvas.height)]


def read_back(rows):
    """From the characters alone: each node's gate, and its (operand, path) pairs."""
    found = {}
    for y, row in enumerate(rows):
        for match in re.finditer(r"(?:(\(\S+?\)|tanh) )?(?<![a-z])n(\d+)", row):
            paths = wires_into(rows, y, *match.span(1)) if match[1] else []
            ends = [re.search(r"n(\d+) $", rows[p[-1][1]][: p[-1][0] + 1]) for p in paths]
            assert int(match[2]) not in found
            found[int(match[2])] = (
                match[1],
                [(int(e[1]), p) for e, p in zip(ends, paths, strict=True)],
            )
    return found


def same_operands(node, found):
    free = node.op in {"add", "multiply", "min", "max", "and", "or"}
    return sorted(found) == sorted(node.operands) if free else tuple(found) == node.operands


@pytest.fixture
def at_density(monkeypatch):
    """Makes a graph be drawn at one density, and gives the box that holds it."""

    def force(graph, density, aligned):
        layout = lay_out(best_plan(graph), density, aligned)
        monkeypatch.setattr(viewport, "fit", lambda *_: layout)
        return layout.width, layout.height

    return force


@pytest.mark.parametrize("seed", range(24))
def test_painted_wires_are_the_edges_at_every_density(seed, at_density):
    rng = random.Random(seed)
    graph = random_graph(rng, rng.choice([1, 3, 6, 20, 40]))
    for density in DENSITIES:
        box = at_density(graph, density, aligned=rng.random() < 0.5)
        rows = rows_of(draw_circuit(graph, CROWDED, *box))
        found = read_back(rows)
        assert sorted(found) == list(range(len(graph.nodes)))
        for i, node in enumerate(graph.nodes):
            symbol, wires = found[i]
            assert same_operands(node, [operand for operand, _ in wires])
            assert not node.operands or symbol.strip("()") == gate(node)
        # No number has overwritten another, nor a wire that leads nowhere.
        text = "\n".join(rows)
        assert text.count(squeeze(WIDEST, density.slot)) == len(found) * density.numbers
        assert text.count("×-0.5") == bool(density.local) * sum(len(w) for _, w in found.values())
        followed = {cell for _, wires in found.values() for _, path in wires for cell in path}
        painted = {(x, y) for y, row in enumerate(rows) for x, c in enumerate(row) if c in ARMS}
        assert painted <= followed


@pytest.mark.parametrize("seed", range(16))
def test_typed_formulas_read_back_with_the_constants_in_their_gates(seed, at_density):
    rng = random.Random(seed)
    graph = parse(random_formula(rng, rng.choice([4, 25]), wild=True)[0])
    for density in rng.sample(DENSITIES, 3):
        box = at_density(graph, density, aligned=True)
        rows = rows_of(draw_circuit(graph, CROWDED, *box))
        for i, glyph in viewport.fit().glyphs.items():
            if not glyph.gate:
                continue
            start, end = glyph.left, glyph.left + len(glyph.gate)
            assert rows[glyph.y][start:end] == glyph.gate
            ends = [path[-1] for path in wires_into(rows, glyph.y, start, end)]
            found = [node_at(graph, CROWDED, *box, x - (rows[y][x] == " "), y) for x, y in ends]
            inside = [node_at(graph, CROWDED, *box, x, glyph.y) for x in (start + 1, end - 2)]
            found = [j for j in inside[:1] if j != i] + found + [j for j in inside[1:] if j != i]
            assert same_operands(graph.nodes[i], found)


@pytest.mark.parametrize("seed", range(8))
def test_exactly_the_active_edge_is_heavy(seed):
    graph = random_graph(random.Random(seed), 18)
    for i, node in enumerate(graph.nodes):
        for port, operand in enumerate(node.operands):
            backward = (i + port) % 2 == 0
            marks = replace(PLAIN, active_edge=(i, port), backward=backward)
            rows = rows_of(draw_circuit(graph, marks, 400, 60))
            text = "".join(rows)
            heavy = {divmod(m.start(), 400)[::-1] for m in re.finditer(f"[{''.join(HEAVY)}]", text)}
            paths = [path for j, path in read_back(rows)[i][1] if j == operand]
            (path,) = [path for path in paths if path[0] in heavy]
            assert heavy <= set(path)
            assert {rows[y][x] for x, y in set(path) - heavy} <= {"│", " "}
            (arrow,) = re.findall("[◂▸▴▾]", text)
            assert (arrow == "◂") == backward


def test_an_active_node_has_every_wire_into_it_pointing_forward():
    graph = parse("a - b")
    picture = str(draw_circuit(graph, replace(PLAIN, active_node=graph.output), 40, 8))
    assert sorted(re.findall("[◂▸▴▾]", picture)) == ["▴", "▸"]
    assert not set(picture) & set("─│╯")


@pytest.mark.parametrize(("formula", "rows"), [*((f, 8) for f in FORMULAS), (BEALE, 9)])
def test_the_usual_formulas_are_seen_whole(formula, rows):
    graph = parse(formula)
    for width, most in [(80, rows), (120, 17), (200, 24)]:
        height = circuit_height(graph, width, most)
        picture = str(draw_circuit(graph, PLAIN, width, height))
        assert height <= most
        assert not set(picture) & set("«»↑↓")
        assert picture == str(draw_circuit(graph, PLAIN, width, most)).strip("\n")
        assert all(labels(graph)[i] in picture for i in graph.named.values())
        if formula in (CHAIN, BOWL) or width > 80:
            assert "0.500" in picture
            assert "∂-0.25" in picture


def test_the_drawing_is_centered():
    rows = str(draw_circuit(parse(CHAIN), CROWDED, 160, 21)).split("\n")
    used = [row for row in rows if row]
    assert abs(min(len(r) - len(r.lstrip()) for r in used) - (160 - max(map(len, used)))) <= 1
    assert rows.index(used[0]) == (21 - len(used)) // 2


def test_each_state_of_a_number_has_its_own_characters_and_ink():
    graph = parse("p = a*b; q = c*d; p + q")
    a, b, c, d = (graph.inputs[name] for name in "abcd")
    states = {a: (1.5, False), b: (-2.5, True), c: (None, False)}
    marks = Marks({a: math.nan, b: -math.inf}.get, states.get, parameters=frozenset({a}))
    canvas = draw_circuit(graph, marks, 80, 20)

    def under(name):
        ((x, y),) = [
            (r.index(f"{name} ─"), y) for y, r in enumerate(rows_of(canvas)) if f"{name} ─" in r
        ]
        texts = [canvas.line(y + i)[x - 2 : x + 6].strip(" ─") for i in range(3)]
        return texts, [canvas.ink[y + i, x] % BOLD for i in range(3)]

    assert under("a") == (["◆a", "nan", "∂ 1.50"], [Ink.PARAMETER, Ink.BAD, Ink.POSITIVE])
    assert under("b") == (["b", "-inf", "∂-2.50+"], [Ink.STRONG, Ink.BAD, Ink.NEGATIVE])
    assert under("c")[0] == ["c", "·", "∂ ?"]
    assert under(graph.nodes[d].name)[0] == ["d", "·", "∂ ·"]
    assert "δ 1.50" in str(draw_circuit(graph, replace(marks, sign="δ"), 80, 20))


@pytest.mark.parametrize("box", [(80, 8), (120, 17)])
def test_nothing_moves_when_numbers_or_the_view_change(box):
    def skeleton(marks):
        rows = rows_of(draw_circuit(graph, marks, *box))
        return [[m.start() for m in re.finditer("[(│╭╮╰╯┬┴]", row)] for row in rows]

    graph = parse(TWO_UNITS)
    assert skeleton(CROWDED) == skeleton(PLAIN) == skeleton(Marks(lambda i: None))
    forward = str(draw_circuit(graph, Marks(lambda i: 0.5), *box))
    assert forward.count("0.500") == len(graph.nodes)
    assert "∂" not in forward


def test_a_squeezed_number_fits_and_stays_true():
    rng = random.Random(0)
    for _ in range(2000):
        value = rng.uniform(-10, 10) * 10.0 ** rng.choice([rng.randint(-12, 12), -300, 300])
        slot = rng.randint(5, 9)
        text = squeeze(value, slot)
        assert len(text) <= slot
        if text[0] in "<>≈":
            assert {"<-1e9": value < -1e9, ">1e9": value > 1e9, "≈0": abs(value) < 1e-9}[text]
        else:
            assert float(text) == pytest.approx(value, rel=0.34, abs=0)


@pytest.mark.parametrize("box", [(80, 8), (34, 5), (200, 4), (300, 40)])
def test_a_click_finds_the_node_that_was_scrolled_to(box):
    graph = random_graph(random.Random(5), 40)
    for i in range(len(graph.nodes)):
        marks = replace(PLAIN, selected=i)
        canvas = draw_circuit(graph, marks, *box)
        ys, xs = (canvas.paper == Ink.ACTIVE).nonzero()
        assert canvas.line(ys[0])[xs[0] : xs[-1] + 1].split()[-1] == f"n{i}"
        for x, y in [(xs[0], ys[0]), (xs[-1], ys[0]), (xs[-1], ys[0] + 1)]:
            assert node_at(graph, marks, *box, int(x), int(y)) == i
        assert node_at(graph, marks, *box, -1, 0) is None


def test_a_window_shows_the_active_edge_and_what_lies_beyond():
    graph = parse("sin(" * 40 + "x" + ")" * 40)
    windows = set()
    for i in range(1, len(graph.nodes)):
        marks = replace(PLAIN, active_edge=(i, 0))
        picture = str(draw_circuit(graph, marks, 80, 8))
        assert re.search(
            rf"{re.escape(labels(graph)[i - 1])} ◂━+sin {re.escape(labels(graph)[i])}", picture
        )
        assert "«" in picture or " x " in picture
        assert "»" in picture or " L" in picture
        assert set(re.findall(r"∂\S*", picture)) == {"∂-0.250"}
        windows.add(re.sub("[◂━]", "─", picture))
    assert len(windows) < 15


def test_a_tall_circuit_says_which_way_it_goes_on():
    graph = random_graph(random.Random(5), 40)
    signs = {
        "".join(re.findall("[↑↓]", str(draw_circuit(graph, replace(PLAIN, selected=i), 600, 4))))
        for i in range(len(graph.nodes))
    }
    assert signs == {"↓", "↑↓", "↑"}


@pytest.mark.parametrize("formula", [*FORMULAS, "x", "3", "u = 2*a; k = 4; b*b + k"])
def test_arrow_keys_reach_every_node_from_every_node(formula):
    graph = parse(formula)
    for start in range(len(graph.nodes)):
        seen, frontier = set(), {start}
        while frontier:
            seen |= frontier
            frontier = {neighbor(graph, i, *d) for i in frontier for d in (UP, DOWN, LEFT, RIGHT)}
            frontier -= seen
        assert seen == set(range(len(graph.nodes)))


def test_arrow_keys_go_the_way_they_point():
    graph = parse(TWO_UNITS)
    node = graph.named
    found = [neighbor(graph, node["z1"], *d) for d in (LEFT, RIGHT, DOWN)]
    assert found == [node["m1"], node["h1"], node["z2"]]
    assert neighbor(graph, node["L"], *RIGHT) == node["L"]


def test_wide_and_long_names_keep_the_wires_straight():
    builder = Builder()
    first, second = (builder.input(f"the_weight_of_the_hidden_unit_{i}") for i in (1, 2))
    graph = builder.graph((first * builder.input("重み")).named("隠れ層の出力の値の合計") - second)
    for width in (50, 80, 200):
        canvas = draw_circuit(graph, PLAIN, width, 9)
        picture, rows = str(canvas), rows_of(canvas)
        assert all(name in picture for name in ("…_1 ─", "…_2 ─", "重み ─", "合計 ─"))
        assert max(map(cell_len, picture.split("\n"))) <= width
        for symbol in ("(×)", "(−)"):
            ((x, y),) = [(row.index(symbol), y) for y, row in enumerate(rows) if symbol in row]
            assert len(wires_into(rows, y, x, x + 3)) == 2


@pytest.mark.parametrize("formula", ["x", "3", TWO_UNITS])
def test_any_box_is_safe(formula):
    graph = parse(formula)
    marks = replace(CROWDED, active_node=graph.output, selected=0)
    for width in (0, 1, 3, 5, 12):
        for height in (0, 1, 2, 5):
            assert draw_circuit(graph, marks, width, height).chars.shape == (height, width)
            assert circuit_height(graph, width, height) <= height
            assert node_at(graph, marks, width, height, width, height) is None


@pytest.mark.parametrize(
    "grow",
    [
        lambda total, x, new: total + x * new,
        lambda total, x, new: (new - total).apply("tanh"),
    ],
    ids=["one input used throughout", "deep nesting"],
)
def test_a_huge_graph_stays_low_and_only_what_is_in_view_is_asked_about(grow):
    builder = Builder()
    total = x = builder.input("x")
    for i in range(2000):
        total = grow(total, x, builder.input(f"w{i}"))
    graph = builder.graph(total)
    asked = []
    marks = Marks(lambda i: asked.append(i), selected=graph.inputs["w1000"])
    assert circuit_height(graph, 80, 50) <= 16
    assert "w1000" in str(draw_circuit(graph, marks, 80, 9))
    assert 0 < len(asked) < 40


def test_the_edge_of_a_window_leaves_no_part_of_a_gate():
    graph = parse("x" + " * 1234" * 30)
    for width in range(50, 70):
        picture = str(draw_circuit(graph, replace(PLAIN, active_node=30), width, 3))
        assert set(re.findall(r"\(?×?\d{2,4}\)?", re.sub(r"t\d+|0\.\d+", "", picture))) == {
            "(×1234)"
        }
