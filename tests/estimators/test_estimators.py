import itertools
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import softmax
from sklearn import linear_model
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import jaxlogreg as jl
from tests.oracle import all_logits, generated, newton

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


@parametrize_with_checks([jl.LogisticRegression(), jl.LogisticRegressionCV(cv=3)])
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


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("classes", [3, 4])
@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_a_class_without_weight_stays_in_the_model(classes, intercept, l1_ratio):
    x, y = generated(classes=classes)
    options = {"C": 0.1, "fit_intercept": intercept, "l1_ratio": l1_ratio}
    solver = {"solver": "saga", "max_iter": 1500, "random_state": 0} if l1_ratio else {"solver": "newton-cg"}
    with warnings.catch_warnings(action="ignore"):  # the intercept has no finite best value
        theirs = linear_model.LogisticRegression(tol=1e-10, **solver, **options).fit(x, y, y != 1)
    for ours in (
        jl.LogisticRegression(**options).fit(x, y, y != 1),
        jl.LogisticRegression(class_weight={1: 0}, **options).fit(x, y),
    ):
        assert_allclose(ours.predict_proba(x), theirs.predict_proba(x), atol=2e-3 if l1_ratio else 1e-6)


@pytest.mark.parametrize("classes", [3, 4])
def test_without_a_penalty_a_class_without_weight_has_no_say(classes):
    x, y = generated(classes=classes)
    coef, intercept = newton(x[y != 1], np.unique(y[y != 1], return_inverse=True)[1])
    expected = np.insert(softmax(all_logits(x, coef, intercept), axis=1), 1, 0, axis=1)
    assert_allclose(jl.LogisticRegression(C=np.inf).fit(x, y, y != 1).predict_proba(x), expected, atol=1e-7)


@pytest.mark.parametrize("options", [{}, {"C": np.inf}, {"class_weight": "balanced"}, {"l1_ratio": 1}])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("label", [0, 1])
def test_one_class_with_weight_is_always_predicted(options, classes, label):
    x, y = generated(classes=classes)
    model = jl.LogisticRegression(**options).fit(x, y, y == label)
    assert_allclose(model.predict_proba(x), np.eye(classes)[[label] * len(x)], atol=1e-9)


@pytest.mark.parametrize("classes", [2, 3])
def test_bagging_with_a_rare_class(classes):
    x, y = generated(60, classes=classes)
    y = np.append(classes - 1, y[1:] % (classes - 1))
    ours, theirs = (
        BaggingClassifier(each, n_estimators=12, random_state=0).fit(x, y)
        for each in (jl.LogisticRegression(), linear_model.LogisticRegression(tol=1e-10, max_iter=1000))
    )
    assert any(0 not in rows for rows in ours.estimators_samples_)
    assert_allclose(ours.predict_proba(x), theirs.predict_proba(x), atol=1e-5)
    assert abs(ours.decision_function(x)).max() < 30  # a mean of logits, which one huge value would swamp


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("options", [{}, {"intercept_scaling": 5}, {"l1_ratio": 1}, {"class_weight": "balanced"}])
def test_liblinear_penalises_the_intercept(convert, options, tmp_path):
    x, y = generated(strength=3)
    x, options = convert(x + 2), {"C": 0.1, "solver": "liblinear", **options}
    theirs = linear_model.LogisticRegression(tol=1e-9, max_iter=10_000, random_state=0, **options).fit(x, y)
    ours = jl.LogisticRegression(**options).fit(x, y)
    assert_allclose(ours.predict_proba(x), theirs.predict_proba(x), atol=1e-5)
    assert abs(ours.predict_proba(x) - clone(ours).set_params(solver="saga").fit(x, y).predict_proba(x)).max() > 1e-3
    ours.model_.save(tmp_path / "model.jlm")
    loaded = jl.load(tmp_path / "model.jlm")
    assert_allclose(loaded.predict_proba(x), theirs.predict_proba(x), atol=1e-5)
    assert_allclose(loaded.summary().table["estimate"], np.append(theirs.intercept_, theirs.coef_), atol=1e-4)


