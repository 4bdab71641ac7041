"""Users' names in figures."""

from ..runtime.errors import printable
from .axes import literal

LONGEST_NAME = 40
MOST_NAMES = 30  # that still fit along one axis
MOST_LINES = 10  # matplotlib has this many colours


def abridged(name: object, longest: int = LONGEST_NAME) -> str:
    """A long name loses its middle, since both ends tell names apart."""
    text, half = printable(name), longest // 2
    return f"{text[: half - 1]}…{text[-half:]}" if len(text) > longest else text


def short(name: object, longest: int = LONGEST_NAME) -> str:
    """For a tick or a legend. `labelled` makes its own text literal, so takes `abridged` names."""
    return literal(abridged(name, longest))
