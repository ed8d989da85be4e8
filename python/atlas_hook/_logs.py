"""Hands the native side's log lines to `logging`. Native threads never call Python, which may be exiting."""

import os
import time

from atlas_hook import _native

_PERIOD_SECONDS = 0.5

is_watching = False


def drain() -> None:
    while line := _native.take_log():
        import logging

        level, message = line
        logging.getLogger("atlas_hook").log(level, "%s", message)


def watch() -> None:
    """Passes on the waiting lines, and starts the one thread that passes on later lines."""
    global is_watching
    if not is_watching:
        import contextlib
        import threading

        is_watching = True
        # No thread can start during the interpreter's exit.
        with contextlib.suppress(RuntimeError):
            threading.Thread(target=_drain_for_ever, name="atlas-hook-logs", daemon=True).start()
    drain()


def _drain_for_ever() -> None:
    while True:
        time.sleep(_PERIOD_SECONDS)
        drain()


def _forget_thread() -> None:
    global is_watching
    is_watching = False


os.register_at_fork(after_in_child=_forget_thread)
