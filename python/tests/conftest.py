"""Puts the package and the driver in place, for this process and those that it starts."""

import ctypes
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
STANDIN = HERE.parents[1] / "build/standin/lib"


def prepend(variable, *folders):
    os.environ[variable] = os.pathsep.join(
        [*map(str, folders), *filter(None, [os.getenv(variable)])]
    )


sys.path[:0] = [str(HERE.parent), str(HERE)]
prepend("PYTHONPATH", HERE.parent, HERE)
if os.getenv("CUFAULTINJ_TEST_BACKEND") != "gpu":
    prepend("LD_LIBRARY_PATH", STANDIN)
    os.environ["CUFAULTINJ_CUPTI_PATH"] = str(STANDIN / "libcupti.so.13")
    ctypes.CDLL(str(STANDIN / "libcuda.so.1"))


@pytest.fixture(autouse=True)
def clean_slate(tmp_path, monkeypatch):
    import cufaultinj

    monkeypatch.chdir(tmp_path)
    yield
    cufaultinj.reset()


@pytest.fixture(
    params=[
        "torch",
        "torch-async",
        "torch-pinned",
        "cupy",
        "xla",
        "xla-pinned",
        "rmm-arena",
        "rmm-pool",
    ]
)
def pool(request):
    """Each of the stand-in pools."""
    import pools

    return pools.POOLS[request.param]()


@pytest.fixture
def script(tmp_path):
    """Runs a program in a Python of its own, and gives what it printed."""

    def run(source, status=0, **env):
        path = tmp_path / "script.py"
        path.write_text(textwrap.dedent(source))
        ended = subprocess.run(
            [sys.executable, path],
            env={**os.environ, **env},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
        )
        assert ended.returncode == status, ended.stdout
        return ended.stdout

    return run
