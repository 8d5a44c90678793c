PYTHON ?= python3
BIN := .venv/bin
# Tests run in two processes, each on one thread, which is far quicker on small tensors.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadgroup --no-loadscope-reorder

.PHONY: install demo test test-fast lint recording

install: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -r requirements.txt -e .
	touch $@

demo: install
	$(BIN)/ugpl demo

test: install
	$(PYTEST)

test-fast: install
	$(PYTEST) -m "not slow"

recording: install
	OMP_NUM_THREADS=1 $(BIN)/python -m parity.recording parity/recording.npz

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
