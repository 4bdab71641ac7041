"""Warnings, and the wording of messages. Bad input raises ValueError."""

import sys
import warnings
from collections.abc import Iterable
from pathlib import Path


class DivergenceWarning(UserWarning):
    """Gradient descent blew up, or ended with a higher loss than it started with.

    Example:
        >>> import warnings
        >>> with warnings.catch_warnings(action="error", category=jl.DivergenceWarning):
        ...     jl.train([[1.0], [2.0], [3.0]], [0, 1, 0], epochs=3, learning_rate=100)
        Traceback (most recent call last):
        jaxlogreg.runtime.errors.DivergenceWarning: The loss ended at ...
    """


class ConvergenceWarning(UserWarning):
    """A fit stopped before it reached the optimum. Its `converged` is then False.

    Example:
        Make it an error, so that such a fit is never used:

        >>> import warnings
        >>> with warnings.catch_warnings(action="error", category=jl.ConvergenceWarning):
        ...     jl.fit([[1.0], [2.0], [3.0]], [0, 1, 0]).converged
        True
    """


class SeparationWarning(UserWarning):
    """Some rows can be predicted perfectly, so some coefficients have no finite best value.

    Example:
        >>> import warnings
        >>> with warnings.catch_warnings(action="ignore", category=jl.SeparationWarning):
        ...     jl.fit({"dose": [1.0, 2.0, 3.0, 4.0]}, [0, 0, 1, 1]).separated
        ['dose']
    """


def _quoted(item: object) -> str:
    """A NumPy scalar is shown as its Python value: 1, not np.int64(1)."""
    return repr(item.item() if hasattr(item, "item") else item)


def listed(items: Iterable[object], most: int = 8) -> str:
    """Quoted items for a message, cut short where there are many."""
    quoted = [_quoted(item) for item in items]
    text = ", ".join(quoted[:most])
    if len(quoted) > most:
        text += f" and {len(quoted) - most:,} more"
    return text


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
