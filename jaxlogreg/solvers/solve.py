"""Minimising an objective to the accuracy that its kind is promised, by the route that suits its shape."""

import numpy as np

from ..runtime.arrays import Flat, any_true
from . import row_space
from .minimise import Solution, minimise
from .objective import Objective
from .schedule import Schedule
from .square_root import minimise_surely
from .stopping import FLOAT32_TOLERANCE, FLOAT64_TOLERANCE, UNPENALISED_TOLERANCE


def accuracy(objective: Objective) -> tuple[float, bool]:
    """The tolerance to aim for, and whether sweeps may use float32."""
    if any_true(objective.unpenalised_columns[:, 1:]) or not any_true(objective.free[:, 1:]):
        return UNPENALISED_TOLERANCE, False
    float32 = objective.rows.dtype == np.float32
    return FLOAT32_TOLERANCE if float32 else FLOAT64_TOLERANCE, float32


def solve(objective: Objective, start: Flat, cold: bool, schedule: Schedule | None = None) -> Solution:
    start = objective.penalty.nearest_allowed(start)
    tolerance, float32 = accuracy(objective)
    if not objective.penalty.is_smooth:
        from . import working_sets

        if working_sets.suits(objective):
            return working_sets.minimise_in_working_sets(objective, start, tolerance)
    elif row_space.suits(objective):
        # Well-scaled columns need few sweeps: where the detour costs more than those, try them first.
        if (sweeps := objective.rows.count // row_space.ROWS_FOR_A_SWEEP) > row_space.EASY_SWEEPS:
            attempt = minimise(objective, start, tolerance, float32=float32, most_sweeps=sweeps)
            if attempt.converged.all():
                return attempt
        start = row_space.minimise_in_row_space(objective, start, tolerance)
    return minimise_surely(objective, start, tolerance, cold=cold, schedule=schedule, float32=float32)
