"""The figures of `jaxlogreg fit --plot`: each one that applies to the model."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .. import plots
from ..data.files.dataset import Dataset
from ..fitting.paths import fit_path
from ..model.model import Model
from ..plots.diagnostics import has_two_numbers
from .fit import labels_of, rows_of
from .scores import Scores


def write_figures(
    model: Model, dataset: Dataset, scores: dict[str, Scores], validation: Any, args: Namespace
) -> list[Path]:
    which = "held_out" if "held_out" in scores else "in_sample"
    p, codes, weights = scores[which].kept

    def scored(draw: Any, ax: Any) -> None:
        draw(model.classes[codes], p, model.classes, weights, ax=ax)
        ax.set_title(f"{ax.get_title()}, {which.replace('_', '-')}")

    drawings: dict[str, Any] = {
        "odds_ratios": partial(plots.odds_ratios, model),
        "roc": partial(scored, plots.roc),
        "calibration": partial(scored, plots.calibration),
    }
    if has_two_numbers(model) and not args.trials and dataset.names is None:
        chunk = next(dataset.chunks())
        drawings["decision_boundary"] = partial(plots.decision_boundary, model, chunk.x, labels_of(chunk, dataset))
    if (alpha := model.statistics.alpha) and not dataset.streamed:
        x, y, per_row = rows_of(dataset)
        factors = [per_row.pop(role) for role in ("weights", "survey_weights") if role in per_row]
        path = fit_path(
            x,
            y,
            validation[0] if validation else alpha * np.logspace(3, -1, 25),
            args.l1_ratio,
            intercept=not args.no_intercept,
            weights=np.prod(factors, axis=0) if factors else None,
            class_weight="balanced" if args.balanced else None,
            offset=per_row.get("offset"),
            trials=per_row.get("trials"),
            reference=None if args.trials else model.classes.tolist()[0],
            device=args.device,
        )
        drawings["penalty_path"] = partial(plots.penalty_path, path, alpha)
    if validation:
        drawings["cross_validation"] = partial(plots.validation_curve, validation[0], validation[1], alpha)
    return plots.save_figures(args.plot, drawings)
