# The stand-in pools, under the file names by which the table of pools knows the real ones. They lie
# outside the library path, so that a real PyTorch on the stand-in driver still finds its own.
STANDIN ?= build/standin
POOLS := $(STANDIN)/pools

# $(call pool,SOURCE,FILE[,FLAGS])
define pool
standin: $(POOLS)/$(2)
$(POOLS)/$(2): tests/standin/pools/$(1).cpp $(wildcard tests/standin/pools/*.h) $(STANDIN)/lib/libcuda.so.1
	@mkdir -p $$(@D)
	$$(CXX) -std=c++17 -O1 -shared -fPIC -fvisibility=hidden -falign-functions=16 -fno-gnu-unique $$(WARNINGS) \
	  -Itests/standin/include -o $$@ $$< $(STANDIN)/lib/libcuda.so.1 $(3)
endef

$(eval $(call pool,torch,libc10_cuda.so))
$(eval $(call pool,torch,stripped/libc10_cuda.so,-s))
$(eval $(call pool,torch_pinned,libtorch_cuda.so))
$(eval $(call pool,cupy,cupy/cuda/memory.so))
$(eval $(call pool,xla,xla_cuda_plugin.so))
$(eval $(call pool,rmm,librmm.so))
$(eval $(call pool,cudf,libcudf.so))

.PHONY: bench-pools
BENCHES += bench-pools

$(STANDIN)/bin/pool_bench: bench/pool_bench.c
	$(CC) $(STANDIN_CFLAGS) -o $@ $< -ldl

# On the stand-ins. tests/gpu/bench-pools.sh measures the real PyTorch.
bench-pools: native standin $(STANDIN)/bin/pool_bench
	LD_LIBRARY_PATH=$(STANDIN)/lib $(STANDIN)/bin/pool_bench target/release/libcufaultinj.so $(POOLS)
