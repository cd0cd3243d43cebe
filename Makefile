# Each target does its own set-up, and installs only into .venv.
PYTHON ?= $(firstword $(foreach name,python3 python3.14 python3.13 python3.12 python3.11 python,\
	$(shell $(name) -c 'import sys; sys.version_info >= (3, 11) and print("$(name)")' 2>/dev/null)))
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
# uv is several times quicker, but reads none of pip's settings, so it is told pip's index.
INDEX = $(or $(PIP_INDEX_URL),$(shell $(BIN)/pip config get global.index-url 2>/dev/null))
INSTALL_WITH_UV = $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt \
	$(if $(INDEX),--default-index '$(INDEX)')

.PHONY: demo test lint format bench accuracy compiled

demo: .venv/.run
	@$(BIN)/pairlab demo

test: compiled
	$(BIN)/python -m pytest -q -n auto --maxprocesses 8 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.dev
	$(BIN)/ruff format
	$(BIN)/ruff check --fix

bench: compiled
	$(BIN)/python -m pytest -q -s -m bench tests/bench

accuracy: compiled
	$(BIN)/python -m pytest -q -s -m bench tests/accuracy

# Where PYTHONDONTWRITEBYTECODE is set, every command that a test starts would compile pairlab again.
compiled: .venv/.dev
	@$(BIN)/python -m compileall -q engine tui

$(BIN)/pip:
	@$(if $(PYTHON),,$(error Python 3.11 or later is needed: install it, or name it with make PYTHON=/path/to/python))
	@$(if $(shell $(PYTHON) -c 'import venv, ensurepip; print(1)' 2>/dev/null),,\
		$(error Python's venv module is missing: install it (on Debian or Ubuntu, sudo apt install python3-venv)))
	@$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing pairlab into .venv, once." >&2
	@($(INSTALL) uv && $(INSTALL_WITH_UV) --editable .) 2>/dev/null || $(INSTALL) --editable .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing pairlab and its test tools into .venv, once." >&2
	@($(INSTALL) uv && $(INSTALL_WITH_UV) --compile-bytecode --editable '.[dev]') 2>/dev/null \
		|| $(INSTALL) --editable '.[dev]'
	@touch $@ .venv/.run
