"""How far a run has come: a bar in a terminal or a notebook, and plain lines anywhere else."""

import sys
import time
from contextlib import suppress

from mtclib.runs.run_folder import Run
from mtclib.text import bar

LINE_SECONDS = 30


class Progress:
    """Shows the step, the loss, the latest validation score and the time left, if ``shown``."""

    def __init__(self, run: Run, shown: bool) -> None:
        look = {"leave": True, "delay": 0, "mininterval": 1} if shown else {"disable": True}
        self.bar = bar(total=run.steps, initial=run.step, unit="step", **look)
        self.run, self.shown, self.first = run, shown, run.step
        self.began = self.printed = time.monotonic()

    def update(self, loss: float) -> None:
        """Count one step. A line follows every half minute, each validation and the last step."""
        run, now = self.run, time.monotonic()
        latest = run.validation[-1] if run.validation else {}
        figures = f"loss {loss:.5g}" + (f", score {latest['score']:.3f}" if latest else "")
        self.bar.set_postfix_str(figures, refresh=False)
        self.bar.update()
        due = now - self.printed > LINE_SECONDS or run.step in (latest.get("step"), run.steps)
        if self.bar.disable and due:
            pace = (now - self.began) / (run.step - self.first)
            left = self.bar.format_interval(pace * (run.steps - run.step))
            self.say(f"step {run.step} of {run.steps}, {figures}, {left} left")
            self.printed = now

    def say(self, line: str) -> None:
        """Print a line. Training outlives a terminal or a pipe that has gone."""
        if self.shown:
            with suppress(OSError):
                self.bar.write(line, file=sys.stderr)

    def close(self) -> None:
        """Leave the bar as it stands."""
        self.bar.close()
