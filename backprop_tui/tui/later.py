"""The modules with dialogs. `later.menus` is imported when a key first needs it."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "course_menus", "dialogs", "engine", "exam", "files", "menus", "program", "prompting",
    "tuning", "writing",
]  # fmt: skip

if TYPE_CHECKING:
    from backprop_tui.tui import (
        course_menus,
        dialogs,
        engine,
        exam,
        files,
        menus,
        program,
        prompting,
        tuning,
        writing,
    )
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(name)
        return import_module(f"{__package__}.{name}")
