.PHONY: bench-cli

BENCHES += bench-cli

# On the stand-in, whose calls cost next to nothing. The same script is a GPU suite.
bench-cli: native standin
	LD_LIBRARY_PATH=$(abspath $(STANDIN)/lib) tests/gpu/bench-cli.sh \
	  target/release/cufaultinj $(STANDIN)/bin/cli_steps
