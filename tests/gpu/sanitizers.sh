#!/usr/bin/env bash
# Sweeps of a program that is built with each of GCC's sanitizers, on the real driver.
set -u
command -v nvcc >/dev/null || { echo "SKIPPED: sanitized builds on a GPU (needs nvcc)"; exit 77; }
# shellcheck source=tests/gpu/side-by-side.bash
. tests/gpu/side-by-side.bash
PATH=$ROOT/dist:$PATH
# The driver needs these addresses, with or without cufaultinj.
export ASAN_OPTIONS=protect_shadow_gap=0

sweep() {
  mkdir "$work/$1" && cd "$work/$1" || return
  nvcc -g -Xcompiler "-fsanitize=$1" -o staging "$ROOT/tests/gpu/staging.cu" || return
  cufaultinj sweep --calls @alloc -- ./staging || return
  [ "$1" = thread ] || cufaultinj sweep --calls @alloc -- ./staging leak | grep -A9 '^leaked: '
}

[ $# -gt 0 ] || set -- address leak thread
side_by_side sweep "$@"
