# Each target sets up what it needs: a virtual environment first, and CmdStan at the first fit.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
PYTEST := $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal

.PHONY: demo test test-slow lint vignettes api

demo: $(READY)
	$(BIN)/porbnet-stan demo

test: $(READY)
	$(PYTEST) -m "not slow"

test-slow: $(READY)
	$(PYTEST) -m slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Runs every vignette, and rewrites its page and figures in docs/vignettes.
vignettes: $(READY)
	$(BIN)/python -m pip install --quiet --editable ".[vignettes]"
	$(BIN)/python docs/render_vignettes.py

# Rewrites docs/api.md from the docstrings.
api: $(READY)
	$(BIN)/python docs/render_api.py

$(READY): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "porbnet-stan needs Python 3.11 or later. Name one: make PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[test,lint]"
	@touch $@
