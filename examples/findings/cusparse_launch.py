"""cuSPARSE reports success for a product whose kernel was not launched."""

import cupy
from cupyx.scipy import sparse

import cufaultinj

matrix, vector = sparse.eye(24, format="csr"), cupy.ones(24)

with cufaultinj.fault("@launch", kernel="*csrmv*", code="cudaErrorMemoryAllocation"):
    product = (matrix @ vector).get()

assert (product != 1).any(), product
assert (matrix @ vector == 1).all()
