# The stand-in libcufile, and the programs that use cuFile. They make only driver and cuFile calls
# and find both libraries at run time, so the same binaries run on the stand-in and on a GPU.
.PHONY: cufile-programs bundle-cufile

BUNDLE += bundle-cufile

STANDIN ?= build/standin
GPU ?= build/gpu

CUFILE_LIB := $(STANDIN)/lib/libcufile.so.0
CUFILE_PROGRAMS := cufile_io cufile_io_dlsym cufile_absent cufile_fork cufile_copy
CUFILE_CC = $(CC) $(STANDIN_CFLAGS) -o $@ $< -L$(STANDIN)/lib -l:libcuda.so.1 -ldl

standin: cufile-programs
cufile-programs: $(addprefix $(STANDIN)/bin/,$(CUFILE_PROGRAMS)) $(STANDIN)/lib/libcufilejni.so
gpu-scenarios: $(addprefix $(GPU)/bin/,$(CUFILE_PROGRAMS))

$(CUFILE_LIB): $(STANDIN)/obj/cufile.o $(STANDIN)/lib/libcuda.so.1
	$(STANDIN_SHARED)

$(addprefix $(STANDIN)/bin/,cufile_io cufile_fork): $(STANDIN)/bin/%: tests/cufile/%.c $(CUFILE_LIB)
	$(CUFILE_CC) -l:libcufile.so.0

$(STANDIN)/lib/libcufilejni.so: tests/cufile/cufilejni.c $(STANDIN)/obj/cufile.o $(STANDIN)/lib/libcuda.so.1
	$(CUFILE_CC) -shared $(word 2,$^) -Wl,--version-script,tests/cufile/cufilejni.map

$(STANDIN)/bin/cufile_copy: examples/cufile/cufile_copy.c $(CUFILE_LIB)
	$(CUFILE_CC) -l:libcufile.so.0

$(STANDIN)/bin/cufile_io_dlsym: tests/cufile/cufile_io.c $(CUFILE_LIB)
	$(CUFILE_CC) -DBY_DLSYM

$(STANDIN)/bin/cufile_absent: tests/cufile/cufile_absent.c $(CUFILE_LIB)
	$(CUFILE_CC)

$(addprefix $(GPU)/bin/,$(CUFILE_PROGRAMS)): $(GPU)/bin/%: $(STANDIN)/bin/%
	install -D $< $@

bundle-cufile: $(addprefix $(GPU)/bin/,$(CUFILE_PROGRAMS))
	install -D -t $(STAGE)/build/gpu/bin $^