@pytest.mark.parametrize("estimator", [jl.LogisticRegression, jl.LogisticRegressionCV])
@pytest.mark.parametrize("classes", [2, 3])
def test_attributes_set_by_hand_are_the_whole_model(estimator, classes):
    x, y = generated(classes=classes)
    theirs = linear_model.LogisticRegression().fit(x, np.array(["a", "b", "c"])[y])
    for ours in (estimator(), estimator().fit(x[::-1], y % 2)):
        ours.coef_, ours.intercept_, ours.classes_ = theirs.coef_, theirs.intercept_, theirs.classes_
        for method in ("decision_function", "predict_proba", "predict_log_proba"):
            assert_allclose(getattr(ours, method)(x), getattr(theirs, method)(x), strict=True)
        assert (ours.predict(x) == theirs.predict(x)).all()
        with pytest.raises(ValueError, match="X has 2 features"):
            ours.predict(x[:, :2])


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("fitted, given", list(itertools.product([np.float32, np.float64, int], repeat=2)))
def test_results_have_scikit_learns_dtypes(convert, fitted, given):
    x, y = generated(60)
    ours, theirs = (each.LogisticRegression().fit(convert(x.astype(fitted)), y) for each in (jl, linear_model))
    assert (ours.coef_.dtype, ours.intercept_.dtype) == (theirs.coef_.dtype, theirs.intercept_.dtype)
    for method in ("decision_function", "predict", "predict_proba", "predict_log_proba"):
        assert len({getattr(each, method)(convert(x.astype(given))).dtype for each in (ours, theirs)}) == 1


@pytest.mark.parametrize("name", ["LogisticRegression", "LogisticRegressionCV"])
def test_scikit_learns_parameters_carry_over(name):
    theirs = getattr(linear_model, name)()
    ours = getattr(jl, name)(**theirs.get_params()).fit(*generated())
    assert isinstance(ours, type(theirs))
    assert getattr(jl, name)().get_params().items() >= theirs.get_params().items()


def test_c_wins_over_alpha_even_at_1():
    x, y = generated()
    with pytest.warns(UserWarning, match="alpha=50 has no effect"):
        assert_allclose(jl.LogisticRegression(alpha=50, C=1).fit(x, y).coef_[0], newton(x, y, 1)[0], rtol=1e-4)
    with pytest.warns(UserWarning, match="alphas has no effect"):
        assert len(jl.LogisticRegressionCV(alphas=[1, 2], Cs=10, cv=2).fit(x, y).alphas_) == 10


@pytest.mark.parametrize(
    "estimator, message",
    [
        (jl.LogisticRegression(penalty="elasticnet", l1_ratio=None), "needs l1_ratio"),
        (jl.LogisticRegression(solver="libliner"), "'solver' parameter"),
        (jl.LogisticRegression(C=0), "'C' parameter"),
        (jl.LogisticRegression(fit_intercept="no"), "'fit_intercept' parameter"),
        (jl.LogisticRegressionCV(penalty="elasticnet", l1_ratios=None), "needs l1_ratios"),
        (jl.LogisticRegressionCV(l1_ratios=[0, 2]), "between 0 and 1"),
        (jl.LogisticRegressionCV(Cs=[1, 0]), "positive numbers"),
    ],
)
def test_bad_arguments_are_named(estimator, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(*generated())


@pytest.mark.parametrize("estimator", [jl.LogisticRegression(), jl.LogisticRegressionCV(class_weight="balanced")])
@pytest.mark.parametrize("labels, message", [([np.nan, 0, 1], "y contains NaN"), ([None, "a", "b"], "label type")])
def test_missing_labels_get_scikit_learns_error(estimator, labels, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(generated(30)[0], np.tile(labels, 10))


def test_an_elastic_net_left_at_the_ratio_0_says_so():
    with pytest.warns(UserWarning, match="plain ridge"):
        jl.LogisticRegression(penalty="elasticnet").fit(*generated())


@pytest.mark.parametrize("spelling", [[0, 1], [0, 10**6], ["a", "b"]])
def test_an_unpenalised_fit_has_standard_errors_while_their_matrix_fits(spelling, monkeypatch):
    x, y = generated()
    for limit, has_errors in [(5, True), (4, False)]:
        monkeypatch.setattr("jaxlogreg.estimators.training.MOST_COVARIANCE_SIDE", limit)
        model = jl.LogisticRegression(C=np.inf).fit(x, np.array(spelling)[y]).model_
        assert (model.statistics.centred_covariance is not None) == has_errors
