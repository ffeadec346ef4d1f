"""What kind of thing a body has raised. Test frameworks go by name, since any may be missing."""

import os
import re
import traceback
from collections.abc import Collection
from contextlib import suppress
from typing import Any

Allowed = type[BaseException] | tuple[type[BaseException], ...]

_ASSERTIONS = {"AssertionError", "Failed"}
_ABORTS = {"SkipTest", "Skipped", "XFailed", "Exit"}
_FRAMEWORKS = ("builtins", "_pytest.", "unittest.")
_COMPARISONS = ("numpy.testing.", "torch.testing._comparison")
_FRAMES = 12
_ABSENT = re.compile(r"assert (?:not (\w+)|(\w+) is None)(?:,.*)?")
_END_OF_TRACEBACK = re.compile(r"^Traceback \(most recent call last\):\n(?: .*\n)+(.*)", re.M)


def _is_any(error: BaseException, names: Collection[str]) -> bool:
    kinds = type(error).__mro__
    return any(it.__name__ in names and it.__module__.startswith(_FRAMEWORKS) for it in kinds)


def _with_causes(error: BaseException) -> list[BaseException]:
    found = [error]
    for it in found:
        members = it.exceptions if _is_any(it, {"BaseExceptionGroup"}) else ()  # type: ignore[attr-defined]
        for cause in (it.__cause__, *members):
            if cause is not None and not any(cause is known for known in found):
                found.append(cause)
    return found


def _is_other_error(error: object) -> bool:
    """Whether it is an exception with no failed assertion behind it."""
    causes = _with_causes(error) if isinstance(error, BaseException) else []
    return bool(causes) and not any(_is_any(it, _ASSERTIONS) for it in causes)


def is_assertion(error: BaseException) -> bool:
    """An assertion on another thread or in a task may come as a cause."""
    return any(_is_any(it, _ASSERTIONS) and not _only_wraps(it) for it in _with_causes(error))


def _only_wraps(assertion: BaseException) -> bool:
    """Whether it says no more than that another exception came, and not the expected one."""
    frames = [frame for frame, _ in traceback.walk_tb(assertion.__traceback__)]
    theirs = [it for it in frames if it.f_globals.get("__name__", "").startswith(_FRAMEWORKS)]
    by_framework = bool(frames) and frames[-1] in theirs
    others = [assertion.__context__, *(_caught(it) for f in frames for it in f.f_locals.values())]
    others = [it for it in others if _is_other_error(it)]
    # As `pytest.raises` and `pytest.warns` do while it passes through them.
    exits = [it for it in frames[-2:] if by_framework and it.f_code.co_name == "__exit__"]
    if any(local is other for it in exits for local in it.f_locals.values() for other in others):
        return True
    # The message beside a check may quote the error, and still be about something else.
    text = f"\n{_text(assertion)}"
    checked = text.partition(" : ")[0] if by_framework else text.partition("\nassert ")[2]
    starts = (_text(it).partition("\n")[0][:20] for it in others)
    if any(len(start) > 8 and start in checked for start in starts):
        return True
    line = "".join(it.line or "" for it in traceback.extract_tb(assertion.__traceback__, -1))
    absent = _ABSENT.fullmatch(line)
    if absent and _is_other_error(frames[-1].f_locals.get(absent[1] or absent[2])):
        return True
    # Arrays differ, whatever log the test has put into the message.
    if frames and frames[-1].f_globals.get("__name__", "").startswith(_COMPARISONS):
        return False
    is_bare = not by_framework and not line.startswith("assert ")
    return _quotes_error(text if is_bare else checked)


def _quotes_error(text: str) -> bool:
    """As CuPy's decorators do, which catch the error and later fail with its traceback."""
    errors = _END_OF_TRACEBACK.findall(text)
    return bool(errors) and errors[-1].partition(":")[0] not in _ASSERTIONS


def _text(error: object) -> str:
    try:
        return str(error)
    except Exception:
        return ""


def _caught(local: Any) -> BaseException | None:
    """What `pytest.raises` or `assertRaises` has put there."""
    name = {"ExceptionInfo": "value", "_AssertRaisesContext": "exception"}.get(type(local).__name__)
    with suppress(AssertionError):
        return getattr(local, name, None) if name else None
    return None


def is_abort(error: BaseException) -> bool:
    return _is_any(error, _ABORTS)


def describe(error: BaseException, allowed: Allowed | None) -> dict[str, object]:
    """As the library takes it: the first line says what it is."""
    shown = traceback.TracebackException.from_exception(error, limit=-_FRAMES)
    ours = (os.path.dirname(__file__) + os.sep, "/_pytest/", "/pluggy/", "/unittest/case.py")
    shown.stack[:] = [
        frame for frame in shown.stack if not any(it in frame.filename for it in ours)
    ]
    causes = _with_causes(error)
    # NumPy's messages begin on their second line.
    summary = re.sub(r": \n\s*", ": ", next(shown.format_exception_only()), count=1)
    return {
        "text": summary.partition("\n")[0][:300] + "\n" + "".join(shown.format()),
        "assertion": is_assertion(error),
        "forbidden": allowed is not None and not any(isinstance(it, allowed) for it in causes),
    }
