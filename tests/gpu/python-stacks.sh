#!/usr/bin/env bash
# The frames of the machine's own Python, beneath the real driver.
CUFAULTINJ_TEST_BACKEND=gpu exec testbin/python_stacks reading
