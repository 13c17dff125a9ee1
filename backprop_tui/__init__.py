"""A terminal playground for backpropagation and gradient descent.

The Python API is loaded on first use, so that the command line does not wait for what it does not
need.
"""

from typing import TYPE_CHECKING, Any

from backprop_tui.errors import InputError

if TYPE_CHECKING:
    from backprop_tui.api import Descent, Formula, TrainedModel, open_model, open_scenario, verify

__all__ = [
    "Descent",
    "Formula",
    "InputError",
    "TrainedModel",
    "open_model",
    "open_scenario",
    "verify",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module("backprop_tui.api"), name)
