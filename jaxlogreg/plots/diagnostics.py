"""Figures for judging a fitted model."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ..data.columns import Coded, Kind, as_coded, as_values
from ..data.frames import Data, as_column, by_name, is_frame
from ..fitting.paths import Path
from ..model.model import Model
from ..runtime.arithmetic import ceil_div
from .axes import BLUE, MOST_POINTS, ORANGE, labelled
from .labels import MOST_LINES, abridged, short

MOST_GREY_LINES = 190  # more only darken a path's figure, and each takes time to draw


def has_two_numbers(model: Model) -> bool:
    variables = model.encoding.variables.values()
    return len(variables) == 2 and all(each.levels is None and each.kind is not Kind.DATE for each in variables)


def decision_boundary(model: Model, x: Data, y: ArrayLike | Coded, ax: Axes | None = None) -> Axes:
    """The region of each class. A formula's regions may be curved.

    Args:
        model: a model of two numeric variables.
        x: the rows to show, which also set the figure's range.
        y: their labels.
        ax: the axis to draw on; by default a new one.

    Example:
        >>> x, y = jl.read_xy("data/generated_boundary.csv")
        >>> model = jl.fit(x, y)
        >>> ax = jl.plots.decision_boundary(model, x, y)
    """
    names = list(model.encoding.variables)
    if not has_two_numbers(model):
        raise ValueError(
            f"A decision boundary needs exactly two numeric variables; this model has {len(names)} variables."
        )
    named = is_frame(x) and model.encoding.by_name
    columns = [as_values(by_name(x).column(name)) for name in names] if named else np.asarray(x).T
    points = np.array(columns, float)
    grid = np.meshgrid(*(np.linspace(np.nanmin(each), np.nanmax(each), 300) for each in points))
    flat = np.reshape(grid, (2, -1))
    grid_rows = dict(zip(names, flat)) if named else flat.T
    best = model.predict_proba(grid_rows, offset=0).argmax(1).reshape(grid[0].shape)
    count = len(model.classes)
    colors = [ORANGE, BLUE] if count == 2 else [colormaps["tab10"](index % 10) for index in range(count)]
    ax = labelled(ax, abridged(names[0]), abridged(names[1]), "Decision boundary")
    ax.contourf(*grid, best, levels=np.arange(count + 1) - 0.5, colors=colors, alpha=0.2)
    step = ceil_div(points.shape[1], MOST_POINTS)
    codes = as_coded(as_column(y, "y")).recoded(model.classes.tolist())[::step]
    for index, label in enumerate(model.classes):
        across, up = points[:, ::step][:, codes == index]
        ax.scatter(across, up, color=colors[index], s=16, label=short(label), clip_on=False)
    if count <= MOST_LINES:
        ax.legend()
    return ax


def penalty_path(path: Path, chosen: float | None = None, ax: Axes | None = None) -> Axes:
    """Each coefficient as alpha changes, with the ten largest named.

    Args:
        path: from `fit_path`.
        chosen: an alpha to mark.
        ax: the axis to draw on; by default a new one.

    Example:
        >>> x, y = jl.read_xy("data/generated_boundary.csv")
        >>> ax = jl.plots.penalty_path(jl.fit_path(x, y, alphas=5), chosen=1.0)
    """
    ax = labelled(ax, "alpha", "coefficient", "Penalty path")
    order = np.argsort(path.alphas)
    coef = path.coef.reshape(len(order), -1)[order]
    ranked = np.argsort(-abs(coef).max(0))[: MOST_LINES + MOST_GREY_LINES]
    ax.plot(path.alphas[order], coef[:, ranked[MOST_LINES:]], color="lightgrey", linewidth=0.7)
    for place in ranked[:MOST_LINES]:
        label, column = divmod(place, len(path.names))
        name = path.names[column] if path.coef.ndim == 2 else f"{path.classes[label]}: {path.names[column]}"
        ax.plot(path.alphas[order], coef[:, place], label=short(name))
    return _along_alphas(ax, chosen, loc="upper left", bbox_to_anchor=(1, 1))


def validation_curve(
    alphas: ArrayLike, scores: ArrayLike | dict[Any, ArrayLike], chosen: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """The mean held-out score for each alpha, with one standard error.

    Args:
        alphas: such as `LogisticRegressionCV.alphas_`.
        scores: (folds, alphas), or `LogisticRegressionCV.scores_`: (folds, l1_ratios, alphas), or its legacy dict.
        chosen: an alpha to mark.
        ax: the axis to draw on; by default a new one.

    Example:
        >>> x, y = jl.read_xy("data/generated_boundary.csv")
        >>> search = jl.LogisticRegressionCV(alphas=4, scoring="neg_log_loss").fit(x, y)
        >>> ax = jl.plots.validation_curve(search.alphas_, search.scores_, search.alpha_)
    """
    ax = labelled(ax, "alpha", "held-out score (higher is better)", "Cross-validation")
    if isinstance(scores, dict):  # every class has the same, as (folds, alphas, l1_ratios)
        scores = np.moveaxis(np.asarray(next(iter(scores.values()))), 1, -1)
    alphas, scores = np.asarray(alphas), np.asarray(scores)
    order = np.argsort(alphas)
    scores = scores.reshape(len(scores), -1, len(alphas)).swapaxes(1, 2)
    for index, each in enumerate(np.moveaxis(scores[:, order], -1, 0)):
        label = f"l1_ratios[{index}]" if scores.shape[-1] > 1 else "mean and standard error"
        error = each.std(0, ddof=1) / np.sqrt(len(each)) if len(each) > 1 else None
        ax.errorbar(alphas[order], each.mean(0), error, marker="o", markersize=3, capsize=2, label=label)
    return _along_alphas(ax, None if chosen is None else np.ravel(chosen)[0])


def _along_alphas(ax: Axes, chosen: float | None, **legend_place: Any) -> Axes:
    if chosen:
        ax.axvline(chosen, color="black", linestyle=":", label=f"alpha = {chosen:.3g}")
    ax.set_xscale("log")
    ax.legend(fontsize=8, **legend_place)
    return ax
