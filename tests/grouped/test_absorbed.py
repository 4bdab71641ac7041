import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import jaxlogreg as jl
from jaxlogreg.solvers.minimise import MOST_NEWTON_STEPS
from tests.grouped.tables import panel, steep_panel, with_both_outcomes
from tests.oracle import limits_under_separation

LINKS = {"logit": sm.families.links.Logit, "probit": sm.families.links.Probit, "cloglog": sm.families.links.CLogLog}
SINGULAR = pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")  # an island makes the dummies so


def with_dummies(frame, factors, link="logit", terms="a + b", fit=None, **options):
    formula = " + ".join([f"y ~ {terms}", *(f"C({name})" for name in factors)])
    model = smf.glm(formula, frame, family=sm.families.Binomial(LINKS[link]()), **options)
    return model.fit(**{"tol": 1e-13, "maxiter": 300} | (fit or {}))


def long_panel(seed):
    frame = panel(seed, 30, (4, 25))
    return frame.assign(u=np.random.default_rng(seed).integers(0, 3, len(frame)))


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("factors", [["g"], ["t", "g"], ["g", "t", "u"]], ids="+".join)
def test_against_dummies(factors, link):
    frame = long_panel(len(factors))
    kept = with_both_outcomes(frame, factors)
    assert len(kept) < len(frame)
    model, dummies = jl.fit_formula("y ~ a + b", frame, absorb=factors, link=link), with_dummies(kept, factors, link)
    summary = model.summary()
    assert model.converged and list(summary.table.index) == ["a", "b"]
    assert_allclose(summary.table.estimate, dummies.params[["a", "b"]], 1e-6)
    assert_allclose(summary.table.std_error, dummies.bse[["a", "b"]], 1e-6)
    assert_allclose(
        [summary.deviance, summary.aic, summary.residual_df], [dummies.deviance, dummies.aic, dummies.df_resid]
    )
    assert_allclose(summary.null_deviance, with_dummies(kept, factors, link, "1").deviance)
    assert summary.lr_test.df == 2

    probabilities = pd.Series(model.predict_proba(frame)[:, 1])
    assert_allclose(probabilities[kept.index], dummies.fittedvalues, 1e-5)
    assert probabilities.drop(kept.index).isna().all()
    for name in factors[1:]:
        effects = model.group_effects[name].dropna()
        assert_allclose(effects, [0, *dummies.params.filter(like=f"C({name})")], atol=1e-6)


def test_levels_are_dropped_until_none_has_one_outcome():
    extra = pd.DataFrame(
        {"g": [100, 100, 101, 101, 101], "t": [50, 51, 51, 0, 1], "y": [1, 0, 1, 0, 0], "a": 0.3, "b": 0.1}
    )
    frame = with_both_outcomes(long_panel(0), ["g", "t"])
    model = jl.fit_formula("y ~ a + b | g + t", pd.concat([frame, extra]))
    assert_allclose(model.coef, with_dummies(frame, ["g", "t"]).params[["a", "b"]], 1e-7)
    assert "2 levels of g, 2 levels of t (5 rows)" in " ".join(str(model.summary()).split())
    assert model.group_effects["g"][[100, 101]].isna().all()


def test_errors_weights_and_offsets():
    frame = long_panel(4)
    frame = frame.assign(w=1 + frame.index % 3, o=np.cos(frame.index))
    kept = with_both_outcomes(frame, ["g", "t"])
    ours = jl.fit_formula("y ~ a + b | g + t", frame, weights="w", offset="o")
    theirs = with_dummies(kept, ["g", "t"], freq_weights=kept.w, offset=kept.o)
    assert_allclose(ours.summary().table[["estimate", "std_error"]].T, [theirs.params[-2:], theirs.bse[-2:]], 1e-6)

    robust = with_dummies(kept, ["g", "t"], fit={"cov_type": "HC0"})
    assert_allclose(
        jl.fit_formula("y ~ a + b | g + t", frame, cov="HC0").summary().table.std_error, robust.bse[-2:], 1e-6
    )
    clusters = {"groups": kept.g, "use_correction": False}
    clustered, count = (
        with_dummies(kept, ["g", "t"], fit={"cov_type": "cluster", "cov_kwds": clusters}),
        kept.g.nunique(),
    )
    ours = jl.fit_formula("y ~ a + b | g + t", frame, cluster="g").summary()
    assert_allclose(ours.table.std_error, clustered.bse[-2:] * np.sqrt(count / (count - 1)), 1e-6)
    assert f"{count} clusters" in str(ours)


