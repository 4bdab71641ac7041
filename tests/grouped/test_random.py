import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats

import jaxlogreg as jl
from tests.grouped.tables import minimum, minimum_by_differences, panel

GRID = np.linspace(-8, 8, 121)
LOG_CHANCES = {
    "logit": lambda z: (jax.nn.log_sigmoid(-z), jax.nn.log_sigmoid(z)),
    "probit": lambda z: (jax.scipy.stats.norm.logcdf(-z), jax.scipy.stats.norm.logcdf(z)),
    "cloglog": lambda z: (-jnp.exp(z), jnp.log(-jnp.expm1(-jnp.exp(z)))),
}


def design(frame):
    return np.column_stack([np.ones(len(frame)), frame.a, frame.b])


def on_a_grid(frame, link="logit"):
    """The loss of the three coefficients and the standard deviation, integrated by brute force."""
    x, y, members = design(frame), frame.y.to_numpy()[:, None], pd.get_dummies(frame.g, dtype=float).to_numpy().T

    def loss(theta):
        against, event = LOG_CHANCES[link]((x @ theta[:3])[:, None] + theta[3] * GRID)
        by_node = members @ jnp.where(y, event, against) + stats.norm.logpdf(GRID) + np.log(GRID[1] - GRID[0])
        return -jax.scipy.special.logsumexp(by_node, axis=1).sum()

    return loss


def laplace(frame, factors):
    """Likewise by Laplace's approximation, with dense matrices."""
    x, y = design(frame), frame.y.to_numpy()
    dummies = [pd.get_dummies(frame[name], dtype=float).to_numpy() for name in factors]

    def loss(theta):
        scaled = np.hstack([sd * each for sd, each in zip(theta[3:], dummies)])
        u = np.zeros(scaled.shape[1])
        for _ in range(9):
            z = x @ theta[:3] + scaled @ u
            p = special.expit(z)
            hessian = np.eye(len(u)) + scaled.T * (p * (1 - p)) @ scaled
            u = u - np.linalg.solve(hessian, scaled.T @ (p - y) + u)
        return (np.logaddexp(0, z) - y * z).sum() + u @ u / 2 + np.linalg.slogdet(hessian)[1] / 2

    return loss


def assert_matches(model, loss, tolerance, search=minimum):
    summary, sds = model.summary(), list(model.group_sd.values())
    theta, value, errors = search(loss, np.r_[np.zeros(3), np.ones(len(sds))])
    assert model.converged
    assert_allclose([*summary.table.estimate, *sds], [*theta[:3], *abs(theta[3:])], atol=tolerance)
    assert_allclose(summary.table.std_error, errors[:3], 3 * tolerance + 1e-5)
    assert_allclose(summary.log_likelihood, -value, atol=10 * tolerance)
    assert_allclose(summary.aic, 2 * (3 + len(sds)) - 2 * summary.log_likelihood)


@pytest.mark.parametrize(("link", "sd"), [("logit", 1), ("logit", 3), ("probit", 1), ("cloglog", 1)])
def test_quadrature_takes_enough_points_for_small_groups(link, sd):
    frame = panel(1, 60, (1, 6), sd)
    model = jl.fit_formula("y ~ a + b + (1 | g)", frame, link=link)
    assert_matches(model, on_a_grid(frame, link), 1e-4)
    assert "adaptive quadrature" in str(model.summary())


@pytest.mark.parametrize("factors", [["g"], ["t", "g"], ["region", "g"], ["region", "t", "g"]], ids="+".join)
def test_laplace_for_one_crossed_and_nested_factors(factors):
    frame = panel(2, 24, (8, 16), others=7)
    frame["region"] = frame.g // 4
    frame["y"] |= (frame.region % 2 == 0) & (frame.index % 3 > 0)
    model = jl.fit_formula("y ~ a + b", frame, random=factors, quadrature=1)
    assert min(model.group_sd.values()) > 0.1
    assert_matches(model, laplace(frame, factors), 1e-6, minimum_by_differences)
    text = " ".join(str(model.summary()).split())
    assert "Laplace" in text
    assert ("g within region" in text, "crossed with" in text) == ("region" in factors, "t" in factors)


