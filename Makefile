# Every target sets up what it needs in a private environment, $(VENV).
#
#   make train       logistic regression on MNIST; or make train CHAPTER=mlp ARGS="--epochs 3"
#   make test        the tests
#   make notebook    Jupyter, on the notebooks in docs/
#   make lint        ruff and mypy
#   make setup       only the environment, for .venv/bin/dlt and .venv/bin/python

VENV ?= .venv
BASE_PYTHON ?= python3
CHAPTER ?= logreg
PYTHON = $(VENV)/bin/python

# Theano needs Python 3.10 or 3.11. Given any other, uv finds or fetches 3.11.
SUITS_THEANO = import sys; sys.exit(sys.version_info[:2] not in [(3, 10), (3, 11)])
UV := $(shell command -v uv)
PIP = $(if $(UV),$(UV) pip install --compile-bytecode --python $(PYTHON),$(PYTHON) -m pip install)
INSTALL = $(PIP) --quiet --config-settings editable_mode=compat --editable

.PHONY: train test notebook lint setup

train: setup
	$(PYTHON) scripts/train_$(CHAPTER).py $(ARGS)

test: $(VENV)/.with-test
	$(PYTHON) -m pytest --ignore=tests/gpu --numprocesses=2 --dist=worksteal $(ARGS)

notebook: $(VENV)/.with-notebook
	$(PYTHON) -m jupyterlab docs $(ARGS)

lint: $(VENV)/.with-lint
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

setup: $(VENV)/.installed

$(VENV)/.created:
	@if $(BASE_PYTHON) -c '$(SUITS_THEANO)' && $(BASE_PYTHON) -m venv $(VENV); then :; \
	elif [ -n "$(UV)" ]; then $(UV) venv --clear --seed --python 3.11 $(VENV); \
	else \
	  $(BASE_PYTHON) -m venv $(VENV)-uv && $(VENV)-uv/bin/python -m pip install --quiet uv && \
	  $(VENV)-uv/bin/uv venv --clear --seed --python 3.11 $(VENV); \
	fi
	@touch $@

$(VENV)/.installed: setup.py | $(VENV)/.created
	@echo "Installing dlt and what it needs into $(VENV)"
	@$(INSTALL) .
	@touch $@

$(VENV)/.with-%: $(VENV)/.installed
	@echo "Installing the $* extra into $(VENV)"
	@$(INSTALL) ".[$*]"
	@touch $@

include gpu.mk
