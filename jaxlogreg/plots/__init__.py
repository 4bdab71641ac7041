"""Figures. Each function draws on the matplotlib axis `ax`, or on a new one, and returns it.

Example:
    >>> ax = jl.plots.sigmoid_curve()
    >>> ax.figure.savefig("sigmoid.png")
"""

from .axes import save_figures
from .descent import (
    boundaries,
    classes,
    loss_curves,
    loss_surface,
    outcomes,
    predictions,
    sigmoid_curve,
    straight_line,
)
from .diagnostics import decision_boundary, penalty_path, validation_curve
from .effects import effect
from .forest import odds_ratios
from .influential import influence
from .scores import calibration, roc

__all__ = [
    "boundaries",
    "calibration",
    "classes",
    "decision_boundary",
    "effect",
    "influence",
    "loss_curves",
    "loss_surface",
    "odds_ratios",
    "outcomes",
    "penalty_path",
    "predictions",
    "roc",
    "save_figures",
    "sigmoid_curve",
    "straight_line",
    "validation_curve",
]
