"""No module of the package imports itself through others, not even for types or inside a function."""

from graphlib import TopologicalSorter

import grimp


def test_python_has_no_circle_of_imports():
    graph = grimp.build_graph("mstensor", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) > 100
