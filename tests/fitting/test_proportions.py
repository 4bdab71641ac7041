"""Proportions and soft labels: how they are given, penalties, separation and mistakes."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

import jaxlogreg as jl
from jaxlogreg.solvers import budget
from tests.oracle import generated

RANDOM = np.random.default_rng(1)
X = RANDOM.normal(size=(240, 3))
SOFT = softmax(X @ RANDOM.normal(size=(3, 3)) + RANDOM.normal(size=(240, 3)), axis=1)
CLASSES = ["sand", "silt", "clay"]
FRAME = pd.DataFrame(np.hstack([X, SOFT]), columns=["a", "b", "c", *CLASSES])


def as_weighted_labels(x, shares, **options):
    """scikit-learn's fit to each row once for each class, weighted by its share."""
    classes = shares.shape[1]
    peer = LogisticRegression(tol=1e-12, max_iter=100_000, **options)
    return peer.fit(np.repeat(x, classes, 0), np.tile(range(classes), len(x)), shares.ravel())


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0, 0.5])
@pytest.mark.parametrize("newton", [True, False])
def test_penalties(classes, l1_ratio, newton, monkeypatch):
    monkeypatch.setattr(budget.Budget, "newton_is_cheap", newton)
    shares = SOFT[:, :classes] / SOFT[:, :classes].sum(1, keepdims=True)
    peer = as_weighted_labels(X, shares, C=1 / 4, l1_ratio=l1_ratio, solver="saga", random_state=0)
    model = jl.fit(X, shares, 4, l1_ratio, proportions=True)
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=2e-5)


def test_many_classes_and_columns():
    """Too many for a whole Hessian, so the solver takes its cheaper curvatures."""
    x = RANDOM.normal(size=(600, 150))
    shares = softmax(x @ RANDOM.normal(size=(150, 12)) / 6, axis=1)
    model = jl.fit(x, shares, 1, proportions=True)
    assert_allclose(model.predict_proba(x), as_weighted_labels(x, shares).predict_proba(x), atol=1e-4)


def test_every_way_to_give_soft_labels(tmp_path):
    expected = as_weighted_labels(X, SOFT, C=np.inf).predict_proba(X)
    chunks = [FRAME[:100], FRAME[100:]]
    shuffled = [(X[:100], FRAME[CLASSES][:100]), (X[100:], FRAME[CLASSES[::-1]][100:])]
    models = [
        jl.fit(FRAME, CLASSES, proportions=True),
        jl.fit(X, FRAME[CLASSES], proportions=True),
        jl.fit_formula("sand + silt + clay ~ .", FRAME, proportions=True),
        jl.fit_stream(lambda: chunks, y=CLASSES, proportions=True),
        jl.fit_stream(lambda: chunks, formula="sand + silt + clay ~ a + b + c", proportions=True),
    ]
    for model in models:
        model.save(tmp_path / "model")
        loaded = jl.load(tmp_path / "model")
        assert loaded.classes.tolist() == CLASSES and str(loaded.summary()) == str(model.summary())
        assert_allclose(loaded.predict_proba(X), expected, atol=1e-6)
        assert_allclose(loaded.covariance, models[0].covariance, rtol=1e-6)
    model = jl.fit_stream(lambda: shuffled, proportions=True)
    assert_allclose(pd.DataFrame(model.predict_proba(X), columns=model.classes)[CLASSES], expected, atol=1e-6)
    model = jl.fit(FRAME, CLASSES, proportions=True, reference="clay")
    assert_allclose(model.predict_proba(X), expected[:, [2, 0, 1]], atol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_shares_of_one_are_labels_with_robust_errors(classes):
    x, y = generated(200, 3, classes)
    options = {"weights": np.arange(200) % 3, "offset": SOFT[:200] if classes == 3 else SOFT[:200, 0]}
    soft, hard = jl.fit(x, np.eye(classes)[y], proportions=True, **options), jl.fit(x, y, cov="HC0", **options)
    assert_allclose(soft.summary().table, hard.summary().table, rtol=1e-6)
    assert soft.summary().null_deviance == pytest.approx(hard.summary().null_deviance)


def test_a_row_with_a_missing_share_is_dropped():
    frame = FRAME.assign(silt=FRAME.silt.mask(FRAME.index == 5))
    model = jl.fit(frame, CLASSES, proportions=True)
    assert model.summary().dropped == 1
    assert_allclose(
        model.coef, as_weighted_labels(np.delete(X, 5, 0), np.delete(SOFT, 5, 0), C=np.inf).coef_, atol=1e-5
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_a_group_with_no_share_of_a_class_is_separated(classes):
    group, shares = np.arange(240) < 30, SOFT[:, :classes].copy()
    shares[group, -1] = 0
    with pytest.warns(jl.SeparationWarning, match="Use a penalty"):
        model = jl.fit(np.column_stack([X, group]), shares / shares.sum(1, keepdims=True), proportions=True)
    estimates = model.summary().table["estimate"].to_numpy()
    assert estimates[-1] == -np.inf and np.isfinite(estimates[:-1]).all()


def test_tiny_shares_are_not_separation():
    x = np.linspace(-30, 30, 50)[:, None]
    assert_allclose(jl.fit(x, softmax(x * [0, 1, -1], axis=1), proportions=True).contrasts[:, 1], [1, -1], rtol=1e-6)


def test_there_is_no_likelihood():
    summary = jl.fit(X, SOFT[:, 0], proportions=True).summary()
    assert np.isnan([summary.aic, summary.bic, summary.log_likelihood, summary.lr_test.p_value, summary.events]).all()
    assert "AIC" not in str(summary) and "Mean proportion" in str(summary)


@pytest.mark.parametrize(
    "y, message",
    [
        (100 * SOFT[:, 0], "from 0 to 1, but row 0.*percentages"),
        (SOFT[:, :2], "add up to 1, but row 0"),
        (np.where(SOFT[:, 0] > 0.5, "yes", "no"), "must hold numbers"),
        (np.where(np.arange(240) == 7, np.nan, SOFT[:, 0]), "row 7"),
        (SOFT[:200], "240 rows"),
        (np.zeros(240), "only one class"),
    ],
)
def test_mistakes(y, message):
    with pytest.raises(ValueError, match=message):
        jl.fit(X, y, proportions=True)


def test_shares_without_the_option_name_it():
    for call in (
        lambda: jl.fit(X, SOFT[:, 0]),
        lambda: jl.fit(X, SOFT),
        lambda: jl.fit_formula("sand + silt ~ a", FRAME),
    ):
        with pytest.raises(ValueError, match="proportions=True"):
            call()
