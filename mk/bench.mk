# The benchmarks of bench/. PEER=path/to/other.so adds NVIDIA's libcufaultinj to bench-calls.
.PHONY: bench-calls bench-features bench-cli bench-python bundle-bench

BENCHES += bench-calls bench-features bench-cli bench-python
BUNDLE += bundle-bench
LINTS += build/bench/standin/libwork.so

BENCH := build/bench
BENCH_MAIN = python3 bench/main.py --library target/release/libcufaultinj.so $(BENCH_FLAGS)
BENCH_STANDIN = LD_LIBRARY_PATH=$(abspath $(STANDIN)/lib) \
  CUFAULTINJ_CUPTI_PATH=$(abspath $(STANDIN)/lib/libcupti.so.13)

$(BENCH)/standin/libwork.so: bench/work.c standin-libs
	mkdir -p $(@D)
	$(CC_SCENARIO) -shared

$(BENCH)/gpu/libwork.so: bench/work.c gpu-scenarios
	$(NVCC_SCENARIO) -shared

bench-calls: native $(BENCH)/standin/libwork.so
	@$(call needs,python3,the benchmark of calls) \
	if nvidia-smi -L >/dev/null 2>&1; then \
	  $(MAKE) $(BENCH)/gpu/libwork.so; $(BENCH_MAIN) calls --gpu --work $(BENCH)/gpu/libwork.so; \
	else $(BENCH_STANDIN) $(BENCH_MAIN) calls --work $(BENCH)/standin/libwork.so; fi

# The rest are on the stand-in, whose calls cost next to nothing, and so hide nothing.
bench-features: native $(BENCH)/standin/libwork.so
	@$(call needs,python3,the benchmark of filters) \
	$(BENCH_STANDIN) $(BENCH_MAIN) features --work $(BENCH)/standin/libwork.so

bench-cli: native standin
	$(BENCH_STANDIN) bench/cli.sh target/release/cufaultinj $(STANDIN)/bin/cli_steps

bench-python: native standin python-tools
	@$(call needs,python3,the benchmark of sweeps in Python) \
	$(BENCH_STANDIN) PYTHONPATH=$(abspath python):$(abspath bench) $(abspath $(TOOLS))/bin/python bench/sweeps.py

bundle-bench: $(BENCH)/gpu/libwork.so
	install -D -m 644 -t $(STAGE)/bench bench/*.py
	install -D $< $(STAGE)/$<
