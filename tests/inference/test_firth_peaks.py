import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit

import jaxlogreg as jl
from jaxlogreg.fitting.uncertainty import MOST_PROFILED_TERMS
from tests.oracle import TX, TY, generated


def penalised_loss(theta, design, y):
    z = design @ theta
    sign, log_determinant = np.linalg.slogdet(design.T * (expit(z) * expit(-z)) @ design)
    return np.logaddexp(0, z).sum() - y @ z - log_determinant / 2 if sign > 0 else 1e9


# From the null model, the first five of these lead to a lower peak.
@pytest.mark.parametrize("seed", [1, 55, 56, 61, 113, 2, 3, 4])
def test_no_start_finds_a_higher_peak(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rng.integers(10, 36), rng.integers(1, 5)))
    x = np.exp(x) if seed % 2 else x
    y = 1 * (rng.random(len(x)) < expit((x - x.mean(0)) @ rng.normal(size=x.shape[1]) * 3))
    design = np.column_stack([np.ones(len(x)), x])
    model = jl.fit(x, y, firth=True, intervals="wald")
    theta = model.contrasts[0]
    starts = theta * rng.uniform(0, 4, (10, 1)) + rng.normal(size=(10, len(theta)))
    best = min(optimize.minimize(penalised_loss, start, (design, y)).fun for start in starts)
    assert penalised_loss(theta, design, y) < best + 1e-7


def test_small_firth_fits_get_profile_intervals_unasked():
    design, table = np.column_stack([np.ones(8), TX]), jl.fit(TX, TY, firth=True).summary().table
    peak = penalised_loss(table.estimate.to_numpy(), design, TY)
    for end in table[["ci_low", "ci_high"]].iloc[1]:
        held = optimize.minimize_scalar(lambda first, end=end: penalised_loss(np.array([first, end]), design, TY))
        assert_allclose(2 * (held.fun - peak), stats.chi2.ppf(0.95, 1), atol=1e-4)


def test_every_other_fit_gets_wald_intervals():
    wide = generated(200, MOST_PROFILED_TERMS + 1)
    for model in (jl.fit(TX, TY), jl.fit(TX, TY, firth=True, intervals="wald"), jl.fit(*wide, firth=True)):
        table = model.summary().table
        assert_allclose(table.ci_high, table.estimate + stats.norm.ppf(0.975) * table.std_error)
    assert jl.fit(TX, TY, firth=True, cov=None).statistics.intervals is None


# The minimum that leads from the estimate to each of these upper ends is not the lowest there.
@pytest.mark.parametrize("seed, place", [(10, 1), (42, 4), (72, 1)])
def test_an_interval_ends_on_the_lowest_minimum(seed, place):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rng.integers(10, 36), rng.integers(2, 5)))
    x = np.exp(x) if seed % 2 else x
    y = 1 * ((x - x.mean(0)).sum(1) * 3 + rng.logistic(size=len(x)) > 0)
    design, table = np.column_stack([np.ones(len(x)), x]), jl.fit(x, y, firth=True).summary().table
    theta, end = table.estimate.to_numpy(), table.ci_high.iloc[place]

    def held(others):
        return penalised_loss(np.insert(others, place, end), design, y)

    starts = theta * rng.uniform(0, 6, (20, 1)) + 4 * table.std_error.to_numpy() * rng.normal(size=(20, len(theta)))
    lowest = min(optimize.minimize(held, np.delete(start, place)).fun for start in starts)
    assert_allclose(2 * (lowest - penalised_loss(theta, design, y)), stats.chi2.ppf(0.95, 1), atol=1e-4)
