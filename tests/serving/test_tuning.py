"""`standardize=True` and `alpha="cv"`."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import PredefinedSplit

import jaxlogreg as jl
from jaxlogreg.fitting.folds import dealt
from tests.serving.clicks import clicks

UNITS = np.array([1e-3, 1, 1e3, 5])


def table(rows=300):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 4)) + 1
    return x * UNITS, (rng.random(rows) < expit(x[:, 0] - x[:, 2] - 1)).astype(int), rng.integers(1, 4, rows)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "options",
    [{}, {"l1_ratio": 0.5}, {"l1_ratio": 1}, {"class_weight": "balanced"}, {"intercept": False}, {"ordinal": True}],
)
def test_standardising_is_fitting_scaled_columns(form, options):
    x, y, weights = table()
    y = y + (x[:, 1] > 2) if "ordinal" in options else y
    spread = np.repeat(x, weights, axis=0).std(0)
    ours = jl.fit(form(x), y, 20.0, standardize=True, weights=weights, **options)
    scaled = jl.fit(x / spread, y, 20.0, weights=weights, **options)
    np.testing.assert_allclose(ours.coef * spread, scaled.coef, atol=1e-6)


def test_standardising_a_constant_a_stream_a_path_and_groups():
    x, y, groups = table()
    x = np.column_stack([x, np.full(len(x), 0.1)])
    spread = np.append(x.std(0)[:4], 1)
    expected = LogisticRegression(C=0.1, solver="newton-cholesky", tol=1e-12).fit(x / spread, y).coef_[0]
    streamed = jl.fit_stream(lambda: [(x[:99], y[:99]), (x[99:], y[99:])], alpha=10, standardize=True)
    for coef in (streamed.coef, jl.fit_path(x, y, [10], 0, standardize=True).coef[0]):
        np.testing.assert_allclose(coef * spread, expected, atol=1e-6)
    ours = jl.fit(x, y, 10, absorb=groups, standardize=True)
    np.testing.assert_allclose(ours.coef * spread, jl.fit(x / spread, y, 10, absorb=groups).coef, atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_each_fold_gets_its_share_of_each_class(seed):
    labels = np.random.default_rng(seed).choice(4, 103, p=[0.6, 0.3, 0.08, 0.02])
    folds = dealt(labels, 5, seed, "rows")
    for members in (folds, *(folds[labels == label] for label in range(4))):
        assert np.ptp(np.bincount(members, minlength=5)) <= 1
    assert (folds != dealt(labels, 5, seed + 1, "rows")).mean() > 0.5


@pytest.mark.parametrize("options", [{}, {"class_weight": "balanced"}, {"cluster": np.arange(300) // 7}])
def test_the_search_scores_what_scikit_learn_scores(options):
    x, y, _ = table()
    model = jl.fit(x, y, "cv", standardize=True, folds=3, seed=4, **options)
    cluster = options.get("cluster")
    folds = dealt(y, 3, 4, "rows") if cluster is None else dealt(np.zeros(cluster.max() + 1), 3, 4, "clusters")[cluster]
    scaled, alphas = x / x.std(0), model.statistics.searched_alphas

    def peer(alpha):
        return LogisticRegression(
            C=1 / alpha, solver="newton-cholesky", tol=1e-11, class_weight=options.get("class_weight")
        )

    losses = [
        [log_loss(y[out], peer(alpha).fit(scaled[kept], y[kept]).predict_proba(scaled[out])) for alpha in alphas]
        for kept, out in PredefinedSplit(folds).split()
    ]
    np.testing.assert_allclose(model.statistics.fold_losses, losses, atol=1e-6)
    assert model.alpha == alphas[np.mean(losses, axis=0).argmin()]
    np.testing.assert_allclose(model.coef * x.std(0), peer(model.alpha).fit(scaled, y).coef_[0], atol=1e-6)
    assert "on standardised columns" in str(model.summary()) and "3-fold" in str(model.summary())


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_standardised_search_ignores_the_units(l1_ratio):
    x, y, _ = table()
    raw, plain = (jl.fit(each, y, "cv", l1_ratio, standardize=True) for each in (x, x / UNITS))
    assert raw.alpha == pytest.approx(plain.alpha)


@pytest.mark.parametrize(
    "options",
    [
        {"ordinal": True},
        {"link": "probit", "offset": "shift"},
        {"penalty_factors": {"device": 0, "price": 0, "twin": 0}, "l1_ratio": 0.5},
        {"bounds": {"price": (0.01, None)}},
        {"survey_weights": "slot", "missing": "impute"},
    ],
)
def test_the_chosen_model_is_the_fit_at_its_alpha(options):
    frame = clicks(300).assign(shift=0.3, twin=lambda rows: 2 * rows.price)
    formula = f"{'slot' if 'ordinal' in options else 'click'} ~ site + device + price + twin"
    model = jl.fit_formula(formula, frame, alpha="cv", **options)
    np.testing.assert_allclose(model.coef, jl.fit_formula(formula, frame, alpha=model.alpha, **options).coef)
    assert np.isfinite(model.statistics.fold_losses).all()


def test_a_clusters_column_is_no_input():
    frame = clicks(200).assign(user=np.arange(200) // 4)
    assert "user" not in jl.fit(frame, "click", "cv", cluster="user").names


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": "cv", "random": np.arange(300) % 5}, 'alpha="cv" and random intercepts'),
        ({"alpha": "cv", "folds": 1}, "folds"),
        ({"alpha": "cv", "folds": 301}, "Use fewer folds"),
        ({"alpha": "auto"}, 'or "cv"'),
        ({"alpha": 1, "folds": 3}, "no effect"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(ValueError, match=message):
        jl.fit(*table()[:2], **options)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("others", [1, 3, 20])
def test_a_signal_in_tiny_units_is_found_after_the_loss_has_risen_on_noise(l1_ratio, others):
    rng = np.random.default_rng(0)
    signal, noise = rng.normal(size=600), rng.normal(size=(600, others))
    y = 2 * signal + rng.logistic(size=600) > 0
    model = jl.fit(np.column_stack([signal / 100, 100 * noise]), y, "cv", l1_ratio)
    assert model.coef[0] / 100 == pytest.approx(2, abs=0.6)


def test_a_class_may_have_fewer_rows_than_there_are_folds():
    x = np.arange(40.0)[:, None]
    assert jl.fit(x, x[:, 0] >= 37, "cv").coef[0] > 0
