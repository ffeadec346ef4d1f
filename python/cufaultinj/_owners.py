"""The tests and fixtures that are running under pytest, each of which answers for its rules.

An owner gets a scope in the library only once it sets something, so that a session which has no
use for the library never loads it.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Owner:
    def __init__(self) -> None:
        self.scope: int | None = None
        self.rules: list[int] = []
        """The ids of the rules that it has set."""

    @contextmanager
    def running(self) -> Iterator[None]:
        """What any thread sets meanwhile belongs to this owner."""
        _running.append(self)
        try:
            yield
        finally:
            _running.remove(self)

    def close(self) -> str | None:
        """Removes its rules, and says why it fails, if it does."""
        if self.scope is None:
            return None
        from ._rules import close_scope

        # A session's fixture may have been set up after a module's, and outlives that.
        later = _open[_open.index(self) + 1 :]
        _open.remove(self)
        scope, self.scope = self.scope, None
        return close_scope(scope, keep=[rule for owner in later for rule in owner.rules])


_running: list[Owner] = []
_open: list[Owner] = []
_opening = threading.Lock()


def current() -> Owner | None:
    """The innermost owner that is running, with its scope open. None outside pytest."""
    from ._native import request

    with _opening:
        for owner in _running[-1:]:
            if owner.scope is None:
                owner.scope = request("openPart")
                _open.append(owner)
            return owner
    return None
