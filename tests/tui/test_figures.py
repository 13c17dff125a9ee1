"""Figures under x."""

import pytest

from backprop_tui.tui.host import Host
from tests.tui.driving import opened, synchronous


@pytest.mark.parametrize(
    ("choice", "name", "start"),
    [("figure: trace", "trace.svg", b"<?xml"), ("web page", "run.html", b"<!doctype")],
)
@synchronous
async def test_save_a_figure(choice, name, start, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with opened("bowl", tmp_path) as user:
        await user.press("s s x", choice, "enter")
        await user.press("enter")
        assert (tmp_path / name).read_bytes().startswith(start)
        assert f"Saved {name}" in user.screen
        assert user.run.state.step == 2


@synchronous
async def test_a_guest_is_offered_no_file(tmp_path):
    async with opened("bowl", tmp_path, host=Host(files=False)) as user:
        await user.press("x")
        assert {choice.detail for choice in user.dialog.choices} == {"copy to the clipboard"}