def test_a_few_points_are_the_rule_that_was_asked_for():
    frame = panel(3, 40, sd=2)
    x, y, members = design(frame), frame.y.to_numpy()[:, None], pd.get_dummies(frame.g, dtype=float).to_numpy().T
    nodes, weights = np.polynomial.hermite_e.hermegauss(3)

    def loss(theta):
        base, mode = (x @ theta[:3])[:, None], np.zeros((40, 1))
        for _ in range(50):
            p = special.expit(base + theta[3] * members.T @ mode)
            precision = 1 + theta[3] ** 2 * members @ (p * (1 - p))
            mode -= 0.5 * (theta[3] * members @ (p - y) + mode) / precision
        u = mode + nodes / np.sqrt(precision)
        z = base + theta[3] * members.T @ u
        by_node = members @ (y * z - np.logaddexp(0, z)) + (nodes**2 - u**2 - np.log(precision)) / 2
        return -special.logsumexp(by_node, axis=1, b=weights / weights.sum()).sum()

    assert_matches(jl.fit_formula("y ~ a + b + (1 | g)", frame, quadrature=3), loss, 1e-6, minimum_by_differences)


def test_the_interval_of_the_standard_deviation_is_its_profile():
    frame = panel(4, 20, (8, 15))
    summary, loss = jl.fit_formula("y ~ a + b + (1 | g)", frame).summary(), on_a_grid(frame)
    row = summary.random.loc["g"]
    for end in (row.ci_low, row.ci_high):
        _, value, _ = minimum(lambda coef, sd=end: loss(jnp.append(coef, sd)), np.zeros(3))
        assert_allclose(2 * (value + summary.log_likelihood), stats.chi2.ppf(0.95, 1), 1e-3)
    assert_allclose(row.icc, row.sd**2 / (row.sd**2 + np.pi**2 / 3))


def test_with_many_groups_the_interval_is_still_near_the_profile():
    frame = panel(5, 150, (15, 25))
    summary, loss = jl.fit_formula("y ~ a + b + (1 | g)", frame).summary(), on_a_grid(frame)
    row = summary.random.loc["g"]
    assert_allclose(row.ci_low * row.ci_high, row.sd**2)  # Wald's, for the log
    _, value, _ = minimum(lambda coef: loss(jnp.append(coef, row.ci_high)), np.zeros(3))
    assert_allclose(np.sqrt(2 * (value + summary.log_likelihood)), 1.96, 0.03)


def test_a_variance_of_zero_is_a_result():
    rows = panel(6, 1, (30, 31))
    frame = pd.concat([rows.assign(g=g) for g in range(8)], ignore_index=True)
    model, pooled = jl.fit_formula("y ~ a + b + (1 | g)", frame), smf.logit("y ~ a + b", frame).fit(disp=0)
    summary = model.summary()
    assert model.converged and model.group_sd == {"g": 0} and not model.group_effects["g"].any()
    assert_allclose(summary.table[["estimate", "std_error"]].T, [pooled.params, pooled.bse], 1e-5)
    assert summary.random.ci_low["g"] == 0 and "variance is 0" in " ".join(str(summary).split())
    _, value, _ = minimum(lambda coef: on_a_grid(frame)(jnp.append(coef, summary.random.ci_high["g"])), np.zeros(3))
    assert_allclose(2 * (value + summary.log_likelihood), stats.chi2.ppf(0.95, 1), 1e-3)


