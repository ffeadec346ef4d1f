"""NVIDIA's own cuBLAS, cuDNN, NCCL and NVML, under PyTorch. One process runs them all."""

import ctypes
import warnings

import pynvml
import pytest
import torch
from torch.nn import functional

import cufaultinj
from cufaultinj import fault

GIB = 1 << 30


def ones(*shape, dtype=torch.float32):
    return torch.ones(shape, dtype=dtype, device="cuda")


def counting(calls, **keys):
    return cufaultinj.set_rule(calls, percent=0, **keys)


def convolve():
    return functional.conv2d(ones(2, 8, 16, 16), ones(8, 8, 3, 3))


@pytest.fixture(autouse=True)
def _fresh():
    yield
    print(cufaultinj.counts(), [(it.call, it.code, it.bytes) for it in cufaultinj.events()[-3:]])
    cufaultinj.reset()


@pytest.fixture
def gpu():
    pynvml.nvmlInit()
    ones(1)
    return pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{torch.cuda.get_device_properties(0).uuid}")


def test_cublas_cannot_make_its_handle():
    with fault("cublasCreate"), pytest.raises(RuntimeError, match="CUBLAS_STATUS_ALLOC_FAILED"):
        ones(4, 4) @ ones(4, 4)


def test_a_failed_product_does_nothing():
    a, b, out = ones(32, 16), ones(16, 8), ones(32, 8)
    a @ b
    with fault("@blas", times=1), pytest.raises(RuntimeError, match="STATUS_EXECUTION_FAILED"):
        torch.mm(a, b, out=out)
    assert out.eq(1).all() and torch.mm(a, b, out=out).eq(16).all()


def test_pytorch_reports_or_gets_round_a_failure_of_cublaslt():
    x, weight, bias = (ones(*it, dtype=torch.bfloat16) for it in [(32, 16), (64, 16), (64,)])
    with fault("cublasLtMatmul", times=1), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            assert functional.linear(x, weight, bias).eq(17).all()
            said = str([warning.message for warning in caught])
        except RuntimeError as error:
            said = str(error)
    assert "CUBLAS_STATUS_EXECUTION_FAILED" in said
    assert cufaultinj.events()[-1].bytes == 32 * 64 * 2
    assert functional.linear(x, weight, bias).eq(17).all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.float64])
@pytest.mark.parametrize("batches", [(), (3,)])
def test_a_product_counts_once_and_has_its_outputs_size(dtype, batches):
    a, b = ones(*batches, 32, 16, dtype=dtype), ones(*batches, 16, 8, dtype=dtype)
    size = (a @ b).nbytes
    rules = counting("@blas"), counting("@blas", min_bytes=size, max_bytes=size)
    both, launches = counting(["@blas", "@launch"]), counting("@launch")
    a @ b
    assert [rule.matched for rule in (*rules, both)] == [1, 1, 1] and launches.matched >= 1


def test_cudnn_fails_counts_once_and_recovers():
    convolve()
    with counting("@dnn") as rule:
        convolve()
    assert rule.matched == 1
    with fault("cudnnBackendExecute"), pytest.raises(RuntimeError, match=r"CUDNN_STATUS|engine"):
        convolve()
    assert convolve().eq(72).all()


@pytest.mark.parametrize("group", ["@blas", "@dnn"])
def test_a_stall_holds_the_handles_stream(group):
    work = convolve if group == "@dnn" else lambda: ones(8, 8) @ ones(8, 8)
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        work()
        torch.cuda.synchronize()
        with fault(group, fault="stall", millis=2000, times=1):
            work()
            assert not stream.query() and torch.cuda.default_stream().query()
    torch.cuda.synchronize()


def test_a_failed_collective_does_nothing():
    nccl, communicator = ctypes.CDLL("libnccl.so.2"), ctypes.c_void_p()
    source, out = ones(256) * 2, ones(256)
    with fault("ncclCommInitAll"):
        assert nccl.ncclCommInitAll(ctypes.byref(communicator), 1, None) == 2
    assert nccl.ncclCommInitAll(ctypes.byref(communicator), 1, None) == 0

    def all_reduce():
        buffers = (ctypes.c_void_p(it.data_ptr()) for it in (source, out))
        return nccl.ncclAllReduce(*buffers, ctypes.c_size_t(256), 7, 0, communicator, None)

    with fault("@nccl", code="ncclRemoteError", min_bytes=1024, max_bytes=1024):
        assert all_reduce() == 6 and out.eq(1).all()
    assert all_reduce() == 0 and out.eq(2).all()
    nccl.ncclCommAbort(communicator)


def test_a_sweep_fails_each_product(tmp_path):
    def body():
        first = ones(8, 8) @ ones(8, 8)
        return (first @ first).sum().item()

    report = cufaultinj.sweep(body, "@blas", reports=tmp_path)
    assert [(run.call, run.verdict) for run in report.runs] == [("cublasSgemm_v2", "reported")] * 2


def test_nvml_refuses_a_query(gpu):
    with fault("@nvml", code=4), pytest.raises(pynvml.NVMLError_NoPermission):
        pynvml.nvmlDeviceGetMemoryInfo(gpu)
    assert pynvml.nvmlDeviceGetMemoryInfo(gpu).total > 8 * GIB


def test_nvml_shows_the_memory_limit(gpu):
    with cufaultinj.set_memory_limit("2GiB"):
        held = ones(GIB // 16)
        free, total = torch.cuda.mem_get_info()
        assert total == 2 * GIB and free <= total - held.nbytes
        for version in None, pynvml.nvmlMemory_v2:
            seen = pynvml.nvmlDeviceGetMemoryInfo(gpu, version)
            assert (seen.total, seen.free, seen.used) == (total, free, total - free)


def test_nvml_counts_a_sticky_ecc_error(gpu):
    def counts():
        field = pynvml.nvmlDeviceGetFieldValues(gpu, [pynvml.NVML_FI_DEV_ECC_DBE_VOL_TOTAL])[0]
        return [
            pynvml.nvmlDeviceGetTotalEccErrors(gpu, 1, 0),
            pynvml.nvmlDeviceGetMemoryErrorCounter(gpu, 1, 0, 2),
            field.value.ullVal,
        ]

    before = counts()
    with fault("@sync", fault="sticky"):
        assert ctypes.CDLL("libcuda.so.1").cuCtxSynchronize() == 214
        assert counts() == [count + 1 for count in before]
    assert counts() == before
