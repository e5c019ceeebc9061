"""The package as users get it: built, installed elsewhere, and shown in notebooks."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_demo_runs_from_a_wheel_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "sktime_xrocket", source / "sktime_xrocket")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    install = ["-m", "pip", "install", "--quiet", "--no-deps", "--target", site, source]
    subprocess.run([sys.executable, *install], check=True)
    environment = os.environ | {"PYTHONPATH": str(site)}
    command = [sys.executable, "-m", "sktime_xrocket"]
    output = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert "Test accuracy: 100.0%" in output
    assert output.count(" in other cases.") == 5
    assert list(site.glob("sktime_xrocket/backends/cpu/__pycache__/*.nbi"))


@pytest.mark.parametrize(
    ("module", "extra", "call"),
    [
        ("aeon", "aeon", "import sktime_xrocket.aeon"),
        ("dask", "dask", "import sktime_xrocket.distributed"),
        ("torch", "torch", "import sktime_xrocket.nn"),
        ("onnxscript", "onnx", "sktime_xrocket.XRocketRegressor().to_onnx('')"),
        ("matplotlib", "plot", "sktime_xrocket.Explainer.plot_importance(None)"),
    ],
)
def test_a_missing_extra_is_named(monkeypatch, module, extra, call):
    monkeypatch.setitem(sys.modules, module, None)
    for name in ("aeon", "distributed", "nn"):
        monkeypatch.delitem(sys.modules, f"sktime_xrocket.{name}", raising=False)
    with pytest.raises(ImportError, match=f"'{extra}' extra"):
        exec(f"import sktime_xrocket; {call}")


@pytest.mark.parametrize("name", ["explain", "forecasting", "minirocket"])
def test_notebook_runs(name):
    nbclient = pytest.importorskip("nbclient")
    import nbformat

    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4)
    environment = {k: v for k, v in os.environ.items() if k != "MPLBACKEND"}
    client = nbclient.NotebookClient(
        notebook, resources={"metadata": {"path": ROOT / "notebooks"}}
    )
    client.execute(env=environment)
    outputs = [out for cell in notebook.cells for out in cell.get("outputs", [])]
    assert any("image/png" in out.get("data", {}) for out in outputs)
