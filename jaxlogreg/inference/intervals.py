"""Confidence intervals for each row's probabilities, by the delta method."""

import numpy as np

from ..data.frames import ByRow
from .fitted import Fitted
from .sample import Sample, row_count, rows_and_labels


def probability_intervals(model: Fitted, x: object, offset: ByRow, level: float) -> tuple[np.ndarray, np.ndarray]:
    x, _ = rows_and_labels(model, x)
    likelihood, found, rows = model.likelihood, model.statistics, row_count(model, x)
    quantile, sample = found.distribution.quantile(level), Sample.of(model, x, offset, np.ones(rows, bool))
    ends = np.empty((2, len(sample), likelihood.classes))
    for block in sample.blocks(likelihood.classes * (likelihood.contrast_count + 1)):
        bounds = likelihood.predicted(block.z).bounds(found.logit_covariances(block.x), quantile)
        bounds[:, found.is_undetermined(block.x)] = np.nan
        if (is_decided := model.decided(block.z)) is not None:
            bounds[:, is_decided] = np.nan
        ends[:, block.rows] = bounds
    return sample.spread_out(ends[0]), sample.spread_out(ends[1])
