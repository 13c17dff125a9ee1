"""No files import each other, however late or indirectly, and not for types either."""

from graphlib import CycleError, TopologicalSorter

import grimp


def test_there_is_no_import_circle():
    graph = grimp.build_graph("backprop_tui", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert "backprop_tui.tui.menus" in imports["backprop_tui.tui.later"]  # for types alone
    circle = []
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        circle = error.args[1]
    assert not circle, " is imported by ".join(circle)
