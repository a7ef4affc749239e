# Every target sets up what it needs. ENGINE=cmdstan applies to demo and results.
PYTHON ?= python3
PEER_PYTHON ?= 3.12
ENGINE ?= embedded
MODELS ?= $(sort $(basename $(notdir $(wildcard templates/models/*.bcm))))
BIN := .venv/bin
BCM := $(BIN)/bcm
READY := .venv/ready

ifneq ($(wildcard ../shared/data),)
export BCM_DATA_PATH ?= $(abspath ../shared/data)
endif

.PHONY: demo test test-all test-lowest lint stan results bench lock cmdstan bytecode

demo: bytecode
	$(BCM) fit ttest-two-sample --engine $(ENGINE)
	$(BCM) sim ttest-two-sample --at group=oxygenated,plain

test: bytecode cmdstan
	$(BIN)/pytest -n auto -m "not slow"

test-all: bytecode cmdstan
	$(BIN)/pytest -n auto --dist worksteal

# The readers, with each dependency at the lowest version that pyproject.toml allows.
test-lowest: $(READY)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/lowest
	$(BIN)/uv pip install --quiet --python .venv/lowest --resolution lowest-direct --only-binary :all: -r pyproject.toml
	$(BIN)/uv pip install --quiet --python .venv/lowest hypothesis odfpy openpyxl pytest xlwt
	PYTHONPATH=cli .venv/lowest/bin/python -m pytest tests/tables

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The files that are generated and committed. A test fails when one is stale.
stan: bytecode
	for model in $(MODELS); do stem=stan/models/$$model; \
		$(BCM) stan $$model > $$stem.stan && $(BCM) stan $$model --literal --method sample > $$stem.literal.stan || exit; \
		if cmp -s $$stem.stan $$stem.literal.stan; then rm $$stem.literal.stan; fi; \
	done
	$(BIN)/python -m bcm.model.reference > docs/distributions.md

results: bytecode
	$(BCM) fit $(MODELS) --engine $(ENGINE)
	$(BCM) compare
	for model in $(MODELS); do $(BCM) report $$model || exit; done

# ONLY="startup scaling" chooses topics. The peers take most of an hour, and need Python 3.12.
bench: bytecode cmdstan $(if $(filter against_peers,$(or $(ONLY),against_peers)),.venv/peers/ready)
	$(BIN)/python -m benchmarks $(ONLY)

.venv/peers/ready: benchmarks/peers/requirements.txt | $(READY)
	$(BIN)/uv venv --quiet --allow-existing --python $(PEER_PYTHON) .venv/peers
	$(BIN)/uv pip install --quiet --python .venv/peers --compile-bytecode -r $<
	touch $@

lock: $(READY)
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet -o requirements.lock

ifeq ($(ENGINE),cmdstan)
demo results: cmdstan
endif

cmdstan: $(READY)
	$(BCM) setup

# Where PYTHONDONTWRITEBYTECODE is set, nothing else would compile the checkout's own code.
bytecode: $(READY)
	@$(BIN)/python -m compileall -q cli

$(READY): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements.lock uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements.lock -e .
	touch $@
