"""Each interface takes an option of `fit`, and then agrees with it, or refuses it by name."""

import inspect

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import jaxlogreg as jl
from jaxlogreg.fitting import keywords
from jaxlogreg.fitting.draws import resampled
from jaxlogreg.fitting.options import MANY_FITS, Options, refused_by
from tests.oracle import generated

X, Y = generated(160, 3)
X = X * [1, 10, 0.1]
DRAWN = resampled(0, 0, 3, len(Y)).astype(float)  # the weights of the first resamples
KEYWORDS = {
    "fit": keywords.FitKeywords,
    "fit_formula": keywords.FormulaKeywords,
    "fit_stream": keywords.FormulaKeywords,
    "fit_path": keywords.PathKeywords,
    "fit_many": keywords.ManyKeywords,
    "bootstrap": keywords.ResamplingKeywords,
    "validate": keywords.ResamplingKeywords,
}


@pytest.mark.parametrize("name", KEYWORDS)
def test_help_and_editors_show_the_options_that_are_taken(name):
    function = getattr(jl, name)
    shown, own = inspect.signature(function).parameters, set(inspect.getargs(function.__code__).args)
    taken = set(Options._fields) - set(refused_by(name))
    assert shown.keys() & set(Options._fields) == taken
    assert set(KEYWORDS[name].__annotations__) == taken - own
    assert shown["link"].default == "logit"


@pytest.mark.parametrize("name", MANY_FITS)
def test_the_others_are_refused_by_name(name):
    for option in refused_by(name):
        with pytest.raises(ValueError, match=f"{name} does not take {option}. [A-Z]"):
            getattr(jl, name)(X, Y, **{option: Y})
    with pytest.raises(ValueError, match=f"{name} does not take alpha"):
        getattr(jl, name)(X, Y, alpha="cv")


def test_a_refused_option_may_be_given_at_its_default():
    assert len(jl.fit_path(X, Y, [1], firth=False, cov="model", random=None)) == 1


def test_a_misspelt_option_is_named_with_the_right_one():
    with pytest.raises(TypeError, match="fit has no option 'standardise'. Did you mean standardize"):
        jl.fit(X, Y, standardise=True)


@pytest.mark.parametrize(
    "options",
    [
        {"firth": True},
        {"link": "cloglog"},
        {"class_weight": "balanced", "alpha": 5},
        {"class_weight": {0: 1, 1: 3}},
        {"bounds": (-0.05, 0.05)},
        {"alpha": 20, "l1_ratio": 0.5, "penalty_factors": [0, 3, 1]},
    ],
    ids=str,
)
def test_each_of_many_fits_is_the_fit_to_its_rows(options):
    repeated = [np.repeat(np.arange(len(Y)), each.astype(int)) for each in DRAWN]
    alone = [jl.fit(X[rows], Y[rows], **options) for rows in repeated]
    for fits in (jl.bootstrap(X, Y, 3, **options), jl.fit_many(X, Y, weights=DRAWN, **options)):
        assert_allclose(fits.coef, [each.coef for each in alone], rtol=1e-3, atol=1e-6)
        assert_allclose(fits.intercept, [each.intercept for each in alone], rtol=1e-3)
        assert ("Firth" in str(fits[0].summary())) == ("firth" in options)


def test_resamples_are_standardised_by_all_rows():
    found = jl.bootstrap(X, Y, 3, alpha=10, standardize=True)
    peers = [LogisticRegression(C=0.1, tol=1e-10).fit(X / X.std(0), Y, each) for each in DRAWN]
    assert_allclose(found.coef * X.std(0), [each.coef_[0] for each in peers], atol=1e-5)


@pytest.mark.parametrize("options", [{"firth": True}, {"class_weight": "balanced"}], ids=str)
def test_validation_refits_with_the_options_and_scores_the_rows_as_they_are(options):
    def loss(trained, scored):
        return metrics.log_loss(Y, jl.fit(X, Y, weights=trained, **options).predict_proba(X), sample_weight=scored)

    found = jl.validate(X, Y, 3, **options)
    assert found.apparent["log_loss"] == pytest.approx(loss(None, None))
    optimism = np.mean([loss(each, each) - loss(each, None) for each in DRAWN])
    assert found.optimism["log_loss"] == pytest.approx(optimism, abs=1e-6)


def test_a_path_takes_a_formula_shares_and_survey_weights():
    frame = pd.DataFrame(X, columns=list("abc")).assign(share=0.1 + 0.7 * Y, w=1 + np.arange(len(Y)) % 3)
    path = jl.fit_path("share ~ a + b + c", frame, [2], 0, proportions=True, survey_weights="w")
    weights = np.append(frame.w * (1 - frame.share), frame.w * frame.share)
    peer = LogisticRegression(C=0.5, tol=1e-10, solver="newton-cholesky")
    assert_allclose(path.coef, peer.fit(np.vstack([X, X]), np.repeat([0, 1], len(Y)), weights).coef_, atol=1e-6)


def test_conflicts_hold_in_many_fits_too():
    with pytest.raises(ValueError, match="Firth's correction and a penalty"):
        jl.bootstrap(X, Y, firth=True, alpha=1)
    with pytest.raises(ValueError, match="Firth's correction and class weights"):
        jl.fit_many(X, Y, weights=DRAWN, firth=True, class_weight="balanced")


def test_folds_keep_only_one_kind_of_cluster_whole():
    rows = np.arange(len(Y))
    with pytest.raises(ValueError, match="several ways"):
        jl.fit(X, Y, "cv", cluster=np.column_stack([rows % 11, rows % 13]))


def test_a_streams_context_is_never_a_column():
    chunks = [{"k": [1, 2, 3, 4], "y": [0, 0, 1, 1]}, {"k": [5, 6, 7, 8], "y": [0, 1, 0, 1]}]
    model = jl.fit_stream(lambda: chunks, formula="y ~ I(k.isin(chosen))", context={"chosen": [2, 3, 4, 8]})
    assert np.exp(model.coef) == pytest.approx([9])
    with pytest.raises(ValueError, match="names 'z', but the columns are"):
        jl.fit_stream(lambda: chunks, formula="y ~ z", context={"z": np.arange(4.0)})
    with pytest.raises(ValueError, match="Leave y out"):
        jl.fit_stream(lambda: chunks, formula="y ~ k", y="k")
