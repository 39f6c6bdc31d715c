PYTHON ?= python3
BIN := .venv/bin
QUESTION ?= 남은 연차를 내년으로 넘길 수 있나요?

.PHONY: demo test lint peers

demo: .venv/.base
	$(BIN)/churim search "$(QUESTION)" examples/manuals --top-k 3

test: .venv/.test
	$(BIN)/pytest

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

peers: .venv/.base .venv-peers/.ready

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.test: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[test]'
	touch $@ .venv/.base

.venv-peers/.ready: benchmarks/peer-requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement $<
	touch $@
