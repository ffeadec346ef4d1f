"""`sweep(isolated=True)`: how a child comes by the body."""

import io
import json
import multiprocessing
import os
import pickle
import runpy
import sys
import traceback
import zlib
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from functools import partial
from typing import Any

from . import _running
from ._child import Family, can_fork, has_started_cuda, serve
from ._children import Children
from ._forks import Resources
from ._loop import Loop
from ._running import Awaited

_HINT = "It runs the script or the test again, which must come to the same sweep."
_REFUSAL = (
    "this sweep cannot be isolated: CUDA has started, so the process cannot be forked; there is "
    "no script to run again; and {}. Move the body, its setup and its gauges into a module, or "
    "sweep before CUDA starts"
)


class Served(BaseException):
    """Ends the child's script or test, so that the rest of it runs only in the parent."""


def sweep(
    make_loop: Callable[[], Loop],
    settings: Mapping[str, object],
    caller: str,
    plan: Callable[[Mapping[str, object], Callable[[], None]], Any],
) -> Any:
    """Gives the summary."""
    running = _running.current
    if running.awaited:
        return _answer(make_loop, caller, running.awaited, len(running.sweeps))
    again = running.again or _script()
    with closing(Children(_HINT)) as children:
        errand: object = True
        resources = Resources(from_now=False)
        if can_fork(resources) if again else not has_started_cuda():
            children.fork_with(partial(_run_forked, make_loop), resources)
        elif again:
            errand = again(children, (running.sweeps, caller))
        else:
            children.spawn_with(partial(_run_pickled, _pickled(make_loop)), sys.path, os.environ)
        return plan({**settings, **children.settings(errand)}, children.supervise)


def _answer(make_loop: Callable[[], Loop], caller: str, awaited: Awaited, number: int) -> Any:
    """In a child that runs it all again: an earlier sweep gives what it gave the parent."""
    sweeps, awaited_caller = awaited
    if number < len(sweeps):
        if summary := sweeps[number - 1]:
            return json.loads(zlib.decompress(summary))
        raise RuntimeError(f"the sweep in {caller} was refused or interrupted")
    if number == len(sweeps):
        if caller != awaited_caller:
            raise RuntimeError(f"came to the sweep in {caller}, not to that in {awaited_caller}")
        serve(make_loop())
    raise Served


def _run_forked(make_loop: Callable[[], Loop], family: Family) -> None:
    family.branch(always=True)
    for _ in family.errands():
        serve(make_loop())


class _Pickler(pickle.Pickler):
    def persistent_id(self, part: Any) -> None:
        if getattr(part, "__module__", None) == "__main__":
            raise pickle.PicklingError(f"no other process can import {part!r:.80}")


def _pickled(make_loop: Callable[[], Loop]) -> bytes:
    try:
        _Pickler(packed := io.BytesIO()).dump(make_loop)
    except Exception as error:
        raise RuntimeError(_REFUSAL.format(f"it cannot be pickled ({error})")) from None
    return packed.getvalue()


def _run_pickled(packed: bytes, family: Family) -> None:
    family.branch()
    for _ in family.errands():
        serve(pickle.loads(packed)())


def _script() -> _running.Starter | None:
    main = sys.modules["__main__"]
    file, spec = getattr(main, "__file__", ""), getattr(main, "__spec__", None)
    callers = {frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None)}
    is_part = "_pytest.main" in callers or multiprocessing.parent_process()
    if is_part or hasattr(sys, "ps1") or not os.path.isfile(file):
        return None
    run: Callable[[], object] = partial(runpy.run_path, file, run_name="__main__")
    if spec and spec.name != "__main__":
        run = partial(runpy.run_module, spec.name, run_name="__main__", alter_sys=True)

    def start(children: Children, awaited: Awaited) -> object:
        children.spawn_with(partial(_run_script, run, sys.argv, awaited), sys.path, os.environ)
        return True

    return start


def _run_script(
    run: Callable[[], object], argv: list[str], awaited: Awaited, family: Family
) -> None:
    family.branch()
    sys.argv, _running.current.awaited = argv, awaited
    for _ in family.errands():
        with suppress(Served):
            run()
            return
