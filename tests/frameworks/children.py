"""Starts the short-lived processes that use the GPU."""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
LIBRARY = Path(os.environ.get("CUFAULTINJ_LIBRARY", HERE / "../../dist/libcufaultinj.so")).resolve()
INJECTED = {"CUDA_INJECTION64_PATH": str(LIBRARY)}


def run_python(*arguments, env):
    """Runs Python to its end. The output is printed too, for the report of a failed test."""
    result = subprocess.run(
        # SIGABRT makes Python print where each thread hangs.
        ["timeout", "-s", "ABRT", "-k", "5", "75", sys.executable, "-uXfaulthandler", *arguments],
        cwd=HERE,
        env={
            **os.environ,
            "JAX_PLATFORMS": "cuda",
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
            "OMP_NUM_THREADS": "1",
            **env,
        },
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    print(f"{arguments} with {env} ended with {result.returncode}:\n{result.stdout}")
    return result
