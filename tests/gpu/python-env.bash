# shellcheck shell=bash
# What the suites share that run Python programs side by side.
# shellcheck source=tests/gpu/side-by-side.bash
. tests/gpu/side-by-side.bash
export PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 OMP_NUM_THREADS=1 XLA_PYTHON_CLIENT_PREALLOCATE=false
export PYTHONPYCACHEPREFIX=${PYTHONPYCACHEPREFIX:-${TMPDIR:-/tmp}/cufaultinj-pycache}
unset PYTHONDONTWRITEBYTECODE

# RMM_WHEELS may name a folder with RMM's wheels, if RMM is not installed. The name site-packages
# tells a sweep that RMM's frames are not the program's own.
if [ -n "${RMM_WHEELS:-}" ]; then
  python3 -m pip install --quiet --no-index --no-deps --no-compile --target "$work/site-packages" "$RMM_WHEELS"/*.whl
  PYTHONPATH=$work/site-packages:$PYTHONPATH
fi
