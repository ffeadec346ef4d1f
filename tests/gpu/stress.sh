#!/usr/bin/env bash
# A minute of calls from 16 threads under changing rules, with return codes only.
CUFAULTINJ_TEST_BACKEND=gpu RUST_BACKTRACE=0 exec testbin/stress --test-threads 2 --nocapture
