PYTHON ?= python3
BIN := .venv/bin
JOBS ?= 2
QUESTION ?= 남은 연차를 내년으로 넘길 수 있나요?

.PHONY: demo test test-cluster lint peers

demo: .venv/.base
	$(BIN)/churim search "$(QUESTION)" examples/manuals --top-k 3

# Each file stays in one process, which shares its fixtures. torch gets one thread, as its threads spin while they wait.
test: .venv/.test
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses $(JOBS) --dist loadfile

# Needs Linux, iproute2 and micromamba. The models are fetched first, as the tests then have no network.
test-cluster: .venv/.test-cluster .venv/opensearch
	$(BIN)/churim search "$(QUESTION)" examples/manuals >/dev/null
	OPENSEARCH_PREFIX=$(CURDIR)/.venv/opensearch tests/cluster/isolated $(BIN)/pytest tests/cluster

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

peers: .venv/.base .venv-peers/.ready

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.test: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[test]'
	touch $@ .venv/.base

.venv/.test-cluster: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[test-cluster]'
	touch $@ .venv/.test .venv/.base

.venv/opensearch: | $(BIN)/python
	micromamba create --quiet --yes --prefix $(CURDIR)/$@ --channel conda-forge opensearch

.venv-peers/.ready: benchmarks/peer-requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement $<
	touch $@
