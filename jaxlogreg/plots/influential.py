"""The influence plot: which rows move the fit most."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..data.frames import ByRow, Data
from ..model.model import Model
from .axes import BLUE, MOST_POINTS, ORANGE, labelled
from .labels import short

MARKERS = "osD^v"  # one for each row that is named
CELLS = 150  # along each axis; of many rows, one in each cell shows all that the rest would
SMALLEST_AREA, LARGEST_AREA = 5, 130  # in square points
LONGEST_ROW_NAME = 16


def influence(
    model: Model,
    x: Data,
    y: "Data | ByRow" = None,
    ax: Axes | None = None,
    *,
    weights: ByRow = None,
    trials: ByRow = None,
    offset: ByRow = None,
) -> Axes:
    """`model.diagnostics` drawn: each row's residual against its leverage, with an area that shows Cook's distance.

    The five most influential rows are named, by a pandas frame's index or else by their position from 0.

    Args:
        model: an unpenalised fit.
        x, y, weights, trials, offset: its training rows, as for `diagnostics`.
        ax: the axis to draw on; by default a new one.

    Example:
        >>> x, y = jl.read_xy("data/generated_boundary.csv")
        >>> jl.plots.influence(jl.fit(x, y), x, y).get_xlabel()
        'leverage'
    """
    check_has_leverage(model)
    return influence_of(model.diagnostics(x, y, weights=weights, trials=trials, offset=offset), ax)


def check_has_leverage(model: Model) -> None:
    if model.is_shrunk:
        raise ValueError("A penalised or bounded fit has no leverage. To draw influence, fit it without.")


def influence_of(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """From the result of `diagnostics`."""
    table = table[np.isfinite(table["leverage"] + table["deviance"])]
    if table.empty:
        raise ValueError("Leverage needs exactly the fit's rows and weights, and a fit with no class weights.")
    leverage, residual, distance = table[["leverage", "deviance", "cooks_distance"]].to_numpy().T
    ranked = np.nan_to_num(distance, nan=np.inf)  # a row that is fitted exactly has no distance, and decides the most
    largest = distance[np.isfinite(distance)].max(initial=0) or 1.0
    areas = SMALLEST_AREA + (LARGEST_AREA - SMALLEST_AREA) * np.minimum(ranked / largest, 1)
    order = np.argsort(-ranked)
    named, others = order[: len(MARKERS)], order[len(MARKERS) :]
    if len(others) > MOST_POINTS:
        others = others[_first_in_each_cell(leverage[others], residual[others])]

    ax = labelled(ax, "leverage", "deviance residual", "Influence (area: Cook's distance)")
    ax.axhline(0, color="grey", linewidth=0.8, zorder=0)
    ax.scatter(leverage[others], residual[others], areas[others], BLUE, alpha=0.4, linewidths=0, rasterized=True)
    for row, marker in zip(named, MARKERS):
        size = "exact fit" if np.isnan(distance[row]) else f"{distance[row]:.2g}"
        label = f"{short(table.index[row], LONGEST_ROW_NAME)}: {size}"
        ax.scatter(leverage[row], residual[row], areas[row], "none", marker=marker, edgecolors=ORANGE, label=label)
    legend = ax.legend(title="row: distance", fontsize=8, title_fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
    for handle in legend.legend_handles:
        handle.set(sizes=[30])  # type: ignore[union-attr]
    ax.set_xlim(left=0)
    ax.locator_params("x", nbins=4)
    return ax


def _first_in_each_cell(across: np.ndarray, up: np.ndarray) -> np.ndarray:
    columns, rows = (((each - each.min()) / (np.ptp(each) or 1) * (CELLS - 1)).astype(int) for each in (across, up))
    return np.flatnonzero(~pd.Index(columns * CELLS + rows).duplicated())
