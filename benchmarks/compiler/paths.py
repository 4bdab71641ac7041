"""Every path, in the order of the table."""

from .beside_sweeps import BESIDE_SWEEPS
from .sweeps import SWEEPS
from .textbook import TEXTBOOK

PATHS = [*SWEEPS, *BESIDE_SWEEPS, *TEXTBOOK]
