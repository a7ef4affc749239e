from graphlib import TopologicalSorter

import grimp


def test_no_files_import_each_other():
    """Even through others, inside a function or under TYPE_CHECKING. The error names the cycle."""
    graph = grimp.build_graph("bcm", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "bcm.model.graph.nodes" in imports["bcm.model.graph.editor"]
    TopologicalSorter(imports).prepare()
