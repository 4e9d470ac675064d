# Hydra 1.3 runs on Python 3.11 to 3.13.
SUPPORTED := import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))
PYTHON ?= $(shell for p in python3 python3.13 python3.12 python3.11; do $$p -c '$(SUPPORTED)' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: run test lint bench

run: $(INSTALLED)
	$(BIN)/python run.py $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.speed $(ARGS)

# Two peers pin an old torch or requests, which they do not need here.
$(INSTALLED): pyproject.toml
	$(if $(PYTHON),,$(error advua needs Python 3.11, 3.12 or 3.13. Install one, or pass PYTHON=/path/to/python))
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[dev]'
	$(BIN)/pip install --no-deps auto-lirpa==0.3 torchattacks
	touch $@
