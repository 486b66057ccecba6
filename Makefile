# Every target sets up what it needs in .venv. Only Python 3.11 or later is assumed.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadfile

KERNEL_TESTS := $(wildcard $(addprefix tests/,native binning losses trees boosting \
	estimators/test_adaboost.py guarantees/test_hashing.py data/derived automatic/test_statistics.py \
	test_determinism.py))
# AVX2 without AVX-512 on x86, and the architecture's baseline elsewhere.
OTHER_CPU ?= $(if $(filter x86_64 amd64,$(shell uname -m)),haswell,generic)

.PHONY: demo test test-suite test-bounds test-other-cpu lint format reference clean

demo: $(VENV)/installed
	$(BIN)/python examples/demo.py

test: test-suite test-bounds test-other-cpu

test-suite: $(VENV)/installed-dev
	$(PYTEST)

test-bounds: $(VENV)/installed-dev
	NUMBA_BOUNDSCHECK=1 $(PYTEST) $(KERNEL_TESTS)

# Unless the features are emptied, Numba adds this machine's to the named processor's.
test-other-cpu: $(VENV)/installed-dev
	NUMBA_CPU_NAME=$(OTHER_CPU) NUMBA_CPU_FEATURES= $(PYTEST) $(KERNEL_TESTS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

reference: $(VENV)/installed
	$(BIN)/python docs/write_reference.py

clean:
	rm -rf $(VENV) dist .*_cache
	find . -name __pycache__ -prune -exec rm -rf {} +

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@ $(VENV)/installed
