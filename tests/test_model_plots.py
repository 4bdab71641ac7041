"""The forest, calibration, effect and influence plots."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from scipy.stats import binomtest

import jaxlogreg as jl
from jaxlogreg.inference import curves
from tests.conftest import ROOT

FRAME = pd.read_csv(ROOT / "data" / "generated_recovery.csv").dropna()
FORMULA = "readmitted ~ called + severity + age + I(age**2) + sex + ward"
MODEL, PEER = jl.fit_formula(FORMULA, FRAME), smf.glm(FORMULA, FRAME, family=sm.families.Binomial()).fit(tol=1e-13)


def axis():
    return Figure().subplots()


def texts(items):
    return [each.get_text() for each in items]


def ends_of(bars):
    return np.array(bars.get_segments())[:, :, 1]


def test_the_forest_selects_terms_in_order_and_prints_their_values():
    ax = jl.plots.odds_ratios(MODEL, axis(), terms=["ward", "called"])
    names = ["ward[T.medical]", "ward[T.surgical]", "called"]
    assert texts(ax.get_yticklabels()) == names
    values = np.exp(pd.concat([PEER.params, PEER.conf_int()], axis=1)).loc[names].to_numpy()
    assert texts(ax.texts) == ["{:.2f} ({:.2f}, {:.2f})".format(*each) for each in values]
    with pytest.raises(ValueError, match="no term 'wrad'"):
        jl.plots.odds_ratios(MODEL, axis(), terms="wrad")


@pytest.mark.filterwarnings("ignore::jaxlogreg.SeparationWarning")
def test_the_forest_leaves_out_splines_and_unbounded_terms_and_says_so():
    frame = FRAME.assign(sure=FRAME["readmitted"] * (FRAME["age"] == 60))
    model = jl.fit_formula("readmitted ~ bs(age, df=4) + sure + called", frame)
    ax = jl.plots.odds_ratios(model, axis())
    assert texts(ax.get_yticklabels()) == ["called"]
    assert "1 unbounded, 4 with no ratio" in ax.get_xlabel()
    with pytest.raises(ValueError, match="plots.effect"):
        jl.plots.odds_ratios(model, axis(), terms="age")


def test_the_forest_prints_a_tiny_effect_by_its_log():
    (text,) = texts(jl.plots.odds_ratios(jl.fit(FRAME[["age"]] * 1e6, FRAME["readmitted"]), axis()).texts)
    slope = smf.logit("readmitted ~ age", FRAME).fit(disp=0).params["age"]
    assert text.startswith(f"exp({slope / 1e6:.3g})")


def test_of_hundreds_of_terms_the_forest_keeps_the_clearest():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 200))
    model = jl.fit(x, rng.random(3000) < expit(x[:, 150] - x[:, 7]))
    ax = jl.plots.odds_ratios(model, axis())
    assert len(names := texts(ax.get_yticklabels())) == 30 and {"x7", "x150"} < set(names)
    assert "30 clearest of 200" in ax.get_title()


def test_calibration_has_wilsons_intervals_and_zooms_for_a_rare_event():
    risks, events = np.array([0.001, 0.004, 0.02]), np.array([0, 5, 18])
    y, p = np.tile([1, 0], 3), np.repeat(np.column_stack([1 - risks, risks]), 2, axis=0)
    counts = np.column_stack([events, 1000 - events]).ravel()
    expected = [binomtest(each, 1000).proportion_ci(0.9, "wilson") for each in events]
    for rows, weights in [(np.arange(6), counts), (np.repeat(np.arange(6), counts), None)]:
        ax = jl.plots.calibration(y[rows], p[rows], [0, 1], weights, axis(), level=0.9)
        assert_allclose(ends_of(ax.collections[0]), expected, atol=1e-12)
        assert expected[2].high < ax.get_xlim()[1] == ax.get_ylim()[1] < 0.035
    assert not jl.plots.calibration(y, p, [0, 1], counts, axis(), level=None).collections


def test_the_scale_of_survey_weights_does_not_narrow_calibration():
    y, p = FRAME["readmitted"], MODEL.predict_proba(FRAME)
    plain, scaled = (jl.plots.calibration(y, p, [0, 1], each, axis()) for each in (None, np.full(len(y), 1234.5)))
    assert_allclose(ends_of(scaled.collections[0]), ends_of(plain.collections[0]))
    with pytest.raises(ValueError, match="above zero"):
        jl.plots.calibration(y, p, [0, 1], np.zeros(len(y)), axis())


def test_an_effect_and_its_band_are_statsmodels_average_prediction():
    ax = jl.plots.effect(MODEL, FRAME, "age", by="sex", ax=axis(), values=[70, 30, 50], level=0.9)
    assert texts(ax.get_legend().get_texts()) == ["female", "male"]
    for line, band, (_, rows) in zip(ax.lines, ax.collections, FRAME.groupby("sex")):
        corners = band.get_paths()[0].vertices
        for age, drawn in line.get_xydata():
            expected = PEER.get_prediction(rows.assign(age=age), which="mean", average=True)
            assert_allclose(drawn, expected.predicted)
            assert_allclose(np.unique(corners[corners[:, 0] == age, 1]), np.ravel(expected.conf_int(alpha=0.1)), 1e-5)


def test_a_further_variable_is_set_in_every_row():
    ax = jl.plots.effect(MODEL, FRAME, ["ward", "called"], ax=axis())
    wards = texts(ax.get_xticklabels())
    assert wards == ["cardiac", "medical", "surgical"]
    expected = [[PEER.predict(FRAME.assign(ward=each, called=called)).mean() for each in wards] for called in (0, 1)]
    assert_allclose([line.get_ydata() for line in ax.lines], expected)


@pytest.mark.parametrize("intercept", [0, -7])
def test_a_sample_of_many_rows_gives_the_curve_of_all(intercept, monkeypatch):
    rng, rows, sizes = np.random.default_rng(1), 60_000, []
    frame = pd.DataFrame({"a": rng.normal(size=rows), "b": rng.normal(size=rows), "n": rng.integers(1, 4, rows)})
    frame["few"] = rng.random(rows) < 0.01
    frame["y"] = rng.random(rows) < expit(intercept + frame["a"] + 2 * frame["b"])
    model, thin = jl.fit_formula("y ~ a + b", frame, weights="n"), curves._thinned_shares
    monkeypatch.setattr(curves, "_thinned_shares", lambda *given: sizes.append(len(given[0])) or thin(*given))
    ax = jl.plots.effect(model, frame, "a", by="few", ax=axis(), values=[-2, 0, 2])
    assert sizes == [(~frame["few"]).sum()]
    for line, (_, own) in zip(ax.lines, frame.groupby("few")):
        z = model.intercept + model.coef @ [np.zeros(len(own)), own["b"]] + model.coef[0] * np.c_[[-2, 0, 2]]
        assert_allclose(line.get_ydata(), np.average(expit(z), 1, own["n"]), 1e-3)
    exact, corners = model.margins(frame, {"a": [0]}, by="few").iloc[0], ax.collections[0].get_paths()[0].vertices
    assert_allclose(np.ptp(corners[corners[:, 0] == 0, 1]), exact["ci_high"] - exact["ci_low"], 0.02)


def test_of_many_levels_and_rows_the_commonest_levels_are_drawn():
    rng = np.random.default_rng(3)
    sites = np.repeat(np.arange(150), np.where(np.arange(150) % 5, 60, 90))
    frame = pd.DataFrame({"site": pd.Categorical(sites), "y": rng.random(len(sites)) < 0.4})
    ax = jl.plots.effect(jl.fit(frame, "y"), frame, "site", ax=axis())
    assert texts(ax.get_xticklabels()) == [str(each) for each in range(0, 150, 5)]
    assert_allclose(ax.lines[0].get_ydata(), frame.groupby("site", observed=True)["y"].mean()[::5], 1e-6)
    assert "30 commonest of 150" in ax.get_xlabel()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_effects_take_arrays_and_many_classes(form):
    x = FRAME[["age", "severity"]].to_numpy()
    model = jl.fit(x, FRAME["ward"], alpha=1)
    ax = jl.plots.effect(model, form(x), "x0", ax=axis())
    assert texts(ax.get_legend().get_texts()) == ["cardiac", "medical", "surgical"] and "band" not in ax.get_title()
    oldest = model.predict_proba(np.column_stack([np.full(len(x), 90), x[:, 1]])).mean(0)
    assert_allclose([line.get_xydata()[-1] for line in ax.lines], np.column_stack([[90] * 3, oldest]))


def test_a_number_used_as_a_category_is_drawn_at_its_own_values():
    frame = FRAME.assign(decade=FRAME["age"] // 10 * 10)
    ax = jl.plots.effect(jl.fit_formula("readmitted ~ C(decade)", frame), frame, "decade", ax=axis())
    assert_allclose(ax.lines[0].get_ydata(), frame.groupby("decade")["readmitted"].mean())


@pytest.mark.parametrize(
    ("variable", "by", "message"),
    [("aeg", None, "no variable"), ("age", "age", "different"), ("age", "severity", "qcut")],
)
def test_an_effects_mistakes_are_named(variable, by, message):
    with pytest.raises(ValueError, match=message):
        jl.plots.effect(MODEL, FRAME, variable, by, axis())


def test_influence_names_statsmodels_most_influential_rows():
    ax, peer = jl.plots.influence(MODEL, FRAME, ax=axis()), PEER.get_influence()
    distances = np.asarray(peer.cooks_distance[0])
    worst = np.argsort(-distances)[:5]
    assert texts(ax.get_legend().get_texts()) == [f"{FRAME.index[row]}: {distances[row]:.2g}" for row in worst]
    expected = np.column_stack([peer.hat_matrix_diag, PEER.resid_deviance])[worst]
    assert_allclose([each.get_offsets()[0] for each in ax.collections[1:]], expected, 1e-5)
    with pytest.raises(ValueError, match="penalised"):
        jl.plots.influence(jl.fit_formula(FORMULA, FRAME, alpha=1), FRAME, ax=axis())


def test_influence_thins_a_crowd_but_keeps_an_outlier():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(50_000, 2))
    y = rng.random(len(x)) < expit(x[:, 0])
    x[123], y[123] = (9, 9), False
    ax = jl.plots.influence(jl.fit(x, y), (x, y), ax=axis())
    assert len(ax.collections[0].get_offsets()) < 5000
    assert ax.get_legend().get_texts()[0].get_text().startswith("123:")


def test_no_name_is_read_as_mathematics():
    bad = r"$\bad{$"
    frame = pd.DataFrame({bad: FRAME["age"], f"{bad}g": "_" + bad + FRAME["sex"], f"{bad}y": bad + FRAME["ward"]})
    frame.index = bad + frame.index.astype(str)
    model, figure = jl.fit(frame, f"{bad}y"), Figure()
    axes = figure.subplots(5)
    jl.plots.effect(model, frame, bad, by=f"{bad}g", ax=axes[0])
    jl.plots.effect(model, frame, f"{bad}g", ax=axes[1])
    jl.plots.influence(model, frame, ax=axes[2])
    jl.plots.odds_ratios(model, axes[3])
    jl.plots.calibration(frame[f"{bad}y"], model.predict_proba(frame), model.classes, ax=axes[4])
    figure.draw_without_rendering()  # would raise
    assert len(axes[0].get_legend().get_texts()) == 6
