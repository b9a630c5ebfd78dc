PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The peers bring their own torch and torchvision, so they live apart.
PEERS_VENV ?= .venv-peers
BENCHMARK ?= --peers all

.PHONY: install demo test check benchmark

install: $(VENV)/.installed

demo: install
	$(BIN)/nullsight demo

test: install
	$(BIN)/pytest

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(PEERS_VENV)/.installed
	$(PEERS_VENV)/bin/python -m benchmarks $(BENCHMARK)

$(VENV)/.installed: EXTRAS = dev
$(PEERS_VENV)/.installed: EXTRAS = server,peers
%/.installed: pyproject.toml
	$(PYTHON) -m venv $*
	$*/bin/python -m pip install --editable ".[$(EXTRAS)]"
	touch $@
