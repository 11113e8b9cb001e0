PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python
BASE_ENV := $(VENV)/.installed
TEST_ENV := $(VENV)/.installed-for-tests

# Real recordings and weights for the tests and benchmarks; tests that need them skip without.
export MOTIONSHARDS_SHARED ?= $(wildcard $(CURDIR)/../shared)

.PHONY: demo test lint format benchmark install check-pins

demo: $(BASE_ENV)
	$(BIN)/motionshards demo

install: $(BASE_ENV)

# The tests start hundreds of processes, and each would otherwise compile the source where bytecode is not kept.
test: lint
	$(BIN)/python -m compileall -q motionshards transforms beam_pipeline
	$(BIN)/pytest -n 2 --dist worksteal $(PYTEST_FLAGS)

lint: $(TEST_ENV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: $(TEST_ENV)
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .
	$(BIN)/python docs/update_flags.py

benchmark: $(TEST_ENV)
	$(BIN)/python -m benchmarks

# Asks the package index whether the image's pins still resolve together and cover the project.
check-pins: $(TEST_ENV)
	mkdir -p .cache
	$(BIN)/uv pip compile --quiet pyproject.toml --constraints requirements-image.txt --no-annotate --no-header \
		--extra bootstapir --extra sam2 --extra depth --extra poses --extra ros --extra gcp --extra s3 --python-version 3.11 \
		--python-platform x86_64-manylinux_2_35 > .cache/pins.txt
	grep -v '^#' requirements-image.txt | diff - .cache/pins.txt

# pip takes over ten minutes to reconcile the test extras' boto3 and aiobotocore.
$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv

$(BASE_ENV): pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

# The devkit pins NumPy 1, so it comes without its dependencies.
$(TEST_ENV): pyproject.toml Makefile | $(BIN)/uv
	$(INSTALL) --editable '.[test]'
	$(INSTALL) --no-deps nuscenes-devkit==1.2.0
	touch $@ $(BASE_ENV)

include flink.mk
include lerobot.mk
