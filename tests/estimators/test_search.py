import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import config_context, linear_model
from sklearn.metrics import accuracy_score, make_scorer, roc_auc_score
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxlogreg as jl
from tests.oracle import generated, kkt_violation, newton, objective

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

EXACT = {"solver": "newton-cholesky", "tol": 1e-12}


def assert_same(ours, theirs, name):
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs), name
        ours, theirs = list(ours.values()), list(theirs.values())
    assert type(ours) is type(theirs), name
    assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5, strict=True, err_msg=name)


def assert_same_search(x, y, weights=None, **options):
    options = {"Cs": [3, 0.003, 0.1], "cv": 3, **EXACT, **options}
    ours, theirs = (each.LogisticRegressionCV(**options).fit(x, y, weights) for each in (jl, linear_model))
    for name in ("scores_", "coefs_paths_", "Cs_", "C_", "coef_", "intercept_"):
        assert_same(getattr(ours, name), getattr(theirs, name), name)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    assert np.shape(ours.l1_ratio_) == np.shape(theirs.l1_ratio_)
    assert ours.n_iter_.min() > 1


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"use_legacy_attributes": True},
        {"l1_ratios": [0, 0], "fit_intercept": False},
        {"refit": False, "scoring": "neg_log_loss"},
        {"class_weight": "balanced", "scoring": "neg_log_loss"},
        {"class_weight": {"b": 3}, "scoring": "balanced_accuracy"},
        {"scoring": "neg_brier_score"},
    ],
    ids=str,
)
@pytest.mark.parametrize("weighted", [False, True])
def test_every_attribute_is_scikit_learns(classes, options, weighted):
    x, y = generated(150, classes=classes)
    assert_same_search(x, np.array(["a", "b", "c"])[y], 1.0 + np.arange(150) % 3 if weighted else None, **options)


def test_sparse_rows_and_liblinears_intercept():
    x, y = generated(150)
    assert_same_search(sparse.csr_array(x + 2), y, solver="liblinear", scoring="neg_brier_score")


@pytest.mark.parametrize("classes", [2, 3])
def test_accuracy_from_compiled_sweeps(classes, compiled_sweeps, engines):
    assert_same_search(*generated(150, classes=classes), scoring="accuracy", Cs=[0.1, 0.01], refit=False)
    assert "windows" in engines


@pytest.mark.parametrize("classes, l1_ratio", [(2, 0), (2, 1), (3, 0), (3, 0.5)])
@pytest.mark.parametrize("splitter", [StratifiedKFold(4), GroupKFold(3), TimeSeriesSplit(3)])
def test_each_fold_is_at_its_optimum_and_scored_on_its_own_rows(classes, l1_ratio, splitter):
    x, y = generated(400, 6, classes, raw=not l1_ratio)
    weights, alphas = 1 + np.arange(400) % 3, [0.1, 300, 10, 1]
    groups = np.arange(400) // 10 if isinstance(splitter, GroupKFold) else None
    model = jl.LogisticRegressionCV(alphas=alphas, l1_ratios=[l1_ratio], cv=splitter, scoring="neg_log_loss")
    model.fit(x, y, weights, groups)

    def optimum(rows, alpha, coef, intercept):
        """A ridge's by textbook Newton. A lasso's is the one given, once it passes the conditions for an optimum."""
        if not l1_ratio:
            return newton(x[rows], y[rows], alpha, weights[rows])
        coef = coef.squeeze()
        assert kkt_violation(x[rows], y[rows], coef, intercept, alpha, l1_ratio, weights=weights[rows]) < 5e-3 * alpha
        return coef, intercept

    losses = np.empty(model.scores_[:, 0].shape)
    for fold, (train, test) in enumerate(splitter.split(x, y, groups)):
        for index, fitted in enumerate(model.coefs_paths_[fold, 0]):
            best = optimum(train, alphas[index], fitted[:, :-1], fitted[:, -1])
            losses[fold, index] = objective(x[test], y[test], *best, 0, weights[test]) / weights[test].sum()
    assert_allclose(model.scores_[:, 0], -losses, rtol=1e-4)
    assert model.alpha_ == alphas[losses.mean(0).argmin()]
    coef, _ = optimum(slice(None), model.alpha_, model.coef_, model.intercept_)
    assert_allclose(model.coef_.squeeze(), coef, rtol=1e-4, atol=1e-7)
    assert model.n_iter_.max() > 1


