VENV ?= .venv
BIN := $(VENV)/bin
# Resolved outside the checkout, where pyenv would demand the version in .python-version.
SYSTEM_PYTHON := $(shell cd / && python3 -c 'import sys; print(sys.executable)')
# uv installs several times faster than pip. It gets an environment of its own, so only python3 is required.
UV := .venv-uv/bin/uv
# The version in .python-version where it is installed, and otherwise python3.
PYTHON ?= $(shell $(UV) python find --system --no-python-downloads 2>/dev/null || echo $(SYSTEM_PYTHON))
INSTALL := $(UV) pip install --system-certs --python $(VENV)
# Compiling every installed module takes longer than the install. Only those that run are compiled, once.
unexport PYTHONDONTWRITEBYTECODE
# One single-threaded worker per core. Each worker builds the session fixtures again, so more than four gain little.
PARALLEL_PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -n logical --maxprocesses 4 --dist loadfile

.PHONY: demo test test-fast lint messages docs gpu

demo: $(VENV)/.app
	$(BIN)/kgner serve --open

test: $(VENV)/.dev
	@command -v chromium || command -v chromium-browser || command -v google-chrome || $(BIN)/playwright install chromium
	$(PARALLEL_PYTEST) $(PYTEST_ARGS)

test-fast: $(VENV)/.dev
	$(BIN)/pytest -m "not slow and not browser" $(PYTEST_ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

# Adds the source's new messages to the Chinese catalog, with empty translations, and removes the unused ones.
messages: $(VENV)/.app
	$(BIN)/pybabel -q extract -F pyproject.toml --no-default-keywords -k format_message --no-location --sort-output -o $(VENV)/messages.pot .
	$(BIN)/pybabel -q update -i $(VENV)/messages.pot -d demo/kgner_demo/locales -l zh --no-wrap \
		--no-fuzzy-matching --ignore-obsolete --omit-header

docs: $(VENV)/.dev
	$(BIN)/python docs/generate_api.py

# The checks of the models, then the benchmarks, on a machine with a GPU.
gpu: $(VENV)/.dev
	$(BIN)/python -c 'import sys, torch; sys.exit(not torch.cuda.is_available() and "torch sees no GPU.")'
	$(BIN)/pytest tests/model tests/tagging tests/training
	$(BIN)/python benchmarks/tagging.py
	$(BIN)/python benchmarks/training.py --train resume:train --dev resume:dev

$(UV):
	$(SYSTEM_PYTHON) -m venv .venv-uv
	.venv-uv/bin/pip install --quiet "uv>=0.14"

$(VENV)/.app: requirements.txt pyproject.toml | $(UV)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "kgner needs Python 3.14 or newer. Install it, or pass PYTHON=PATH.")'
	$(UV) venv --clear --no-project --python $(PYTHON) $(VENV)
	$(INSTALL) -e .
	touch $@

$(VENV)/.dev: $(VENV)/.app
	$(INSTALL) -e ".[dev]"
	touch $@
