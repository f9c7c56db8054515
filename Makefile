PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint wheel-check

run: .venv/.runtime
	$(BIN)/python app.py $(ARGS)

test: .venv/.dev
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

wheel-check: .venv/.dev
	$(BIN)/python scripts/check_install.py wheel

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.runtime: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

.venv/.dev: .venv/.runtime
	$(BIN)/python -m pip install -e '.[dev]'
	touch $@
