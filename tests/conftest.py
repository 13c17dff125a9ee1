import os
import random

import pytest

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def own_data_folder(tmp_path, monkeypatch):
    """No test reads or writes the progress of whoever runs it."""
    monkeypatch.setenv("BACKPROP_TUI_HOME", str(tmp_path / "home"))
    for name in ("NO_COLOR", "COLORFGBG", "BACKPROP_TUI_THEME", "BACKPROP_TUI_BRAILLE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def seeded_learners(request, monkeypatch):
    """A test's learners get the same numbers in every run. TEST_LEARNERS=7 gives them others."""
    chance = random.Random(f"{request.node.nodeid}/{os.environ.get('TEST_LEARNERS', '')}")
    monkeypatch.setattr("backprop_tui.course.progress.urandom", chance.randbytes)
