"""Names, stored state and results."""

from contextlib import closing

import msgspec
import pytest

from backprop_tui.errors import InputError
from backprop_tui.workshop.messages import Answer, Report
from backprop_tui.workshop.server.credentials import host_key, is_code, is_name, is_passcode
from backprop_tui.workshop.server.register import Learner, Register
from backprop_tui.workshop.server.results import spreads
from backprop_tui.workshop.server.state_folder import StateFolder
from tests.workshop.test_marks import register_of, rows


def learner(name, *answers):
    one = Learner(name=name)
    for text, correct in answers:
        one.record(Answer("slopes", "sign", text, correct))
    return one


def test_names():
    assert all(map(is_name, ["ada", "José", "李雷", "प्रिया", "a.b-c_2", "x" * 24]))
    bad = ["", "..", "a/b", "a b", "[b]a", "a\x1b[2J", "a\n", "-oa", "=1", "a\u202e", "x" * 25]
    assert not any(map(is_name, [*bad, "NAME", "name"]))


def test_secrets():
    assert is_passcode("123 456789", "123-456-789")
    assert not is_passcode("123-456-780", "123-456-789")
    assert is_passcode("cafe\u0301", "café")
    assert not is_passcode("SESAME", "sesame")
    assert not is_code("", "")


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+A1", "@A1", "\t=1", "\r=1", " \n=1", "＝1"])
def test_no_answer_becomes_a_formula(text):
    ada, bob = rows(learner("ada", (text, False), ('a,"b"', True)), learner("bob"))
    assert ada["first_answer"][0] == "'"
    assert ada["first_answer"].endswith(text.strip())
    assert (ada["last_answer"], ada["last_correct"], ada["tries"]) == ('a,"b"', "True", "2")
    assert (bob["name"], bob["tries"]) == ("bob", "0")


def test_a_spread_counts_first_answers():
    (spread,) = spreads(
        register_of(
            learner("ada", ("down", True)),
            learner("bob", ("up", False), ("down", True)),
            learner("eve", ("up", False), ("flat", False)),
        )
    )
    assert spread.first_answers == (("up", False, 2), ("down", True, 1))
    assert (spread.answered, spread.right_in_the_end) == (3, 2)


def test_a_register_survives_even_a_loss_that_is_not_a_number(tmp_path):
    ada = learner("ada", ("up", None))
    ada.report = Report(loss=float("nan"), diverged=True)
    with closing(StateFolder(tmp_path)) as state:
        state.register.write_bytes(msgspec.json.encode(Register(learners={"ada": ada})))
        register, warning = state.load()
    assert not warning
    assert register.learners["ada"].responses == ada.responses
    assert register.learners["ada"].report.diverged


def test_damaged_files_are_kept_and_reported(tmp_path):
    damages = [b"", b'{"format": 1, "learners": 3}', b'{"format": 1, "passcode": "\xff"}']
    with closing(StateFolder(tmp_path)) as state:
        state.results.write_text("the only copy")
        for n, damage in enumerate(damages, 1):
            state.register.write_bytes(damage)
            assert f"room.damaged-{n}.json" in state.load()[1]
        assert [path.read_bytes() for path in sorted(tmp_path.glob("room.*"))] == damages
        assert (tmp_path / "results.before-damage-1.csv").read_text() == "the only copy"

        state.register.write_bytes(b'{"format": 4, "learners": 3}')
        with pytest.raises(OSError, match="has format 4"):
            state.load()
        state.host_key.write_text("no key")
        with pytest.raises(InputError, match="host key is damaged"):
            host_key(state.host_key)
        assert state.register.exists()
        assert state.host_key.read_text() == "no key"
