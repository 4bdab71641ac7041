import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import jaxlogreg as jl
from tests.oracle import generated, objective

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


@parametrize_with_checks([jl.LogisticRegression(), jl.LogisticRegressionCV()])
@pytest.mark.filterwarnings("default")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("load", [load_breast_cancer, load_iris])
@pytest.mark.parametrize("options", [{}, {"C": 0.1, "class_weight": "balanced"}, {"C": 10, "fit_intercept": False}])
def test_changing_the_import_gives_the_converged_answer(load, options):
    x, y = load(return_X_y=True, as_frame=True)
    y = y.map(dict(enumerate("abc")))
    theirs = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12, **options).fit(x, y)
    ours = jl.LogisticRegression(solver="lbfgs", max_iter=5, random_state=0, **options).fit(x, y)
    for name in ("coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-4, atol=1e-6, strict=True)
    for method in ("decision_function", "predict_proba", "predict_log_proba"):
        assert_allclose(getattr(ours, method)(x[:60]), getattr(theirs, method)(x[:60]), atol=1e-5, rtol=1e-3)
    assert (ours.predict(x) == theirs.predict(x)).all()
    assert ours.model_.names == list(x)


def test_older_spellings_of_the_penalty():
    x, y = generated()
    for options, alpha, l1_ratio in [
        ({"penalty": None}, 0, 0),
        ({"C": np.inf}, 0, 0),
        ({"penalty": "l1", "C": 0.1}, 10, 1),
    ]:
        assert_allclose(jl.LogisticRegression(**options).fit(x, y).coef_[0], jl.fit(x, y, alpha, l1_ratio).coef)


def test_a_warm_start_is_quicker_and_edited_coefficients_count():
    x, y = generated(raw=True)
    model = jl.LogisticRegression(warm_start=True).fit(x, y)
    assert model.n_iter_[0] > model.fit(x, y).n_iter_[0]
    model.coef_[:], model.intercept_[:] = 0, 0
    assert (model.predict_proba(x) == 0.5).all()


def test_a_frame_with_nan_is_an_error_as_in_scikit_learn():
    with pytest.raises(ValueError, match="NaN at row 1, column 'a'"):
        jl.LogisticRegression().fit(pd.DataFrame({"a": [1, np.nan, 2]}), [0, 1, 1])


def test_a_parallel_grid_search_gives_the_serial_answer():
    x, y = generated()
    pipeline, grid = make_pipeline(StandardScaler(), jl.LogisticRegression()), {"logisticregression__C": [0.01, 1]}
    serial, parallel = (GridSearchCV(pipeline, grid, scoring="neg_log_loss", n_jobs=jobs).fit(x, y) for jobs in (1, 2))
    assert_allclose(pickle.loads(pickle.dumps(parallel)).predict_proba(x), serial.predict_proba(x))


@pytest.mark.parametrize("classes, l1_ratio", [(2, 0), (2, 1), (3, 0), (3, 0.5)])
@pytest.mark.parametrize("splitter", [StratifiedKFold(4), GroupKFold(3), TimeSeriesSplit(3)])
def test_cross_validation_equals_a_loop_of_fits(classes, l1_ratio, splitter):
    x, y = generated(400, 6, classes, raw=True)
    weights, alphas = 1 + np.arange(400) % 3, [0.1, 300, 10, 1]
    groups = np.arange(400) // 10 if isinstance(splitter, GroupKFold) else None
    model = jl.LogisticRegressionCV(alphas=alphas, l1_ratios=[l1_ratio], cv=splitter, class_weight="balanced")
    model.fit(x, y, weights, groups)
    expected = np.empty(model.scores_.shape[:2])
    for fold, (train, test) in enumerate(splitter.split(x, y, groups)):
        for index, alpha in enumerate(alphas):
            alone = jl.fit(x[train], y[train], alpha, l1_ratio, weights=weights[train], class_weight="balanced")
            expected[fold, index] = (
                -objective(x[test], y[test], alone.coef, alone.intercept, 0, weights[test]) / weights[test].sum()
            )
    assert_allclose(model.scores_[..., 0], expected, rtol=1e-4)
    assert model.alpha_ == alphas[expected.mean(0).argmax()]
    assert_allclose(
        model.model_.coef, jl.fit(x, y, model.alpha_, l1_ratio, weights=weights, class_weight="balanced").coef
    )


def test_other_scorers_and_the_one_standard_error_rule():
    x, y = generated(300, 20)
    model = jl.LogisticRegressionCV(Cs=[0.01, 1], scoring="roc_auc").fit(x, y)
    assert_allclose(model.scores_[:, 0, 0], cross_val_score(jl.LogisticRegression(C=0.01), x, y, scoring="roc_auc"))
    assert model.score(x, y) == pytest.approx(roc_auc_score(y, model.decision_function(x)))
    best, cautious = (jl.LogisticRegressionCV(alphas=30, selection=rule).fit(x, y) for rule in ("best", "1se"))
    scores = best.scores_[..., 0]
    line = scores.mean(0).max() - scores[:, scores.mean(0).argmax()].std(ddof=1) / np.sqrt(5)
    assert cautious.alpha_ == best.alphas_[scores.mean(0) >= line].max() > best.alpha_


@pytest.mark.parametrize("classes", [3, 4])
def test_a_class_without_weight_keeps_its_column(classes):
    x, y = generated(classes=classes)
    expected = np.insert(jl.fit(x[y != 1], y[y != 1], 1).predict_proba(x), 1, 0, axis=1)
    assert_allclose(jl.LogisticRegression().fit(x, y, y != 1).predict_proba(x), expected, atol=1e-8)
    assert_allclose(jl.LogisticRegression(class_weight={1: 0}).fit(x, y).predict_proba(x), expected, atol=1e-8)
