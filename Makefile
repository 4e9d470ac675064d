PYTHON ?= python3.15
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: run sweep dashboard test test-gpu test-slurm lint bench

run: $(INSTALLED)
	$(BIN)/python run.py $(ARGS)

sweep: $(INSTALLED)
	$(if $(NAME),,$(error Name a sweep, as in make sweep NAME=grid. There are: $(basename $(notdir $(wildcard sweeps/*.yaml)))))
	$(BIN)/python run.py +sweeps=$(NAME) $(ARGS)

dashboard: $(INSTALLED)
	$(BIN)/advua-dashboard $(ARGS)

# The tests' tensors are small, so workers of one thread each beat one worker of many.
test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=8 --dist=worksteal $(ARGS)

# Without a GPU every test would be skipped, and the target would pass.
test-gpu: $(INSTALLED)
	$(BIN)/python -c 'import sys, torch; torch.cuda.is_available() or sys.exit("These tests need a CUDA GPU; torch sees none.")'
	$(BIN)/pytest tests/test_gpu.py $(ARGS)

test-slurm: $(INSTALLED)
	$(BIN)/pytest -m slurm tests/test_slurm.py $(ARGS)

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
