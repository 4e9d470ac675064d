PYTHON ?= python3.15
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: run test lint bench

run: $(INSTALLED)
	$(BIN)/python run.py $(ARGS)

# The tests' tensors are small, so workers of one thread each beat one worker of many.
test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=8 --dist=worksteal $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.speed $(ARGS)

# Two peers pin an old torch or requests, which they do not need here.
$(INSTALLED): pyproject.toml
	$(if $(shell command -v $(PYTHON)),,$(error advua needs Python 3.15. Install it, or pass PYTHON=/path/to/python))
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[dev]'
	$(BIN)/pip install --no-deps auto-lirpa==0.3 torchattacks
	touch $@
