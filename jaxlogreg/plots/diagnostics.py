"""Figures for judging a fitted model."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter

from ..data.columns import MISSING, UNKNOWN, Kind, as_coded, as_values
from ..data.frames import as_column, by_name, is_frame
from ..fitting.paths import Path
from ..model.model import Model
from ..runtime.errors import listed
from .axes import BLUE, ORANGE, labelled, literal

MOST_TERMS, MOST_LINES, MOST_POINTS = 30, 10, 3000


def _short(text: object) -> str:
    return literal(text if len(str(text)) <= 40 else f"{str(text)[:19]}…{str(text)[-20:]}")


class _PlainLog(LogFormatter):
    """0.5 and 2, where matplotlib would write powers of ten."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}" if super().__call__(x, pos) else ""


def odds_ratios(model: Model, ax: Axes | None = None) -> Axes:
    """Each term's odds ratio with its interval. Of more than 30 terms, the clearest 30."""
    width = model.encoding.width + model.encoding.intercept
    terms = [term for index, term in enumerate(model.summary().terms) if index % width or not model.encoding.intercept]
    terms = [term for term in terms if not np.isnan(term["estimate"])]
    clarity = [abs(term["estimate"] if np.isnan(term["z"]) else term["z"]) for term in terms]
    shown = [terms[index] for index in np.sort(np.argsort(clarity)[-MOST_TERMS:])]
    title = "Odds ratios" + f" with {model.statistics.level:.0%} intervals" * (
        model.statistics.covariance_kind is not None
    )
    ax = labelled(
        ax, "odds ratio, for one unit", "", title + f" ({len(shown)} of {len(terms)})" * (len(shown) < len(terms))
    )
    for row, term in enumerate(shown):
        if abs(term["estimate"]) > 30:
            edge, side = (0.99, "right") if term["estimate"] > 0 else (0.01, "left")
            text = "unbounded" if np.isinf(term["estimate"]) else f"exp({term['estimate']:.3g})"
            ax.text(edge, row, text, color=ORANGE, ha=side, va="center", fontsize=8, transform=ax.get_yaxis_transform())
        else:
            ax.plot(np.exp(np.clip([term["ci_low"], term["ci_high"]], -30, 30)), [row, row], color=BLUE)
            ax.plot(term["odds_ratio"], row, "o", color=BLUE, markersize=4)
    names = [_short(f"{term['class']}: {term['term']}" if "class" in term else term["term"]) for term in shown]
    ax.axvline(1, color="grey", linewidth=0.8)
    ax.set_yticks(range(len(shown)), names, fontsize=8)
    ax.set(xscale="log", ylim=(len(shown) - 0.3, -0.7))
    ax.xaxis.set_major_formatter(_PlainLog())
    ax.xaxis.set_minor_formatter(_PlainLog(minor_thresholds=(1.5, 0.5)))
    return ax


