"""Interrupts a run that is past its time limit, which ends most loops and waits in Python."""

import signal
import threading

# SIGALRM is left to the program, and to pytest-timeout.
_SIGNAL = signal.SIGRTMIN + 7
# The body may catch the interruption.
_AGAIN_SECONDS = 1.0


class Overdue(BaseException):
    """A run of a sweep is past its time limit."""


class Alarm:
    """Around one run. Python can interrupt only its main thread."""

    def __init__(self, seconds: float | None) -> None:
        self.has_rung = False
        self._seconds = seconds
        self._is_set = seconds is not None and threading.current_thread() is threading.main_thread()
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="cufaultinj-alarm", daemon=True)

    def __enter__(self) -> None:
        if self._is_set:
            self._handler_before = signal.signal(_SIGNAL, self._ring)
            self._thread.start()

    def __exit__(self, *_: object) -> None:
        was_set, self._is_set = self._is_set, False
        if was_set:
            self._over.set()
            self._thread.join()
            signal.signal(_SIGNAL, self._handler_before or signal.SIG_DFL)

    def _watch(self) -> None:
        while not self._over.wait(_AGAIN_SECONDS if self.has_rung else self._seconds):
            self.has_rung = True
            signal.pthread_kill(threading.main_thread().ident or 0, _SIGNAL)

    def _ring(self, *_: object) -> None:
        if self._is_set:
            raise Overdue
