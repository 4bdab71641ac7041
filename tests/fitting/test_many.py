import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import jaxlogreg as jl
from jaxlogreg.fitting import batches
from tests.oracle import TX, TY, Textbook, generated, kkt_violation, newton


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("alpha, l1_ratio", [(0, 0), (2, 0), (9, 0.9)])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_many_weights_equal_single_fits(classes, alpha, l1_ratio, convert, monkeypatch):
    monkeypatch.setattr(batches, "CPU_BATCH", 4)
    x, y = generated(classes=classes)
    weights = np.random.default_rng(0).poisson(1, (7, 300))
    fits = jl.fit_many(convert(x), y, alpha, l1_ratio, weights=weights)
    alone = [jl.fit(x, y, alpha, l1_ratio, weights=each) for each in weights]
    assert fits.converged.all()
    for coef, intercept, each in zip(fits.coef, fits.intercept, weights):
        assert kkt_violation(x, y, coef, intercept, alpha, l1_ratio, weights=each) < 1e-3
    assert_allclose(fits.coef, [each.coef for each in alone], atol=1e-5 if alpha else 1e-8)
    assert_allclose(fits.intercept, [each.intercept for each in alone], atol=1e-5 if alpha else 1e-8)


@pytest.mark.parametrize("device", ["cpu", "all", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_many_targets_on_compiled_sweeps(device, compiled_sweeps, engines):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 5))
    y = (x @ rng.normal(size=(5, 50)) + rng.logistic(size=(3000, 50)) > 0).astype(int)
    fits = jl.fit_many(x, y, device=jax.devices("cpu") if device == "all" else device)
    assert engines == ({"windows"} if device == "cpu" else {"sharded"})
    assert_allclose(fits.coef, [newton(x, each)[0] for each in y.T], atol=1e-7)


def test_each_fit_has_its_own_status():
    weights = np.array([[1] * 8, [1, 1, 1, 0, 0, 1, 1, 1], [1, 1, 1, 1, 0, 0, 0, 0], 1 - TY])
    with pytest.warns(jl.SeparationWarning, match="2 of 4"):
        fits = jl.fit_many(TX, TY, weights=weights)
    assert fits.separated.tolist() == [False, True, False, True]
    assert fits.aliased[:, 0].tolist() == [False, False, True, False]
    assert_allclose(fits.coef[[0, 2], 0], [np.log(9), 0])
    with pytest.warns(jl.SeparationWarning, match="1 of 4"):
        assert jl.fit_many(TX, TY, 1, weights=weights).separated[3]


def test_a_frame_drops_its_incomplete_rows_from_every_fit():
    x, y = generated()
    weights = np.random.default_rng(0).random((3, 300))
    frame = dict(zip("abcd", np.where(np.arange(1200).reshape(300, 4) == 1, np.nan, x).T))
    expected = [newton(x[1:], y[1:], weights=each[1:])[0] for each in weights]
    assert_allclose(jl.fit_many(frame, y, weights=weights).coef, expected)


@pytest.mark.parametrize(
    "weights", [None, np.ones((2, 5)), -np.ones((2, 8)), np.zeros((2, 8)), np.full((2, 8), np.nan)]
)
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="weights"):
        jl.fit_many(TX, TY, weights=weights)


def test_the_bootstrap_is_seeded_whatever_the_batch_size(monkeypatch):
    x, y = generated(301)
    first = jl.bootstrap(x, y, 20, seed=1)
    assert_allclose(first.coef_interval, np.quantile(first.coef, [0.025, 0.975], axis=0).T)
    assert not np.allclose(jl.bootstrap(x, y, 20, seed=2).coef, first.coef)
    monkeypatch.setattr(batches, "CPU_BATCH", 3)
    assert_allclose(jl.bootstrap(x, y, 20, seed=1).coef, first.coef, atol=1e-9)


@pytest.mark.parametrize("option", ["rows", "weights", "cluster"])
def test_the_bootstrap_spread_matches_the_sandwich(option):
    x, y = generated(1500, 2)
    x, y = (np.repeat(each, 3, axis=0) if option == "cluster" else each for each in (x, y))
    options = {"rows": {}, "weights": {"weights": np.arange(1500) % 7}, "cluster": {"cluster": np.arange(4500) // 3}}[
        option
    ]
    rows = np.repeat(np.arange(len(y)), options.get("weights", 1))
    errors = Textbook(x[rows], y[rows]).errors("HC0", options.get("cluster"))[1:]
    assert_allclose(jl.bootstrap(x, y, 600, **options).coef.std(0), errors, rtol=0.1)


def test_separated_draws_count_as_infinite():
    with pytest.warns(jl.SeparationWarning):
        draws = jl.bootstrap(np.tile(TX, (2, 1)), np.tile(TY, 2), 100)
    assert_array_equal(draws.coef_interval[0] == np.inf, [False, True])
    assert np.isfinite(draws.coef).all()


def test_the_bootstrap_learns_a_formula_once_from_all_rows():
    pytest.importorskip("formulaic")  # a GPU machine may lack it
    x, y = generated(400, 2)
    group = np.array(["a", "b", "c"])[np.arange(400) % 3]
    frame = {"y": y, "u": x[:, 0], "v": x[:, 1], "g": group}
    draws = jl.bootstrap("y ~ scale(u) + half(v) + C(g)", frame, 20, context={"half": lambda v: v / 2})
    scaled = (x[:, 0] - x[:, 0].mean()) / x[:, 0].std(ddof=1)
    by_hand = jl.bootstrap(np.column_stack([scaled, x[:, 1] / 2, group == "b", group == "c"]), y, 20)
    assert draws.names == ["scale(u)", "half(v)", "C(g)[T.b]", "C(g)[T.c]"]
    assert_allclose(draws.coef, by_hand.coef, atol=1e-8)
    with pytest.raises(ValueError, match="not a formula"):
        jl.bootstrap(x, y, context={})
