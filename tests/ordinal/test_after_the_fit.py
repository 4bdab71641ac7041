"""What follows an ordinal fit, against autodiff; its saved file; and the command line."""

import json

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn import metrics

import jaxlogreg as jl
from jaxlogreg.cli import main

from .brute_force import derivatives, jacobian, parameters, probabilities, table

ORDER = ["poor", "fair", "good", "very good, or better"]


@pytest.fixture(scope="module")
def frame():
    x, y = table(120, 2)
    return pd.DataFrame({"age": 50 + 10 * x[:, 0], "smokes": 1 * (x[:, 1] > 0), "health": np.array(ORDER)[y]})


def arrays(frame):
    return frame[["age", "smokes"]].to_numpy(), frame["health"].map(ORDER.index).to_numpy()


def fitted(frame, formula="health ~ age + smokes", **options):
    return jl.fit_formula(formula, frame, ordinal=ORDER, **options)


def with_errors(function, model):
    values, gradients = jacobian(function, parameters(model))
    return values, np.sqrt(np.vecdot(gradients @ model.covariance, gradients))


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_predictions_and_effects_match_the_delta_method(frame, link):
    model, (x, _) = fitted(frame, link=link), arrays(frame)
    p, errors = with_errors(lambda theta: probabilities(theta, x, link), model)
    assert_allclose(model.predict_proba(frame), p, 1e-9)
    assert_allclose(model.predict_log_proba(frame), np.log(p), 1e-9, 1e-12)
    assert_allclose(model.decision_function(frame), x @ model.coef)
    assert model.predict(frame).tolist() == [ORDER[each] for each in p.argmax(1)]
    margin = stats.norm.ppf(0.975) * errors / (p * (1 - p))
    assert_allclose(model.predict_interval(frame), special.expit(special.logit(p) + [-margin, margin]), 1e-7)

    def means(theta):
        def at(rows):
            return probabilities(theta, rows, link).mean(0)

        without, with_ = at(x * [1, 0]), at(x * [1, 0] + [0, 1])
        return jnp.stack([without, with_, (at(x + [1e-3, 0]) - at(x - [1e-3, 0])) / 2e-3, with_ - without], axis=1)

    expected = np.stack(with_errors(means, model), axis=-1)
    assert_allclose(model.margins(frame, "smokes")[["estimate", "std_error"]], expected[:, :2].reshape(-1, 2), 1e-7)
    assert_allclose(model.marginal_effects(frame)[["estimate", "std_error"]], expected[:, 2:].reshape(-1, 2), 1e-5)


def test_far_tails_keep_their_digits(frame):
    model = fitted(frame)
    rows = pd.DataFrame({"age": [-3000, 3000], "smokes": 0})
    low, high = model.thresholds - model.decision_function(rows)[:, None]
    expected = [-np.diff(np.exp(-low), append=0), np.diff(np.exp(high), prepend=0)]
    assert_allclose([model.predict_proba(rows)[0, 1:], model.predict_proba(rows)[1, :-1]], expected, 1e-9)
    assert_allclose(model.predict_log_proba(rows)[1, :-1], np.log(expected[1]))
    assert np.isfinite(model.predict_interval(rows * 1000)).all()


def test_tests_and_contrasts(frame):
    model, smaller = fitted(frame), fitted(frame, "health ~ age")
    summary, theta, covariance = model.summary(), parameters(model), model.covariance
    names = ["poor|fair", "fair|good", "good|very good, or better", "age", "smokes"]
    assert summary.table.index.tolist() == summary.covariance.columns.tolist() == names
    assert summary.table["odds_ratio"].isna().tolist() == [True] * 3 + [False] * 2
    assert "Ordinal logistic regression of health" in str(summary) and "Intercept" not in str(summary)
    assert_allclose(
        model.wald_test(["age", "smokes"])[:2], [theta[3:] @ np.linalg.solve(covariance[3:, 3:], theta[3:]), 2]
    )
    row = np.array([-1, 1, 0, 0, -2])
    statistic = (row @ theta - 1) ** 2 / (row @ covariance @ row)
    assert_allclose(model.wald_test("fair|good - poor|fair = 2 * smokes + 1").statistic, statistic)
    change = model.contrast("age", (40, 50))
    assert_allclose(change[["estimate", "std_error"]], [[10 * theta[3], 10 * covariance[3, 3] ** 0.5]])
    assert_allclose(summary.vif, 1 / (1 - covariance[3, 4] ** 2 / covariance[3, 3] / covariance[4, 4]))
    assert_allclose(fitted(frame, cov="HC0").summary().vif, summary.vif)
    assert_allclose(summary.aic, 10 + 2 * derivatives(theta, *arrays(frame))[0])
    assert_allclose(jl.lr_test(smaller, model)[:2], [smaller.summary().deviance - summary.deviance, 1])
    with pytest.raises(ValueError, match="Only one of the models is ordinal"):
        jl.lr_test(smaller, jl.fit_formula("health ~ age + smokes", frame))
    with pytest.raises(ValueError, match="no ordinal model"):
        _ = model.params
    with pytest.raises(ValueError, match="term_tests=True"):
        _ = summary.proportional_odds


