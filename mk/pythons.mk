# Every CPython that the project supports, as build/pythons/VERSION/bin/python. pyenv's have
# libpython as a library, and conda-forge's have it in the executable. Install nothing into them.
.PHONY: pythons unreadable-pythons

PYTHONS := 3.10 3.11 3.12 3.13 3.14

test-rust: pythons unreadable-pythons python-tools

# $(call find_python,FOLDER,PYENV'S NAME,CONDA'S PACKAGE). The tests say so if one is missing.
find_python = [ -x $(1)/bin/python ] || { mkdir -p $(dir $(1)); rm -rf $(1); \
  if installed=$$(pyenv prefix $(2) 2>/dev/null); then ln -s "$$installed" $(1); \
  elif command -v micromamba >/dev/null; then \
    micromamba create --quiet --yes --channel conda-forge --prefix $(abspath $(1)) $(3) || rm -rf $(1); \
  fi; };

pythons:
	@$(foreach it,$(PYTHONS),$(call find_python,build/pythons/$(it),$(it),python=$(it)))

# Those that give native frames only.
unreadable-pythons:
	@$(call find_python,build/unreadable-pythons/3.9,3.9,python=3.9)
	@$(call find_python,build/unreadable-pythons/3.14t,3.14t,python-freethreading=3.14)
