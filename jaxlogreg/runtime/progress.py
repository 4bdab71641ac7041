"""A progress bar that costs nothing until a job has run for a second.

tqdm's own `delay=` would do the waiting, but importing tqdm takes about 25 ms, several times as long as a small fit.
"""

import sys
import time
from typing import TYPE_CHECKING, Self

from .forks import is_forked

if TYPE_CHECKING:
    from tqdm import tqdm

QUIET_SECONDS = 1.0  # a bar for a shorter job would only flicker


def _watched() -> bool:
    """A notebook's stream is no terminal, but it redraws a line like one."""
    if is_forked():  # workers would draw over each other, and tqdm's lock may have been held at the fork
        return False
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class Progress:
    """Draws on standard error, and only in a terminal or a notebook."""

    def __init__(self, label: str, unit: str, total: int | None = None) -> None:
        self._label, self._unit, self._total = label, unit, total
        self._start = time.monotonic()
        self._done = 0
        self._bar: tqdm | None = None

    def advance(self, count: int = 1) -> None:
        self._done += count
        if self._bar is not None:
            self._bar.update(count)
        elif time.monotonic() - self._start >= QUIET_SECONDS and _watched():
            from tqdm import tqdm

            self._bar = tqdm(
                desc=self._label, unit=f" {self._unit}", total=self._total, initial=self._done, leave=False
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
