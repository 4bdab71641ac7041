"""Averages for a model with random intercepts: over the rows, and over the distribution of the groups."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..likelihoods import Binary
from ..likelihoods.averaged import Averaged
from .averages import Weighting, averages
from .changes import Settings, Slope
from .delta import Estimates
from .grouping import Grouping
from .sample import Sample
from .statistics import Statistics

VARIANCE_STEP = 1e-6  # times 1 plus the variance


def averages_over_groups(sample: Sample, weighting: Weighting, changes: Sequence[Slope | Settings]) -> Estimates:
    """As `averages`, but each gradient has one more entry: for the error that is the variance's own."""
    model, grouping = sample.model, sample.model.grouping
    assert grouping is not None

    def at(variance: float, statistics: Statistics) -> Estimates:
        assert isinstance(model.likelihood, Binary)
        averaged = replace(model, likelihood=Averaged(model.likelihood.link, variance), statistics=statistics)
        return averages(replace(sample, model=averaged), weighting, changes)

    found, step = at(grouping.variance, model.statistics), VARIANCE_STEP * (1 + grouping.variance)
    if grouping.variance_slopes is None:
        return found
    shifted = at(grouping.variance + step, replace(model.statistics, centred_covariance=None))
    by_variance = ((shifted.values - found.values) / step)[..., None, None]
    gradients = found.gradients + by_variance * grouping.variance_slopes
    return Estimates(found.values, np.concatenate([gradients, by_variance], axis=-1))


def with_variance(statistics: Statistics, grouping: Grouping) -> Statistics:
    """For the errors of `averages_over_groups`."""

    def bordered(matrix: np.ndarray | None, corner: float) -> np.ndarray | None:
        if matrix is not None:
            matrix = np.pad(matrix, (0, 1))
            matrix[-1, -1] = corner
        return matrix

    return replace(
        statistics,
        free=np.append(statistics.free, True),
        center=np.append(statistics.center, 0.0),
        centred_covariance=bordered(statistics.centred_covariance, grouping.variance_error**2),
        covariance_root=bordered(statistics.covariance_root, grouping.variance_error),
    )
