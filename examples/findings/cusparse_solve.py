"""cuSPARSE's triangular solver ignores a failed copy to the host, and then divides by zero."""

import cupy
import pytest
from cupyx.scipy import sparse
from cupyx.scipy.sparse.linalg import spsolve_triangular

import cufaultinj


def solve() -> cupy.ndarray:
    matrix = sparse.csr_matrix(cupy.tril(cupy.ones((24, 24), "float32")))
    return spsolve_triangular(matrix, cupy.ones(24, "float32"))


with pytest.raises(cufaultinj.SweepFailed) as failed:
    cufaultinj.sweep(solve, "cuMemcpyDtoHAsync", caller="cusparseSpSM_analysis", isolated=True)

assert any("SIGFPE" in finding.reason for finding in failed.value.report.findings)
