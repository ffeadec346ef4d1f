#!/usr/bin/env bash
# The native benchmarks. PEER names NVIDIA's libcufaultinj.so.
exec python3 bench/main.py --product dist --standin build/bench/standin --gpu build/bench/gpu "$@"