def test_counts_are_their_rows():
    frame = long_panel(5).assign(a=lambda rows: rows.a.round(), b=lambda rows: rows.b.round())
    counts = frame.groupby(["a", "b", "g"]).y.agg(["sum", "size"]).reset_index()
    model = jl.fit(counts, "sum", trials="size", absorb="g")
    dummies = with_dummies(with_both_outcomes(frame, ["g"]), ["g"])
    assert_allclose(model.summary().table[["estimate", "std_error"]].T, [dummies.params[-2:], dummies.bse[-2:]], 1e-6)


def test_what_the_factors_explain_together_is_aliased():
    frame = long_panel(6)
    frame = frame.assign(
        age=frame.t - 0.37 * frame.g + 1e4, mix=frame.a - frame.b + np.sqrt(frame.t), region=frame.g // 4
    )
    model = jl.fit_formula("y ~ age + a + b + mix | g + t + region", frame)
    dummies = with_dummies(with_both_outcomes(frame, ["g", "t"]), ["g", "t"])
    assert model.aliased == ["age", "mix"]
    assert_allclose(model.coef[1:3], dummies.params[-2:], 1e-6)
    assert model.summary().residual_df == dummies.df_resid


@SINGULAR
def test_a_chain_of_barely_connected_levels_and_an_island():
    rng = np.random.default_rng(0)
    worker = np.repeat(np.arange(120), 24)
    firm = worker // 2 + (worker % 2) * rng.integers(0, 2, len(worker)) + (worker >= 100)
    frame = pd.DataFrame(
        {"g": worker, "t": firm, "a": rng.normal(size=len(worker)) + firm / 9, "b": rng.random(len(worker))}
    )
    frame["y"] = (0.5 * (frame.a - firm / 9) + rng.logistic(size=len(worker)) > 0).astype(int)
    model, dummies = jl.fit_formula("y ~ a + b | g + t", frame), with_dummies(frame, ["g", "t"])
    assert model.converged
    assert_allclose(model.summary().table[["estimate", "std_error"]].T, [dummies.params[-2:], dummies.bse[-2:]], 1e-6)
    assert model.summary().residual_df == dummies.df_resid
    new = pd.DataFrame({"g": [0, 0], "t": [30, 55], "a": 0.0, "b": 0.0})
    assert np.isnan(model.predict_proba(new)[:, 1]).tolist() == [False, True]


@SINGULAR
def test_effects_that_separate_rows_leave_the_coefficients_right():
    """Two sets of levels meet only in rows that raising one set's `t` and lowering its `g` predicts perfectly."""
    frame = with_both_outcomes(long_panel(7), ["g", "t"])
    island = panel(1, 4, (20, 30), 0.1, 2).eval("g = g + 100").eval("t = t + 100")
    bridge = pd.DataFrame({"g": [100, 101, 0, 1], "t": [0, 1, 100, 101], "y": [0, 0, 1, 1], "a": 0.5, "b": 0.5})
    model = jl.fit_formula("y ~ a + b | g + t", pd.concat([frame, island, bridge]))
    dummies = with_dummies(pd.concat([frame, island]), ["g", "t"])
    assert model.converged and not model.separated
    assert_allclose(model.summary().table[["estimate", "std_error"]].T, [dummies.params[-2:], dummies.bse[-2:]], 1e-6)
    assert f"The effects alone predict {len(bridge)} of the rows" in str(model.summary())


