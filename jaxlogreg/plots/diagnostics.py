"""Figures for judging a fitted model."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter
from numpy.typing import ArrayLike

from ..data.columns import MISSING, UNKNOWN, Kind, as_coded, as_values
from ..data.frames import as_column, by_name, is_frame
from ..display.measures import Term
from ..fitting.paths import Path
from ..model.model import Model
from ..runtime.arithmetic import ceil_div
from ..runtime.errors import listed
from .axes import BLUE, ORANGE, labelled, literal

MOST_TERMS = 30  # whose names still fit down one axis
MOST_LINES = 10  # matplotlib has this many colours
MOST_GREY_LINES = 190  # more only darken a path's figure, and each takes time to draw
MOST_POINTS = 3000  # more would hide the regions beneath them
LONGEST_NAME = 40
LARGEST_LOG_ODDS = 30  # an axis that reached further would squash the other terms
ROWS_IN_A_GROUP = 15  # for calibration; smaller groups show mostly noise
FEWEST_GROUPS, MOST_GROUPS = 3, 10


def _short(name: object) -> str:
    """A long name loses its middle, since both ends tell names apart."""
    text, half = str(name), LONGEST_NAME // 2
    if len(text) > LONGEST_NAME:
        text = f"{text[: half - 1]}…{text[-half:]}"
    return literal(text)


class _PlainLog(LogFormatter):
    """0.5 and 2, where matplotlib would write powers of ten."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}" if super().__call__(x, pos) else ""


def odds_ratios(model: Model, ax: Axes | None = None) -> Axes:
    """Each term's odds ratio with its interval. Of more than 30 terms, the clearest 30.

    Args:
        model: a fitted model.
        ax: the axis to draw on; by default a new one.

    Example:
        >>> x, y = jl.read_xy("data/generated_boundary.csv")
        >>> model = jl.fit(x, y)
        >>> jl.plots.odds_ratios(model).get_title()
        'Odds ratios with 95% intervals'
    """
    if not model.likelihood.has_odds_ratios:
        raise ValueError(
            f"A {model.likelihood.link_name} model has no odds ratios to draw. Fit it with the logit link."
        )
    terms = [term for term in model.summary().terms if not np.isnan(term["odds_ratio"])]
    clarity = [abs(term["estimate"] if np.isnan(term["z"]) else term["z"]) for term in terms]
    shown = [terms[index] for index in np.sort(np.argsort(clarity)[-MOST_TERMS:])]
    title = "Odds ratios"
    if model.statistics.covariance_kind is not None:
        title += f" with {model.statistics.level:.0%} intervals"
    if len(shown) < len(terms):
        title += f" ({len(shown)} of {len(terms)})"
    ax = labelled(ax, "odds ratio, for one unit", "", title)
    for row, term in enumerate(shown):
        _draw_odds_ratio(ax, row, term)
    names = [_short(f"{term['class']}: {term['term']}" if "class" in term else term["term"]) for term in shown]
    ax.axvline(1, color="grey", linewidth=0.8)
    ax.set_yticks(range(len(shown)), names, fontsize=8)
    ax.set(xscale="log", ylim=(len(shown) - 0.3, -0.7))
    ax.xaxis.set_major_formatter(_PlainLog())
    ax.xaxis.set_minor_formatter(_PlainLog(minor_thresholds=(1.5, 0.5)))
    return ax


def _draw_odds_ratio(ax: Axes, row: int, term: Term) -> None:
    """A point and its interval, or words at the edge for one that is off the scale."""
    estimate = term["estimate"]
    if abs(estimate) > LARGEST_LOG_ODDS:
        edge, side = (0.99, "right") if estimate > 0 else (0.01, "left")
        text = "unbounded" if np.isinf(estimate) else f"exp({estimate:.3g})"
        ax.text(edge, row, text, color=ORANGE, ha=side, va="center", fontsize=8, transform=ax.get_yaxis_transform())
    else:
        ends = np.clip([term["ci_low"], term["ci_high"]], -LARGEST_LOG_ODDS, LARGEST_LOG_ODDS)
        ax.plot(np.exp(ends), [row, row], color=BLUE)
        ax.plot(term["odds_ratio"], row, "o", color=BLUE, markersize=4)


class _OneClass(NamedTuple):
    """One class against the rest, on the rows that have both a label and a prediction."""

    name: str
    rows: np.ndarray
    truth: np.ndarray
    p: np.ndarray


def _each_class(y: Any, probabilities: ArrayLike, classes: Any) -> list[_OneClass]:
    """The modelled class of two, or else each class."""
    codes, p = as_coded(as_column(y, "y")).recoded(np.asarray(classes).tolist()), np.asarray(probabilities)
    if p.shape != (len(codes), len(classes)):
        raise ValueError(f"Pass predict_proba's result, of shape ({len(codes)}, {len(classes)}) here; got {p.shape}.")
    if (codes == UNKNOWN).any():
        raise ValueError(
            f"y has values that are not among the classes, {listed(classes)}. For counts of successes, "
            "give each row twice, with the labels 1 and 0, and its successes and failures as weights."
        )
    rows = np.flatnonzero((codes != MISSING) & ~np.isnan(p[:, 0]))
    chosen = [1] if len(classes) == 2 else range(min(len(classes), MOST_LINES))
    return [_OneClass(_short(classes[index]), rows, codes[rows] == index, p[rows, index]) for index in chosen]


