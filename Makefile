# Every target sets up what it needs in a private environment, $(VENV).
#
#   make train       logistic regression on MNIST; or make train CHAPTER=mlp ARGS="--epochs 3"
#   make test        the tests; with ARGS="-m slow", the two that take a minute each
#   make test-course the notebooks, run whole, and the solutions to their exercises
#   make notebook    Jupyter, on the notebooks in docs/
#   make lint        ruff and mypy
#   make setup       only the environment, for .venv/bin/dlt and .venv/bin/python

VENV ?= .venv
BASE_PYTHON ?= python3
CHAPTER ?= logreg
PINS ?=
PYTHON = $(VENV)/bin/python

UV := $(shell command -v uv)
PIP = $(if $(UV),$(UV) pip install --compile-bytecode --python $(PYTHON),$(PYTHON) -m pip install)
INSTALL = $(PIP) --quiet --config-settings editable_mode=compat $(PINS) --editable

.PHONY: train test test-course notebook lint setup

train: setup
	$(PYTHON) scripts/train_$(CHAPTER).py $(ARGS)

test: $(VENV)/.with-test
	$(PYTHON) -m pytest --ignore=tests/gpu --ignore=tests/course --numprocesses=2 --dist=worksteal $(ARGS)

test-course: $(VENV)/.with-test
	OMP_NUM_THREADS=1 $(PYTHON) -m pytest tests/course --numprocesses=2 --dist=worksteal $(ARGS)

notebook: $(VENV)/.with-notebook
	$(PYTHON) -m jupyterlab docs $(ARGS)

lint: $(VENV)/.with-lint
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

setup: $(VENV)/.installed

$(VENV)/.created:
	@$(if $(UV),$(UV) venv --quiet --clear --python $$(command -v $(BASE_PYTHON)),$(BASE_PYTHON) -m venv) $(VENV)
	@touch $@

$(VENV)/.installed: setup.py | $(VENV)/.created
	@echo "Installing dlt and what it needs into $(VENV)"
	@$(INSTALL) .
	@$(PYTHON) -m compileall -q dlt
	@touch $@

$(VENV)/.with-%: $(VENV)/.installed
	@echo "Installing the $* extra into $(VENV)"
	@$(INSTALL) ".[$*]"
	@touch $@

include gpu.mk
