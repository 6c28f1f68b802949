# Every target makes or updates the virtual environment that it needs.

VENV ?= .venv
BIN := $(VENV)/bin
PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo $$python && break; done)
# More than the cores of a small machine, since many tests wait on a lease or a deadline.
JOBS ?= 4
PYTEST = $(BIN)/python -m pytest --numprocesses $(JOBS) --dist loadfile
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: help demo test test-slow lint chaos bench lock

help:
	@sed -n 's/^\([a-z-]*\):.*## /make \1: /p' Makefile

demo: $(VENV)/.runtime ## a whole run against the sandbox
	@$(BIN)/askrelay demo

test: $(VENV)/.dev ## the tests; ARGS go to pytest
	@scripts/install-test-tools
	$(PYTEST) -m 'not slow' $(ARGS)

test-slow: $(VENV)/.dev ## the tests that crash servers, install the project or take long; takes ARGS
	@scripts/install-test-tools
	$(PYTEST) -m slow $(ARGS)

lint: $(VENV)/.dev ## ruff on everything; import-linter and strict mypy on the source
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

chaos: $(VENV)/.dev ## many asks through random faults; takes ARGS
	@scripts/install-test-tools initdb redis-server
	$(BIN)/python -m tests.chaos $(ARGS)

bench: $(VENV)/.dev $(VENV)/.bench ## the benchmarks; takes ARGS
	@scripts/install-test-tools initdb redis-server
	$(BIN)/python -m bench $(ARGS)

lock: | $(BIN)/pip ## bring constraints.txt in line with pyproject.toml; ARGS=--upgrade for newer versions
	$(INSTALL) uv
	$(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --all-extras \
		--no-annotate --custom-compile-command 'make lock' --output-file constraints.txt $(ARGS)

$(BIN)/pip:
	$(or $(PYTHON),$(error askrelay needs Python 3.11 or newer; name one with PYTHON=...)) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing askrelay into $(VENV) ..."
	@$(INSTALL) --constraint constraints.txt --editable .
	@touch $@

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing askrelay[$*] into $(VENV) ..."
	@$(INSTALL) --constraint constraints.txt --editable '.[$*]'
	@touch $@ $(VENV)/.runtime
