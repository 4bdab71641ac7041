"""Confidence intervals for predicted probabilities, by the delta method."""

import numpy as np

from ..likelihoods.base import DECIDED_MARGIN
from .distributions import normal_quantile
from .fitted import Design, Fitted

BLOCK_VALUES = 2**22  # in the temporaries for a block of rows, which grow as the square of the classes


def probability_intervals(model: Fitted, design: Design, level: float) -> tuple[np.ndarray, np.ndarray]:
    likelihood, quantile = model.likelihood, normal_quantile(level)
    z, covariances = model.logits(design), model.statistics.logit_covariances(design.matrix)
    ends = np.empty((2, len(z), likelihood.classes))
    step = max(1, BLOCK_VALUES // likelihood.classes**2)
    for start in range(0, len(z), step):
        part = slice(start, start + step)
        ends[:, part] = likelihood.predicted(z[part]).bounds(covariances[part], quantile)
    if model.statistics.signs is not None:  # a decided row's certainty comes from a coefficient that has no error
        ends[:, np.ptp(likelihood.log_probabilities(z), axis=1) > DECIDED_MARGIN] = np.nan
    low, high = ends
    return design.spread_out(low, np.nan), design.spread_out(high, np.nan)