@pytest.mark.parametrize(
    ("link", "chance"), [("logit", special.expit), ("probit", special.ndtr), ("cloglog", stats.gumbel_l.cdf)]
)
def test_an_unseen_group_is_averaged_over(link, chance):
    frame = panel(7, 30, (10, 20), others=8)
    model = jl.fit_formula("y ~ a + b + (1 | g) + (1 | t)", frame, link=link)
    effects, sd = model.group_effects, model.group_sd
    new = pd.DataFrame({"a": 0.7, "b": 0.2, "g": [3, 999, 999, None], "t": [1, 1, 999, 999]})
    z = model.intercept + model.coef @ [0.7, 0.2]

    def averaged(z, sd):
        return integrate.quad(lambda u: chance(z + sd * u) * stats.norm.pdf(u), -9, 9)[0]

    unknown = averaged(z, np.hypot(sd["g"], sd["t"]))
    expected = [chance(z + effects["g"][3] + effects["t"][1]), averaged(z + effects["t"][1], sd["g"]), unknown, unknown]
    assert_allclose(model.predict_proba(new)[:, 1], expected, 1e-8)
    assert_allclose(model.predict_proba(new[["a", "b"]], groups={})[:, 1], unknown, 1e-8)


def test_the_effects_are_the_modes():
    frame = panel(8, 30, (5, 12))
    model = jl.fit_formula("y ~ a + b + (1 | g)", frame)
    residuals = (frame.y - model.predict_proba(frame)[:, 1]).groupby(frame.g).sum()
    assert_allclose(model.group_effects["g"], model.group_sd["g"] ** 2 * residuals, atol=1e-8)


@pytest.mark.parametrize("shift", [0, 1e3])
def test_adjusted_risks_average_over_groups_and_count_the_variances_error(shift):
    frame = panel(9, 50, (3, 8), 1.5)
    model = jl.fit_formula("y ~ a + b + (1 | g)", frame.assign(b=frame.b + shift))
    loss, x = on_a_grid(frame), design(frame.assign(a=1.0))
    theta, *_ = minimum(loss, np.r_[0, 0, 0, 1.0])

    def risk(theta):
        return (jax.nn.sigmoid((x @ theta[:3])[:, None] + theta[3] * GRID) @ special.softmax(-(GRID**2) / 2)).mean()

    with jax.enable_x64():
        gradient = np.asarray(jax.grad(risk)(theta))
        expected = [float(risk(theta)), np.sqrt(gradient @ np.linalg.solve(jax.hessian(loss)(theta), gradient))]
    found = model.margins(frame.assign(b=frame.b + shift), {"a": [1.0]})
    assert_allclose(found[["estimate", "std_error"]].iloc[0], expected, 3e-4)


def test_counts_offsets_and_a_ridge():
    frame = panel(10, 30, (10, 20)).assign(a=lambda rows: rows.a.round(), b=lambda rows: rows.b.round())
    counts = frame.groupby(["a", "b", "g"]).y.agg(["sum", "size"]).reset_index()
    loss = on_a_grid(frame)
    theta, _, errors = minimum(loss, np.r_[0, 0, 0, 1.0])
    model = jl.fit(counts.assign(o=2 * counts.a), "sum", trials="size", offset="o", random="g")
    assert_allclose(model.summary().table[["estimate", "std_error"]].T, [theta[:3] - [0, 2, 0], errors[:3]], atol=1e-4)
    theta, *_ = minimum(lambda theta: loss(theta) + 2 * theta[1:3] @ theta[1:3], np.r_[0, 0, 0, 1.0])
    ridge = jl.fit_formula("y ~ a + b + (1 | g)", frame, alpha=4)
    assert_allclose([ridge.intercept, *ridge.coef, ridge.group_sd["g"]], theta, atol=1e-4)


def test_aliasing_separation_and_raw_columns():
    frame = panel(11, 40, (5, 12))
    frame = frame.assign(
        twice=2 * frame.a, rare=1.0 * ((frame.index % 30 == 0) & (frame.y == 1)), year=frame.b * 1e-3 + 2000
    )
    with pytest.warns(jl.SeparationWarning, match="rare"):
        model = jl.fit_formula("y ~ a + twice + year + rare + (1 | g)", frame)
    theta, _, errors = minimum(on_a_grid(frame[frame.rare == 0]), np.r_[0, 0, 0, 1.0])
    table = model.summary().table.loc[["a", "year"], ["estimate", "std_error"]].T * [1, 1e-3]
    assert (model.aliased, model.separated) == (["twice"], ["rare"])
    assert_allclose(table, [theta[1:3], errors[1:3]], atol=1e-4)
    assert_allclose(model.group_sd["g"], theta[3], atol=1e-4)


