"""The engine. Its core is four files, to be read in order: graph, operations, evaluate, sweeps.

`formula` and `language/` turn text into a graph, and `simplify` and `codegen/` a graph into quick
code. `numeric` checks gradients. `notes`, with `corners`, `faults` and `spelling`, explains them.
"""
