"""Ctrl-C, SIGTERM and a hang-up as one KeyboardInterrupt, so that all that was started is cleaned up.

For bfr's own programs alone: a notebook's signals are its user's.
"""

import os
import signal
import sys
import time
from threading import Thread
from typing import Any

STOPPING = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]
WATCH_EVERY = 0.5  # seconds


class Signals:
    def __init__(self) -> None:
        self.received: signal.Signals | None = None
        self._listening = False

    def listen(self, parent: int | None) -> None:
        """The end of the process `parent` counts as SIGTERM."""
        self._listening = True
        for number in STOPPING:
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, self._interrupt)
        sys.unraisablehook = self._report_unraisable
        Thread(target=self._watch, args=(parent,), daemon=True).start()

    def ignore(self) -> None:
        """For the moment between the end of the work and the end of the process."""
        self._listening = False
        for number in STOPPING:
            signal.signal(number, signal.SIG_IGN)

    def _interrupt(self, number: int, _frame: object) -> None:
        self.received = self.received or signal.Signals(number)
        if self._listening and not _is_cleaning_up():
            raise KeyboardInterrupt

    def _watch(self, parent: int | None) -> None:
        """Repeats the signal, since an interrupt is lost if it falls in a finaliser or a library swallows it."""
        while self._listening:
            if self.received or parent not in (None, os.getppid()):
                _signal_self(self.received or signal.SIGTERM)
            time.sleep(WATCH_EVERY)

    def _report_unraisable(self, unraisable: Any) -> None:
        if not self.received:
            sys.__unraisablehook__(unraisable)


def _signal_self(number: signal.Signals) -> None:
    if sys.platform == "win32":  # where `kill` ends the process at once
        signal.raise_signal(number)
    else:  # where only a signal to the whole process wakes the main thread
        os.kill(os.getpid(), number)


def _is_cleaning_up() -> bool:
    error = sys.exception()
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None
