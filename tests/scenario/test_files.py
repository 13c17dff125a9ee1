import contextlib
import os
import random
import re
from pathlib import Path

import pytest

from backprop_tui.errors import InputError
from backprop_tui.playground.claims import broken_claims
from backprop_tui.playground.notes import present_notes
from backprop_tui.playground.state import Playground
from backprop_tui.playground.walking import present_walk
from backprop_tui.scenario.build import build
from backprop_tui.scenario.files import from_toml, read, to_toml
from backprop_tui.scenario.format import Scenario
from backprop_tui.scenario.overrides import assignments, changed, read_point
from backprop_tui.waiting import waited_for

FORMAT_1 = Path(__file__).with_name("format-1.toml")


def test_format_1_opens_to_the_same_numbers():
    playground = Playground(read(FORMAT_1))
    left = 0.75 * 0.75 * 0.5  # each step leaves 1 − 2·rate of the way to (2, 1)
    assert playground.run.state.weights == pytest.approx((2 * (1 - left), 1 - left))
    assert playground.snapshot().view == read(FORMAT_1).view
    assert not list(broken_claims(read(FORMAT_1)))


def test_a_path_is_relative_to_its_file_also_after_saving_elsewhere(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new" / "deeper"
    old.mkdir(), new.mkdir(parents=True)
    (old / "t.csv").write_text("x\n1\n3\n")
    (old / "a.toml").write_text('\ufeffloss = "w*x"\r\ndata.file = "t.csv"\r\n', "utf-8")
    (new / "b.toml").write_text(to_toml(Playground(read(old / "a.toml")).snapshot(), new), "utf-8")
    assert '"../../old/t.csv"' in (new / "b.toml").read_text("utf-8")
    assert Playground(read(new / "b.toml")).run.loss == 0.5 * 2


def test_progress_covers_the_reading_of_cells(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n" + '"$1,200.50",$3\n' * 40_000)
    shares = []
    with waited_for(lambda share: share is None or not shares.append(share)):
        build(changed(Scenario(loss="w*x - y"), {"data.file": str(tmp_path / "t.csv")}))
    assert shares == sorted(shares)
    assert (len([share for share in shares if share > 0.5]) >= 4, shares[-1]) == (True, 1)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("", "loss is missing"),
        ("loss = x^2", "use a point.\n  loss = x^2"),
        ('loss =\xa0"x"', "only looks like one"),
        ('format = 3\nloss = "x"', "newer"),
        ('los = "x"', "Did you mean loss?"),
        ('loss = "x"\nlr = 1', "Did you mean optimizer.lr?"),
        ('[parameters]\nx = 1\nloss = "x"', "above the first table"),
        ('[optimizer]\nloss = "x"', "above the first table"),
        ('loss = "x"\nparameters.x = nan', "finite"),
        ('loss = "x"\nview.x = [2, 1]', "the lower first"),
        ('loss = "x"\nrun.step = 99999999', "limit"),
        ('loss = "w*x"\ndata.columns = {x = [1], y = [1, 2]}', "equally long"),
        ('loss = "x"\n[[check]]\nsays = ""\nexpect = []', "check[1].expect"),
    ],
)
def test_a_bad_file_is_refused_with_the_fix(text, advice):
    with pytest.raises(InputError, match=re.escape(advice)):
        Playground(from_toml(text))


def test_overrides_need_no_quotes_or_brackets():
    words = ["title=1 = 2", "view.x=-1,2", "optimizer.lr=.5", "optimizer.clip=", "parameters.w=4"]
    scenario = changed(read(FORMAT_1), assignments(words))
    assert (scenario.title, scenario.view.x, scenario.parameters["w"]) == ("1 = 2", (-1, 2), 4)
    assert (scenario.optimizer.lr, scenario.optimizer.clip, scenario.run) == (0.5, None, None)
    assert read_point("w₁ = −2; b=1e-3 c=max(1, 2)/4") == {"w1": -2, "b": 0.001, "c": 0.5}


def test_a_damaged_file_opens_or_is_refused():
    rng, lines = random.Random(0), FORMAT_1.read_text("utf-8").splitlines()
    values = [
        "0", "-1", "2", "1e308", "-1e308", "5e-324", "nan", "inf", "9" * 400, "true", '""', '"w"',
        '"\\u0000"', "[]", "[1]", "[1e308, -1e308]", "[0, 5e-324]", '["w", "w"]', "[[1]]", "{}",
        "{a = 1}", "1979-05-27", "[" * 2000,
    ]  # fmt: skip
    opened = 0
    for _ in range(int(os.environ.get("FUZZ", 400))):
        damaged = lines.copy()
        for k in rng.sample(range(len(lines)), rng.randint(1, 2)):
            key = rng.choice([lines[k].partition(" = ")[0]] * 5 + ["file", "kind", "model", '""'])
            damaged[k] = rng.choice([f"{key} = {rng.choice(values)}"] * 4 + ["", rng.choice(lines)])
            print(k, damaged[k][:60])
        with contextlib.suppress(InputError):
            playground = Playground(from_toml("\n".join(damaged)))
            assert all(note.text for note in present_notes(playground))
            assert all(step.text for step in present_walk(playground))
            opened += 1
    assert opened > 20