def test_a_separated_column_with_two_factors():
    frame = long_panel(8)
    frame["rare"] = 1.0 * ((frame.index % 40 == 0) & (frame.y == 0))
    with pytest.warns(jl.SeparationWarning, match="rare"):
        table = jl.fit_formula("y ~ a + b + rare | g + t", frame).summary().table
    dummies = with_dummies(with_both_outcomes(frame[frame.rare == 0], ["g", "t"]), ["g", "t"])
    assert table.estimate["rare"] == -np.inf
    assert_allclose(table[["estimate", "std_error"]][:2].T, [dummies.params[-2:], dummies.bse[-2:]], 1e-5)


@pytest.mark.parametrize(
    ("seed", "factors", "link"),
    [(2, "g", "cloglog"), (6, "g", "logit"), (7, "g", "probit"), (10, "g + t", "probit"), (27, "g + t", "logit")],
)
def test_a_steep_slope_does_not_hide_a_separated_column(seed, factors, link):
    frame = steep_panel(seed)
    with pytest.warns(jl.SeparationWarning, match="rare"):
        table = jl.fit_formula(f"y ~ a + rare | {factors}", frame, link=link).summary().table
    rest = jl.fit_formula(f"y ~ a | {factors}", frame[frame.rare == 0], link=link).summary()
    assert table.estimate["rare"] == np.inf and "effects alone" not in str(rest)
    assert_allclose(table.loc["a"][:2], rest.table.loc["a"][:2], 1e-4)


@pytest.mark.parametrize(("seed", "groups", "size", "only_events"), [(253, 20, 4, True), (292, 40, 3, False)])
def test_complete_separation_with_two_factors_keeps_its_effects(seed, groups, size, only_events):
    frame = steep_panel(seed, groups, size, only_events)
    with pytest.warns(jl.SeparationWarning):
        model = jl.fit_formula("y ~ a + rare | g + t", frame, link="probit")
    used = with_both_outcomes(frame, ["g", "t"])
    assert_allclose(model.predict_proba(used)[:, 1], used.y, atol=1e-6)


@pytest.mark.parametrize(("seed", "groups", "size"), [(142, 40, 3), (295, 15, 3), (253, 40, 3)])
def test_cloglog_separation_with_several_factors_against_the_dummies_limits(seed, groups, size):
    frame = with_both_outcomes(steep_panel(seed, groups, size), ["g", "t"])
    with pytest.warns(jl.SeparationWarning):
        table = jl.fit_formula("y ~ a + rare | g + t", frame, link="cloglog").summary().table
    dummies = pd.get_dummies(frame[["a", "rare", "g", "t"]], columns=["g", "t"], drop_first=True, dtype=float)
    limits = limits_under_separation(dummies.to_numpy(), frame.y.to_numpy())[1:3]
    assert_allclose(np.where(np.isfinite(table.estimate), 0, table.estimate), limits)


def test_the_summary_owns_up_to_the_bias_of_short_panels():
    text = " ".join(str(jl.fit_formula("y ~ a | g", panel(0, 80, (4, 5))).summary()).split())
    assert "With only 4 rows in a level of g" in text and "conditional='g'" in text
    assert "biased" not in str(jl.fit_formula("y ~ a | t", panel(0, 80, (4, 5))).summary())


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("factors", ["g", "g + t"])
def test_complete_separation_by_a_column_with_heavy_tails(factors, link):
    frame = long_panel(9)
    frame["a"] = np.random.default_rng(0).standard_cauchy(len(frame))
    frame["y"] = (frame.a > frame.groupby("g").a.transform("median")).astype(int)
    with pytest.warns(jl.SeparationWarning):
        model = jl.fit_formula(f"y ~ a | {factors}", frame, link=link)
    assert model.separated == ["a"] and model.statistics.sweeps < MOST_NEWTON_STEPS
    assert (model.predict(frame) == frame.y).all()
