"""Warnings, and the wording of messages. Bad input raises ValueError."""

import sys
import warnings
from collections.abc import Iterable
from pathlib import Path


class DivergenceWarning(UserWarning):
    """Gradient descent blew up, or ended with a higher loss than it started with."""


class ConvergenceWarning(UserWarning):
    """A fit stopped before it reached the optimum."""


class SeparationWarning(UserWarning):
    """Some rows can be predicted perfectly, so some coefficients have no finite best value."""


def listed(items: Iterable[object], most: int = 8) -> str:
    """Quoted items for a message, cut short where there are many."""
    shown = [repr(getattr(item, "item", lambda item=item: item)()) for item in items]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def printable(text: object) -> str:
    """With control characters spelled out, so that a name cannot move a terminal's cursor."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in str(text))


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the user's own line, however deep in the package the cause lies."""
    package = str(Path(__file__).parents[1])
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
