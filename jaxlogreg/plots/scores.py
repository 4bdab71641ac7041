"""Figures of how well some probabilities predict their labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ..data.columns import MISSING, UNKNOWN, Level, as_coded
from ..data.frames import as_column
from ..inference.reliability import reliability
from ..runtime.errors import listed
from .axes import labelled
from .labels import MOST_LINES, short

Classes = np.ndarray | Sequence[Level]

MARGIN = 0.04  # of an axis, so that a point at its end is whole


class _OneClass(NamedTuple):
    """One class against the rest, on the rows that have both a label and a prediction."""

    name: str
    rows: np.ndarray
    truth: np.ndarray
    p: np.ndarray


def _each_class(y: ArrayLike, probabilities: ArrayLike, classes: Classes) -> list[_OneClass]:
    """The modelled class of two, or else each class."""
    codes, p = as_coded(as_column(y, "y")).recoded(np.asarray(classes).tolist()), np.asarray(probabilities)
    if p.shape != (len(codes), len(classes)):
        raise ValueError(f"Pass predict_proba's result, of shape ({len(codes)}, {len(classes)}) here; got {p.shape}.")
    if (codes == UNKNOWN).any():
        raise ValueError(
            f"y has values that are not among the classes, {listed(classes)}. For counts or shares, "
            "give each row twice, with the labels 1 and 0, and its successes and failures as weights."
        )
    rows = np.flatnonzero((codes != MISSING) & ~np.isnan(p[:, 0]))
    if not len(rows):
        raise ValueError("No row has both a label and a prediction, so there is nothing to draw.")
    chosen = [1] if len(classes) == 2 else range(min(len(classes), MOST_LINES))
    return [_OneClass(short(classes[index]), rows, codes[rows] == index, p[rows, index]) for index in chosen]


def roc(
    y: ArrayLike, probabilities: ArrayLike, classes: Classes, weights: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """The ROC curve. More than two classes go one against the rest.

    Args:
        y: the true labels.
        probabilities: `model.predict_proba(x)`.
        classes: `model.classes`.
        weights: how much each row counts.
        ax: the axis to draw on; by default a new one.

    Example:
        >>> x, y = jl.read_xy("data/generated_boundary.csv")
        >>> model = jl.fit(x, y)
        >>> ax = jl.plots.roc(y, model.predict_proba(x), model.classes)
    """
    from sklearn.metrics import RocCurveDisplay

    ax = labelled(ax, "", "")
    for name, rows, truth, p in _each_class(y, probabilities, classes):
        RocCurveDisplay.from_predictions(
            truth, p, sample_weight=None if weights is None else np.asarray(weights)[rows], name=name, ax=ax
        )
    ax.plot([0, 1], [0, 1], ":", color="grey")
    return labelled(ax, "false positive rate", "true positive rate", "ROC curve")


def calibration(
    y: ArrayLike,
    probabilities: ArrayLike,
    classes: Classes,
    weights: ArrayLike | None = None,
    ax: Axes | None = None,
    *,
    level: float | None = 0.95,
) -> Axes:
    """Observed against predicted frequency, in up to ten groups of equal size. For a rare event the axes zoom in.

    Args:
        y: the true labels.
        probabilities: `model.predict_proba(x)`.
        classes: `model.classes`.
        weights: how much each row counts.
        ax: the axis to draw on; by default a new one.
        level: of each group's Wilson interval, which takes the rows to be independent. None draws no intervals.

    Example:
        >>> x, y = jl.read_xy("data/generated_boundary.csv")
        >>> model = jl.fit(x, y)
        >>> ax = jl.plots.calibration(y, model.predict_proba(x), model.classes)
    """
    curves = {}
    for index, (name, rows, truth, p) in enumerate(_each_class(y, probabilities, classes)):
        own_weights = None if weights is None else np.asarray(weights, float)[rows]
        curves[name, f"C{index}"] = reliability(truth, p, own_weights, 0.95 if level is None else level)
    title = "Calibration" if level is None else f"Calibration ({100 * level:g}% intervals)"
    ax = labelled(ax, "predicted probability", "observed frequency", title)
    ax.plot([0, 1], [0, 1], ":", color="grey")
    for (name, color), (predicted, observed, low, high) in curves.items():
        if level is not None:
            ax.vlines(predicted, low, high, color=color, linewidth=1)
        ax.plot(predicted, observed, "o-", color=color, markersize=4, linewidth=1, label=name)
    drawn = np.concatenate([np.ravel(each[:2] if level is None else each) for each in curves.values()])
    limits = _zoomed(drawn.min(), drawn.max())
    ax.set(xlim=limits, ylim=limits)
    ax.locator_params(nbins=6)
    ax.legend(title="class", loc="upper left", fontsize=8, title_fontsize=8)
    return ax


def _zoomed(least: float, most: float) -> tuple[float, float]:
    """From 0 to 1, unless everything lies in one half of that."""
    low, high = (0, most) if 0 < most < 0.5 else (least, 1) if 0.5 < least < 1 else (0, 1)
    margin = MARGIN * (high - low)
    return low - margin, high + margin
