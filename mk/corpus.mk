# The programs with known verdicts that tests/tests/corpus.rs sweeps.
.PHONY: corpus

CORPUS := $(basename $(notdir $(wildcard tests/corpus/*/*.c tests/corpus/*/*.cpp)))
CORPUS_FLAGS = -g -O1 -pthread -D_GNU_SOURCE $(WARNINGS) -Itests/standin/include -Itests/scenarios \
  -o $@ $< -Lbuild/standin/lib -lcudart -l:libcuda.so.1 -ldl -lm

vpath %.c tests/corpus/correct tests/corpus/buggy
vpath %.cpp tests/corpus/correct tests/corpus/buggy

test-rust: corpus

corpus: $(CORPUS:%=build/standin/corpus/%)

build/standin/corpus/%: %.c tests/corpus/helpers.h build/standin/lib/libcudart.a | standin-libs
	@mkdir -p $(@D)
	$(CC) -std=gnu11 $(CORPUS_FLAGS)

build/standin/corpus/%: %.cpp build/standin/lib/libcudart.a | standin-libs
	@mkdir -p $(@D)
	$(CXX) -std=c++17 $(CORPUS_FLAGS)
