"""The ``mtclib`` command. Torch is imported only once a command runs."""

import atexit
import gc
import io
import sys
import warnings
from collections.abc import Sequence

from mtclib.cli.grammar import parser

LESS_MEMORY = "ask for less at once. If a GPU is too small, pass --device cpu."


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a Windows console may lack a letter
            stream.reconfigure(errors="backslashreplace")
    args = parser().parse_args(argv)
    atexit.register(gc.freeze)  # or Python ends by searching all of torch's objects for cycles
    from mtclib.runs.devices import memory_errors

    try:
        with warnings.catch_warnings(), memory_errors(LESS_MEMORY):
            warnings.showwarning = lambda message, *_, **__: _say(f"Warning: {message}")
            args.run(args)
    except (ValueError, OSError, FloatingPointError, MemoryError) as error:
        _say(str(error))
        return 1
    except KeyboardInterrupt:
        _say("Interrupted.")
        return 130
    return 0


def _say(message: str) -> None:
    print(f"mtclib: {message}", file=sys.stderr)
