"""Figures. Each function draws on the matplotlib axis `ax`, or on a new one, and returns it."""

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

__all__ = [
    "boundaries",
    "classes",
    "loss_curves",
    "loss_surface",
    "outcomes",
    "predictions",
    "save_figures",
    "sigmoid_curve",
    "straight_line",
]
