"""`evaluate`, against scikit-learn, statsmodels and the scores' definitions."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn import metrics

import jaxlogreg as jl
from jaxlogreg.display.evaluation import Evaluation
from jaxlogreg.inference import sample
from jaxlogreg.inference.outcomes import Outcomes
from jaxlogreg.inference.scores import Scorer
from tests.oracle import generated

X, Y = generated(900, 3)
FRAME = pd.DataFrame(X.round(), columns=list("abc")).assign(y=Y, w=np.arange(900) % 3, g=np.resize(list("pqrs"), 900))
TRAIN, TEST = FRAME[:200], FRAME[200:]
SCORES = ("auc", "auc_interval", "brier", "log_loss", "accuracy", "calibration_slope", "calibration_intercept")


def numbers(scores):
    return np.hstack([*(getattr(scores, name) for name in SCORES), scores.hosmer_lemeshow, scores.null])


def delong(p, y):
    wins = (np.sign(p[y == 1, None] - p[y == 0]) + 1) / 2
    error = np.sqrt(wins.mean(1).var(ddof=1) / wins.shape[0] + wins.mean(0).var(ddof=1) / wins.shape[1])
    return wins.mean() + stats.norm.ppf([0.025, 0.975]) * error


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_held_out_scores(link, monkeypatch):
    monkeypatch.setattr(sample, "MOST_BLOCK_ROWS", 301)
    model = jl.fit_formula("y ~ a + b + c", TRAIN, link=link)
    found, y, z = model.evaluate(TEST), TEST.y.to_numpy(), model.decision_function(TEST).round(10)
    p, share = model.predict_proba(TEST)[:, 1], np.full(len(y), TRAIN.y.mean())
    assert_allclose([found.auc, *found.auc_interval], [metrics.roc_auc_score(y, z), *delong(z, y)])
    for scores, each in ((found, p), (found.null, share)):
        expected = metrics.brier_score_loss(y, each), metrics.log_loss(y, each), np.mean((each > 0.5) == y)
        assert_allclose([scores.brier, scores.log_loss, scores.accuracy], expected)
    links = {"logit": sm.families.links.Logit, "probit": sm.families.links.Probit, "cloglog": sm.families.links.CLogLog}
    family = sm.families.Binomial(links[link]())
    slope = sm.GLM(y, sm.add_constant(z), family).fit(tol=1e-13).params[1]
    (intercept,) = sm.GLM(y, np.ones(len(y)), family, offset=z).fit(tol=1e-13).params
    assert_allclose([found.calibration_slope, found.calibration_intercept], [slope, intercept], rtol=1e-5)
    tenths = pd.DataFrame({"y": y, "p": p, "n": 1}).groupby(pd.qcut(z, 10, duplicates="drop"), observed=True).sum()
    statistic = ((tenths.y - tenths.p) ** 2 / (tenths.p * (1 - tenths.p / tenths.n))).sum()
    assert_allclose(found.hosmer_lemeshow, [statistic, len(tenths) - 2, stats.chi2.sf(statistic, len(tenths) - 2)])
    assert f"{found.null.brier:.4f}" in str(found) and "null model" in found._repr_html_()


def test_births_match_r(real_data):
    """`pROC::ci.auc`, and Pearson's statistic over `cut(p, quantile(p, 0:10 / 10))`."""
    births = pd.read_csv(real_data / "birthwt.csv")
    found = jl.fit_formula("low ~ age + lwt + C(race) * smoke + ht", births).evaluate(births)
    assert_allclose([*found.auc_interval, found.hosmer_lemeshow.statistic], [0.645388318, 0.7971149414, 14.03865805])


def test_weights_and_counts_are_repeated_rows():
    repeated = FRAME.loc[FRAME.index.repeat(FRAME.w)]
    counts = repeated.groupby(["a", "b"], as_index=False).agg(y=("y", "sum"), n=("y", "size"))
    expected = numbers(jl.fit_formula("y ~ a + b", repeated).evaluate(repeated))
    assert_allclose(numbers(jl.fit_formula("y ~ a + b", FRAME, weights="w").evaluate(FRAME)), expected, atol=1e-7)
    assert_allclose(numbers(jl.fit_formula("y ~ a + b", counts, trials="n").evaluate(counts)), expected, atol=1e-7)
    x = sparse.csr_array(counts[["a", "b"]].to_numpy())
    model = jl.fit(x, counts.y, trials=counts.n)
    assert_allclose(numbers(model.evaluate((x, counts.y), trials=counts.n)), expected, atol=1e-7)
    with pytest.raises(ValueError, match="fitted with trials"):
        model.evaluate(x, counts.y)
    with pytest.raises(ValueError, match="successes, from 0 to trials"):
        model.evaluate(x, counts.y, trials=1)


def test_many_classes():
    model = jl.fit_formula("g ~ a + y", TRAIN)
    found, p = model.evaluate(TEST), model.predict_proba(TEST)
    expected = [metrics.roc_auc_score(TEST.g, p, multi_class="ovr"), metrics.log_loss(TEST.g, p)]
    assert_allclose([found.auc, found.log_loss, found.brier], [*expected, metrics.brier_score_loss(TEST.g, p)])
    rng = np.random.default_rng(0)
    draws = [model.evaluate(TEST.iloc[rng.integers(700, size=700)]).auc for _ in range(150)]
    assert np.diff(found.auc_interval) / 3.92 == pytest.approx(np.std(draws), rel=0.2)
    assert np.isnan(found.calibration_slope) and "Calibration needs two classes" in str(found)


