# Each target sets up what it needs: a virtual environment first, and CmdStan at the first fit.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
BARE := $(VENV)/.bare
READY := $(VENV)/.ready
PYTEST := $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal
# One job more than two cores, since pip and the download wait on the network. A compiler takes about 2 GB of memory.
JOBS ?= 3
PREPARE := $(MAKE) --no-print-directory --jobs $(JOBS)
# The Stan programs that the tests need, each with its engine.
PROGRAMS := collapsed.resident paper.resident
SLOW_PROGRAMS := fixed_rbf.cmdstanpy baselines.cmdstanpy plain.resident collapsed.cmdstanpy paper.cmdstanpy

.PHONY: demo test test-slow calibrate lint vignettes api warm-up $(PROGRAMS) $(SLOW_PROGRAMS)

demo: $(READY)
	$(BIN)/porbnet-stan demo

test:
	@$(PREPARE) $(READY) $(PROGRAMS) warm-up
	$(PYTEST) -m "not slow and not calibration"

test-slow:
	@$(PREPARE) $(READY) $(PROGRAMS) $(SLOW_PROGRAMS) warm-up
	$(PYTEST) -m "slow and not calibration"

# The long runs that CI leaves out. Run them after any change to a sampler.
calibrate:
	@$(PREPARE) $(READY) $(PROGRAMS) $(SLOW_PROGRAMS) warm-up
	$(PYTEST) -m calibration

$(PROGRAMS) $(SLOW_PROGRAMS): $(BARE)
	@$(BIN)/python tests/programs.py $@

warm-up: $(READY) collapsed.resident
	$(BIN)/python tests/warm_up.py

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

# This much is enough to download CmdStan and compile, while pip installs the rest.
$(BARE):
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "porbnet-stan needs Python 3.11 or later. Name one: make PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet filelock platformdirs py-rattler
	@touch $@

$(READY): pyproject.toml $(BARE)
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[test,lint]"
	@touch $@
