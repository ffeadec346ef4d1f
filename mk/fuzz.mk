LINTS += lint-fuzz
.PHONY: fuzz lint-fuzz

FUZZ_SECONDS ?= 60
FUZZ := --manifest-path native/core/fuzz/Cargo.toml
FUZZ_HOST = $(shell rustc --print host-tuple)
FUZZ_FLAGS := -Cpasses=sancov-module -Cdebug-assertions -Cllvm-args=-sanitizer-coverage-level=4 \
  $(addprefix -Cllvm-args=-sanitizer-coverage-,inline-8bit-counters pc-table trace-compares)

# Naming the target keeps the instrumentation out of build scripts.
fuzz:
	mkdir -p build/fuzz/corpus
	RUSTFLAGS='$(FUZZ_FLAGS)' cargo run --release $(FUZZ) --target $(FUZZ_HOST) --target-dir build/fuzz -- \
	  -max_total_time=$(FUZZ_SECONDS) -timeout=5 -rss_limit_mb=512 -artifact_prefix=build/fuzz/ \
	  build/fuzz/corpus native/core/fuzz/seeds

# Its body is a test module of the core, where clippy sees it.
lint-fuzz:
	cargo fmt $(FUZZ) --check
