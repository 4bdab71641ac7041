"""Raw powers of a year, and their like. Each answer comes from R, or from the same model in sound columns."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.polynomial import Polynomial
from numpy.testing import assert_allclose
from scipy import optimize, sparse, stats
from scipy.special import expit

import jaxlogreg as jl
from jaxlogreg.rows.orthogonal import OrthogonalRows
from jaxlogreg.solvers import square_root
from tests import oracle

YEARS = np.arange(2011.0, 2021)
SUCCESSES = np.array([10, 45, 70, 68, 55, 45, 32, 30, 55, 90])


def powers(values, degree=3):
    return np.vander(values, degree + 1, increasing=True)[:, 1:]


def to_raw(degree=3):
    """The matrix from the coefficients of 1, t, t^2, ... with t = year - 2015 to those of the raw powers."""
    shifted = [(Polynomial([-2015, 1]) ** power).coef for power in range(degree + 1)]
    return np.array([np.pad(each, (0, degree + 1 - len(each))) for each in shifted]).T


def cubic(rows=400, classes=2, seed=0):
    """Raw powers, the sound design with its ones, and labels."""
    rng = np.random.default_rng(seed)
    year = rng.choice(YEARS, rows)
    sound = np.vander(year - 2015, 4, increasing=True)
    z = sound @ (rng.normal(size=(4, classes)) * [[0.3], [0.2], [0.03], [0.01]])
    return powers(year), sound, (z + rng.gumbel(size=z.shape)).argmax(1)


def test_the_raw_cubic_matches_r():
    frame = pd.DataFrame({"year": YEARS, "s": SUCCESSES, "n": 100})
    model = jl.fit_formula("s ~ year + I(year**2) + I(year**3)", frame, trials="n")
    table = model.summary().table
    assert model.aliased == []
    assert model.summary().deviance == pytest.approx(1.340696, abs=1e-6)
    assert_allclose(table.estimate, [-4.618881593e08, 6.875053792e05, -3.411094159e02, 5.641435805e-02], rtol=1e-6)
    assert_allclose(table.std_error, [3.897374721e07, 5.801112977e04, 2.878252281e01, 4.760195244e-03], rtol=1e-5)


def streamed(x, y, **options):
    return jl.fit_stream(lambda: ((x[at : at + 150], y[at : at + 150]) for at in range(0, len(y), 150)), **options)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kind", ["dense", "sparse", "stream", "compiled", "tall"])
def test_every_kind_of_rows(kind, classes, engines, request):
    x, sound, y = cubic(20_000 if kind == "tall" else 400, classes)
    if kind == "compiled":
        request.getfixturevalue("compiled_sweeps")
    model = (streamed if kind == "stream" else jl.fit)(sparse.csr_array(x) if kind == "sparse" else x, y)
    assert ("windows" in engines) == (kind == "compiled")
    expected, raw = sm.MNLogit(y, sound).fit(disp=0, tol=1e-12), np.kron(np.eye(classes - 1), to_raw())
    table, covariance = model.summary().table, expected.cov_params()
    assert_allclose(table.estimate, raw @ expected.params.T.ravel(), rtol=1e-5)
    assert_allclose(table.std_error, np.sqrt(np.diag(raw @ covariance @ raw.T)), rtol=1e-6)
    by_class = covariance.reshape(classes - 1, 4, classes - 1, 4)
    logits = np.einsum("ri,kilj,rj->rkl", sound[:50], by_class, sound[:50])
    for rows in (x[:50], sparse.csr_array(x[:50])):
        assert_allclose(model.statistics.logit_covariances(rows), logits, rtol=1e-6)


@pytest.mark.parametrize("kind", ["HC0", "HC3", "cluster"])
def test_sandwiches(kind):
    x, sound, y = cubic()
    p = expit(sound @ sm.Logit(y, sound).fit(disp=0).params)
    bread, groups = np.linalg.inv(sound.T * (p * (1 - p)) @ sound), np.arange(400) % 40
    leverage = p * (1 - p) * np.vecdot(sound @ bread, sound)
    scores = sound * ((y - p) / (1 - leverage * (kind == "HC3")))[:, None]
    if kind == "cluster":
        scores = np.eye(40)[groups].T @ scores * np.sqrt(40 / 39)
    model = jl.fit(x, y, **({"cluster": groups} if kind == "cluster" else {"cov": kind}))
    influence = scores @ bread
    assert_allclose(model.summary().table.std_error, np.linalg.norm(influence @ to_raw().T, axis=0), rtol=1e-6)
    gradients = np.column_stack([np.ones(5), x[:5]])[:, None]
    expected = sound[:5] @ influence.T @ influence @ sound[:5].T
    assert_allclose(model.statistics.covariance_of(gradients), expected, rtol=1e-5)


@pytest.mark.parametrize("firth", [False, True])
def test_profiles_and_term_tests(firth):
    x, sound, y = cubic(120)
    design = np.linalg.qr(sound)
    readers = to_raw() @ np.linalg.inv(design.R)

    def value(theta):
        z = design.Q @ theta
        information = design.Q.T * (expit(z) * expit(-z)) @ design.Q
        return np.logaddexp(0, z).sum() - y @ z - firth * np.linalg.slogdet(information)[1] / 2

    def held_at(place, coefficient):
        reader = readers[place]
        others, point = np.linalg.svd(reader[None]).Vh[1:].T, reader * coefficient / (reader @ reader)
        return optimize.minimize(lambda rest: value(point + others @ rest), np.zeros(3)).fun

    best = optimize.minimize(value, np.zeros(4), method="BFGS", options={"gtol": 1e-7})
    summary = jl.fit(x, y, firth=firth, intervals="profile", term_tests=True).summary()
    assert_allclose(summary.table.estimate, readers @ best.x, rtol=1e-4)
    for place, ends in enumerate(summary.table[["ci_low", "ci_high"]].to_numpy()):
        assert_allclose([2 * (held_at(place, end) - best.fun) for end in ends], stats.chi2.ppf(0.95, 1), atol=1e-3)
    rises = [2 * (held_at(place, 0) - best.fun) for place in (1, 2, 3)]
    assert_allclose(summary.term_tests.statistic, rises, atol=1e-5)


def test_many_fits_and_paths():
    x, sound, y = cubic()
    weights = np.random.default_rng(0).integers(0, 3, (5, 400))
    fits = jl.fit_many(x, y, weights=weights)
    assert not fits.aliased.any()
    assert_allclose(fits.coef[:, 2], [oracle.newton(sound[:, 1:], y, weights=w)[0][2] for w in weights], rtol=1e-6)
    assert not jl.bootstrap(x, y, 20).aliased.any()
    cube = oracle.newton(sound[:, 1:], y)[0][2]
    assert jl.fit_path(x, y, [1, 0], 0).coef[1, 2] == pytest.approx(cube, rel=1e-6)
    noise = np.random.default_rng(1).normal(size=400)
    path = jl.fit_path(np.column_stack([x, noise]), y, [1e4, 1e-9], penalty_factors=[0, 0, 0, 1])
    with_noise = oracle.newton(np.column_stack([sound[:, 1:], noise]), y)[0][2]
    assert_allclose(path.coef[:, 2], [cube, with_noise], rtol=1e-6)


@pytest.mark.parametrize("seed", range(20))
def test_a_column_is_aliased_only_below_rs_tolerance(seed):
    rng = np.random.default_rng(seed)
    x, y = oracle.generated(200, 4, seed=seed, raw=True)
    combination, own = x @ rng.normal(size=4), rng.normal(size=200)
    share = 10.0 ** rng.choice([-14, -13, -12, -10, -9, -8, -7, -5])
    model = jl.fit(np.column_stack([x, combination + share * np.sqrt(np.mean(combination**2)) * own]), y)
    assert model.aliased == (["x4"] if share < 1e-11 else [])
    sound = x if model.aliased else np.column_stack([x, own])
    assert model.summary().deviance == pytest.approx(2 * oracle.objective(sound, y, *oracle.newton(sound, y)), rel=1e-6)


def test_an_exact_combination_of_nearly_dependent_columns_is_aliased():
    x, sound, y = cubic()
    assert jl.fit(np.column_stack([x, sound[:, 3], x[:, 1]]), y).aliased == ["x3", "x4"]


def test_ordinary_columns_are_left_alone(monkeypatch):
    monkeypatch.setattr(OrthogonalRows, "__init__", lambda *_: pytest.fail("orthogonalised"))
    statistics = jl.fit(*oracle.generated(500, 8, raw=True)).statistics
    assert statistics.covariance_root is None
    assert statistics.aliased_combinations is None


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("classes, l1_ratio", [(2, 1), (3, 1), (4, 1), (4, 0.5)])
def test_a_heavily_weighted_lasso_reaches_the_optimum(classes, l1_ratio, seed, monkeypatch):
    """Beside such weights the penalty is slight, so the unpenalised fit bounds the optimum tightly from above."""
    ran, continued = [], square_root._continue_with_roots
    monkeypatch.setattr(square_root, "_continue_with_roots", lambda *args: ran.append(1) or continued(*args))
    x, sound, y = cubic(200, classes, seed)
    alpha, weights = 1e-6, np.full(200, 1e6)

    def value(columns, coef, intercept, raw):
        penalty = alpha * (l1_ratio * abs(raw).sum() + (1 - l1_ratio) / 2 * (raw**2).sum())
        return oracle.objective(columns, y, coef, intercept, weights=weights) + penalty

    coef, intercept = oracle.newton(sound[:, 1:], y)
    bound = value(sound[:, 1:], coef, intercept, coef @ to_raw()[1:, 1:].T)
    model = jl.fit(x, y, alpha, l1_ratio, weights=weights)
    assert model.converged
    assert ran
    assert value(x, model.coef, model.intercept, model.coef) < bound * (1 + 1e-6)


@pytest.mark.parametrize("rows, columns, rank", [(3000, 900, 3), (300, 1500, 5)])
def test_float32_columns_that_differ_only_by_rounding(rows, columns, rank):
    rng = np.random.default_rng(6)
    factors = rng.normal(size=(rows, rank))
    x = (factors @ rng.normal(size=(rank, columns)) * 1e4).astype(np.float32)
    y = 1 * (factors[:, 0] + rng.logistic(size=rows) > 0)
    exact = x.astype(float)
    left, values, _ = np.linalg.svd(exact - exact.mean(0), full_matrices=False)
    rotated = (left * values)[:, : rows - 1]  # a ridge does not notice a rotation
    model = jl.fit(x, y, 1)
    assert model.converged
    best = oracle.objective(rotated, y, *oracle.newton(rotated, y, 1), 1)
    assert oracle.objective(exact, y, model.coef, model.intercept, 1) < best * (1 + 1e-6)
