# The Python package, which finds the library through a link to target/release.
.PHONY: test-python bundle-python

TESTS += test-python
BUNDLE += bundle-python

# One folder serves every version of Python.
build/pytest/installed: python/tests/requirements.txt
	rm -rf $(@D)
	python3 -m pip install --quiet --disable-pip-version-check --no-compile --target $(@D) -r $<
	touch $@

# The tools' own Python has NumPy.
test-python: native standin python-tools pythons build/pytest/installed
	$(TOOLS)/bin/pytest -q python/tests
	for version in $(PYTHONS); do \
	  python=build/pythons/$$version/bin/python; \
	  [ -x $$python ] || { echo "SKIPPED: the package on Python $$version (needs micromamba)"; continue; }; \
	  PYTHONPATH=$(abspath build/pytest) $$python -m pytest -q python/tests; \
	done

bundle-python: bundle-product
	tar -c --dereference --exclude={__pycache__,libcufaultinj.so} python | tar -x -C $(STAGE)
	ln -s ../../dist/libcufaultinj.so $(STAGE)/python/cufaultinj/
