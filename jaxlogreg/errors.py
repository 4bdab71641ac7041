"""The warnings that jaxlogreg gives. Bad input raises ValueError."""

import sys
import warnings
from pathlib import Path


class DivergenceWarning(UserWarning):
    """Gradient descent blew up, or ended with a higher loss than it started with."""


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the user's own line, however deep in the package the cause lies."""
    package = str(Path(__file__).parent)
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
