"""What the package imports, and when."""

from graphlib import TopologicalSorter

import grimp
from support import run_python


def test_python_has_no_circle_of_imports():
    """No module imports itself through others, not even for types or inside a function."""
    graph = grimp.build_graph("mstensor", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) > 100


def test_names_that_load_on_first_use_are_listed_and_traced_once():
    printed = run_python("""
        import sys
        import mstensor as mst

        assert "mstensor._functions.scientific" not in sys.modules and set(mst.__all__) <= set(dir(mst))
        padded = mst.compile(lambda x: mst.pad(x, 1))
        for _ in range(3):
            result = padded(mst.ones(1, device="cpu"))
        print(result.tolist(), mst.stats().plan_cache_misses)
    """)
    assert printed == "[0.0, 1.0, 0.0] 1\n"


def test_importing_leaves_the_collector_as_it_was():
    source = "import gc; {}; was = gc.get_freeze_count() > 0; import mstensor; "
    source += "print(gc.isenabled(), was == (gc.get_freeze_count() > 0))"
    assert run_python(source.format("pass")).split() == ["True", "True"]
    assert run_python(source.format("gc.disable(); gc.freeze()")).split() == ["False", "True"]
