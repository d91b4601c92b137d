PYTHON ?= python3
NEWEST := 29
OLDEST := 26
ALL_SERIES := 26 27 28 29
# tox brings an environment of its own, and says so with VENV= and READY=.
VENV ?= .venv
READY ?= $(VENV)/.ready
BIN = $(VENV)/bin
PYTEST = $(BIN)/pytest $(ARGS)
RUN = $(BIN)/python -W ignore -m

.PHONY: demo test lint docs unit functional full packaging oldest bindep \
	test-long test-series chaos bench bench-scale clean
# The suites would starve each other of processors.
.NOTPARALLEL:

demo: $(READY)
	$(BIN)/neutron-rp-sync-sandbox demo

test: bindep lint docs oldest
	$(PYTEST) -m 'not long'

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

docs: $(READY)
	$(BIN)/sphinx-build -q -E -W --keep-going doc/source doc/build/html

unit functional packaging: $(READY)
	$(PYTEST) tests/$@

full: bindep $(READY)
	$(PYTEST) tests/full

oldest: .venv-$(OLDEST)/.ready
	.venv-$(OLDEST)/bin/pytest -q -m smoke

bindep:
	@tools/install-bindep.sh

test-long: bindep test-series chaos $(READY)
	$(PYTEST) tests/functional --form=full --examples=100
	$(PYTEST) -m long

test-series: bindep $(ALL_SERIES:%=.venv-%/.ready)
	@tools/test-series.sh $(ALL_SERIES)

chaos: bindep $(READY)
	$(RUN) tests.long.chaos $(ARGS)

bench: bindep $(READY)
	$(RUN) tests.long.bench $(ARGS)

bench-scale: bindep $(READY)
	$(RUN) tests.long.bench_scale $(ARGS)

clean:
	rm -rf .venv .venv-* .tox build dist doc/build

# $(1): the series, $(2): the extras.
define environment
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q -c constraints/neutron-$(1).txt -e '.[$(2)]'
	@touch $@
endef

.venv/.ready: setup.cfg constraints/neutron-$(NEWEST).txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Neutron $(NEWEST) needs Python 3.11: make PYTHON=python3.11")'
	$(call environment,$(NEWEST),dev)

.venv-%/.ready: setup.cfg constraints/neutron-%.txt
	$(call environment,$*,test)
