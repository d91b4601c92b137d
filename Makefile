PYTHON ?= python3
NEWEST := 29
OLDEST := 26
ALL_SERIES := 26 27 28 29
# tox brings an environment of its own, and says so with VENV= and READY=.
VENV ?= .venv
READY ?= $(VENV)/.ready
BIN = $(VENV)/bin
PYTEST = $(BIN)/pytest -m 'not long' $(ARGS)
RUN = $(BIN)/python -W ignore -m
TOGETHER = $(MAKE) -k --output-sync --no-print-directory
# pip compiles nothing here, so what is imported must be compiled only once.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo sandbox test lint docs unit fast functional full packaging \
	oldest bindep test-long test-series simulate chaos tempest bench \
	long-fast long-full fast-on-full clean

help:
	@sed -n 's/^## //p' Makefile

## demo       A real Neutron and Placement on loopback, and a short tour.
demo: .venv/.sandbox
	.venv/bin/neutron-rp-sync-sandbox demo

## sandbox    The same cloud, left running.
sandbox: .venv/.sandbox
	.venv/bin/neutron-rp-sync-sandbox up

## test       All that CI runs.
# Two at a time: the full plane, and beside it the rest in turn.
test:
	@$(TOGETHER) -j2 bindep $(READY)
	@$(TOGETHER) -j2 -o bindep \
		full lint fast functional unit docs oldest packaging

## lint       ruff, mypy and import-linter.
lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

## docs       The manual, into doc/build/html.
docs: $(READY)
	PYTHONPATH=tests/harness/loopback \
		$(BIN)/sphinx-build -q -E -W --keep-going doc/source doc/build/html

## unit fast  The quick tests. ARGS goes to pytest: ARGS='-k quota'.
unit functional packaging: $(READY)
	$(PYTEST) tests/$@

# It yields to the full plane, which takes longest.
fast: $(READY)
	nice $(PYTEST) -n 2 tests/fast

full: bindep $(READY)
	$(PYTEST) tests/full

oldest: .venv-$(OLDEST)/.ready
	.venv-$(OLDEST)/bin/pytest -q -m smoke

bindep:
	@tools/install-bindep.sh

# The chaos run comes alone. On a starved machine, Galera can refuse writes for
# longer than the plugin retries them.
test-long: bindep $(READY) $(ALL_SERIES:%=.venv-%/.ready) .venv-tempest/.ready
	@JOBS=1 $(TOGETHER) -j3 -o bindep \
		test-series long-full fast-on-full long-fast tempest simulate
	@$(TOGETHER) -o bindep chaos

long-fast: $(READY)
	$(BIN)/pytest -m long --ignore=tests/full $(ARGS)

# test-series has run those that are marked for it.
long-full: bindep $(READY)
	$(BIN)/pytest -m 'long and not series' tests/full $(ARGS)

fast-on-full: bindep $(READY)
	$(BIN)/pytest -m 'not long and not smoke' tests/fast tests/functional \
		--ignore=tests/functional/test_sandbox.py --form=full $(ARGS)

test-series: bindep $(ALL_SERIES:%=.venv-%/.ready)
	@NEWEST=$(NEWEST) OLDEST=$(OLDEST) tools/test-series.sh $(ALL_SERIES)

# 10,000 faults on a stepped clock.
simulate: $(READY)
	$(BIN)/pytest -s -m 'not long' tests/fast/test_simulat*.py \
		--faults=10000 $(ARGS)

# 100 kills and outages on Galera.
chaos: bindep $(READY)
	$(RUN) tests.long.chaos $(ARGS)

# Upstream's QoS placement scenarios.
tempest: bindep $(READY) .venv-tempest/.ready
	$(RUN) tests.long.tempest .venv-tempest $(ARGS)

# ONLY=ovn runs one benchmark.
bench: ONLY ?= agents ovn binding scale operating usage allocations \
	updates ports
bench: bindep $(READY)
	set -e; for each in $(ONLY); do $(RUN) tests.long.bench_$$each $(ARGS); done

## clean      Delete the environments and what was built.
## doc/source/testing.rst has the longer runs.
clean:
	rm -rf .venv .venv-* .tox build dist doc/build

# $(1): the series, $(2): the extras.
define environment
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q --no-compile \
		-c constraints/neutron-$(1).txt -e '.[$(2)]'
	@touch $@
endef

.venv/.sandbox: EXTRAS := sandbox
.venv/.ready: EXTRAS := dev
.venv/.sandbox .venv/.ready: setup.cfg constraints/neutron-$(NEWEST).txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Neutron $(NEWEST) needs Python 3.11: make PYTHON=python3.11")'
	$(call environment,$(NEWEST),$(EXTRAS))

.venv-tempest/.ready: constraints/tempest.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q -c $< tempest
	@touch $@

.venv-%/.ready: setup.cfg constraints/neutron-%.txt
	$(call environment,$*,test)