def test_other_scorers_and_the_one_standard_error_rule():
    x, y = generated(300, 20)
    model = jl.LogisticRegressionCV(Cs=[0.01, 1], scoring="roc_auc").fit(x, y)
    expected = cross_val_score(linear_model.LogisticRegression(C=0.01, **EXACT), x, y, scoring="roc_auc")
    assert_allclose(model.scores_[:, 0, 0], expected)
    assert model.score(x, y) == pytest.approx(roc_auc_score(y, model.decision_function(x)))
    best, cautious = (
        jl.LogisticRegressionCV(alphas=30, selection=rule, scoring="neg_log_loss").fit(x, y) for rule in ("best", "1se")
    )
    scores = best.scores_[:, 0]
    line = scores.mean(0).max() - scores[:, scores.mean(0).argmax()].std(ddof=1) / np.sqrt(5)
    assert cautious.alpha_ == best.alphas_[scores.mean(0) >= line].max() > best.alpha_


@pytest.mark.parametrize("scoring", ["f1", "average_precision", "neg_brier_score"])
def test_the_second_of_two_words_is_the_positive_label(scoring):
    x, y = generated()
    model = jl.LogisticRegressionCV(Cs=[0.5], scoring=scoring).fit(x, np.array(["no", "yes"])[y])
    expected = cross_val_score(linear_model.LogisticRegression(C=0.5, **EXACT), x, y, scoring=scoring)
    assert_allclose(model.scores_.ravel(), expected, rtol=1e-6)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_fold_that_lacks_a_class_never_predicts_it(classes, l1_ratio):
    x, y = generated(90, classes=classes)[0], np.repeat(range(classes), 90 // classes)
    model = jl.LogisticRegressionCV(alphas=3, l1_ratios=[l1_ratio], cv=KFold(classes), scoring="neg_brier_score")
    assert (model.fit(x, y).scores_ < -0.999).all()


@config_context(enable_metadata_routing=True)
def test_metadata_reaches_the_splitter_and_the_scorer_through_a_pipeline():
    x, y = generated()
    groups, worth = np.arange(300) // 20, 1 + np.arange(300) % 7
    scorer = make_scorer(accuracy_score).set_score_request(sample_weight="worth")
    search = jl.LogisticRegressionCV(Cs=[0.5], cv=GroupKFold(3), scoring=scorer)
    make_pipeline(StandardScaler(with_std=False), search).fit(x, y, groups=groups, worth=worth)
    alone, params = linear_model.LogisticRegression(C=0.5, **EXACT), {"groups": groups, "worth": worth}
    assert_allclose(
        search.scores_.ravel(), cross_val_score(alone, x, y, cv=GroupKFold(3), scoring=scorer, params=params)
    )


@pytest.mark.parametrize("legacy", [True, False])
def test_the_validation_curve_reads_either_layout(legacy):
    x, y = generated()
    options = {"alphas": [1, 30, 100], "l1_ratios": [0, 1], "scoring": "neg_log_loss"}
    search = jl.LogisticRegressionCV(use_legacy_attributes=legacy, **options).fit(x, y)
    ax = jl.plots.validation_curve(search.alphas_, search.scores_, search.alpha_, Figure().subplots())
    lasso = [
        cross_val_score(jl.LogisticRegression(alpha=a, l1_ratio=1), x, y, scoring="neg_log_loss") for a in (1, 30, 100)
    ]
    assert_allclose(np.array(ax.containers[1][0].get_ydata(), float), np.mean(lasso, axis=1), rtol=1e-4)
