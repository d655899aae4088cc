PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
BACKENDS ?= .backends
CASE = examples/fixer/case.yaml
FIXER = $(BIN)/python examples/fixer/agent.py
SUPPORT = $(BIN)/python examples/support/agent.py
RECORDED = fixtures/producers/langgraph-otel

.PHONY: demo test test-backends lint schemas surface

demo: $(VENV)/.installed
	@printf '\n== A recorded LangGraph run that tests its fix\n\n'
	$(BIN)/otel-evals check $(CASE) $(RECORDED)/good.jsonl
	@printf '\n== A recorded run that edits after its last test run\n\n'
	$(BIN)/otel-evals check $(CASE) $(RECORDED)/stale-tests.jsonl; test $$? -eq 1
	@printf '\n== A coding agent, twice, each time in a fresh copy of a project with a bug\n\n'
	$(BIN)/otel-evals run examples/fixer/verified.yaml --repeat 2 --jobs 2 -- $(FIXER) {input}
	@printf '\n== A support agent over two turns, with a careful model and a sloppy one\n\n'
	$(BIN)/otel-evals run examples/support/cases.yaml --matrix MODEL=careful,sloppy --jobs 2 \
		-- $(SUPPORT) {input}; test $$? -eq 1
	@printf '\nThe good runs passed, and the bad runs were caught.\n'

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto -q

# Phoenix listens on every interface, so the servers get a network that has only loopback.
test-backends: $(VENV)/.installed-dev $(addprefix $(BACKENDS)/,jaeger/.installed mlflow/.installed phoenix/.installed)
	BACKENDS=$(BACKENDS) unshare --map-root-user --net \
		sh -c 'ip link set lo up && $(BIN)/pytest -q tests/pull/test_real_backends.py'

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

schemas: $(VENV)/.installed
	$(BIN)/python -m otel_evals.reports.schemas schemas

# Case keys and JSON fields are read from the schemas, so those come first.
surface: $(VENV)/.installed-dev schemas
	$(BIN)/python tests/test_public_surface.py

$(BACKENDS)/jaeger/.installed:
	micromamba create --quiet --yes --prefix $(abspath $(@D)) --channel conda-forge jaeger=1.31
	@touch $@

$(BACKENDS)/mlflow/.installed: PACKAGES = mlflow==3.19.0
$(BACKENDS)/phoenix/.installed: PACKAGES = arize-phoenix==20.26.1 opentelemetry-exporter-otlp==1.45.2
$(BACKENDS)/%/.installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet $(PACKAGES)
	@touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@$(BIN)/python -m compileall -q otel_evals
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	@$(BIN)/python -m compileall -q otel_evals
	@touch $@ $(VENV)/.installed
