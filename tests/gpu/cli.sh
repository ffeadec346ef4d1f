#!/usr/bin/env bash
# The command line's tests on the GPU: the planted program, replay, and doctor with one real trap.
status=0
dist/cufaultinj doctor || status=1
dist/cufaultinj trace -- build/gpu/bin/cli_steps computes=3 || status=1
CUFAULTINJ_TEST_BACKEND=gpu testbin/cli --test-threads 8 --skip in_a_browser || status=1
exit $status
