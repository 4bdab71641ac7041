"""What the command line says beside its results."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ..runtime.errors import printable

_record: ContextVar[list[str]] = ContextVar("record")


def note(text: object) -> None:
    _record.get([]).append(str(text))
    print(printable(text), file=sys.stderr)


@contextmanager
def recorded_notes() -> Iterator[list[str]]:
    """A list that gains each note and warning, since a report's reader never sees the terminal."""
    token = _record.set([])
    try:
        yield _record.get()
    finally:
        _record.reset(token)
