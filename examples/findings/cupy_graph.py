"""CuPy loses a captured graph if there is no memory to instantiate it."""

import cupy
import pytest

import cufaultinj

data, stream = cupy.ones(16), cupy.cuda.Stream()


def capture() -> None:
    stream.begin_capture()
    data.data.memset_async(0, data.nbytes, stream)
    stream.end_capture()


with pytest.raises(cufaultinj.SweepFailed) as failed:
    cufaultinj.sweep(capture, "cuGraphInstantiate*")

(finding,) = failed.value.report.findings
assert [leak["call"] for leak in finding.leaks] == ["cuStreamEndCapture"]