def test_the_label_and_offset_are_found_by_name_after_loading(tmp_path):
    jl.fit_formula("I(g == 'p') ~ a", FRAME, offset="b").save(tmp_path / "model")
    model = jl.load(tmp_path / "model")
    expected = metrics.log_loss(FRAME.g == "p", model.predict_proba(FRAME))
    assert model.evaluate(FRAME).log_loss == pytest.approx(expected)
    with pytest.raises(ValueError, match="cannot be found or computed.*y="):
        model.evaluate(FRAME.drop(columns="g"))
    with pytest.raises(ValueError, match="y has 'p', 'q', 'r', 's', but the model's classes are 0, 1"):
        model.evaluate(FRAME, "g")


def test_a_label_that_is_code_is_never_run():
    model = jl.fit(FRAME[["a"]], FRAME.y.rename("a.to_csv('written')"))
    with pytest.raises(ValueError, match="cannot be found or computed"):
        model.evaluate(FRAME)


def test_rows_that_the_fit_dropped_may_hold_anything():
    frame = FRAME.astype({"y": float})
    frame.loc[1, ["y", "g"]], frame.loc[3, ["a", "g"]], frame.loc[2, "a"] = (np.nan, "new"), (99, "newer"), np.nan
    model = jl.fit_formula("y ~ bs(a, df=3) + g", frame, weights="w")
    assert model.evaluate(frame).rows == model.summary().rows == 598
    assert model.diagnostics(frame).dropna().index.equals(frame.dropna().query("w > 0").index)


@pytest.mark.parametrize("option, doubt", [("cluster", "clusters"), ("survey_weights", "survey weights")])
def test_dependent_rows_have_no_interval(option, doubt):
    frame = FRAME.assign(k=1 + FRAME.index % 30)
    found = jl.fit_formula("y ~ a", frame, **{option: "k"}).evaluate(frame)
    assert np.isnan([*found.auc_interval, found.hosmer_lemeshow.p_value]).all() and f"hold with {doubt}" in str(found)


def test_degenerate_predictions():
    x, y = np.arange(8.0)[:, None], np.arange(8) > 3
    with pytest.warns(jl.SeparationWarning):
        model = jl.fit(x, y)
    assert (model.evaluate(x, y).auc, model.evaluate(x, y).calibration_slope) == (1, np.inf)
    assert model.evaluate([[1e3]], [False]).log_loss == pytest.approx(model.decision_function([[1e3]])[0])
    assert np.isnan([model.evaluate(x[:3], y[:3]).auc, model.evaluate(x[:3], y[:3]).calibration_intercept]).all()
    constant = jl.fit_formula("y ~ 1", FRAME).evaluate(FRAME)
    assert constant.auc == 0.5 and constant.brier == pytest.approx(constant.null.brier)
    assert np.isnan(constant.calibration_slope) and "Hosmer" not in str(constant)


@pytest.mark.parametrize("kept_values, auc_error", [(10**6, 1e-12), (10**4, 0.03)])
def test_in_bounded_memory_the_means_stay_exact(kept_values, auc_error):
    rng, model = np.random.default_rng(0), jl.fit(X, Y)
    p = np.sort(rng.random(50_000))  # so that a sample which favoured early or late chunks would be far off
    y, weights = (rng.random(len(p)) < p).astype(int), rng.integers(1, 4, len(p))
    scorer = Scorer(model.likelihood, kept_values)
    for rows in np.array_split(np.arange(len(p)), 20):
        scorer.add(np.log(p / (1 - p))[rows, None], Outcomes(y[rows], weights[rows]))

    found = Evaluation(model, scorer)
    assert found.accuracy == pytest.approx(metrics.accuracy_score(y, p > 0.5, sample_weight=weights))
    assert found.log_loss == pytest.approx(metrics.log_loss(y, p, sample_weight=weights))
    assert found.auc == pytest.approx(metrics.roc_auc_score(y, p, sample_weight=weights), abs=auc_error)
    assert scorer.kept.z.size <= kept_values
    assert ("even sample" in str(found)) == (kept_values < len(p))


@pytest.mark.parametrize("formula, names", [("p ~ a", "p"), ("p + q + r ~ a", list("pqr"))])
def test_a_share_counts_for_each_class_in_part(formula, names, tmp_path):
    frame = FRAME.assign(p=0.1 + 0.3 * FRAME.y, q=FRAME.w / 5).eval("r = 1 - p - q")
    jl.fit_formula(formula, frame, proportions=True).save(tmp_path / "model")
    model = jl.load(tmp_path / "model")
    shares = np.column_stack([1 - frame.p, frame.p]) if names == "p" else frame[names].to_numpy()
    losses = -(shares * model.predict_log_proba(frame)).sum(1)
    for found in (model.evaluate(frame), model.evaluate(frame[["a"]], frame[names].to_numpy())):
        assert found.log_loss == pytest.approx(losses.mean()) and np.isnan(found.auc_interval).all()
    found = model.diagnostics(frame)
    assert_allclose(found.deviance**2 / 2, losses - stats.entropy(shares, axis=1), atol=1e-12)
    assert found.leverage.sum() == pytest.approx(2 * (shares.shape[1] - 1))
    with pytest.raises(ValueError, match="shares from 0 to 1"):
        model.evaluate(frame.assign(p=3 * frame.p))
