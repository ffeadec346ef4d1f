"""Allocates under frames of many kinds, and prints for each call what Python says that they are."""

import asyncio
import ctypes
import json
import os
import sys
import threading

from driver import context, cuda

STANDARD = os.path.dirname(os.__file__)


def own_frames():
    frames, frame = [], sys._getframe(1)
    while frame:
        code = frame.f_code
        file = "".join("\ufffd" if "\ud800" <= c <= "\udfff" else c for c in code.co_filename)
        entry = [file, getattr(code, "co_qualname", code.co_name), frame.f_lineno]
        if not file.startswith(STANDARD) and entry not in frames:
            frames.append(entry)
        frame = frame.f_back
    print(json.dumps(frames[:12]), flush=True)


def call(*_):
    return own_frames() or cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), 16)


def generator():
    try:
        yield call()
    except KeyError:
        yield call()


def delegating():
    yield from generator()


async def coroutine():
    await asyncio.sleep(0)
    return call()


class Layer:
    def __init__(self):
        call()

    def __getitem__(self, _):
        return [call() for _ in "a"]

    def __del__(self):
        call()

    @property
    def größe(self):
        return (lambda: call())()


def recurse(depth):
    return recurse(depth - 1) if depth else call()


class Name(str):
    pass


def in_thread():
    cuda.cuCtxSetCurrent(context)
    call()


# Often enough for the interpreter to specialise each line.
for _ in range(40):
    running = delegating()
    next(running)
    running.throw(KeyError())
    assert Layer()[0] and Layer().größe

asyncio.run(coroutine())
recurse(200)
ctypes.CFUNCTYPE(None)(call)()
thread = threading.Thread(target=in_thread)
thread.start()
thread.join()

for name in ["é.py", "模型.py", "🔥.py", os.fsdecode(b"\xff.py"), Name("sub.py"), Name("süb.py")]:
    exec(compile("call()", "x", "exec").replace(co_filename=name))

# Lines far ahead of and behind the one before.
exec(
    "x = call("
    + "\n" * 5000
    + "call(),"
    + "\n" * 200
    + "[0] * 2)\n"
    + "x = x + 1\n" * 300
    + "call()"
)

# Each code object is freed, and the next takes its address.
for number in range(30):
    exec(compile("x = 1\n" + "\n" * (number // 2) + "call()", f"<cell {number % 2}>", "exec"))


def tracer(*_):
    return tracer


sys.settrace(tracer)
recurse(2)
