# The stand-in driver, and the scenarios: each tests/scenarios/NAME.c is built with cc against the
# stand-in and with nvcc for a GPU. A libNAME.c becomes a shared library.
.PHONY: standin standin-libs gpu-scenarios test-gpu test-valgrind bundle-scenarios

TESTS += test-gpu test-valgrind
BUNDLE += bundle-scenarios

STANDIN ?= build/standin
GPU ?= build/gpu

WARNINGS := -Wall -Wextra -Werror
STANDIN_CFLAGS := -std=gnu11 -O2 -g -fPIC -pthread -D_GNU_SOURCE $(WARNINGS) -Itests/standin/include
STANDIN_HEADERS := $(shell find tests/standin -name '*.h')
STANDIN_LIBS := $(addprefix $(STANDIN)/lib/,libcuda.so.1 libcupti.so.13 libnvidia-ml.so.1 libcudart.a)
standin_objects = $(patsubst tests/standin/%.c,$(STANDIN)/obj/%.o,$(wildcard tests/standin/$(1)))
STANDIN_SHARED = $(CC) -shared -pthread -Wl,-soname,$(@F),-Bsymbolic-functions,-z,defs,-z,nodelete -o $@ $^

SCENARIOS := $(basename $(notdir $(wildcard tests/scenarios/*.c)))
SCENARIO_FILES := $(patsubst %,bin/%,$(filter-out lib%,$(SCENARIOS))) $(patsubst %,lib/%.so,$(filter lib%,$(SCENARIOS)))
SCENARIO_HEADERS := $(shell find tests/scenarios -name '*.h') $(STANDIN_HEADERS)
SCENARIO_FLAGS := -Inative/injector/include -DCUDA_API_PER_THREAD_DEFAULT_STREAM

standin: standin-libs $(addprefix $(STANDIN)/,$(SCENARIO_FILES))

standin-libs: $(STANDIN_LIBS)

$(STANDIN)/obj/%.o: tests/standin/%.c $(STANDIN_HEADERS)
	@mkdir -p $(@D) $(STANDIN)/lib $(STANDIN)/bin
	$(CC) $(STANDIN_CFLAGS) -fvisibility=hidden -c -o $@ $<

$(STANDIN)/lib/libcuda.so.1: $(call standin_objects,driver/*.c)
	$(STANDIN_SHARED) -ldl

$(STANDIN)/lib/libcupti.so.13: $(call standin_objects,cupti.c) $(STANDIN)/lib/libcuda.so.1
	$(STANDIN_SHARED) -Wl,-rpath,'$$ORIGIN'

$(STANDIN)/lib/libnvidia-ml.so.1: $(call standin_objects,nvml.c)
	$(STANDIN_SHARED)

$(STANDIN)/lib/libcudart.a: $(call standin_objects,runtime/*.c)
	$(RM) $@ && $(AR) qcs $@ $^

CC_SCENARIO = $(CC) $(STANDIN_CFLAGS) $(SCENARIO_FLAGS) -o $@ $< \
  -L$(STANDIN)/lib -Wl,--as-needed,--exclude-libs,ALL -lcudart -l:libcuda.so.1 -ldl

$(STANDIN)/bin/%: tests/scenarios/%.c $(SCENARIO_HEADERS) $(STANDIN_LIBS)
	$(CC_SCENARIO)

$(STANDIN)/lib/lib%.so: tests/scenarios/lib%.c $(SCENARIO_HEADERS) $(STANDIN_LIBS)
	$(CC_SCENARIO) -shared

# With no toolkit on the path, nvcc comes from NVIDIA's wheels.
NVCC_WHEELS := build/nvcc/nvidia/cu13/bin/nvcc
NVCC ?= $(or $(shell command -v nvcc),$(NVCC_WHEELS))
CUDA_ROOT = $(dir $(realpath $(shell command -v $(NVCC))))..
NVCC_NEEDS := $(filter $(NVCC_WHEELS),$(NVCC))

$(NVCC_WHEELS): tests/scenarios/nvcc-requirements.txt
	python3 -m pip install --quiet --disable-pip-version-check --upgrade --target build/nvcc -r $<
	touch $@

# The stand-in's libcuda serves as the link-time stub, since the wheels have none.
NVCC_SCENARIO = mkdir -p $(@D) && $(NVCC) -x cu -O2 --default-stream per-thread --cudart static \
  -gencode arch=compute_75,code=compute_75 -gencode arch=compute_90,code=sm_90 \
  $(SCENARIO_FLAGS) -Xcompiler -fPIC,-pthread -o $@ $< -L$(CUDA_ROOT)/lib \
  -Xlinker --gc-sections,--strip-debug,--as-needed,$(STANDIN)/lib/libcuda.so.1 -ldl

gpu-scenarios: $(addprefix $(GPU)/,$(SCENARIO_FILES))

$(GPU)/bin/%: tests/scenarios/%.c $(SCENARIO_HEADERS) $(NVCC_NEEDS) | $(STANDIN)/lib/libcuda.so.1
	$(NVCC_SCENARIO)

$(GPU)/lib/lib%.so: tests/scenarios/lib%.c $(SCENARIO_HEADERS) $(NVCC_NEEDS) | $(STANDIN)/lib/libcuda.so.1
	$(NVCC_SCENARIO) -shared

# Needs CUDA 13's headers.
$(GPU)/layouts.checked: tests/standin/check_layouts.c $(STANDIN_HEADERS) $(NVCC_NEEDS)
	@mkdir -p $(@D)
	$(CC) -fsyntax-only $(WARNINGS) -isystem $(CUDA_ROOT)/include -isystem $(CUDA_ROOT)/extras/CUPTI/include $<
	touch $@

test-gpu: native standin
	@nvidia-smi -L >/dev/null 2>&1 && command -v $(NVCC) >/dev/null || \
	  { echo "SKIPPED: the scenarios on real hardware (needs a GPU and nvcc)"; exit 0; }; \
	$(MAKE) gpu-scenarios; \
	CUFAULTINJ_TEST_BACKEND=gpu cargo test --release --package cufaultinj-tests --no-fail-fast

VALGRIND := valgrind --quiet --fair-sched=yes --error-exitcode=99 --exit-on-first-error=yes \
  --leak-check=full --show-leak-kinds=definite --errors-for-leak-kinds=definite \
  --suppressions=$(abspath tests/valgrind.supp)

# These measure the process, repeat a step thousands of times, fork away from busy threads, or need
# threads that run at once.
NOT_UNDER_VALGRIND := limits:: leave_no_memory hold_up_the_exit rate_limited finds_no_lock_taken \
  forked_during hooks_are_refused

test-valgrind: native standin
	$(call needs,valgrind,the scenarios under Valgrind) \
	CUFAULTINJ_TEST_WRAPPER='$(VALGRIND)' cargo test --release --package cufaultinj-tests --no-fail-fast \
	  --test scenarios --test reliability -- $(addprefix --skip ,$(NOT_UNDER_VALGRIND))

# Each tests/tests/NAME.rs becomes testbin/NAME.
bundle-scenarios: gpu-scenarios $(GPU)/layouts.checked
	mkdir -p $(STAGE)/build/gpu $(STAGE)/testbin
	cp -r $(GPU)/. $(STAGE)/build/gpu/
	cargo test --release --package cufaultinj-tests --test '*' --no-run --message-format json | \
	  sed -n 's/.*"executable":"\([^"]*\)".*/\1/p' | \
	  while read -r file; do strip -o "$(STAGE)/testbin/$$(basename "$${file%-*}")" "$$file"; done
