PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The peers bring their own torch and torchvision, so they live apart.
PEERS_VENV ?= .venv-peers
GPU_VENV ?= .venv-gpu
BENCHMARK ?= --peers all

.PHONY: install demo test check benchmark gpu

install: $(VENV)/.installed

demo: install
	$(BIN)/nullsight demo

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(PEERS_VENV)/.installed
	$(PEERS_VENV)/bin/python -m benchmarks $(BENCHMARK)

gpu: $(GPU_VENV)/.installed
	$(GPU_VENV)/bin/python -c 'import sys, torch; sys.exit(None if torch.cuda.is_available() else "no CUDA device")'
	$(GPU_VENV)/bin/pytest tests/solvers -k cuda
	$(GPU_VENV)/bin/python -m benchmarks --device cuda --peers none --names camera --methods tv,wavelet,cdl,pnp,dip,auto

$(GPU_VENV)/.installed: EXTRAS = solvers,test
$(VENV)/.installed: EXTRAS = dev
$(PEERS_VENV)/.installed: EXTRAS = server,peers
%/.installed: pyproject.toml
	$(PYTHON) -m venv $*
	$*/bin/python -m pip install --editable ".[$(EXTRAS)]"
	touch $@
