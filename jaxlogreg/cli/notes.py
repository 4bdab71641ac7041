"""What the command line says beside its results."""

import sys

from ..runtime.errors import printable


def note(text: object) -> None:
    print(printable(text), file=sys.stderr)
