PYTHON ?= python3
BIN := .venv/bin

.PHONY: suite test lint benchmark

# The main job: generate the f16 set if there is none, then run the quick tier on all four targets.
suite: .venv/installed
	test -e suites/generated || $(BIN)/python -m generators --dtype f16
	$(BIN)/pytest suites/ $(ARGS)

# The tests of gemmcheck itself. Idle threads of BLAS would spin on the cores of the other workers.
test: .venv/installed
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest tests/ -n auto $(ARGS)

benchmark: .venv/installed
	$(BIN)/python -m tests.benchmarks $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# An editable install is not byte-compiled, and PYTHONDONTWRITEBYTECODE would leave every start to do it.
.venv/installed: pyproject.toml runner/pytest_plugin/entry.py
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q generators runner
	touch $@