def _each_class(y: Any, probabilities: Any, classes: Any) -> list[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
    """For the modelled class of two, or else each class: its name, the usable rows, truth and probability."""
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
    return [(_short(classes[index]), rows, codes[rows] == index, p[rows, index]) for index in chosen]


def roc(y: Any, probabilities: Any, classes: Any, weights: Any = None, ax: Axes | None = None) -> Axes:
    """From labels, `model.predict_proba(x)` and `model.classes`. More than two classes go one against the rest."""
    from sklearn.metrics import RocCurveDisplay

    ax = labelled(ax, "", "")
    for name, rows, truth, p in _each_class(y, probabilities, classes):
        RocCurveDisplay.from_predictions(
            truth, p, sample_weight=None if weights is None else np.asarray(weights)[rows], name=name, ax=ax
        )
    ax.plot([0, 1], [0, 1], ":", color="grey")
    return labelled(ax, "false positive rate", "true positive rate", "ROC curve")


def calibration(y: Any, probabilities: Any, classes: Any, weights: Any = None, ax: Axes | None = None) -> Axes:
    """Observed against predicted frequency, in up to ten groups of equal size. The arguments are `roc`'s."""
    from sklearn.calibration import CalibrationDisplay

    ax = labelled(ax, "", "")
    for name, rows, truth, p in _each_class(y, probabilities, classes):
        # scikit-learn's calibration_curve takes no weights, which counts of trials need.
        weight = np.ones(len(p)) if weights is None else np.asarray(weights, float)[rows]
        shares = np.linspace(0, 1, int(np.clip(max(len(p), weight.sum()) // 15, 3, 10)) + 1)[1:-1] - 1e-12
        group = np.searchsorted(np.quantile(p, shares, weights=weight, method="inverted_cdf"), p)
        total, events, expected = (np.bincount(group, weight * each) for each in (1, truth, p))
        used = total > 0
        CalibrationDisplay(events[used] / total[used], expected[used] / total[used], p).plot(ax=ax, name=name)
    return labelled(ax, "predicted probability", "observed frequency", "Calibration")


def has_two_numbers(model: Model) -> bool:
    variables = model.encoding.variables.values()
    return len(variables) == 2 and all(each.levels is None and each.kind is not Kind.DATE for each in variables)


def decision_boundary(model: Model, x: Any, y: Any, ax: Axes | None = None) -> Axes:
    """The region of each class, for a model of two numeric variables; a formula's may be curved."""
    names = list(model.encoding.variables)
    if not has_two_numbers(model):
        raise ValueError(
            f"A decision boundary needs exactly two numeric variables; this model has {len(names)} variables."
        )
    named = is_frame(x) and model.encoding.by_name
    points = np.array(
        [as_values(as_column(by_name(x)[name], name)) for name in names] if named else np.asarray(x).T, float
    )
    grid = np.meshgrid(*(np.linspace(np.nanmin(each), np.nanmax(each), 300) for each in points))
    flat = np.reshape(grid, (2, -1))
    best = model.predict_proba(dict(zip(names, flat)) if named else flat.T, offset=0).argmax(1).reshape(grid[0].shape)
    count = len(model.classes)
    colors = [ORANGE, BLUE] if count == 2 else [colormaps["tab10"](index % 10) for index in range(count)]
    ax = labelled(ax, names[0], names[1], "Decision boundary")
    ax.contourf(*grid, best, levels=np.arange(count + 1) - 0.5, colors=colors, alpha=0.2)
    step = -(-points.shape[1] // MOST_POINTS)
    codes = as_coded(as_column(y, "y")).recoded(model.classes.tolist())[::step]
    for index, label in enumerate(model.classes):
        across, up = points[:, ::step][:, codes == index]
        ax.scatter(across, up, color=colors[index], s=16, label=_short(label), clip_on=False)
    if count <= MOST_LINES:
        ax.legend()
    return ax


def penalty_path(path: Path, chosen: float | None = None, ax: Axes | None = None) -> Axes:
    """Each coefficient as alpha changes, with the ten largest named. `chosen` marks an alpha."""
    ax = labelled(ax, "alpha", "coefficient", "Penalty path")
    order = np.argsort(path.alphas)
    coef = path.coef.reshape(len(order), -1)[order]
    ranked = np.argsort(-abs(coef).max(0))[:200]
    ax.plot(path.alphas[order], coef[:, ranked[MOST_LINES:]], color="lightgrey", linewidth=0.7)
    for place in ranked[:MOST_LINES]:
        label, column = divmod(place, len(path.names))
        name = (
            _short(path.names[column])
            if path.coef.ndim == 2
            else _short(f"{path.classes[label]}: {path.names[column]}")
        )
        ax.plot(path.alphas[order], coef[:, place], label=name)
    return _along_alphas(ax, chosen)


def validation_curve(alphas: Any, scores: Any, chosen: float | None = None, ax: Axes | None = None) -> Axes:
    """Held-out scores (folds, alphas), such as `LogisticRegressionCV.scores_`, with one standard error."""
    ax = labelled(ax, "alpha", "held-out score (higher is better)", "Cross-validation")
    order, scores = np.argsort(alphas), np.reshape(scores, (len(scores), len(alphas), -1))
    for index, each in enumerate(np.moveaxis(scores[:, order], -1, 0)):
        label = f"l1_ratios[{index}]" if scores.shape[-1] > 1 else "mean and standard error"
        error = each.std(0, ddof=1) / np.sqrt(len(each)) if len(each) > 1 else None
        ax.errorbar(np.asarray(alphas)[order], each.mean(0), error, marker="o", markersize=3, capsize=2, label=label)
    return _along_alphas(ax, chosen)


def _along_alphas(ax: Axes, chosen: float | None) -> Axes:
    if chosen:
        ax.axvline(chosen, color="black", linestyle=":", label=f"alpha = {chosen:.3g}")
    ax.set_xscale("log")
    ax.legend(fontsize=8)
    return ax
