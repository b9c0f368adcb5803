"""The layers in pyproject.toml hold for compiled modules too, which import-linter cannot see."""

import re
import tomllib
from collections import defaultdict
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCES = {
    path: ".".join(path.relative_to(ROOT / "src").with_suffix("").parts)
    for path in (ROOT / "src/fastnn").rglob("*.p*")
    if path.suffix in (".py", ".pyx", ".pxd") and path.stem != "__init__"
}
IMPORT = re.compile(r"^ *from (\.[\w.]*|fastnn[\w.]*) c?import (\([^)]*\)|.*)", re.MULTILINE)


def imports():
    """For each module, those of fastnn that it imports or cimports."""
    modules, found = set(SOURCES.values()), defaultdict(set)
    for path, module in SOURCES.items():
        for source, names in IMPORT.findall(path.read_text()):
            source = resolve_name(source, module.rpartition(".")[0])
            members = (f"{source}.{name}" for name in re.findall(r"\w+", names))
            found[module] |= {source, *members} & modules
    return found


def test_there_is_no_import_cycle():
    order = [*TopologicalSorter(imports()).static_order()]  # it raises on a cycle
    assert order.index("fastnn._core._kernels.simd") < order.index("fastnn.export._kernels.api")


def test_imports_point_down_the_layers():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    (layers,) = (each["layers"] for each in contracts["contracts"] if "layers" in each)
    depth = {name: i for i, layer in enumerate(layers) for name in layer.split(" | ")}
    for module, imported in imports().items():
        for other in imported:
            upper, lower = module.split(".")[1], other.split(".")[1]
            assert upper == lower or depth[upper] < depth[lower], f"{module} imports {other}"
