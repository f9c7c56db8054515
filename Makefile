PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test quick-test lint gpu-check wheel-check oldest-gradio-check

run: .venv/.runtime
	$(BIN)/python app.py $(ARGS)

test: .venv/.dev node_modules/.package-lock.json
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

quick-test: .venv/.dev
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 tests/schedules/test_greedy.py tests/prompts tests/traces \
		tests/promises/test_programs.py tests/test_packages.py tests/test_docs.py $(ARGS)

lint: .venv/.dev node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	mkdir -p build
	$(BIN)/python -m scripts.data.trace_schema > build/schema.json
	$(BIN)/python -c 'import json, app.exports.standalone as s; print(json.dumps(s.shared_facts()))' > build/facts.json
	npm run --silent lint

# It installs nothing, so that it checks the torch that is already there.
gpu-check:
	$(if $(wildcard $(BIN)/python),$(BIN)/python,$(PYTHON)) -m app gpu-check $(ARGS)

wheel-check: .venv/.dev
	$(BIN)/python -m scripts.checks.install wheel

# `make test` runs on the newest Gradio. This runs the tests that depend on Gradio on the oldest that we allow.
# Its environment holds that Gradio and what it needs, and borrows all else from .venv.
OLDEST_GRADIO := $(shell sed -n 's/^gradio>=\([0-9.]*\),.*/\1/p' requirements.txt)
OLD := build/oldest-gradio
oldest-gradio-check: .venv/.dev
	$(BIN)/python -m venv --clear --without-pip $(OLD)
	echo 'import site; site.addsitedir("'$$(echo $(CURDIR)/.venv/lib/*/site-packages)'")' > $$(echo $(OLD)/lib/*/site-packages)/main.pth
	$(OLD)/bin/python -m pip install --quiet gradio==$(OLDEST_GRADIO)
	$(OLD)/bin/python -m pytest --numprocesses 2 --dist loadfile -k 'not phone and not firefox and not webkit' \
		tests/hosting/test_callers.py tests/hosting/test_server.py tests/hosting/test_zerogpu.py \
		tests/browser/test_anywhere.py tests/browser/test_hosts.py

node_modules/.package-lock.json: package-lock.json
	npm ci --no-audit --no-fund

# A new environment gets the torch that the tests run on. One that you made keeps its own.
$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint requirements.txt torch

.venv/.runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

.venv/.dev: .venv/.runtime
	$(BIN)/python -m pip install -e '.[dev]'
	touch $@
