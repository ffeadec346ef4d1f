"""Finds the values that a failed assertion has looked at. It never reads the source."""

import dis
import inspect
import sys
from collections.abc import Callable, Iterator, Sized
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from types import CodeType, FrameType
from typing import Any
from unittest.mock import patch

_FRAMEWORKS = ("_pytest.", "unittest.", "numpy.testing.", "torch.testing._comparison")
_NO_OPERANDS = {"self", "msg", "reason", "err_msg", "message"}
_LOADS = ("LOAD_FAST", "LOAD_DEREF", "LOAD_GLOBAL", "LOAD_NAME")
_BOUNDARIES = ("JUMP", "STORE_", "POP_", "DELETE_", "RAISE_", "RETURN_", "RESUME", "FOR_ITER")
_ASSERT_LOADS = ("LOAD_ASSERTION_ERROR", "LOAD_COMMON_CONSTANT")
_UNKNOWN = object()


@dataclass
class _Explanation:
    """What pytest has been asked to show of one `assert`."""

    shown: list[object] = field(default_factory=list)
    compared: tuple[object, ...] = ()
    has_several_parts: bool = False
    message: str = ""
    is_whole: bool = False

    def operands(self) -> list[object]:
        # Of `a and b` or `a or b`, the part that was evaluated last has decided.
        if self.has_several_parts and not (self.compared and self.shown[-1] is self.compared[-1]):
            return self.shown[-1:]
        if not self.compared:
            given = [it for it in self.shown[:-1] if is_container(it) or isinstance(it, Exception)]
            return [*given, *self.shown[-1:]]
        lengths = [it for it in self.compared if type(it) is int]
        counted = [it for it in self.shown if is_container(it) and _length(it) in lengths]
        return [*self.compared, *counted]


_explanations: dict[tuple[int, CodeType], _Explanation] = {}


def is_container(value: object) -> bool:
    return isinstance(value, list | tuple | set | frozenset | dict)


def _length(value: object) -> int | None:
    return len(value) if isinstance(value, Sized) else None


def _note(name: str, original: Callable[..., Any], *arguments: Any) -> Any:
    frame, result = sys._getframe(1), original(*arguments)
    key = (id(frame), frame.f_code)
    if key not in _explanations or _explanations[key].is_whole:
        _explanations[key] = _Explanation()
    explanation = _explanations[key]
    if name == "_saferepr":
        explanation.shown.append(arguments[0])
    elif name == "_call_reprcompare":
        explanation.compared, explanation.shown = tuple(arguments[3]), []
    elif name == "_format_assertmsg":
        explanation.message = result.replace("\n~", "\n")
    explanation.has_several_parts |= name == "_format_boolop"
    explanation.is_whole = name == "_format_explanation"
    return result


@contextmanager
def recording() -> Iterator[None]:
    """For one run. An `assert` that pytest has rewritten passes its values to these functions."""
    names = ("saferepr", "call_reprcompare", "format_assertmsg", "format_boolop")
    with ExitStack() as patches:
        patches.callback(_explanations.clear)
        if rewrite := sys.modules.get("_pytest.assertion.rewrite"):
            for name in (f"_{it}" for it in (*names, "format_explanation")):
                noting = partial(_note, name, getattr(rewrite, name))
                patches.enter_context(patch.object(rewrite, name, noting))
        yield


def is_framework(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(_FRAMEWORKS)


def of_raise(frames: list[FrameType], offset: int) -> tuple[list[object], str | None]:
    """The operands of the assertion that was raised at this offset in the last of these frames.

    Also gives its message, where the exception's own has more than the test has written.
    """
    if explanation := _explanations.get((id(frames[-1]), frames[-1].f_code)):
        return explanation.operands(), explanation.message
    if not is_framework(frames[-1]):
        return _of_plain_assert(frames[-1], offset), None
    while len(frames) > 1 and not all(map(is_framework, frames)):
        frames = frames[1:]
    names, _, _, values = inspect.getargvalues(frames[0])
    return [values.get(name) for name in names if name not in _NO_OPERANDS], None


def _of_plain_assert(frame: FrameType, offset: int) -> list[object]:
    """Follows the loads in the last part of the condition, without running any of its code."""
    parts: list[list[dis.Instruction]] = [[]]
    for step in dis.get_instructions(frame.f_code):
        if step.offset >= offset:
            break
        if any(it in step.opname for it in _BOUNDARIES):
            parts.append([])
        else:
            parts[-1].append(step)
    # After the jump on its condition, `assert` loads the class in a way of its own.
    if len(parts) < 2 or not any(it.opname in _ASSERT_LOADS for it in parts[-1]):
        return []
    variables, values = {**frame.f_globals, **frame.f_locals}, list[Any]()
    for step in parts[-2]:
        if step.opname.startswith(_LOADS):
            names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
            values += [variables.get(name) for name in names]
        elif step.opname in ("LOAD_CONST", "LOAD_SMALL_INT"):
            values.append(step.argval)
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and values:
            values.append(inspect.getattr_static(values.pop(), step.argval, _UNKNOWN))
        elif (step.opname == "BINARY_SUBSCR" or step.argrepr == "[]") and len(values) > 1:
            values[-2:] = [_item(*values[-2:])]
    return values


def _item(container: Any, key: Any) -> object:
    try:
        return container[key] if type(container) in (list, tuple, dict) else _UNKNOWN
    except (LookupError, TypeError):
        return _UNKNOWN
