"""What kind of thing a body has raised. Test frameworks go by name, since any may be missing."""

import os
import traceback
from collections.abc import Collection

Allowed = type[BaseException] | tuple[type[BaseException], ...]

_ASSERTIONS = {"AssertionError", "Failed"}
_ABORTS = {"SkipTest", "Skipped", "XFailed", "Exit"}
_FRAMEWORKS = ("builtins", "_pytest.", "unittest.")
_FRAMES = 12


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


def is_assertion(error: BaseException) -> bool:
    """An assertion on another thread or in a task may come as a cause."""
    return any(_is_any(cause, _ASSERTIONS) for cause in _with_causes(error))


def is_abort(error: BaseException) -> bool:
    return _is_any(error, _ABORTS)


def describe(error: BaseException, allowed: Allowed | None) -> dict[str, object]:
    """As the library takes it: the first line says what it is."""
    shown = traceback.TracebackException.from_exception(error, limit=-_FRAMES)
    ours = os.path.dirname(__file__) + os.sep
    shown.stack[:] = [frame for frame in shown.stack if not frame.filename.startswith(ours)]
    causes = _with_causes(error)
    return {
        "text": next(shown.format_exception_only()).partition("\n")[0][:300]
        + "\n"
        + "".join(shown.format()),
        "assertion": is_assertion(error),
        "forbidden": allowed is not None and not any(isinstance(it, allowed) for it in causes),
    }
