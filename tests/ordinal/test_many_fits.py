"""Paths, the bootstrap and validation of ordinal models."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import jaxlogreg as jl
from jaxlogreg.fitting.draws import resampled

from .brute_force import table


def slopes(thresholds, coef, x, y, weights=1):
    """Of the logit link's log-likelihood, in the coefficients and in the thresholds."""
    below = special.expit(np.r_[-np.inf, thresholds, np.inf] - (x @ coef)[:, None])
    lower, upper = below[np.arange(len(y)), y], below[np.arange(len(y)), y + 1]
    of_lower, of_upper = (np.bincount(y, weights * each * (1 - each) / (upper - lower)) for each in (lower, upper))
    return x.T @ (weights * (lower + upper - 1)), of_upper[:-1] - of_lower[1:]


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("rows, columns", [(200, 8), (100, 300)])
def test_every_fit_of_a_path_is_at_its_optimum(rows, columns, l1_ratio):
    x, y = table(rows, columns)
    path = jl.fit_path(x, y, 12, l1_ratio, ordinal=True, min_ratio=0.01)
    assert path.converged.all() and path.coef[0].any() == (l1_ratio == 0) and path.coef[1].any()
    for alpha, thresholds, coef in zip(path.alphas, path.thresholds, path.coef):
        pull, of_thresholds = slopes(thresholds, coef, x, y)
        assert_allclose(of_thresholds, 0, atol=0.01)
        assert_allclose(pull[coef != 0] / alpha, (np.sign(coef) if l1_ratio else coef)[coef != 0], atol=0.01)
        assert (abs(pull[coef == 0]) <= 1.01 * alpha).all()


@pytest.mark.parametrize("rare", [0, 2])
def test_each_draw_is_the_fit_to_its_rows_even_if_they_lack_a_class(rare):
    x, y = table(150)
    y = y + (y >= rare)
    y[5] = rare
    draws, counts = jl.bootstrap(x, y, draws=20, ordinal=True), resampled(0, 0, 20, 150, ())
    assert draws.converged.all() and not draws.separated.any() and 0 < (counts[:, 5] == 0).sum() < 20
    for thresholds, coef, weights in zip(draws.thresholds, draws.coef, counts):
        kept = weights > 0
        classes, codes = np.unique(y[kept], return_inverse=True)
        found = slopes(thresholds[classes[:-1]], coef, x[kept], codes, weights[kept])
        assert_allclose(np.concatenate(found), 0, atol=1e-5)
    assert_allclose(draws.coef_interval.T, np.quantile(draws.coef, [0.025, 0.975], axis=0))
    assert_allclose(draws.thresholds_interval.T, np.quantile(draws.thresholds, [0.025, 0.975], axis=0))


def test_validation_finds_the_optimism_of_noise():
    x, y = table(200, 15)
    scores = jl.validate(x, y, draws=60, ordinal=True)
    assert_allclose(scores.apparent["log_loss"], jl.fit(x, y, ordinal=True).summary().deviance / 400)
    assert_allclose(scores.log_loss - scores.apparent["log_loss"], 18 / 200, 0.4)  # Akaike's estimate
