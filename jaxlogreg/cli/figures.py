"""The figures of `jaxlogreg fit --plot`: each one that applies to the model."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from .. import plots
from ..data.files.dataset import Dataset
from ..display.evaluation import Evaluation
from ..fitting.paths import Path, path_of
from ..model.model import Model
from ..plots.axes import Drawing
from ..plots.diagnostics import has_two_numbers
from .datasets import labels_of, rows_of
from .options import FitOptions

PATH_MULTIPLES = np.logspace(3, -1, 25)  # of a given alpha; mostly larger ones, which are the quicker to fit


def drawings_for(
    model: Model, dataset: Dataset, scores: dict[str, Evaluation], options: FitOptions
) -> dict[str, Drawing]:
    drawings: dict[str, Drawing] = {}
    if model.likelihood.has_odds_ratios:
        drawings["odds_ratios"] = partial(plots.odds_ratios, model)
    if scores:
        drawings |= _of_scores(model, scores)
    return drawings if model.grouping is not None else drawings | _of_the_fit(model, dataset, options)


def _of_scores(model: Model, scores: dict[str, Evaluation]) -> dict[str, Drawing]:
    which = "held_out" if "held_out" in scores else "in_sample"
    labels, p, weights = scores[which].predictions

    def scored(draw: Drawing, ax: Axes) -> None:
        draw(labels, p, model.classes, weights, ax=ax)
        ax.set_title(f"{ax.get_title()}, {which.replace('_', '-')}")

    calibration = partial(plots.calibration, level=None if scores[which].doubt else model.statistics.level)
    return {"roc": partial(scored, plots.roc), "calibration": partial(scored, calibration)}


def _of_the_fit(model: Model, dataset: Dataset, options: FitOptions) -> dict[str, Drawing]:
    drawings: dict[str, Drawing] = {}
    if has_two_numbers(model) and _has_labels(model) and dataset.names is None:
        chunk = next(dataset.chunks())
        drawings["decision_boundary"] = partial(plots.decision_boundary, model, chunk.x, labels_of(chunk, dataset))
    alpha, searched, losses = model.alpha, model.statistics.searched_alphas, model.statistics.fold_losses
    if alpha and not dataset.streamed:
        alphas = alpha * PATH_MULTIPLES if searched is None else searched
        drawings["penalty_path"] = partial(plots.penalty_path, _path(model, dataset, alphas, options), alpha)
    if searched is not None and losses is not None:
        drawings["cross_validation"] = partial(plots.validation_curve, searched, -losses[:, None], alpha)
    return drawings


def _has_labels(model: Model) -> bool:
    return not (model.statistics.grouped or model.statistics.proportions)


def _path(model: Model, dataset: Dataset, alphas: np.ndarray, options: FitOptions) -> Path:
    source, per_row = rows_of(dataset)
    reference = model.classes.tolist()[0] if _has_labels(model) and not options.ordinal else None
    chosen = options.of_any_fit._replace(reference=reference, **per_row)
    return path_of(source, chosen._replace(cluster=None, strata=None), alphas)
