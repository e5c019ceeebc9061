PYTHON ?= python3
# The torch release that the tests are run with.
TORCH ?= torch==2.13.0
BIN = .venv/bin
# Compiling every installed file takes longer than the install, so Python does it on import.
PIP = -m pip install --quiet --no-compile
unexport PYTHONDONTWRITEBYTECODE
PYTEST = -q -n 2 --dist worksteal $(TESTS)

.PHONY: demo test test-newest test-floors lint docs pictures bench gpu

demo: .venv/demo-ready
	$(BIN)/python -m sktime_xrocket --report xrocket_report.html

test: .venv/dev-ready
	OMP_NUM_THREADS=1 $(BIN)/pytest $(PYTEST)

# aeon caps numba, numpy and pandas, so the newest get an environment without it.
test-newest: .venv-newest/ready
	OMP_NUM_THREADS=1 .venv-newest/bin/pytest $(PYTEST)

# The oldest release of each dependency that pyproject.toml admits. It takes several GB.
test-floors: .venv-floors/ready
	OMP_NUM_THREADS=1 .venv-floors/bin/pytest $(PYTEST)

lint: .venv/dev-ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/dev-ready
	$(BIN)/mkdocs build

# Makes the manual's pictures and the notebooks' outputs anew.
pictures: .venv/dev-ready
	MPLBACKEND=Agg $(BIN)/python docs/run_pages.py
	MPLBACKEND=Agg $(BIN)/python docs/feature_figure.py
	TQDM_DISABLE=1 $(BIN)/jupyter execute --inplace --NotebookClient.record_timing=False notebooks/*.ipynb

bench: .venv/dev-ready
	$(BIN)/python benchmarks/speed.py

gpu: .venv/dev-ready
	$(BIN)/python -c "import torch; assert torch.cuda.is_available(), 'torch sees no GPU'"
	$(BIN)/pytest -q tests/test_oracle.py tests/test_torch.py -k cuda
	$(BIN)/python benchmarks/torch_speed.py --gpu

.venv/demo-ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python $(PIP) -e ".[plot]"
	touch $@

.venv/dev-ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python $(PIP) "$(TORCH)"
	$(BIN)/python $(PIP) -e ".[dev]"
	touch $@

.venv-newest/ready: pyproject.toml
	$(PYTHON) -m venv .venv-newest
	.venv-newest/bin/python $(PIP) --upgrade --upgrade-strategy eager -e ".[plot,test]"
	touch $@

.venv-floors/ready: pyproject.toml
	$(PYTHON) -m venv .venv-floors
	.venv-floors/bin/python .ci/floors.py > .venv-floors/floors.txt
	.venv-floors/bin/python $(PIP) -c .venv-floors/floors.txt -e ".[torch,plot,aeon,dask,test]"
	touch $@
