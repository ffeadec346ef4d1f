#!/usr/bin/env bash
# The README's example. Usage: run.sh PATH_TO_CUFAULTINJ
set -eu
cufaultinj=$(realpath "$1")
cd "$(dirname "$0")"
# shellcheck source=examples/recipes/common.sh
. ../recipes/common.sh

compile cc hello.c
expect 0 "allocation 2 returned 0" "$program"
expect 0 "allocation 2 returned 2" \
  "$cufaultinj" run --rule '{"call": "@alloc", "skip": 1, "times": 1}' -- "$program"
