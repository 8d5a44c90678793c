PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint recording

install: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -r requirements.txt -e .
	touch $@

demo: install
	$(BIN)/ugpl demo

test: install
	$(BIN)/pytest

recording: install
	$(BIN)/python -m parity.recording parity/recording.npz

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
