"""The facts about an exception, by which the library judges it."""

import enum
import itertools
import os
import re
import traceback
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import FrameType
from typing import Any

from . import _operands

Allowed = type[BaseException] | tuple[type[BaseException], ...]
Facts = dict[str, object]

# Test frameworks go by name, since any may be missing.
_ABORTS = {"SkipTest", "Skipped", "XFailed", "Exit"}
_FRAMEWORKS = ("builtins", "_pytest.", "unittest.")
# Where `pytest.raises` and `assertRaises` keep what they have caught.
_HOLDERS = {"ExceptionInfo": "value", "_AssertRaisesContext": "exception"}
_FRAMES = 12
_MOST_DEPTH, _MOST_ERRORS, _MOST_ITEMS, _MOST_CHARACTERS = 10, 10, 1000, 8000


def is_abort(error: BaseException) -> bool:
    kinds = type(error).__mro__
    return any(it.__name__ in _ABORTS and it.__module__.startswith(_FRAMEWORKS) for it in kinds)


def _causes(error: BaseException) -> list[BaseException]:
    is_group = any(it.__name__ == "BaseExceptionGroup" for it in type(error).__mro__)
    members = list(getattr(error, "exceptions", ())) if is_group else []
    return members or ([] if error.__cause__ is None else [error.__cause__])


def _is_allowed(error: BaseException, allowed: Allowed, depth: int = _MOST_DEPTH) -> bool:
    causes = _causes(error) if depth else []
    return isinstance(error, allowed) or any(_is_allowed(it, allowed, depth - 1) for it in causes)


def _leaves(values: Iterable[object], depth: int = 2) -> Iterator[object]:
    """These values, and those inside them. A dict counts only if it is a collection of errors."""
    for value in itertools.islice(values, _MOST_ITEMS):
        if name := _HOLDERS.get(type(value).__name__):
            with suppress(AssertionError):
                yield getattr(value, name, None)
        elif not depth or not _operands.is_container(value):
            yield value
        elif not isinstance(value, dict):
            yield from _leaves(value, depth - 1)  # type: ignore[arg-type]
        elif all(it is None or isinstance(it, BaseException) for it in value.values()):
            yield from value.values()


def _spelling(value: object) -> str:
    if issubclass(type(value), enum.Enum):
        return str(getattr(value, "name", ""))
    return "\n".join(it for it in _leaves([value]) if type(it) is str)[-_MOST_CHARACTERS:]


def _message(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return str(error.code or 0)
    try:
        return str(error)[:_MOST_CHARACTERS]
    except Exception:
        return ""


def _frame(frame: FrameType, line: int | None) -> Facts:
    file, function = frame.f_code.co_filename, frame.f_code.co_name
    where = {"module": file, "file": file, "line": line, "offset": 0}
    return {"language": "python", "function": function, **where}


def _text(error: BaseException) -> str:
    """The first line says what it is."""
    shown = traceback.TracebackException.from_exception(error, limit=-_FRAMES)
    ours = (os.path.dirname(__file__) + os.sep, "/_pytest/", "/pluggy/", "/unittest/case.py")
    shown.stack[:] = [
        frame for frame in shown.stack if not any(it in frame.filename for it in ours)
    ]
    for frame in shown.stack:
        # Underlining a part of a line would parse it.
        with suppress(AttributeError):
            frame.colno = None
    # NumPy's messages begin on their second line.
    summary = re.sub(r": \n\s*", ": ", next(shown.format_exception_only()), count=1)
    return summary.partition("\n")[0][:300] + "\n" + "".join(shown.format())


def _facts(error: BaseException, around: tuple[int, ...], is_caught: bool = False) -> Facts:
    """`around` has the ids of the exceptions that have led to this one."""
    around = (*around, id(error))

    def each(values: Iterable[Any], is_caught: bool = is_caught) -> list[Facts]:
        errors = {id(it): it for it in values if issubclass(type(it), BaseException)}
        new = [it for key, it in errors.items() if key not in around and len(around) < _MOST_DEPTH]
        return [_facts(it, around, is_caught) for it in new[:_MOST_ERRORS]]

    walk = list(traceback.walk_tb(error.__traceback__))
    facts: Facts = {
        "classes": [f"{it.__module__}.{it.__qualname__}" for it in type(error).__mro__],
        "message": (message := _message(error)),
        "text": _text(error),
        "stack": [_frame(*it) for it in walk[: -_FRAMES - 1 : -1]],
        "causes": each(_causes(error)),
    }
    if is_caught or not (last := error.__traceback__):
        return facts
    while last.tb_next:
        last = last.tb_next
    frames = [frame for frame, _ in walk]
    operands, written = _operands.of_raise(frames, last.tb_lasti)
    variables = [it for frame in frames[-_FRAMES:] for it in frame.f_locals.values()]
    theirs = list(itertools.takewhile(_operands.is_framework, reversed(frames)))
    # As `pytest.raises` does with an exception that passes through it.
    given = [it for f in theirs if f.f_code.co_name == "__exit__" for it in f.f_locals.values()]
    constants = [it for frame in frames for it in frame.f_code.co_consts if type(it) is str]
    return facts | {
        "message": message if written is None else written,
        "held": each(_leaves([*operands, *given]), True),
        "values": [_spelling(it) for it in operands if it is not None and type(it) is not bool],
        "caught": each([error.__context__, *_leaves(variables)], True),
        "literals": [it for it in constants if it in message],
    }


def describe(error: BaseException, allowed: Allowed | None) -> Facts:
    """As the library takes it."""
    is_allowed = None if allowed is None else _is_allowed(error, allowed)
    return _facts(error, ()) | {"allowed": is_allowed}
