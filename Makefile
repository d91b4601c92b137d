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
TWO_AT_A_TIME = $(MAKE) -k -j2 --output-sync --no-print-directory
# pip compiles nothing here, so what is imported must be compiled only once.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo sandbox test lint docs unit fast functional full packaging oldest \
	bindep test-long test-series simulate chaos bench bench-ovn bench-scale \
	bench-allocations bench-binding bench-operating tempest long-fast long-full \
	fast-on-full clean

demo: $(READY)
	$(BIN)/neutron-rp-sync-sandbox demo

sandbox: $(READY)
	$(BIN)/neutron-rp-sync-sandbox up

# Two at a time: the full plane, and beside it the rest in turn.
test:
	@$(TWO_AT_A_TIME) bindep $(READY)
	@$(TWO_AT_A_TIME) -o bindep \
		full lint fast functional unit docs oldest packaging

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

docs: $(READY)
	PYTHONPATH=tests/harness/loopback \
		$(BIN)/sphinx-build -q -E -W --keep-going doc/source doc/build/html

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

test-long: bindep $(READY) $(ALL_SERIES:%=.venv-%/.ready) .venv-tempest/.ready
	@$(TWO_AT_A_TIME) -o bindep \
		test-series long-full tempest chaos fast-on-full simulate long-fast

long-fast: $(READY)
	$(BIN)/pytest -m long --ignore=tests/full $(ARGS)

# test-series has run those that are marked for it.
long-full: bindep $(READY)
	$(BIN)/pytest -m 'long and not series' tests/full $(ARGS)

fast-on-full: bindep $(READY)
	$(BIN)/pytest -m 'not long and not smoke' tests/fast tests/functional \
		--ignore=tests/functional/test_sandbox.py --form=full $(ARGS)

tempest: bindep $(READY) .venv-tempest/.ready
	$(RUN) tests.long.tempest .venv-tempest $(ARGS)

test-series: bindep $(ALL_SERIES:%=.venv-%/.ready)
	@NEWEST=$(NEWEST) tools/test-series.sh $(ALL_SERIES)

simulate: $(READY)
	$(BIN)/pytest -s -m 'not long' tests/fast/test_simulation.py \
		--faults=10000 $(ARGS)

chaos: bindep $(READY)
	$(RUN) tests.long.chaos $(ARGS)

bench: bindep $(READY)
	$(RUN) tests.long.bench $(ARGS)
	$(if $(ARGS),,$(MAKE) bench-ovn bench-binding)

bench-ovn: bindep $(READY)
	$(RUN) tests.long.bench_ovn $(ARGS)

bench-binding: bindep $(READY)
	$(RUN) tests.long.bench_binding $(ARGS)

bench-scale: bindep $(READY)
	$(RUN) tests.long.bench_scale $(ARGS)
	$(if $(ARGS),,$(MAKE) bench-allocations bench-operating)
	$(if $(ARGS),,$(RUN) tests.long.bench_usage)

bench-operating: bindep $(READY)
	$(RUN) tests.long.bench_operating $(ARGS)

bench-allocations: bindep $(READY)
	$(RUN) tests.long.bench_allocations $(ARGS)

clean:
	rm -rf .venv .venv-* .tox build dist doc/build

# $(1): the series, $(2): the extras.
define environment
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q --no-compile \
		-c constraints/neutron-$(1).txt -e '.[$(2)]'
	@touch $@
endef

.venv/.ready: setup.cfg constraints/neutron-$(NEWEST).txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Neutron $(NEWEST) needs Python 3.11: make PYTHON=python3.11")'
	$(call environment,$(NEWEST),dev)

.venv-tempest/.ready: constraints/tempest.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q -c $< tempest
	@touch $@

.venv-%/.ready: setup.cfg constraints/neutron-%.txt
	$(call environment,$*,test)
