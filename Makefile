# Every target installs what it lacks; see scripts/setup.sh. PYTHON picks the interpreter, and JOBS the parallelism.
JOBS ?= $(shell nproc)
BUILD := build/release
RUN = env PATH="$$PWD/.venv/bin:$$PATH"
export PYTHONPATH := $(CURDIR)/python
SEEDS ?= 0 20000
FUZZ_SECONDS ?= 60
PREFIX ?= /usr/local
CPP_FILES := $(shell find src include tools python/src tests examples benchmarks -regex '.*\.\([ch]\|[ch]pp\|cu\)' | sort)
CPP_TESTS := tilework_tests tilework_api_tests
CONFIGURE = $(RUN) cmake -S . -G Ninja --log-level=WARNING -DPython_EXECUTABLE="$$PWD/.venv/bin/python"
SANITIZED = $(CONFIGURE) -B build/$1 -DTILEWORK_BUILD_TESTS=ON -DTILEWORK_SANITIZE=$1 -DCMAKE_CXX_COMPILER=clang++ && \
  $(RUN) cmake --build build/$1 -j $(JOBS) --target $2

.PHONY: build install demo test test-newest-pytorch sanitize sanitize-threads fuzz fuzz-readers lint format
.PHONY: bench bench-cpp wheel clean
.NOTPARALLEL:

build: .venv/has-build
	$(CONFIGURE) -B $(BUILD)
	$(RUN) cmake --build $(BUILD) -j $(JOBS) --target _core

# The C++ library and tileworkc, which use no Python.
install: .venv/has-build
	$(CONFIGURE) -B $(BUILD)
	$(RUN) cmake --build $(BUILD) -j $(JOBS) --target tilework tileworkc
	$(RUN) cmake --install $(BUILD) --prefix '$(PREFIX)'

demo: build .venv/has-gpu
	$(RUN) python examples/fused_softmax.py
	$(RUN) python examples/matmul.py

test: .venv/has-test .venv/has-gpu
	$(CONFIGURE) -B $(BUILD) -DTILEWORK_BUILD_TESTS=ON
	$(RUN) cmake --build $(BUILD) -j $(JOBS)
	$(BUILD)/tilework_tests --gtest_brief=1
	$(BUILD)/tilework_api_tests --gtest_brief=1
	$(RUN) TILEWORK_BUILD_DIR=$(BUILD) python -m pytest -n $(JOBS)

test-newest-pytorch: build .venv/has-newest-pytorch
	.venv/newest-pytorch/bin/python -m pytest tests/python/test_pytorch.py

# The C++ tests under AddressSanitizer and UndefinedBehaviorSanitizer, and the threaded ones under ThreadSanitizer.
sanitize: .venv/has-sanitize
	$(call SANITIZED,address,$(CPP_TESTS))
	for tests in $(CPP_TESTS); do \
	  seq 0 $$(($(JOBS) - 1)) | xargs -P $(JOBS) -I % env GTEST_TOTAL_SHARDS=$(JOBS) GTEST_SHARD_INDEX=% \
	    build/address/$$tests --gtest_brief=1 || exit 1; \
	done

sanitize-threads: .venv/has-sanitize
	$(call SANITIZED,thread,$(CPP_TESTS))
	for tests in $(CPP_TESTS); do \
	  build/thread/$$tests --gtest_brief=1 --gtest_filter='*Thread*:Tuning.*:FileLock.*' || exit 1; \
	done

# Random kernels on every target present. FUZZ_OPTIONS go to the script; see its --help.
fuzz: build .venv/has-gpu
	$(RUN) python tests/python/fuzz.py all $(SEEDS) --jobs $(JOBS) $(FUZZ_OPTIONS)

fuzz-readers: build .venv/has-sanitize
	$(call SANITIZED,address,fuzzers)
	$(RUN) python tests/fuzz/run.py build/address --seconds $(FUZZ_SECONDS) --jobs $(JOBS)

lint: .venv/has-lint .venv/has-test
	@$(RUN) clang-format --dry-run --Werror $(CPP_FILES)
	$(RUN) ruff format --check .
	$(RUN) ruff check .
	$(RUN) mypy
	$(CONFIGURE) -B build/lint -DTILEWORK_BUILD_TESTS=ON -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON
	@echo clang-tidy
	@printf '%s\n' $(filter %.cpp,$(CPP_FILES)) | $(RUN) xargs -P $(JOBS) -n 4 clang-tidy --quiet -p build/lint

format: .venv/has-lint
	@$(RUN) clang-format -i $(CPP_FILES)
	$(RUN) ruff format .

# CASES is a regular expression, as in `make bench CASES=matmul`.
bench: build .venv/has-gpu
	$(RUN) python benchmarks/throughput.py '$(CASES)'
	$(RUN) python benchmarks/latency.py

bench-cpp: .venv/has-test
	$(CONFIGURE) -B $(BUILD) -DTILEWORK_BUILD_TESTS=ON
	$(RUN) cmake --build $(BUILD) -j $(JOBS) --target bench_launch bench_twins tileworkc
	$(BUILD)/bench_launch
	$(BUILD)/bench_twins
	$(RUN) python benchmarks/cpp/waiting.py $(BUILD)/bin/tileworkc

wheel: .venv/has-build
	$(RUN) python -m pip wheel --no-deps --wheel-dir dist .

clean:
	rm -rf build dist python/tilework/*.so

.venv/has-build: pyproject.toml
	scripts/setup.sh build

.venv/has-sanitize: .venv/has-test
	scripts/setup.sh sanitize

.venv/has-%: .venv/has-build
	scripts/setup.sh $*
