# The Python package, which finds the library through a link to target/release.
PYTHON_TESTS = $(addprefix test-python-,tools $(PYTHONS))

.PHONY: test-python test-python-tools bundle-python

TESTS += test-python
BUNDLE += bundle-python

# One folder serves every version of Python.
build/pytest/installed: python/tests/requirements.txt
	rm -rf $(@D)
	python3 -m pip install --quiet --disable-pip-version-check --no-compile --target $(@D) -r $<
	touch $@

# Each version's tests take minutes and keep one CPU busy, so the versions run side by side.
test-python: native standin python-tools pythons build/pytest/installed
	$(MAKE) --jobs=$$(nproc) --output-sync $(PYTHON_TESTS)

# The tools' own Python has NumPy.
test-python-tools:
	$(TOOLS)/bin/pytest -q python/tests

# The tests start pytest hundreds of times, so it is compiled first.
test-python-%:
	@python=build/pythons/$*/bin/python; \
	[ -x $$python ] || { echo "SKIPPED: the package on Python $* (needs micromamba)"; exit 0; }; \
	echo "Python $*"; $$python -m compileall -q build/pytest; \
	PYTHONPATH=$(abspath build/pytest) $$python -m pytest -q python/tests

bundle-python: bundle-product
	tar -c --dereference --exclude={__pycache__,libcufaultinj.so} python | tar -x -C $(STAGE)
	ln -s ../../dist/libcufaultinj.so $(STAGE)/python/cufaultinj/
