"""The Python API."""

from backprop_tui.api.descent import Descent, open_model, open_scenario
from backprop_tui.api.formula import Formula, verify
from backprop_tui.api.model import TrainedModel

__all__ = ["Descent", "Formula", "TrainedModel", "open_model", "open_scenario", "verify"]
