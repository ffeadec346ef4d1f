# The native benchmarks. PEER=path/to/other.so adds NVIDIA's libcufaultinj as a column.
.PHONY: bench-native bundle-bench

BENCHES += bench-native
BUNDLE += bundle-bench
LINTS += build/bench/standin/libwork.so

BENCH := build/bench
BENCH_RUN = python3 bench/main.py --product target/release --standin $(BENCH)/standin $(BENCH_FLAGS)

$(BENCH)/standin/libwork.so: bench/work.c standin-libs
	mkdir -p $(@D)
	install $(STANDIN)/lib/{libcuda.so.1,libcupti.so.13} $(@D)
	$(CC_SCENARIO) -shared

$(BENCH)/gpu/libwork.so: bench/work.c gpu-scenarios
	$(NVCC_SCENARIO) -shared

bench-native: native $(BENCH)/standin/libwork.so
	@$(call needs,python3,the native benchmarks) \
	if nvidia-smi -L >/dev/null 2>&1; then \
	  $(MAKE) $(BENCH)/gpu/libwork.so; $(BENCH_RUN) --gpu $(BENCH)/gpu; \
	else $(BENCH_RUN); fi

bundle-bench: $(BENCH)/standin/libwork.so $(BENCH)/gpu/libwork.so
	install -D -m 644 -t $(STAGE)/bench bench/*.py
	cp -r --parents $(BENCH) $(STAGE)/
