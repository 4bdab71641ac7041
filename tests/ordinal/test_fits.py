"""Ordinal fits against R, autodiff and closed forms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse, special, stats

import jaxlogreg as jl

from .brute_force import derivatives, parameters, table

LINKS = ["logit", "probit", "cloglog"]


def newton_step(model, x, y, **options):
    _, scores, hessian = derivatives(parameters(model), x, y, **options)
    return np.linalg.solve(hessian, scores.sum(0))


def test_housing_matches_clm(real_data):
    homes = pd.read_csv(real_data / "housing.csv")
    options = {"weights": "Freq", "ordinal": ["Low", "Medium", "High"], "term_tests": True}
    summary = jl.fit_formula("Sat ~ Infl + Type + Cont", homes, **options).summary()
    assert summary.table.index[:3].tolist() == ["Low|Medium", "Medium|High", "Infl[T.Low]"]
    estimates = [-1.5728882511, -0.386044853636, -1.28881911037, -0.722425372466, 0.206163631353, -0.518664656928]
    errors = [0.125698511557, 0.119888670804, 0.127156144568, 0.124270475411, 0.138036348912, 0.133426971058]
    assert_allclose(summary.table["estimate"], [*estimates, 0.572350002042, -0.360284004569], 1e-9)
    assert_allclose(summary.table["std_error"], [*errors, 0.119238008597, 0.0955357950024], 1e-8)
    assert_allclose(summary.log_likelihood, -1739.57464953, 1e-11)
    assert_allclose(summary.proportional_odds["statistic"], [1.10645301177, 5.73373705286, 2.44455265935], 1e-8)
    assert summary.proportional_odds["df"].tolist() == [2, 3, 1]


def test_wine_matches_clm(real_data):
    wines = pd.read_csv(real_data / "wine_ratings.csv")
    model = jl.fit_formula("rating ~ temp + contact", wines, ordinal=True, intervals="profile")
    found = model.summary().table
    assert_allclose(model.thresholds, [-1.34438341126, 1.25080879842, 3.46688692647, 5.00640420427], 1e-9)
    assert_allclose(model.coef, [2.5031020079, 1.5277976581], 1e-9)
    errors = [0.517102045324, 0.437880202962, 0.597760424608, 0.730906343667, 0.528680100825, 0.476622629648]
    assert_allclose(found["std_error"], errors, 1e-8)
    profile = [[1.50976274063, 3.59522516385], [0.615792484946, 2.49240378771]]
    assert_allclose(found[["ci_low", "ci_high"]][4:], profile, atol=2e-4)  # R interpolates its profile
    first = [0.206790132354, 0.570649704297, 0.192290937317, 0.0236188163932, 0.00665040963862]
    assert_allclose(model.predict_proba(wines)[0], first, 1e-8)


@pytest.mark.parametrize(
    "link, estimates, errors, tests",
    [
        ("probit", [-0.6312659, 1.111958], [0.4681123, 1.057616], [2.00198, 0.85406, 2.03010]),
        ("cloglog", [-1.802852, 1.767202], [0.625297, 1.126952], [2.3039, 2.1109, 4.8558]),
    ],
)
def test_other_links_match_clm_and_nominal_test(real_data, link, estimates, errors, tests):
    wines = pd.read_csv(real_data / "wine_ratings.csv")
    summary = jl.fit_formula(
        "rating ~ temp + contact + bottle", wines, ordinal=True, link=link, term_tests=True
    ).summary()
    assert_allclose(summary.table.loc[["1|2", "temp[T.warm]"], ["estimate", "std_error"]].T, [estimates, errors], 1e-6)
    assert_allclose(summary.proportional_odds["statistic"], tests, atol=5e-5)


@pytest.mark.parametrize("link, classes", [("logit", 3), ("probit", 6), ("cloglog", 2), ("cloglog", 4)])
def test_optimum_and_errors_match_autodiff(link, classes):
    x, y = table(classes=classes, seed=classes)
    random = np.random.default_rng(1)
    weights, offset, cluster = random.integers(0, 4, 80), 0.3 * random.normal(size=80), np.arange(80) % 16
    options = {"ordinal": True, "link": link, "offset": offset}
    model = jl.fit(x, y, weights=weights, **options)
    loss, scores, hessian = derivatives(parameters(model), x, y, link, weights, offset)
    bread = np.linalg.inv(hessian)
    assert model.converged and model.coef.shape == (3,) and model.intercept == 0
    assert_allclose(bread @ scores.sum(0), 0, atol=1e-9)
    assert_allclose(model.summary().log_likelihood, -loss, 1e-12)
    assert_allclose(model.covariance, bread, 1e-6, 1e-10)

    def sandwich(scores):
        return bread @ scores.T @ scores @ bread

    by_cluster = pd.DataFrame(scores).groupby(cluster).sum().to_numpy()
    within_strata = by_cluster - np.tile(by_cluster.reshape(4, 4, -1).mean(0), (4, 1))
    used = np.count_nonzero(weights)
    for more, expected in [
        ({"weights": weights, "cov": "HC0"}, sandwich(scores / np.sqrt(np.maximum(weights, 1))[:, None])),
        ({"weights": weights, "cluster": cluster}, sandwich(by_cluster) * 16 / 15),
        ({"survey_weights": weights}, sandwich(scores) * used / (used - 1)),
        ({"survey_weights": weights, "cluster": cluster, "strata": cluster % 4}, sandwich(within_strata) * 4 / 3),
    ]:
        assert_allclose(jl.fit(x, y, **more, **options).covariance, expected, 1e-6, 1e-10)


def test_strata_without_clusters():
    x, y = table()
    strata = np.arange(80) % 4
    model = jl.fit(x, y, ordinal=True, strata=strata)
    _, scores, hessian = derivatives(parameters(model), x, y)
    influence = (scores - pd.DataFrame(scores).groupby(strata).transform("mean").to_numpy()) @ np.linalg.inv(hessian)
    assert_allclose(model.covariance, influence.T @ influence * 20 / 19, 1e-6, 1e-10)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("rows, columns", [(80, 6), (60, 150)])
def test_penalties_spare_the_thresholds(rows, columns, l1_ratio):
    x, y = table(rows, columns)
    model = jl.fit(x, y, 4.0, l1_ratio, ordinal=True)
    gradient = derivatives(parameters(model), x, y)[1].sum(0)
    pull, active = gradient[3:] + 4 * (1 - l1_ratio) * model.coef, model.coef != 0
    assert model.converged and active.any() and not (l1_ratio == 1 and active.all())
    assert_allclose(gradient[:3], 0, atol=1e-3)
    assert_allclose(pull[active], -4 * l1_ratio * np.sign(model.coef[active]), atol=1e-3)
    assert (abs(pull[~active]) <= 4 * l1_ratio + 1e-3).all()


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_sparse_table_too_wide_for_a_matrix(l1_ratio):
    random = np.random.default_rng(0)
    x = sparse.random_array((1500, 12_000), density=0.003, rng=random, format="csr")
    y = np.digitize(x @ random.normal(size=12_000) + random.logistic(size=1500), [-2, 0, 0.02, 3])
    model = jl.fit(x, y, 0.3, l1_ratio, ordinal=True)
    below = special.expit(np.r_[-np.inf, model.thresholds, np.inf] - (x @ model.coef)[:, None])
    pull = x.T @ (below[np.arange(1500), y] + below[np.arange(1500), y + 1] - 1)
    active = model.coef != 0
    assert model.converged
    assert_allclose(pull[active], 0.3 * (np.sign(model.coef) if l1_ratio else model.coef)[active], atol=2e-3)
    assert (abs(pull[~active]) <= 0.302).all()


def test_bounds_and_class_weights():
    x, y = table()
    bounded = jl.fit(x, y, ordinal=True, bounds=(0, None))
    assert bounded.coef[1] == 0
    assert_allclose(np.delete(derivatives(parameters(bounded), x, y)[1].sum(0), 4), 0, atol=1e-6)
    weighted = jl.fit(x, y, ordinal=True, class_weight={0: 3, 1: 1, 2: 1, 3: 0.5})
    assert_allclose(newton_step(weighted, x, y, weights=np.array([3, 1, 1, 0.5])[y]), 0, atol=1e-9)


def least_loss(logits_at, start, y):
    """By a general optimiser. `logits_at` gives (rows, cuts)."""

    def loss(theta):
        p = np.diff(special.expit(logits_at(theta)), prepend=0, append=1)[np.arange(len(y)), y]
        return -np.log(np.maximum(p, 1e-300)).sum()

    return optimize.minimize(loss, start, method="BFGS", jac="3-point").fun


def test_profile_intervals_and_term_tests():
    x, y = table(200, 2, seed=3)
    offset = 0.1 * x[::-1, 0]
    model = jl.fit(x, y, ordinal=True, offset=offset, intervals="profile", term_tests=True)
    summary, theta = model.summary(), parameters(model)

    def rise(logits_at, start):
        return 2 * (least_loss(lambda t: logits_at(t) - offset[:, None], start, y) + summary.log_likelihood)

    def rise_at(value):
        return rise(lambda t: t[:3] - (x @ [t[3], value])[:, None], theta[:4])

    ends = summary.table.loc["x1", ["ci_low", "ci_high"]]
    assert_allclose([rise_at(end) for end in ends], stats.chi2.ppf(0.95, 1), 1e-5)
    assert_allclose(summary.term_tests.loc["x1", ["statistic", "df"]], [rise_at(0), 1], 1e-6)
    own_slopes = rise(lambda t: t[:3] - t[3] * x[:, :1] - t[4:] * x[:, 1:], np.append(theta, [theta[4]] * 2))
    assert_allclose(summary.proportional_odds.loc["x1", ["statistic", "df"]], [-own_slopes, 2], 1e-5)
    assert_allclose(summary.lr_test[:2], [rise(lambda t: t, theta[:3]), 2], 1e-6)
    wald = theta[0] + stats.norm.ppf([0.025, 0.975]) * model.covariance[0, 0] ** 0.5
    assert_allclose(summary.table.loc["0|1", ["ci_low", "ci_high"]], wald)


@pytest.mark.parametrize("link", LINKS)
def test_a_factor_with_its_own_thresholds_is_saturated(link):
    counts = np.array([[20, 9, 14, 3], [7, 12, 6, 15], [5, 4, 30, 8]])
    frame = pd.DataFrame({"g": np.repeat(list("abc"), 4), "y": [0, 1, 2, 3] * 3, "n": counts.ravel()})
    summary = jl.fit_formula("y ~ g", frame, weights="n", ordinal=True, link=link, term_tests=True).summary()
    saturated = (counts * np.log(counts / counts.sum(1, keepdims=True))).sum()
    assert_allclose(summary.proportional_odds.loc["g"][:2], [2 * (saturated - summary.log_likelihood), 4], 1e-9)


@pytest.mark.parametrize("levels", [list("abc"), [0, 5, 5]])
def test_no_test_rests_on_negative_probabilities(levels):
    """With an empty cell, the thresholds of a model that is free to would cross."""
    frame = pd.DataFrame({"g": np.repeat(levels, 4), "y": [0, 1, 2, 3] * 3, "n": [9, 8, 7, 3, 6, 0, 0, 5, 0, 0, 4, 2]})
    summary = jl.fit_formula("y ~ g", frame, weights="n", ordinal=True, term_tests=True).summary()
    counts = frame.groupby(["g", "y"])["n"].sum().unstack().to_numpy()
    saturated = special.xlogy(counts, counts / counts.sum(1, keepdims=True)).sum()
    assert_allclose(summary.proportional_odds.loc["g", "statistic"], 2 * (saturated - summary.log_likelihood), 1e-6)


def test_a_polynomial_is_bounded_only_at_its_rows():
    x, y = table(150, 1, 3, seed=0)
    model = jl.fit_formula("y ~ poly(x, 3, raw=True)", {"x": x[:, 0], "y": y}, ordinal=True, term_tests=True)
    powers, summary = x ** [0, 1, 2, 3], model.summary()
    start = np.concatenate([[each, *-model.coef] for each in model.thresholds])
    least = least_loss(lambda theta: powers @ theta.reshape(2, 4).T, start, y)
    assert_allclose(summary.proportional_odds["statistic"], -2 * (least + summary.log_likelihood), 1e-5)


def test_no_columns():
    model = jl.fit_formula("y ~ 1", {"y": [1, 1, 2, 3, 3, 3, 3, 3]}, ordinal=True)
    assert_allclose(model.thresholds, special.logit([2 / 8, 3 / 8]))
    assert_allclose(model.summary().table["std_error"], (8 * np.array([2 * 6, 3 * 5]) / 64) ** -0.5)


def test_two_classes_are_the_binary_model():
    x, y = table(classes=2)
    ordered, binary = jl.fit(x, y, ordinal=True, term_tests=True), jl.fit(x, y)
    assert_allclose(parameters(ordered), [-binary.intercept, *binary.coef], 1e-9)
    assert_allclose(ordered.predict_interval(x), binary.predict_interval(x), 1e-7)
    assert_allclose(ordered.marginal_effects(x), binary.marginal_effects(x), 1e-6)
    assert_allclose(ordered.diagnostics(x, y), binary.diagnostics(x, y), 1e-6)
    for score in ("auc", "brier", "calibration_slope", "calibration_intercept", "hosmer_lemeshow"):
        assert_allclose(getattr(ordered.evaluate(x, y), score), getattr(binary.evaluate(x, y), score), 1e-6, 1e-8)
    assert ordered.summary().proportional_odds["df"].tolist() == [0, 0, 0]


@pytest.mark.parametrize("link", LINKS)
def test_units_and_the_order_of_rows_change_nothing(link):
    x, y = table(300)
    scales, order = np.array([1e9, 1e-7, 1.0]), np.argsort(y)
    plain = jl.fit(x, y, ordinal=True, link=link)
    raw = jl.fit((x * scales + [0, 0, 1e6])[order], y[order], ordinal=True, link=link)
    assert raw.converged
    assert_allclose(raw.coef * scales, plain.coef, 1e-7)
    assert_allclose(raw.summary().table["z"][3:], plain.summary().table["z"][3:], 1e-6)


@pytest.mark.parametrize("link, rare", [("logit", 2), ("probit", 4), ("cloglog", 0), ("cloglog", 2)])
def test_a_class_of_one_row_in_many(link, rare):
    x, y = table(20_000)
    y = y + (y >= rare)
    y[123] = rare
    model = jl.fit(x, y, ordinal=True, link=link, intervals="profile" if link == "logit" else None)
    step = newton_step(model, x, y, link=link)
    assert model.converged and model.statistics.sweeps < 15 and np.isfinite(model.summary().table["ci_low"]).all()
    assert_allclose(step, 0, atol=1e-7)


def test_a_sample_that_lacks_a_heavy_class_is_not_used():
    x, y = table(40_000)
    y, weights = y + (y >= 2), np.ones(len(y))
    y[7], weights[7] = 2, 2000
    model = jl.fit(x, y, ordinal=True, weights=weights)
    assert model.converged
    assert_allclose(newton_step(model, x, y, weights=weights), 0, atol=1e-8)


@pytest.mark.parametrize("scatters", [False, True])
def test_many_classes(monkeypatch, scatters):
    monkeypatch.setattr("jaxlogreg.ordinal.matrix.MANY_CLASSES", 10 if scatters else 100)
    x, y = table(3000, classes=60)
    model = jl.fit(x, y, ordinal=True)
    assert model.converged and model.statistics.sweeps < 10 and model.covariance.shape == (62, 62)
    _, scores, hessian = derivatives(parameters(model), x, y)
    assert_allclose(np.linalg.solve(hessian, scores.sum(0)), 0, atol=1e-9)
    assert_allclose(model.covariance, np.linalg.inv(hessian), 1e-6, 1e-10)


def test_aliased_columns_are_named():
    x, y = table()
    model = jl.fit(np.column_stack([x, x[:, 0] - x[:, 1] + 3, np.full(80, 7)]), y, ordinal=True, term_tests=True)
    assert model.aliased == ["x3", "x4"] and model.summary().residual_df == 74
    assert_allclose(derivatives(parameters(model)[:6], x, y)[1].sum(0), 0, atol=1e-8)
    assert np.isnan(model.predict_proba([[0, 0, 0, 0, 7]])).all()


def test_nearly_dependent_columns_keep_their_digits():
    x, y = table(400)
    year = 2000 + np.round(5 * x[:, :1])
    raw, orthogonal = year ** [1, 2, 3], ((year - 2000) / 5) ** [1, 2, 3]
    options = {"ordinal": True, "cov": "HC0"}
    model, easy = jl.fit(raw, y, **options), jl.fit(orthogonal, y, **options)
    assert model.converged and not model.aliased and model.statistics.covariance_root is not None
    assert_allclose(model.summary().table["z"].iloc[-1], easy.summary().table["z"].iloc[-1], 1e-5)
    assert_allclose(model.predict_interval(raw), easy.predict_interval(orthogonal), atol=1e-5)


def test_a_code_for_unknown_does_not_stop_the_fit():
    x, y = table(300)
    x[np.flatnonzero(y == 3)[:2], 0] = 99999999
    model, ordinary = jl.fit(x, y, ordinal=True), x[:, 0] < 1000
    assert model.converged and not model.separated
    assert_allclose(newton_step(model, x[ordinary], y[ordinary]), 0, atol=1e-6)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("code, sign", [(0, -1), (3, 1)])
def test_a_level_with_only_an_end_class_is_separated(link, code, sign):
    x, y = table()
    level = (y == code) & (np.arange(80) % 3 == 0)
    with pytest.warns(jl.SeparationWarning, match="x3"):
        model = jl.fit(np.column_stack([x, level]), y, ordinal=True, link=link)
    found = model.summary().table
    _, scores, hessian = derivatives(parameters(model)[:6], x[~level], y[~level], link)
    assert model.separated == ["x3"] and found.loc["x3", "estimate"] == sign * np.inf
    assert_allclose(scores.sum(0), 0, atol=1e-6)
    assert_allclose(found["std_error"][:6], np.linalg.inv(hessian).diagonal() ** 0.5, 1e-5)


def test_a_level_with_only_a_middle_class_is_not():
    x, y = table()
    x = np.column_stack([x, (y == 1) & (np.arange(80) % 3 == 0)])
    model = jl.fit(x, y, ordinal=True)
    assert not model.separated
    assert_allclose(newton_step(model, x, y), 0, atol=1e-9)


def test_separation_names_thresholds_and_reference_levels():
    frame = {"g": list("aaaaabbbbb"), "y": [0, 0, 1, 1, 1, 1, 1, 2, 2, 2]}
    with pytest.warns(jl.SeparationWarning):
        model = jl.fit_formula("y ~ g", frame, ordinal=True)
    assert_allclose(model.summary().table["estimate"], [special.logit(0.4), np.inf, np.inf], 1e-6)
    assert_allclose(model.summary().table["std_error"], [(5 * 0.4 * 0.6) ** -0.5, np.nan, np.nan], 1e-5)
    assert_allclose(model.predict_proba({"g": ["a", "b"]}), [[0.4, 0.6, 0], [0, 0.4, 0.6]], atol=1e-6)
    frame["y"] = [0, 0, 0, 0, 0, 0, 1, 2, 2, 1]
    with pytest.warns(jl.SeparationWarning, match="reference level 'a' of g has only rows of class 0"):
        jl.fit_formula("y ~ g", frame, ordinal=True)


@pytest.mark.parametrize("seed", range(25))
def test_separation_agrees_with_a_linear_program(seed, recwarn):
    random = np.random.default_rng(seed)
    x = np.round(random.normal(size=(9, 3)), seed % 2)
    y = np.argsort(np.argsort(x @ [2, 1, -1] + random.logistic(size=9))) // 3
    upper, lower = np.hstack([np.eye(3)[y, :2], -x])[y < 2], np.hstack([-np.eye(3)[y, 1:], x])[y > 0]
    margins = np.vstack([upper, lower])
    best = optimize.linprog(-margins.sum(0), -margins, np.zeros(len(margins)), bounds=(-1, 1))
    model = jl.fit(x, y, ordinal=True, link=LINKS[seed % 3])
    assert bool(model.separated) == (best.fun < -1e-7)
    assert model.separated or model.converged


def test_the_order_comes_from_categories_numbers_or_a_list():
    x, y = table(classes=3)
    words, order = np.array(["low", "middle", "high"])[y], ["low", "middle", "high"]
    for labels, ordinal, classes in [
        (pd.Series(pd.Categorical(words, order, ordered=True)), True, order),
        (words, order, order),
        (pd.Series(pd.Categorical(words, order[::-1], ordered=True)), np.array(order), order),
        (pd.Series(pd.Categorical(y, [2, 0, 1])), True, [0, 1, 2]),
        (y / 2 + 1, True, [1, 1.5, 2]),
        (-y, (0, -1, -2), [0, -1, -2]),
    ]:
        model = jl.fit(x, labels, ordinal=ordinal)
        assert model.classes.tolist() == classes
        assert_allclose(newton_step(model, x, y), 0, atol=1e-9)
    with pytest.warns(UserWarning, match="no rows of 'fair'"):
        assert jl.fit(x, words, ordinal=["low", "fair", "middle", "high"]).classes.tolist() == order


@pytest.mark.parametrize(
    "options, message",
    [
        ({"y": list("abca") * 20}, "text with no order"),
        ({"y": pd.Series(list("abca") * 20, dtype="category")}, "text with no order"),
        ({"y": [0, 1, 2, np.inf] * 20}, "infinity"),
        ({"y": [1] * 80}, "only one class"),
        ({"ordinal": [0, 1, 2]}, "y has 3, but ordinal lists"),
        ({"ordinal": [0, 1, 1, 2, 3]}, "each of them once"),
        ({"ordinal": "y"}, "must be True, or a list"),
        ({"ordinal": {0, 1, 2, 3}}, "must be True, or a list"),
        ({"intercept": False}, "thresholds are its intercepts"),
        ({"reference": 1}, "ordinal.*reference"),
        ({"trials": 3}, "ordinal.*trials"),
        ({"proportions": True}, "ordinal.*proportions"),
        ({"conditional": np.arange(80) % 8}, "ordinal.*conditional"),
        ({"absorb": np.arange(80) % 8}, "ordinal.*absorbed"),
        ({"random": np.arange(80) % 8}, "ordinal.*random"),
        ({"firth": True}, "ordinal.*Firth"),
        ({"cov": "HC3"}, "ordinal.*HC3"),
        ({"cov": "quasi"}, "ordinal.*quasi"),
        ({"offset": np.zeros((80, 4))}, "one value for each row"),
    ],
)
def test_refusals(options, message):
    x, y = table()
    with pytest.raises(ValueError, match=message):
        jl.fit(**{"x": x, "y": y, "ordinal": True} | options)


def test_init_shortens_the_fit():
    x, y = table()
    first = jl.fit(x + 5, y, ordinal=True)
    again = jl.fit(x + 5, y, ordinal=True, init=first)
    assert again.statistics.sweeps == 1
    assert_allclose(parameters(jl.fit(x + 5, y, ordinal=True, init=jl.fit(x + 5, y))), parameters(first), 1e-9)


@pytest.mark.parametrize("complete", [False, True])
def test_separation_is_found_without_a_matrix(monkeypatch, complete):
    monkeypatch.setattr("jaxlogreg.fitting.estimate.MOST_COVARIANCE_SIDE", 2)
    x, y = table()
    levels = np.equal.outer(y, [0, 1, 3]) & (np.arange(80) % 3 == 0)[:, None]
    with pytest.warns(jl.SeparationWarning):
        model = jl.fit(np.column_stack([y + x[:, 0] / 10 if complete else x[:, 0], levels]), y, ordinal=True, cov=None)
    if complete:
        assert "x0" in model.separated
    else:
        assert model.separated == ["x1", "x3"] and model.summary().table["estimate"].iloc[[4, 6]].tolist() == [
            -np.inf,
            np.inf,
        ]


@pytest.mark.parametrize("link", LINKS)
def test_steep_and_separated_tables_end_soundly(link, recwarn):
    """Long steps close gaps, and far rows reach the ends of each link."""
    for seed in range(12):
        random = np.random.default_rng(seed)
        x = random.standard_cauchy((40, 2))
        y = np.argsort(np.argsort(x @ [20, -3] + random.logistic(size=40))) // 5
        model = jl.fit(x, y, ordinal=True, link=link, weights=random.lognormal(0, 2, 40), term_tests=True)
        tests = model.summary().proportional_odds["statistic"]
        assert model.converged and (np.diff(model.thresholds) > 0).all()
        assert ((tests >= 0) & (tests <= model.summary().deviance + 1e-6)).all()
