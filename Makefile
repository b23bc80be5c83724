PYTHON ?= python3
BENCH ?= agent_run
WORKERS ?= 3
BIN := .venv/bin
READY := .venv/ready
WEB := services/api/web
PAGES := services/api/sabar_api/static/index.html
NPM := $(BIN)/python -m sabar.cli.local.node $(WEB)

# Without bytecode, each process takes seconds longer to start. The sandbox cannot write its own.
unexport PYTHONDONTWRITEBYTECODE

.DEFAULT_GOAL := help
.PHONY: help install web browser prefetch run test test-fast lint format proto messages bench chaos fuzz lock

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-9s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

$(BIN)/uv:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Sabar needs Python 3.11 or later: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

$(READY): pyproject.toml requirements.lock $(wildcard examples/*) | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --require-hashes -r requirements.lock
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --reinstall-package sabar -e .
	@touch $@

install: $(READY) ## Install Sabar and its tools in .venv

$(PAGES): $(shell find $(WEB) -name node_modules -prune -o -type f ! -name '*.d.ts' -print) | $(READY)
	$(NPM) build

web: $(PAGES) ## Build the web app, fetching Node.js if needed

browser: $(READY) ## Install Chromium for the tests, unless it is on PATH
	@command -v chromium-headless-shell >/dev/null \
		|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -qq --no-install-recommends chromium-headless-shell; } \
		|| command -v chromium >/dev/null \
		|| $(BIN)/playwright install chromium

# A failure is left to the test that needs the program, which tries again.
prefetch: $(READY) ## Download the servers and the model that the tests use
	-$(BIN)/python -m tests.support.prefetch

run: $(READY) $(PAGES) ## Start Sabar with a model and run an example (MODEL=name picks the model)
	$(BIN)/sabar demo $(if $(MODEL),--model '$(MODEL)') $(ARGS)

test-fast: $(READY) ## Run the tests that need no server, browser or network
	$(BIN)/pytest --fast -q -n 2 --dist worksteal $(ARGS)

# A real model and a whole cluster each need every core: beside other tests they time out.
test: $(READY) ## Run every check and test
	$(MAKE) --no-print-directory -j 4 lint prefetch web browser
	$(NPM) test
	$(BIN)/pytest -n $(WORKERS) --dist loadfile --no-loadscope-reorder -m 'not (ollama or alone)'
	$(BIN)/pytest -m 'ollama or alone'

lint: $(READY) ## Check style, types and import layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(NPM) check

format: $(READY) ## Format the code
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(NPM) format

proto: $(READY) ## Regenerate proto/ and the block and connection references from the code
	$(BIN)/python proto/generate.py
	$(BIN)/python proto/reference.py
	$(BIN)/python -m proto.connection_reference

messages: $(READY) ## Add new messages to the French catalogue, and drop those that are gone
	$(BIN)/python -m tests.i18n.messages

bench: $(READY) ## Measure the agent run, or BENCH=NAME from tests/bench (ARGS=--help lists the options)
	$(BIN)/python -m tests.bench.$(BENCH) $(ARGS)

chaos: $(READY) ## Break a cluster under load, and check that nothing is lost (ARGS=--help)
	$(BIN)/python -m tests.chaos $(ARGS)

fuzz: $(READY) ## Fuzz the parsers and the API, for longer than the tests do
	FUZZ_EXAMPLES=5000 $(BIN)/pytest -n 2 -m hypothesis tests/engine/test_placeholders.py \
		tests/engine/test_source.py tests/engine/test_validation.py
	$(BIN)/python -m tests.fuzz.api $(ARGS)

lock: | $(BIN)/uv ## Pin the dependencies again
	$(BIN)/uv pip compile --quiet --universal --generate-hashes --no-header --python-version 3.11 \
		--extra dev pyproject.toml -o requirements.lock
