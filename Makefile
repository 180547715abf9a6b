PYTHON ?= python3
# The tested release. Override it for another, or for a particular build.
TORCH ?= torch==2.13.0
BIN := .venv/bin

.PHONY: demo test lint peers

demo: .venv/.installed
	$(BIN)/anchorkit demo

test: .venv/.installed-dev
	$(BIN)/pytest

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# What tests and benchmarks compare against. OpenCV 4 cannot share an environment with OpenCV 5.
peers: .venv-peers/.installed

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet '$(TORCH)' --editable '.[train]'
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[train,dev]'
	touch $@

.venv-peers/.installed:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet 'opencv-python-headless>=4.12,<5'
	touch $@
