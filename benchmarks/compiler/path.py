"""One piece of work that can run on a device."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax


class Program(NamedTuple):
    lowered: jax.stages.Lowered
    calls: int = 1


class Path(NamedTuple):
    name: str
    lower: Callable[[], list[Program]]
    data_bytes: float  # on one card: `x`, or else the path's largest argument
    most_passes: float = math.inf  # bytes moved over `data_bytes`: close enough that one more copy of the data fails
    most_launches: float = math.inf
    is_quick: bool = False
