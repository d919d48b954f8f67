# Each target sets up what it needs in a local virtual environment.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
C_SOURCES := $(wildcard accel/cpu/*build*.py accel/cpu/src/*.[ch] accel/cpu/src/*/*.[ch])

.PHONY: test lint demo clean

test: $(VENV)/dev.stamp
	$(BIN)/python -m pytest

lint: $(VENV)/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

demo: $(VENV)/examples.stamp
	$(BIN)/python examples/g2p.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# The stem is the extra to install.
$(VENV)/%.stamp: pyproject.toml setup.py $(C_SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@

clean:
	rm -rf $(VENV) build *.egg-info accel/cpu/*.so
