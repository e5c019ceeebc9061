"""Imports go one way."""

import ast
import sys
from pathlib import Path

import pytest

import sktime_xrocket
from sktime_xrocket.backends.cpu.compiling import compiled_sources

ROOT = Path(sktime_xrocket.__file__).parent
#: A module may import from its own layer and from those before it.
LAYERS = [
    {"progress", "blas", "threads", "extras", "memory", "containers"},
    {"core"},
    {"backends"},
    {"engine"},
    {"head"},
    {"forecast", "scan", "deploy"},
    {"explain"},
    {"estimators"},
    {"aeon", "nn", "distributed", "__init__"},
    {"__main__"},
]
REACHING_UP = {"estimators/features.py", "estimators/exports.py"}
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names}
MODULES = sorted(str(path.relative_to(ROOT)) for path in ROOT.rglob("*.py"))


def imports(module, top_level_only=False):
    tree = ast.parse((ROOT / module).read_text(encoding="utf-8"))
    for node in tree.body if top_level_only else ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("module", MODULES)
def test_a_module_imports_nothing_above_it(module):
    own = RANK[Path(module).parts[0].removesuffix(".py")]
    # Only `to_torch` reaches up, when it is called, for the class that it returns.
    for name in imports(module, top_level_only=module in REACHING_UP):
        if name[0] == "sktime_xrocket":
            assert RANK.get(name[1], RANK["__init__"]) <= own, name
        elif module.startswith("core/"):
            assert name[0] in {"numpy", "pandas", *sys.stdlib_module_names}, name
        if name[:3] == ["sktime_xrocket", "backends", "cpu"] and len(name) > 4:
            assert module.startswith("backends/cpu/"), name
        if name[0] == "matplotlib":
            assert module.startswith("explain/plotting/"), name


def test_only_what_the_loops_import_makes_them_compile_again():
    watched = {str(path.relative_to(ROOT)) for path in compiled_sources()}
    assert all(module.startswith(("core/", "backends/cpu/")) for module in watched)
    for module in watched:
        for package, *name in imports(module):
            if package == "sktime_xrocket" and name[0] not in LAYERS[0]:
                assert any("/".join(name[:n]) + ".py" in watched for n in (2, 3)), name


def test_no_plot_imports_what_draws_it():
    drawing = {"explanation", "explainer"}
    for module in (m for m in MODULES if m.startswith("explain/plotting/")):
        assert not any(drawing & set(name[1:3]) for name in imports(module)), module
