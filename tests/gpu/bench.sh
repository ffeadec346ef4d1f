#!/usr/bin/env bash
# What a rule adds to a call. PEER names NVIDIA's libcufaultinj.so.
exec python3 bench/main.py calls --library dist/libcufaultinj.so --gpu --work build/bench/gpu/libwork.so "$@"
