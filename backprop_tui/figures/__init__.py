"""Pictures that leave the terminal, from the same numbers as the panes.

`files` turns a playground into a file of any kind. `recording` needs no matplotlib, and the
modules that do are loaded only once `catalog.need_matplotlib` has found it.
"""
