"""What `Statistics` says about linear functions of the coefficients."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import jaxlogreg as jl
from jaxlogreg.inference import statistics
from tests.oracle import TX, TY, generated


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("seed", range(24))
def test_only_what_leaves_the_span_of_the_rows_is_undetermined(seed, convert):
    rng = np.random.default_rng(seed)
    x, y = generated(300, 4, 2 + seed % 2, seed, raw=True)
    x[:, 0] += rng.choice([0, 1e4, 1e8])
    mix, intercept = rng.normal(size=3), seed % 3 > 0

    def design(x, codes):
        return np.column_stack([x, x[:, :3] @ mix, np.eye(4)[codes], 0 * codes])

    training = design(x, np.arange(300) % 4)
    found = jl.fit(convert(training), y, intercept=intercept).statistics
    assert len(found.aliased_combinations) == 2 + intercept
    fresh = design(3 * x[:100] - 2 * x[100:200], rng.integers(4, size=100))
    assert not found.is_undetermined(convert(np.vstack([training, fresh]))).any()
    assert not found.is_undetermined(convert(fresh[:50] - fresh[50:]), 0, precision=1e-6).any()
    expected = [True, True, True, False, True, *[intercept] * 4, True]
    assert_array_equal(found.is_undetermined(convert(np.eye(10)), intercept=0), expected)
    assert_array_equal(found.is_undetermined(convert(training[:10] + np.eye(10))), expected)


def test_an_empty_cell_is_undetermined():
    cells = pd.DataFrame([(a, b) for a in "pqr" for b in "uv"], columns=["a", "b"])
    for empty in range(6):
        frame = cells.drop(empty).loc[lambda rest: rest.index.repeat(3)].assign(y=[0, 1, 1] * 5)
        model = jl.fit_formula("y ~ a * b", frame)
        assert_array_equal(model.statistics.is_undetermined(model.design(cells, None)[0]), np.arange(6) == empty)


def test_a_power_that_r_drops_marks_no_year_in_the_data():
    rng = np.random.default_rng(0)
    x = np.vander(rng.integers(2011, 2021, 500).astype(float), 5, increasing=True)[:, 1:]
    model = jl.fit(x, rng.integers(2, size=500))
    assert model.aliased == ["x3"]
    assert not model.statistics.is_undetermined(x).any()
    assert model.statistics.is_undetermined(np.eye(4)[3:], intercept=0).all()


def test_without_aliasing_everything_is_determined():
    assert not jl.fit(TX, TY).statistics.is_undetermined(np.array([[1e9]])).any()


@pytest.mark.parametrize("classes", [2, 3])
def test_covariances_match_statsmodels(classes, monkeypatch):
    monkeypatch.setattr(statistics, "BLOCK_VALUES", 200)
    x, y = generated(300, 3, classes, raw=True)
    design, found = sm.add_constant(x), jl.fit(x, y).statistics
    covariance = sm.MNLogit(y, design).fit(disp=0).cov_params()
    gradients = np.random.default_rng(0).normal(size=(5, classes - 1, 4))
    flat = gradients.reshape(5, -1)
    assert_allclose(found.covariance_of(gradients), flat @ covariance @ flat.T, rtol=1e-6)
    expected = np.einsum("ri,kilj,rj->rkl", design, covariance.reshape(classes - 1, 4, classes - 1, 4), design)
    for rows in (x, sparse.csr_array(x)):
        assert_allclose(found.logit_covariances(rows), expected, rtol=1e-6)
    assert found.logit_covariances(x[:0]).shape == (0, classes - 1, classes - 1)


def test_a_penalised_fit_has_no_covariance():
    with pytest.raises(ValueError, match="no covariance"):
        jl.fit(TX, TY, 1).statistics.logit_covariances(TX)
