"""Confidence intervals for predicted probabilities, by the delta method."""

import numpy as np
from scipy.special import expit, logsumexp

from ..solvers.families import DECIDED_MARGIN
from .fitted import Design, Fitted
from .statistics import normal_quantile


def probability_intervals(model: Fitted, design: Design, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Each class's interval is found on the scale of its own log-odds, so it stays within 0 and 1."""
    z, classes = model.logits(design), len(model.classes)
    covariances = model.statistics.logit_covariances(design.matrix)
    complete = np.ones(len(z), bool) if design.complete is None else design.complete
    ends = np.full((2, len(complete), classes), np.nan)
    for own in range(classes if len(z) else 0):
        rivals = np.where(np.arange(classes) == own, -np.inf, z)
        against = logsumexp(rivals, axis=1, keepdims=True)
        slope = (np.eye(classes)[own] - np.exp(rivals - against))[:, 1:]
        variance = np.vecdot((covariances @ slope[..., None])[..., 0], slope)
        margin = normal_quantile(level) * np.sqrt(np.where(variance >= 0, variance, np.nan))
        if model.statistics.signs is not None:  # such a row's certainty comes from a coefficient that has no error
            margin[np.ptp(z, axis=1) > DECIDED_MARGIN] = np.nan
        ends[:, complete, own] = expit(z[:, own] - against[:, 0] + [-margin, margin])
    return ends[0], ends[1]
