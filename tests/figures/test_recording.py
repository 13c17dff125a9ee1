"""The page's keys lead to the screens that the app would show."""

import base64
import gzip
import json
import os
import random
import re
import shutil
import subprocess

import pytest

from backprop_tui.figures import recording
from backprop_tui.figures.files import render
from backprop_tui.figures.shapes import shape_of
from backprop_tui.playground.commands import perform
from backprop_tui.scenario.format import Scenario
from backprop_tui.tui.actions import ACTIONS
from tests.playground.playing import played

NASTY = "</title></script><script>document.title='taken'</script> $title 日本語 x̄"
SQUARE = Scenario(title=NASTY, about="<img src=x>", loss="x^2", parameters={"x": 3})


def unpacked(page):
    packed = re.search(r'type="application/gzip">([^<]*)<', page)[1]
    return json.loads(gzip.decompress(base64.b64decode(packed)))


def text_of(data, screen):
    rows = (data["rows"][row] for row in data["screens"][screen]["rows"])
    return "\n".join("".join("".join(run) for _, _, run in row).rstrip() for row in rows)


def test_any_keys_lead_where_they_do_in_the_app():
    data = unpacked(render(played(SQUARE, "step 3"), "html").decode())
    commands = {action.keys: action.do for action in ACTIONS}
    live, at, pressed, choose = played(SQUARE), 0, set(), random.Random(0).choice
    live.detail = "brief"
    for _ in range(120):
        key = choose([*data["screens"][at]["keys"]])
        perform(live, commands[key])
        at, live.message = (
            data["screens"][at]["keys"][key],
            "" if live.run.state.step else SQUARE.about,
        )
        assert text_of(data, at).split() == str(recording._screen(live)).split()
        pressed.add(key)
    assert pressed == set("sunpfbr12345")


def test_a_long_run_is_thinned_and_says_so(monkeypatch):
    monkeypatch.setattr(recording, "MOST_STOPS", 5)
    monkeypatch.setattr(recording, "MOST_SCREENS", 15)
    data = unpacked(render(played(SQUARE, "lr 1e-4", "step 2000"), "html").decode())
    assert data["contents"] == (
        "It holds 5 of the steps 0 to 2,000, with the walk at step 0 and at the last."
    )
    assert "step 2000" in text_of(data, -1)


def test_a_run_that_diverged_ends_so():
    data = unpacked(render(played(("exp(x^2)", {"x": 2}), "lr 1", "step 5"), "html").decode())
    assert "diverged" in text_of(data, -1)


def test_the_page_stands_alone_and_the_users_text_stays_text():
    page = render(played(SQUARE), "html").decode()
    assert page.count("<script") == 2
    assert not re.search(
        "<img|http:|https:|//\\w", page.replace(re.search('gzip">[^<]*', page)[0], "")
    )
    assert NASTY in text_of(unpacked(page), 0)


@pytest.mark.parametrize(
    ("glyph", "area"), [("█", 1), ("▃", 3 / 8), ("▊", 3 / 4), ("▙", 3 / 4), ("▀", 1 / 2), ("a", 0)]
)
def test_blocks_fill_their_share_of_a_cell(glyph, area):
    assert sum((r - x) * (b - y) for x, y, r, b in shape_of(glyph)) == area


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser(tmp_path):
    """A script after the page's own presses the keys, once the first screen is there."""
    keys = """<script>new MutationObserver((_, watch) => {
        watch.disconnect();
        for (const key of "ssu5") dispatchEvent(new KeyboardEvent("keydown", {key}));
    }).observe(document.getElementById("text"), {childList: true})</script>"""
    page = tmp_path / "page.html"
    page.write_bytes(render(played(SQUARE, "step 3"), "html") + keys.encode())
    flags = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
        --disable-background-networking --disable-component-update --virtual-time-budget=5000"""
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path}/profile", "--dump-dom"]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    shown = subprocess.run([*command, page.as_uri()], capture_output=True, timeout=120).stdout
    assert "loss 5.76 → 3.69" in shown.decode()
    assert "<title>&lt;/title&gt;" in shown.decode()
