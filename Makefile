# Each mk/*.mk adds its targets to LINTS, TESTS, BENCHES and BUNDLE.
SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
MAKEFLAGS += --no-print-directory
.DEFAULT_GOAL := native
.DELETE_ON_ERROR:

STAGE := build/bundle/cufaultinj-gpu
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)

LINTS :=
TESTS := test-rust
BENCHES :=
BUNDLE :=

# $(call needs,TOOL,WHAT) starts a recipe line, and ends it as skipped if TOOL is missing.
needs = command -v $(1) >/dev/null || { echo "SKIPPED: $(2) (needs $(1))"; exit 0; };

# $(call install_python_tools,FOLDER) is the recipe of a stamp that depends on a requirements file.
define install_python_tools
	python3 -m venv $(1)
	$(1)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@
endef

include $(sort $(wildcard mk/*.mk))

.PHONY: native lint test test-rust bench clean

native:
	cargo build --release

lint: $(LINTS)

test-rust: native standin
	cargo test --release --workspace --no-fail-fast

# Goes on after a failure, so that one run shows everything that is wrong. A test of any kind
# reports a skip by printing "SKIPPED: WHAT (needs THIS)".
test:
	@mkdir -p build
	@status=0; $(MAKE) --keep-going $(LINTS) $(TESTS) 2>&1 | tee build/test.log || status=$$?; \
	echo; echo "Summary (the full output is in build/test.log)"; \
	grep -aoP '(?<!echo .)SKIPPED: .*' build/test.log | sort -u | tee build/skipped.txt || true; \
	sed -n 's/^make.*\*\*\* \[.*: \(.*\)\] Error.*/FAILED: \1/p' build/test.log; \
	if [ $$status = 0 ]; then echo "Everything that ran passed."; fi; exit $$status

# One at a time, also under -j, so that they do not disturb each other.
bench:
	$(MAKE) -j1 $(BENCHES)

clean:
	rm -rf build dist target .gradle
