VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
KILLS ?= 50
BIN := .venv/bin
# These files mark a .venv that can run the product, and one that can also test it.
INSTALLED := .venv/installed
READY := .venv/ready
GPU_PYTHON ?= $(if $(wildcard $(INSTALLED) $(READY)),$(BIN)/python,python3)

.PHONY: run ui test test-slow test-browser test-encoders test-cluster test-install test-faults bench gensim gpu lint

run: $(INSTALLED) snasa.toml
	$(BIN)/snasa run

ui: $(INSTALLED) snasa.toml
	$(BIN)/snasa ui

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

test-slow: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile -m slow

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
	$(BIN)/python benchmarks/bench.py $(if $(FROM),--from "$(FROM)") $(PARTS)

# PyPI has no gensim for this Python, and its source release does not compile there.
gensim: $(READY)
	micromamba create --yes --quiet --always-copy --no-deps --channel conda-forge \
		--prefix "$(CURDIR)/.venv/conda" 'gensim=4.4=py$(subst .,,$(VERSION))*'
	cp -r .venv/conda/lib/python$(VERSION)/site-packages/gensim* .venv/lib/python$(VERSION)/site-packages

# It installs nothing, so that it runs on a machine with its own PyTorch and no network.
gpu: export PYTHONPATH := $(CURDIR)$(if $(PYTHONPATH),:$(PYTHONPATH))
gpu: export HF_HUB_OFFLINE := 1
gpu: export PYTEST_DISABLE_PLUGIN_AUTOLOAD := 1
gpu:
	$(GPU_PYTHON) -c 'import sys, torch; torch.cuda.is_available() or sys.exit("PyTorch sees no CUDA card.")'
	SNASA_TEST_CARD=real $(GPU_PYTHON) -m pytest -m '' --confcutdir=tests/gpu tests/gpu
	$(GPU_PYTHON) benchmarks/gpu.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

snasa.toml: | $(INSTALLED)
	$(BIN)/snasa init . --starter

$(INSTALLED): EXTRAS := serve
$(READY): EXTRAS := dev
$(INSTALLED) $(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[$(EXTRAS)]'
	touch $(sort $(INSTALLED) $@)
