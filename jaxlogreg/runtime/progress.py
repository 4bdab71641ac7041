"""A progress bar that costs nothing until a job has run for a second."""

import sys
import time
from typing import Any, Self

from .forks import is_forked

QUIET_SECONDS = 1.0


def _watched() -> bool:
    """A notebook's stream is no terminal, but it redraws a line like one."""
    if is_forked():  # workers would draw over each other, and tqdm's lock may have been held at the fork
        return False
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class Progress:
    """Draws on standard error, and only in a terminal or a notebook."""

    def __init__(self, label: str, unit: str, total: int | None = None) -> None:
        self._options: dict[str, Any] = {"desc": label, "unit": f" {unit}", "total": total, "leave": False}
        self._start = time.monotonic()
        self._done = 0
        self._bar: Any = None

    def advance(self, count: int = 1) -> None:
        self._done += count
        if self._bar is not None:
            self._bar.update(count)
        elif time.monotonic() - self._start >= QUIET_SECONDS and _watched():
            from tqdm import tqdm

            self._bar = tqdm(initial=self._done, **self._options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
