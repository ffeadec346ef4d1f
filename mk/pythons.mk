# Every CPython that the project supports, as build/pythons/VERSION/bin/python. pyenv's have
# libpython as a library, and conda-forge's have it in the executable. Install nothing into them.
.PHONY: pythons

PYTHONS := 3.10 3.11 3.12 3.13 3.14

test-rust: pythons

# The tests say so if one is missing.
pythons:
	@mkdir -p build/pythons; for version in $(PYTHONS); do \
	  folder=$(abspath build/pythons)/$$version; [ ! -x $$folder/bin/python ] || continue; rm -rf $$folder; \
	  if installed=$$(pyenv prefix $$version 2>/dev/null); then ln -s "$$installed" $$folder; \
	  elif command -v micromamba >/dev/null; then \
	    micromamba create --quiet --yes --channel conda-forge --prefix $$folder python=$$version || rm -rf $$folder; \
	  fi; \
	done