def roc(
    y: Any, probabilities: ArrayLike, classes: Any, weights: ArrayLike | None = None, ax: Axes | None = None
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
    y: Any, probabilities: ArrayLike, classes: Any, weights: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """Observed against predicted frequency, in up to ten groups of equal size.

    Args:
        y: the true labels.
        probabilities: `model.predict_proba(x)`.
        classes: `model.classes`.
        weights: how much each row counts.
        ax: the axis to draw on; by default a new one.

    Example:
        >>> x, y = jl.read_xy("data/generated_boundary.csv")
        >>> model = jl.fit(x, y)
        >>> ax = jl.plots.calibration(y, model.predict_proba(x), model.classes)
    """
    from sklearn.calibration import CalibrationDisplay

    ax = labelled(ax, "", "")
    for name, rows, truth, p in _each_class(y, probabilities, classes):
        # scikit-learn's calibration_curve takes no weights, which counts of trials need.
        weight = np.ones(len(p)) if weights is None else np.asarray(weights, float)[rows]
        groups = int(np.clip(max(len(p), weight.sum()) // ROWS_IN_A_GROUP, FEWEST_GROUPS, MOST_GROUPS))
        shares = np.linspace(0, 1, groups + 1)[1:-1] - 1e-12  # so that rounding never moves a cut up by a row
        group = np.searchsorted(np.quantile(p, shares, weights=weight, method="inverted_cdf"), p)
        total, events, expected = (np.bincount(group, weight * each) for each in (1, truth, p))
        used = total > 0
        CalibrationDisplay(events[used] / total[used], expected[used] / total[used], p).plot(ax=ax, name=name)
    return labelled(ax, "predicted probability", "observed frequency", "Calibration")


def has_two_numbers(model: Model) -> bool:
    variables = model.encoding.variables.values()
    return len(variables) == 2 and all(each.levels is None and each.kind is not Kind.DATE for each in variables)


def decision_boundary(model: Model, x: Any, y: Any, ax: Axes | None = None) -> Axes:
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
    columns = [as_values(as_column(by_name(x)[name], name)) for name in names] if named else np.asarray(x).T
    points = np.array(columns, float)
    grid = np.meshgrid(*(np.linspace(np.nanmin(each), np.nanmax(each), 300) for each in points))
    flat = np.reshape(grid, (2, -1))
    grid_rows = dict(zip(names, flat)) if named else flat.T
    best = model.predict_proba(grid_rows, offset=0).argmax(1).reshape(grid[0].shape)
    count = len(model.classes)
    colors = [ORANGE, BLUE] if count == 2 else [colormaps["tab10"](index % 10) for index in range(count)]
    ax = labelled(ax, names[0], names[1], "Decision boundary")
    ax.contourf(*grid, best, levels=np.arange(count + 1) - 0.5, colors=colors, alpha=0.2)
    step = ceil_div(points.shape[1], MOST_POINTS)
    codes = as_coded(as_column(y, "y")).recoded(model.classes.tolist())[::step]
    for index, label in enumerate(model.classes):
        across, up = points[:, ::step][:, codes == index]
        ax.scatter(across, up, color=colors[index], s=16, label=_short(label), clip_on=False)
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
        ax.plot(path.alphas[order], coef[:, place], label=_short(name))
    return _along_alphas(ax, chosen)


def validation_curve(
    alphas: ArrayLike, scores: ArrayLike | dict[Any, ArrayLike], chosen: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """The mean held-out score for each alpha, with one standard error.

    Args:
        alphas: such as `LogisticRegressionCV.alphas_`.
        scores: (folds, alphas), or `LogisticRegressionCV.scores_`: (folds, l1_ratios, alphas), or its older dict.
        chosen: an alpha to mark.
        ax: the axis to draw on; by default a new one.

    Example:
        >>> x, y = jl.read_xy("data/generated_boundary.csv")
        >>> search = jl.LogisticRegressionCV(alphas=4, scoring="neg_log_loss", use_legacy_attributes=False).fit(x, y)
        >>> ax = jl.plots.validation_curve(search.alphas_, search.scores_, search.alpha_)
    """
    ax = labelled(ax, "alpha", "held-out score (higher is better)", "Cross-validation")
    if isinstance(scores, dict):  # every class has the same, as (folds, alphas) or (folds, alphas, l1_ratios)
        scores = np.moveaxis(next(iter(scores.values())), 1, -1)
    alphas, scores = np.asarray(alphas), np.asarray(scores)
    order = np.argsort(alphas)
    scores = scores.reshape(len(scores), -1, len(alphas)).swapaxes(1, 2)
    for index, each in enumerate(np.moveaxis(scores[:, order], -1, 0)):
        label = f"l1_ratios[{index}]" if scores.shape[-1] > 1 else "mean and standard error"
        error = each.std(0, ddof=1) / np.sqrt(len(each)) if len(each) > 1 else None
        ax.errorbar(alphas[order], each.mean(0), error, marker="o", markersize=3, capsize=2, label=label)
    return _along_alphas(ax, None if chosen is None else np.ravel(chosen)[0])


def _along_alphas(ax: Axes, chosen: float | None) -> Axes:
    if chosen:
        ax.axvline(chosen, color="black", linestyle=":", label=f"alpha = {chosen:.3g}")
    ax.set_xscale("log")
    ax.legend(fontsize=8)
    return ax
