PYTHON ?= python3
KILLS ?= 50
BIN := .venv/bin
READY := .venv/ready
BENCH := $(BIN)/python benchmarks/speed.py $(if $(FROM),--from "$(FROM)")

.PHONY: run ui test test-browser test-encoders test-cluster test-install test-faults bench lint

run: $(READY) snasa.toml
	$(BIN)/snasa run

ui: $(READY) snasa.toml
	$(BIN)/snasa ui

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

test-browser: $(READY)
	$(BIN)/pytest -m browser

test-encoders: $(READY)
	$(BIN)/pytest -m encoders

test-cluster: $(READY)
	$(BIN)/pytest -m cluster

test-install: $(READY)
	$(BIN)/pytest -m install

test-faults: $(READY)
	$(BIN)/python tests/faults.py --kills $(KILLS)

bench: $(READY)
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[bench]'
	$(BENCH) --threads 1 linear networks
	$(BENCH) --threads 2 encoders paper race

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

snasa.toml: | $(READY)
	$(BIN)/snasa init . --starter

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@
