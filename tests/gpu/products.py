"""NaNs and flipped bits in cuBLAS's products, as PyTorch makes them. Each case runs by itself."""

import ctypes
import sys
import traceback

import torch

import cufaultinj


def ones(*shape, dtype=torch.float32):
    return torch.ones(*shape, dtype=dtype, device="cuda")


def with_gaps():
    whole = torch.zeros(24, 64, device="cuda")
    torch.mm(ones(24, 16), ones(16, 40), out=whole[:, :40])
    assert not whole[:, 40:].any(), "the gaps between the rows have changed"
    return whole[:, :40]


def by_list():
    """The matrices lie in reverse order, so no stride finds them."""
    a, c = ones(8, 8), torch.zeros(5, 8, 8, device="cuda")
    lists = [[a.data_ptr()] * 5, [matrix.data_ptr() for matrix in c][::-1]]
    lists = torch.tensor(lists, device="cuda")
    of_a, of_c = (ctypes.c_void_p(it.data_ptr()) for it in lists)
    handle = ctypes.c_void_p(torch.cuda.current_blas_handle())
    one = ctypes.byref(ctypes.c_float(1))
    gemm = ctypes.CDLL("libcublas.so.13").cublasSgemmBatched
    assert gemm(handle, 0, 0, 8, 8, 8, one, of_a, 8, of_a, 8, one, of_c, 8, 5) == 0
    return c.flip(0)


def behind_other_work():
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        return (ones(24, 16) @ ones(16, 40)).cpu()


def product(dtype):
    return lambda: ones(24, 16, dtype=dtype) @ ones(16, 40, dtype=dtype)


def with_bias(dtype):
    return lambda: torch.addmm(*(ones(*it, dtype=dtype) for it in [(40,), (24, 16), (16, 40)]))


TYPES = [torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64]
CASES = {
    **{f"mm {dtype}": product(dtype) for dtype in TYPES},
    **{f"addmm {dtype}": with_bias(dtype) for dtype in TYPES[:3]},
    "bmm": lambda: ones(5, 24, 16) @ ones(5, 16, 40),
    "bmm half": lambda: ones(5, 24, 16).half() @ ones(5, 16, 40).half(),
    **{case.__name__: case for case in [with_gaps, by_list, behind_other_work]},
}


def damaged(make, **keys):
    with cufaultinj.fault("@blas", fault="corrupt", **keys) as rule:
        result = make().cpu().contiguous().flatten()
    assert rule.injected == 1, cufaultinj.events()
    return result, cufaultinj.events()[-1]


def check(make):
    clean = make().cpu().contiguous().flatten()
    for seed in range(3):
        cufaultinj.set_seed(seed)
        result, event = damaged(make, value="nan")
        assert result.isnan().nonzero().flatten().tolist() == [event.element], event
        assert result.ne(clean).sum() == 1
    result, event = damaged(make, bits=9)
    changes = (result.view(torch.uint8) ^ clean.view(torch.uint8)).numpy().tobytes()
    assert int.from_bytes(changes, "little") == sum(1 << bit for bit in event.flipped), event
    return event.call


failed = []
for name, make in CASES.items():
    try:
        print(f"{name}: passed, in {check(make)}")
    except Exception:
        traceback.print_exc()
        failed.append(name)
print(f"{len(failed)} of {len(CASES)} failed: {failed}")
sys.exit(bool(failed))
