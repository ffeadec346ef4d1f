# The stand-in cuBLAS, cuDNN and NCCL, and the program that uses them. Their sonames are not NVIDIA's, so
# that a real PyTorch on the stand-in driver still finds its own.
STANDIN ?= build/standin

standin: $(addprefix $(STANDIN)/,lib/libcudnn.so.9.0 lib/libnccl.so.0 bin/library_steps bin/library_steps_static)

$(STANDIN)/obj/libraries/%.o: tests/standin/libraries/%.c $(wildcard tests/standin/include/*.h)
	@mkdir -p $(@D)
	$(CC) $(STANDIN_CFLAGS) -c -o $@ $<

$(STANDIN)/lib/libcublasLt.so.0: $(STANDIN)/obj/libraries/cublas_lt.o $(STANDIN)/lib/libcuda.so.1
	$(STANDIN_SHARED)

$(STANDIN)/lib/libcublas.so.0: $(STANDIN)/obj/libraries/cublas.o $(addprefix $(STANDIN)/lib/,libcublasLt.so.0 libcuda.so.1)
	$(STANDIN_SHARED)

$(STANDIN)/lib/libcudnn_graph.so.9.0: $(STANDIN)/obj/libraries/cudnn_graph.o $(STANDIN)/lib/libcublas.so.0
	$(STANDIN_SHARED)

$(STANDIN)/lib/libcudnn.so.9.0: $(STANDIN)/obj/libraries/cudnn.o | $(STANDIN)/lib/libcudnn_graph.so.9.0
	$(STANDIN_SHARED) -ldl

$(STANDIN)/lib/libnccl.so.0: $(STANDIN)/obj/libraries/nccl.o $(STANDIN)/lib/libcuda.so.1
	$(STANDIN_SHARED)

LIBRARY_STEPS := tests/libraries/library_steps.c $(wildcard tests/scenarios/steps/*.h) \
  $(addprefix $(STANDIN)/lib/,libcuda.so.1 libcudart.a)

$(STANDIN)/bin/library_steps: $(LIBRARY_STEPS)
	$(CC_SCENARIO)

$(STANDIN)/bin/library_steps_static: $(LIBRARY_STEPS) $(addprefix $(STANDIN)/obj/libraries/,cublas.o cublas_lt.o)
	$(subst $<,$< $(filter %.o,$^) -DLINKED_STATICALLY -s,$(CC_SCENARIO))

.PHONY: bench-libraries
BENCHES += bench-libraries
gpu-scenarios: build/gpu/bin/library_bench

build/gpu/bin/library_bench: bench/library_bench.c
	@mkdir -p $(@D)
	$(CC) $(STANDIN_CFLAGS) -o $@ $< -ldl

# On the stand-in. tests/gpu/libraries.sh measures NVIDIA's.
bench-libraries: native standin build/gpu/bin/library_bench
	LD_LIBRARY_PATH=$(STANDIN)/lib build/gpu/bin/library_bench target/release/libcufaultinj.so \
	  libcuda.so.1 cuDriverGetVersion libnvidia-ml.so.1 nvmlDeviceGetCount_v2
