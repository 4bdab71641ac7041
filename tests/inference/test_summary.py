"""What a summary shows, and the figures of quasi fits and surveys that need no outside data."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import jaxlogreg as jl

RANDOM = np.random.default_rng(0)
ROW = np.arange(300)
FRAME = pd.DataFrame(
    {
        "a": RANDOM.normal(size=300),
        "income": RANDOM.normal(5e4, 2e4, 300),
        "g": RANDOM.choice(["p", "q", "r"], 300),
        "n": RANDOM.integers(5, 20, 300),
        "w": 1 + ROW % 3,
    }
).assign(b=lambda f: f.a + RANDOM.normal(size=300), y=lambda f: (RANDOM.logistic(size=300) < f.a) * 1)
FRAME["s"] = RANDOM.binomial(FRAME.n, RANDOM.beta(2, 2, 300))


def summary(formula, frame=FRAME, **options):
    return jl.fit_formula(formula, frame, **options).summary()


def test_events_and_trials_count_only_frequency_weights():
    events = FRAME.y.sum()
    for options in ({}, {"survey_weights": "w"}, {"class_weight": "balanced"}):
        found = summary("y ~ a", **options)
        assert (found.events, found.trials, found.residual_df) == (events, 300, 298)
        assert f"{events} in 300 trials" in str(found)
    found = summary("s ~ a", trials="n", weights="w")
    assert (found.events, found.trials, found.residual_df) == (FRAME.s @ FRAME.w, FRAME.n @ FRAME.w, 598)
    assert f"'q' ({(FRAME.g == 'q').sum()})" in str(summary("g ~ a"))


def test_reference_levels():
    found = summary("y ~ C(g, contr.treatment('q')) + a:C(w) + a + C(n > 9, Sum)")
    assert found.reference_levels == {"C(g, contr.treatment('q'))": "q", "C(w)": 1}
    assert "C(w) = 1" in str(found)
    assert summary("y ~ g", alpha=1).reference_levels == summary("y ~ 0 + g").reference_levels == {}


def test_odds_ratios_are_only_where_they_compare_rows():
    found = summary("y ~ bs(a, df=3) + poly(b, 2) * g + w")
    assert found.odds_ratios.dropna(how="all", subset=["odds_ratio", "ci_low"]).index.tolist() == [
        "g[T.q]",
        "g[T.r]",
        "w",
    ]
    assert summary("y ~ 0 + g + a").odds_ratios.dropna().index.tolist() == ["a"]
    lines = [line.split() for line in str(found).splitlines()]
    _, ratios = (line[1:] for line in lines if line[:1] == ["w"])
    assert_allclose(np.log(np.array(ratios, float)), found.table.loc["w", ["estimate", "ci_low", "ci_high"]], atol=1e-4)
    assert sum(line[:1] == ["Intercept"] for line in lines) == 1


def test_decimal_points_line_up():
    _, estimates, ratios, _ = str(summary("y ~ a + income + I(b / 1000) + g")).split("\n\n")
    for table in (estimates, ratios):
        points = {
            tuple(at for at, mark in enumerate(line) if mark == "." and at > 10) for line in table.splitlines()[1:]
        }
        assert len(points) == 1


@pytest.mark.parametrize("formula", ["y ~ a + g", "y ~ 0 + a + b", "g ~ a"])
def test_the_covariance_has_the_labels_of_the_table(formula):
    found = summary(formula)
    assert found.covariance.index.equals(found.table.index) and found.covariance.columns.equals(found.table.index)
    assert_allclose(np.diag(found.covariance), found.table["std_error"] ** 2)


def test_inflation_is_that_of_a_weighted_regression_on_the_other_columns():
    model = jl.fit_formula("y ~ a + b + income", FRAME)
    weights = model.predict_proba(FRAME).prod(1)
    peer = sm.WLS(FRAME.a, sm.add_constant(FRAME[["b", "income"]]), weights).fit()
    for options in ({}, {"cluster": ROW % 12}):
        assert summary("y ~ a + b + income", **options).vif["a"] == pytest.approx(1 / (1 - peer.rsquared))


def test_inflation_does_not_depend_on_a_coding():
    expected = summary("y ~ poly(a, 3) + b + g").vif.to_numpy()
    assert_allclose(summary("y ~ poly(I(a + 300), 3, raw=True) + b + C(g, Helmert)").vif, expected, rtol=1e-5)
    with_twin = summary("y ~ poly(a, 3) + b + g + I(2 * b)").vif
    assert_allclose(with_twin, [*expected, np.nan])
    assert summary("y ~ a + b", alpha=1).vif.isna().all() and summary("y ~ 1").vif.empty


def test_counts_show_their_dispersion():
    peer = sm.GLM(np.column_stack([FRAME.s, FRAME.n - FRAME.s]), sm.add_constant(FRAME.a), sm.families.Binomial()).fit()
    found = summary("s ~ a", trials="n")
    assert found.dispersion == pytest.approx(peer.pearson_chi2 / 298)
    assert 'Consider cov="quasi"' in str(found) and np.isnan(summary("y ~ a").dispersion)

    quasi = summary("s ~ a", trials="n", cov="quasi")
    statistic = (peer.null_deviance - peer.deviance) / found.dispersion
    assert quasi.lr_test == pytest.approx((statistic, 1, stats.f.sf(statistic, 1, 298)))
    assert np.isnan([quasi.aic, quasi.bic, quasi.log_likelihood]).all()
    with pytest.raises(ValueError, match="Only one of the models"):
        jl.lr_test(summary("s ~ 1", trials="n").model, quasi.model)


def test_a_saturated_fit_has_no_dispersion():
    assert np.isnan(jl.fit([[0], [1]], [1, 3], trials=4).summary().dispersion)
    with pytest.raises(ValueError, match="more rows than parameters"):
        jl.fit([[0], [1]], [1, 3], trials=4, cov="quasi")


@pytest.mark.parametrize("options", [{"cov": "quasi", "trials": "n"}, {"strata": "g", "trials": "n"}])
def test_frequency_weights_repeat_rows(options):
    repeated = summary("s ~ a", FRAME.loc[FRAME.index.repeat(FRAME.w)], **options)
    assert_allclose(summary("s ~ a", weights="w", **options).table, repeated.table, rtol=1e-7)


@pytest.mark.parametrize("unit, cluster", [("cluster", np.where(ROW < 9, 0, ROW % 9)), ("row", None)])
def test_a_lonely_unit_names_its_stratum(unit, cluster):
    strata = np.where((1 if cluster is None else 9) > ROW, "isles", "mainland")
    with pytest.raises(ValueError, match=f"'isles' has only one {unit}.*Merge"):
        summary("y ~ a", strata=strata, cluster=cluster)


def test_a_design_with_too_few_clusters_has_no_tests():
    with pytest.warns(UserWarning, match="no degrees of freedom"):
        found = summary("y ~ a + b + income", strata=ROW % 2, cluster=ROW // 2 % 2).table
    assert found["std_error"].notna().all() and found[["p_value", "ci_low"]].isna().all(axis=None)
