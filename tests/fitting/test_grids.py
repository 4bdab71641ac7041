"""The default alphas lie on both sides of the best."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.preprocessing import normalize

import jaxlogreg as jl
from jaxlogreg.data.complete import Setup
from jaxlogreg.fitting.cross_validation import choose_alpha
from jaxlogreg.fitting.folds import shuffled_splits
from jaxlogreg.fitting.regularisation import checked_regularisation
from jaxlogreg.fitting.sources import Source, make_problem
from tests.oracle import generated, newton, objective


def held_out_losses(x, y, l1_ratio, count=14):
    path = jl.fit_path(x[::2], y[::2], count, l1_ratio)
    return np.array([objective(x[1::2], y[1::2], *each) for each in zip(path.coef, path.intercept)]) / len(y[1::2])


def test_a_ridge_path_on_normalised_digits():
    x, y = load_digits(return_X_y=True)
    losses = held_out_losses(normalize(x), y, 0)
    assert losses[0] == pytest.approx(np.log(10), rel=0.02)
    assert losses.min() < min(0.2, losses[-1])


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_a_strong_signal_in_any_units(l1_ratio, scale, convert):
    x, y = generated(400, 30, strength=12)
    assert 0 < held_out_losses(convert(x * scale), y, l1_ratio).argmin() < 13


@pytest.mark.parametrize("l1_ratio, power", [(0, 2), (1, 1)])
def test_the_grid_follows_the_units_and_light_weights(l1_ratio, power):
    x, y = generated(raw=True)
    alphas = jl.fit_path(x, y, 3, l1_ratio).alphas
    assert_allclose(jl.fit_path(x * 50, y, 3, l1_ratio).alphas, alphas * 50**power)
    assert_allclose(jl.fit_path(x, y, 3, l1_ratio, weights=np.full(300, 1e-3)).alphas, alphas * 1e-3)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_cross_validation_chooses_within_its_grid(l1_ratio, scale):
    x, y = generated(300, 30, strength=6)
    problem = make_problem(Source(x * scale, y), Setup({}))
    search = choose_alpha(problem, checked_regularisation(problem.encoding, l1_ratio), 3, 0, "balanced")
    assert search.alphas[-1] < search.alpha < search.alphas[0]


def test_cross_validation_of_proportions_matches_their_rows_split_in_two():
    x, _ = generated(120)
    shares = np.random.default_rng(0).uniform(size=120) * (x[:, 0] > 0)
    problem = make_problem(Source(x, shares), Setup({}, proportions=True))
    search = choose_alpha(problem, checked_regularisation(problem.encoding, 0), 3, 0, None)
    rows, _ = shuffled_splits(problem, 3, 0)[0]
    both, weights = np.repeat([1, 0], len(rows)), np.append(shares[rows], 1 - shares[rows])
    expected = np.append(*newton(np.tile(x[rows], (2, 1)), both, search.alphas[5], weights))
    assert_allclose(search.paths[0, 0, 5, 0], expected, atol=1e-5)
