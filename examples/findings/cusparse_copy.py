"""cuSPARSE's product of two sparse matrices ignores a failed copy of its size to the host."""

from cupyx.scipy import sparse

import cufaultinj

matrix = sparse.eye(24, format="csr", dtype="float32")
assert (matrix @ matrix).sum() == 24

with cufaultinj.fault("cuMemcpyDtoHAsync", caller="cusparseSpGEMM_workEstimation", times=1):
    product = matrix @ matrix

assert product.toarray().sum() != 24
