# Each target sets up what it needs in a local virtual environment.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SOURCES := CMakeLists.txt $(shell find csrc src -name '*.[ch]' -o -name '*.pyx' -o -name '*.pxd')
MODULES := $(shell find src -name __init__.py)
KERNELS := $(subst /,.,$(patsubst src/%,%,$(wildcard src/fastnn/*/_kernels)))
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: build demo test lint test-wide test-aarch64 sanitize bench sweep bench-once bench-check quality clean

build: $(VENV)/built

demo: build $(VENV)/group-demo
	$(BIN)/python examples/demo.py

# TESTS="-m 'not slow'" leaves out the test that compiles a wheel.
test: build $(VENV)/group-test
	$(BIN)/pytest -q -n 2 --dist loadfile $(TESTS)

# The kernel tests at AVX-512's vector width and tile sizes, on a CPU that has only AVX2.
test-wide:
	$(MAKE) test VENV=.venv-wide OPTIONS=-Ccmake.define.FASTNN_EMULATE_AVX512=ON TESTS=tests/kernels

# The C primitives, cross-compiled and emulated. Needs Debian's gcc-aarch64-linux-gnu and qemu-user.
test-aarch64:
	CC=aarch64-linux-gnu-gcc LDFLAGS=-static RUNNER=qemu-aarch64 tests/primitives/run.sh

# Python is not built with AddressSanitizer, so its runtime (GCC's) is preloaded. Reports go to
# file descriptor 2, which pytest must leave alone.
SANITIZED ?= tests/kernels tests/resonance
sanitize:
	$(MAKE) build .venv-sanitize/group-sanitize VENV=.venv-sanitize \
		OPTIONS=-Ccmake.define.FASTNN_SANITIZE=ON
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0:malloc_context_size=2:allocator_may_return_null=1 \
		UBSAN_OPTIONS=print_stacktrace=1 .venv-sanitize/bin/pytest -q -n 2 --capture=sys $(SANITIZED)

lint: build $(VENV)/group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint src
	PYTHONPATH=src $(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest $(KERNELS) --mypy-config-file pyproject.toml \
		--allowlist tests/stubtest-allowlist.txt
	$(BIN)/cmake -S . -B build/lint -G Ninja -DFASTNN_WERROR=ON -DCMAKE_BUILD_TYPE=Release \
		-DPython_EXECUTABLE=$(abspath $(BIN))/python --log-level=WARNING
	$(BIN)/cmake --build build/lint --target simd team

# CASES="SOM 784 or LVQ" keeps the cases or checks whose names have both SOM and 784, or LVQ.
export CASES

bench: build $(VENV)/group-peers
	@$(BIN)/python -m bench --tag bench

sweep: build $(VENV)/group-peers
	@$(BIN)/python -m bench --tag sweep --worst-first

quality: build $(VENV)/group-peers
	@$(BIN)/python -m bench.quality

bench-once: build $(VENV)/group-test
	$(BIN)/pytest -q bench --benchmark-disable

# Builds the commit BASE and the working tree, and fails if the tree is slower on the cases of TAG.
BASE ?= $(shell bench/default_base.sh)
bench-check: TAG = check
bench-check:
	$(MAKE) .venv-check/group-build .venv-check/group-check VENV=.venv-check
	git log -1 --format='Comparing with %h: %s' $(BASE)
	rm -rf build/check/source && mkdir -p build/check/source
	git archive $(BASE) | tar -x -C build/check/source
	$(CHECK_INSTALL) --target build/check/base -C build-dir=../base-$$(git rev-parse --short $(BASE)) build/check/source
	$(CHECK_INSTALL) --target build/check/tree -C build-dir=build/check/tree-build .
	.venv-check/bin/python -m bench.check build/check/base build/check/tree --tag $(TAG)
CHECK_INSTALL = PATH=$(abspath .venv-check/bin):$$PATH pip install -q --upgrade --no-deps --no-build-isolation

clean:
	rm -rf build $(VENV)

$(VENV)/created:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q "pip>=25.1"
	touch $@

$(VENV)/group-%: pyproject.toml $(VENV)/created
	$(BIN)/pip install -q --group $*
	touch $@

$(VENV)/built: $(SOURCES) $(MODULES) $(VENV)/group-build
	$(BIN)/pip install -q --no-build-isolation -C build-dir=build/$(notdir $(VENV)) -C install.strip=false \
		$(OPTIONS) -e .
	touch $@
