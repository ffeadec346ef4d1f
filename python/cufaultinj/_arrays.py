"""Brings the arrays of any framework to the host, as plain elements in order."""

import array
import ctypes
import importlib
import sys
from collections.abc import Iterator, Sequence
from typing import Any

Pieces = Iterator[tuple[str, object]]


class Unreadable(Exception):
    """A part of a value cannot be compared."""


class Array:
    """`element` is f, i or u and a width. `epsilon` is that of a narrower type, if it had one."""

    def __init__(
        self, dtype: object, shape: Sequence[int], element: str, data: Any, epsilon: float = 0
    ) -> None:
        self.data = data
        self.header = {
            "dtype": str(dtype),
            "shape": list(shape),
            "element": element,
            "epsilon": float(epsilon),
        }


def is_array(value: object) -> bool:
    ways = ("__array__", "__cuda_array_interface__", "copy_to_host", "tocoo")
    return any(hasattr(type(value), way) for way in ways)


def read(path: str, value: Any) -> Pieces:
    """Each piece is an Array, or else a value made of Python's own types."""
    try:
        yield from _read(path, value)
    except (TypeError, NotImplementedError) as error:
        raise Unreadable(f"{path} cannot be read as an array ({error})") from None


def _read(path: str, value: Any) -> Pieces:
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        yield from _tensor(torch, path, value.detach())
    elif isinstance(value, bytes | bytearray):
        yield path, Array("bytes", [len(value)], "u1", value)
    elif isinstance(value, array.array):
        kind = "f" if value.typecode in "fd" else "i" if value.typecode.islower() else "u"
        yield path, Array("array", [len(value)], f"{kind}{value.itemsize}", value)
    elif hasattr(value, "tocoo"):
        entries = value.tocoo(copy=True)
        entries.sum_duplicates()
        yield f"{path}.shape", tuple(entries.shape)
        for part in ("row", "col", "data"):
            yield from _read(f"{path}.{part}", getattr(entries, part))
    elif hasattr(value, "copy_to_host"):
        yield from _ndarray(path, value.copy_to_host())
    elif type(value).__module__.startswith("cupy"):
        yield from _ndarray(path, value.get())
    elif hasattr(value, "__array__"):
        yield from _ndarray(path, value)
    else:
        raise TypeError("copy it to the host in the body")


def _tensor(torch: Any, path: str, tensor: Any) -> Pieces:
    if tensor.is_nested:
        yield path, tensor.unbind()
        return
    tensor = tensor.cpu()
    if tensor.layout != torch.strided:
        entries = tensor.to_sparse().coalesce()
        yield path, {"shape": tensor.shape, "indices": entries.indices(), "data": entries.values()}
        return
    dtype, epsilon = tensor.dtype, 0.0
    tensor = tensor.dequantize() if tensor.is_quantized else tensor.resolve_conj().resolve_neg()
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor)
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor, epsilon = tensor.float(), torch.finfo(tensor.dtype).eps
    tensor = tensor.contiguous()
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise TypeError(f"a {type(tensor).__name__} has no elements of its own")
    kind = "f" if tensor.is_floating_point() else "i" if tensor.dtype.is_signed else "u"
    # PyTorch may be there without NumPy.
    data = (ctypes.c_char * tensor.nbytes).from_address(tensor.data_ptr()) if tensor.nbytes else b""
    yield path, Array(dtype, tensor.shape, f"{kind}{tensor.element_size()}", data, epsilon)


def _ndarray(path: str, value: Any) -> Pieces:
    numpy: Any = importlib.import_module("numpy")
    if isinstance(value, numpy.ma.MaskedArray):
        yield path, {"mask": numpy.ma.getmaskarray(value), "data": value.filled()}
        return
    value = numpy.asarray(value)
    dtype, epsilon = value.dtype, 0.0
    if dtype.names:
        yield path, {name: value[name] for name in dtype.names}
        return
    if dtype.kind in "OSUTMm":
        yield path, value.tolist()
        return
    if dtype.kind == "c":
        value = numpy.stack([value.real, value.imag], axis=-1)
    if dtype.kind == "V" or (value.dtype.kind == "f" and value.itemsize not in (4, 8)):
        # As bfloat16 and its kin, which JAX has from ml_dtypes.
        finfo = sys.modules.get("ml_dtypes", numpy).finfo
        epsilon = finfo(value.dtype).eps if "float" in value.dtype.name else 0
        value = value.astype("f4" if value.itemsize < 4 else "f8")
    element = f"{value.dtype.kind.replace('b', 'u')}{value.itemsize}"
    yield (
        path,
        Array(dtype, value.shape, element, value.astype(element, copy=False).ravel(), epsilon),
    )
