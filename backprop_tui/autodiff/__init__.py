"""The engine: a graph, a table of operations, and the sweeps that differentiate it.

Read `graph`, `evaluate`, `rules`, `operations` and `sweeps`, in that order: they are all of
backpropagation. `array_operations` and `kernels` only fill more rows of the table.
"""
