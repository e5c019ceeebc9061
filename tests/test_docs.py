"""Every example in the docstrings, the README and the manual runs."""

import doctest
import json
import re
import runpy
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
#: Examples that name one of these need that library.
NEEDS = {"torch": "torch", "onnx": "onnxruntime", "dask": "dask", "aeon": "aeon"}
run_page = runpy.run_path(str(ROOT / "docs/run_pages.py"))["run_page"]


def skip_without_extras(code):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.close("all")
    for word, library in NEEDS.items():
        if word in code:
            pytest.importorskip(library)


def has(path, text):
    return text in path.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "source",
    [p for p in sorted(ROOT.glob("sktime_xrocket/**/*.py")) if has(p, ">>> ")],
    ids=lambda path: path.stem,
)
def test_docstring_examples(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    skip_without_extras("".join(re.findall(">>> .*", source.read_text("utf-8"))))
    name = ".".join(source.relative_to(ROOT).with_suffix("").parts)
    failed, attempted = doctest.testmod(import_module(name))
    assert attempted and not failed


@pytest.mark.parametrize(
    "page", [p for p in PAGES if has(p, "```python")], ids=lambda path: path.stem
)
def test_the_code_of_a_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall("```python(.*?)```", page.read_text("utf-8"), re.DOTALL)
    skip_without_extras("".join(blocks))
    assert run_page(page) == len(blocks)


@pytest.mark.parametrize("name", ["explain", "forecasting", "minirocket"])
def test_a_notebook_shows_its_outputs(name):
    cells = json.loads((ROOT / "notebooks" / f"{name}.ipynb").read_bytes())["cells"]
    code = [cell for cell in cells if cell["cell_type"] == "code"]
    assert all(cell["execution_count"] for cell in code)
    outputs = [out for cell in code for out in cell["outputs"]]
    assert any("image/png" in out.get("data", {}) for out in outputs)
