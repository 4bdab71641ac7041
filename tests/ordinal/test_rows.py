"""An ordinal fit on every kind of rows, against autodiff."""

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import jaxlogreg as jl
from jaxlogreg.likelihoods.ordinal import Cuts
from jaxlogreg.ordinal.matrix import CutMatrix
from jaxlogreg.rows.matrices import Dense

from .brute_force import derivatives, parameters, table


@pytest.mark.parametrize("varying", [[], [0, 1, 2]])
@pytest.mark.parametrize("cuts", [Cuts(1, 0), Cuts(2, 1), Cuts(4, 0), Cuts(4, 2)])
def test_every_product_is_that_of_the_matrix_written_out(cuts, varying):
    random = np.random.default_rng(0)
    x, codes = np.column_stack([np.ones(30), random.normal(size=(30, 2))]), random.integers(0, cuts.count + 1, 30)
    gaps = np.arange(cuts.count - 1)
    at_cut = [1.0 * (gaps >= cut) - (gaps >= cuts.anchor) for cut in range(cuts.count)]
    none = [0.0 * gaps]
    by_class = np.array([none + at_cut, at_cut + none, none + list(np.eye(len(gaps))) + none])
    own = by_class[:, codes].reshape(90, len(gaps))
    whole = np.hstack([np.vstack([x, x, 0 * x]), *(own * np.tile(x[:, [each]], (3, 1)) for each in varying or [0])])
    matrix, size = CutMatrix(Dense(x), codes, cuts, 3, x.T[varying] if varying else None), whole.shape[1]
    w, h, groups = random.normal(size=(2, size)), random.random((2, 90)), np.tile(np.arange(30) % 4, 3)
    grams = whole.T * h[:, None] @ whole
    assert_allclose(matrix.times(w), w @ whole.T, atol=1e-12)
    assert_allclose(matrix.transposed_times(h), h @ whole, atol=1e-12)
    assert_allclose(matrix.grams(h), grams, atol=1e-12)
    assert_allclose(matrix.squares(h), h @ whole**2, atol=1e-12)
    assert_allclose(matrix.quadratic_forms(grams), np.vecdot(whole @ grams, whole), atol=1e-10)
    assert_allclose(matrix.group_sums(h[0], groups, 4), np.eye(4)[groups].T * h[0] @ whole, atol=1e-12)


def check(model, x, y, link="logit"):
    """A fit with sandwich errors."""
    _, scores, hessian = derivatives(parameters(model), np.asarray(x, float), y, link)
    influence = scores @ np.linalg.inv(hessian)
    assert model.converged
    assert_allclose(influence.sum(0), 0, atol=1e-8)
    assert_allclose(model.covariance, influence.T @ influence, 1e-6, 1e-10)


OPTIONS = {"ordinal": True, "cov": "HC0"}


@pytest.mark.parametrize("form", [sparse.csr_array, np.asfortranarray, lambda x: x.astype(np.float32)])
def test_arrays(form):
    x, y = table(300)
    x = np.round(8 * x * (abs(x) > 0.7))
    model = jl.fit(form(x), y, **OPTIONS)
    check(model, x, y)
    assert_allclose(model.predict_interval(form(x)), model.predict_interval(x), 1e-5)


def test_categories_kept_as_codes(monkeypatch):
    from jaxlogreg.rows.categorical_products import CategoricalMatrix

    grams, real = [], CategoricalMatrix.grams
    monkeypatch.setattr(CategoricalMatrix, "grams", lambda *args: grams.append(1) or real(*args))
    monkeypatch.setattr("jaxlogreg.data.named.FEWEST_CODED_VALUES", 0)
    x, y = table(300, 2)
    frame = pd.DataFrame({"a": x[:, 0], "g": pd.Categorical(np.arange(len(y)) % 12)})
    model = jl.fit(frame, y, **OPTIONS)
    assert grams
    check(model, pd.get_dummies(frame, drop_first=True), y)


def test_a_stream_whose_chunks_each_lack_classes():
    x, y = table(300)
    order, words = np.argsort(-y), np.array(["d", "b", "c", "a"])
    parts = np.array_split(order, 5)
    check(jl.fit_stream(lambda: ((x[part], y[part]) for part in parts), **OPTIONS), x, y)
    model = jl.fit_stream(lambda: ((x[part], words[y[part]]) for part in parts), cov="HC0", ordinal=words)
    check(model, x, y)

    def with_their_own_categories():
        return ((x[part], pd.Series(pd.Categorical(words[y[part]], ordered=True))) for part in parts)

    with pytest.raises(ValueError, match="ordered categories differ"):
        jl.fit_stream(with_their_own_categories, ordinal=True)


def test_compiled_sweeps(compiled_sweeps, engines):
    x, y = table(300)
    check(jl.fit(x, y, **OPTIONS), x, y)
    assert "windows" in engines


def test_several_devices(engines):
    x, y = table(301)
    model = jl.fit(x, y, link="cloglog", device=jax.devices("cpu"), **OPTIONS)
    check(model, x, y, "cloglog")
    assert "sharded" in engines
    assert_allclose(model.predict_proba(x, device=jax.devices("cpu")), model.predict_proba(x), 1e-9)