def test_likelihood_ratio_tests():
    frame = panel(12, 40, (4, 9))
    loss = on_a_grid(frame)
    full = jl.fit_formula("y ~ a + b + (1 | g)", frame, term_tests=True)
    _, best, _ = minimum(loss, np.r_[0, 0, 0, 1.0])
    _, without_b, _ = minimum(lambda theta: loss(jnp.insert(theta, 2, 0)), np.r_[0, 0, 1.0])
    assert_allclose(full.summary().term_tests.statistic["b"], 2 * (without_b - best), atol=1e-3)
    assert_allclose(
        jl.lr_test(jl.fit_formula("y ~ a + (1 | g)", frame), full)[:2], [2 * (without_b - best), 1], atol=1e-3
    )
    statistic = 2 * (-smf.logit("y ~ a + b", frame).fit(disp=0).llf - best)
    assert_allclose(
        jl.lr_test(jl.fit_formula("y ~ a + b", frame), full), [statistic, 1, stats.chi2.sf(statistic, 1) / 2], 1e-3
    )


def test_groups_that_nearly_always_have_one_outcome(monkeypatch):
    """Their posteriors have an edge, which takes the trapezoid rule and Newton's method with the exact Hessian."""
    monkeypatch.setattr("tests.grouped.test_random.GRID", np.linspace(-7, 7, 281))
    frame = panel(13, 120, (1, 4), 7)
    frame["y"] = (7 * np.random.default_rng(0).normal(size=120)[frame.g] + frame.b + frame.y > 1).astype(int)
    frame.loc[::9, "y"] = 1
    model = jl.fit_formula("y ~ a + b + (1 | g)", frame)
    assert model.grouping.points > 50
    assert_matches(model, on_a_grid(frame), 1e-3)


def test_an_infinite_variance_is_named():
    frame = panel(14, 15, (6, 9))
    frame["y"] = (frame.a > np.sin(frame.g)).astype(int)
    with pytest.warns(jl.SeparationWarning, match="no finite estimate"):
        assert not jl.fit_formula("y ~ a + (1 | g)", frame).converged
    with pytest.raises(ValueError, match="predict every row"):
        jl.fit_formula("y ~ b + (1 | g)", frame.assign(b=frame.y + frame.b / 2))


def test_an_end_that_cannot_be_found_is_explained(monkeypatch):
    monkeypatch.setattr("jaxlogreg.inference.variances.MOST_ROUNDS", 1)
    with pytest.warns(jl.ConvergenceWarning, match="standard deviation of g could not be found"):
        summary = jl.fit_formula("y ~ a + (1 | g)", panel(0)).summary()
    assert np.isnan(summary.random.ci_high["g"]) and "An end of the interval" in str(summary)


def test_a_large_variance_has_the_interval_of_the_exact_profile():
    frame = panel(3, 30, (8, 12), sd=5.0, others=1)
    model = jl.fit_formula("y ~ a + (1 | g)", frame, quadrature=181)  # enough for the upper end too
    grid, signs, members = np.linspace(-7, 7, 281), 2 * frame.y.to_numpy() - 1, pd.get_dummies(frame.g).to_numpy(float)

    def loss(coef, sd):
        logs = special.log_expit(signs * (coef[0] + coef[1] * frame.a.to_numpy() + sd * grid[:, None])) @ members
        return -special.logsumexp(logs + special.log_softmax(-(grid**2) / 2)[:, None], axis=0).sum()

    best, *ends = (optimize.minimize(loss, [0, 1], sd).fun for sd in model.summary().random.iloc[0, 1:4])
    assert model.group_sd["g"] > 2
    assert_allclose(2 * (np.array(ends) - best), stats.chi2.ppf(0.95, 1), 2e-3)
