"""cufaultinj from Python, through ctypes. Copy this file into your own tests."""

import ctypes
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_library = ctypes.CDLL(os.environ.get("CUDA_INJECTION64_PATH", "libcufaultinj.so"))
_library.cufaultinj_call.argtypes = [ctypes.c_char_p]
_library.cufaultinj_call.restype = ctypes.c_void_p
_library.cufaultinj_free.argtypes = [ctypes.c_void_p]
_library.cufaultinj_free.restype = None


class InjectorError(Exception):
    """The library refused a request."""


def request(op: str, **fields: object) -> Any:
    """Sends one request to the library and returns its answer."""
    text = _library.cufaultinj_call(json.dumps({"op": op, **fields}).encode())
    reply = json.loads(ctypes.string_at(text))
    _library.cufaultinj_free(text)
    if "error" in reply:
        raise InjectorError(reply["error"]["message"])
    return reply["ok"]


@contextmanager
def rule(**keys: object) -> Iterator[str]:
    """Keeps a rule in force for a block, and fails if it should have fired and did not."""
    name = request("setRule", rule=json.dumps(keys))["name"]
    try:
        yield name
    finally:
        request("removeRule", name=name)
    count = request("count", name=name)
    if count["mustFire"] and not count["injected"]:
        raise AssertionError(f"rule never fired: {count}")
