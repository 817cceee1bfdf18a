VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin

.PHONY: demo test lint install

demo: install
	$(BIN)/shiftwatch demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: .python-version pyproject.toml constraints.txt
	@$(PYTHON) --version | grep -F 'Python $(VERSION).' || { echo 'Shiftwatch needs Python $(VERSION): make PYTHON=/path/to/python ...' >&2; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@