@pytest.mark.parametrize("link", ["logit", "cloglog"])
def test_diagnostics_and_scores(frame, link):
    model, (x, y) = fitted(frame, link=link), arrays(frame)
    found, p, scores = model.diagnostics(frame), model.predict_proba(frame), model.evaluate(frame)
    loss, by_row, hessian = derivatives(parameters(model), x, y, link)
    assert_allclose([(found["deviance"] ** 2).sum(), found["leverage"].sum()], [2 * loss, 5], 1e-6)
    row = int(np.flatnonzero(y == 1)[0])
    own = derivatives(parameters(model), x[[row]], y[[row]], link)[2]
    step = np.linalg.solve(hessian - own, by_row[row])
    assert_allclose(found.iloc[row, 2:], [np.trace(np.linalg.solve(hessian, own)), step @ hessian @ step / 5], 1e-6)
    assert_allclose([scores.log_loss, scores.auc], [loss / 120, metrics.roc_auc_score(y, p, multi_class="ovr")])


@pytest.mark.filterwarnings("ignore::jaxlogreg.SeparationWarning")
@pytest.mark.parametrize(
    "formula, options",
    [
        ("health ~ age + smokes", {"link": "probit", "term_tests": True, "intervals": "profile"}),
        ("health ~ age + smokes", {"alpha": 1}),
        ("health ~ age + I(2 * age) + never_well", {"cov": "HC1"}),
    ],
)
def test_a_saved_model_is_whole(frame, tmp_path, formula, options):
    frame = frame.assign(never_well=frame["health"] == "poor")
    model = fitted(frame, formula, **options)
    model.save(tmp_path / "model.jlm")
    loaded = jl.load(tmp_path / "model.jlm")
    assert str(loaded.summary()) == str(model.summary()) and loaded.classes.tolist() == ORDER
    assert np.array_equal(loaded.predict_proba(frame), model.predict_proba(frame))


def test_the_command_line(frame, tmp_path, capsys):
    data, saved = str(tmp_path / "data.csv"), str(tmp_path / "model.jlm")
    frame.to_csv(data, index=False)
    fit = ["fit", data, "--target", "health", "--ordinal"]
    assert main(fit) and "--ordinal low,middle,high" in capsys.readouterr().err
    fit.append('poor, fair,good,"very good, or better"')
    assert not main([*fit, "--term-tests", "--json", "--save", saved, "--holdout", "0.2"])
    report = json.loads(capsys.readouterr().out)
    theta = np.array([term["estimate"] for term in report["terms"]])
    assert report["classes"] == ORDER and list(report["proportional_odds"]) == ["age", "smokes"]
    assert_allclose(derivatives(theta, *arrays(frame))[1].sum(0), 0, atol=1e-7)
    assert not main(["predict", saved, data, "--output", str(tmp_path / "out.csv")])
    expected = jacobian(lambda theta: probabilities(theta, arrays(frame)[0]), theta)[0]
    assert_allclose(pd.read_csv(tmp_path / "out.csv").select_dtypes(float), expected, 1e-5)
    assert not main([*fit, "--alpha", "cv", "--l1-ratio", "1"]) and "cross-validation chose" in capsys.readouterr().err
    frame.assign(health=arrays(frame)[1] / 2).to_csv(data, index=False)
    assert not main([*fit[:-1], "--stream"]) and "0.5|1.0" in capsys.readouterr().out
