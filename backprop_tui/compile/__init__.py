"""Turn a graph, once, into a straight-line Python function: what training and the landscape run.

The source holds node numbers and the table's own templates. No user's text ever enters it.
"""

from backprop_tui.compile.arrays import array_function
from backprop_tui.compile.floats import float_function
from backprop_tui.compile.writer import Function, Layout, Precision

__all__ = ["Function", "Layout", "Precision", "array_function", "float_function"]
