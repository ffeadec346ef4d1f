"""Uses the installed package. With an argument, it only counts the faults of one allocation."""

import sys
from pathlib import Path

import cuda

import cufaultinj

assert Path(cufaultinj.__file__).with_name("py.typed").exists()
if sys.argv[1:]:
    cuda.can_allocate()
    print("injected:", cufaultinj.injection_count())
else:
    with cufaultinj.fault("@alloc"):
        assert not cuda.can_allocate()
    print("sweep:", cufaultinj.sweep(lambda: cuda.free(cuda.alloc(256))).outcome)
