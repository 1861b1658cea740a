"""Let a training step finish, and be saved, before Ctrl-C or a scheduler ends the process."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
ECHO_SECONDS = 1.0  # a launcher passes on a signal that the whole group has just received


@contextmanager
def brief_interrupt() -> Iterator[None]:
    """Have a notebook show one line for an interrupt, in place of its traceback."""
    try:
        yield
    except KeyboardInterrupt as interrupt:
        vars(interrupt)["_render_traceback_"] = lambda: ["Interrupted."]  # IPython's hook
        raise


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collect signals to stop in a list, and deliver the first on leaving.

    A second Ctrl-C interrupts at once. A signal that was ignored, as under ``nohup``, stays so.
    """
    received, times = list[int](), list[float]()

    def note(number: int, frame: object) -> None:
        received.append(number)
        times.append(time.monotonic())
        if number == signal.SIGINT and times[-1] - times[0] > ECHO_SECONDS:
            raise KeyboardInterrupt

    main = threading.current_thread() is threading.main_thread()  # only it may handle signals
    handled = [s for s in STOPS if main and signal.getsignal(s) not in (signal.SIG_IGN, None)]
    before = {number: signal.signal(number, note) for number in handled}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if received:
        signal.raise_signal(received[0])
