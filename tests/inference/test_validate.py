"""`validate`, against a plain loop of statsmodels' fits over the same resamples, and against fresh rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import metrics

import jaxlogreg as jl
from jaxlogreg.fitting import batches, validation
from tests.oracle import generated

X, Y = generated(150, 3)
FRAME = pd.DataFrame(X, columns=list("abc")).assign(y=Y, n=1 + np.arange(150) % 4, g=np.arange(150) // 5)


@pytest.fixture
def resamples(monkeypatch):
    """The weights of each refit."""
    seen = []

    def fit_all(problem, request, count, per_row, warm):
        def noted(start, stop):
            seen.extend(np.array((arrays := per_row(start, stop))["weights"], float))
            return arrays

        return batches.fit_all(problem, request, count, noted, warm)

    monkeypatch.setattr(validation, "fit_all", fit_all)
    monkeypatch.setattr(batches, "CPU_BATCH", 3)
    return seen


def scores(z, weights, family):
    p, options = family.link.inverse(z), {"sample_weight": weights}
    return np.array(
        [
            *(each(Y, p, **options) for each in (metrics.roc_auc_score, metrics.brier_score_loss, metrics.log_loss)),
            metrics.accuracy_score(Y, p > 0.5, **options),
            sm.GLM(Y, sm.add_constant(z), family, freq_weights=weights).fit(tol=1e-12).params[1],
            sm.GLM(Y, np.ones(len(z)), family, freq_weights=weights, offset=z).fit(tol=1e-12).params[0],
        ]
    )


@pytest.mark.parametrize(
    "options", [{}, {"link": "probit"}, {"weights": "n"}, {"survey_weights": "n"}, {"cluster": "g"}, {"offset": "c"}]
)
def test_the_optimism_is_harrells(options, resamples):
    found = jl.validate("y ~ bs(a, df=3) + b", FRAME, draws=7, **options)
    family = sm.families.Binomial(sm.families.links.Probit() if "link" in options else None)
    design, offset = np.column_stack([np.vander(FRAME.a, 4), FRAME.b]), FRAME.c.to_numpy() * ("offset" in options)
    own = FRAME.n.to_numpy() if "n" in options.values() else np.ones(150)

    def logits(weights):
        return offset + design @ sm.GLM(Y, design, family, freq_weights=weights, offset=offset).fit(tol=1e-12).params

    optimism = np.mean([scores(z := logits(each), each, family) - scores(z, own, family) for each in resamples], 0)
    apparent = scores(logits(own), own, family)
    assert len(resamples) == 7
    assert_allclose(found.table.iloc[:, :3].T, [apparent, optimism, apparent - optimism], atol=1e-5)
    assert f"{found.auc:.4f}" in str(found) and "optimism" in found._repr_html_()
    assert np.isnan(found.auc_interval).all() == bool({"cluster", "survey_weights"} & set(options))


@pytest.mark.parametrize("classes", [2, 3])
def test_it_foretells_the_scores_on_fresh_rows(classes):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(20_000, 20)), rng.integers(classes, size=20_000)
    x[:, 0] += y
    found = jl.validate((sparse.csr_array(x[:400]), y[:400]), draws=40)
    fresh = jl.fit(x[:400], y[:400]).evaluate(x[400:], y[400:])
    assert found.apparent["auc"] - found.auc > 0.025
    assert found.auc_interval[0] < fresh.auc < found.auc_interval[1]
    assert found.log_loss == pytest.approx(fresh.log_loss, abs=0.05)


def test_counts_and_shares_have_evaluates_apparent_scores():
    frame = FRAME.assign(s=FRAME.y * FRAME.n - FRAME.y * (FRAME.n > 2), p=0.1 + 0.3 * FRAME.y, q=FRAME.n / 10)
    frame["r"] = 1 - frame.p - frame.q
    for formula, options in {
        "s ~ a": {"trials": "n"},
        "p ~ a": {"proportions": True},
        "p + q + r ~ a": {"proportions": True},
        "y ~ a + C(n)": {"alpha": 3},
    }.items():
        found, expected = jl.validate(formula, frame, 5, **options), jl.fit_formula(formula, frame, **options)
        for name, value in found.apparent.items():
            assert value == pytest.approx(getattr(expected.evaluate(frame), name), abs=1e-5, nan_ok=True)


def test_separated_resamples_stay_out_of_the_unbounded_scores(resamples):
    frame = FRAME.assign(rare=(FRAME.groupby("y").cumcount() < 2))
    with pytest.warns(jl.SeparationWarning, match="of 30 resamples are separated"):
        found = jl.validate("y ~ a + rare", frame, 30)
    is_separated = [not all(each[frame.rare & (y == Y)].any() for y in (0, 1)) for each in resamples]
    lacks_it = [not each[frame.rare].any() for each in resamples]
    assert found.separated == sum(is_separated) - sum(lacks_it) > 0
    assert abs(found.optimism["log_loss"]) < 0.05  # one separated resample would lose 0.2
    assert f"leave out {found.separated} separated" in str(found)


def test_the_seed_decides():
    first, again, other = (jl.validate(X, Y, 5, seed).auc for seed in (1, 1, 2))
    assert first == again != other


def test_the_frame_may_be_named_and_the_event_chosen():
    """Under cloglog, which class is the event changes the model."""
    x, y = generated(200, 1)
    frame = pd.DataFrame({"x": x[:, 0], "y": np.where(y, "died", "lived")})
    options = dict(data=frame, draws=3, link="cloglog", reference="lived")
    peer = sm.GLM(y, sm.add_constant(x), sm.families.Binomial(sm.families.links.CLogLog())).fit(tol=1e-13)
    assert_allclose(jl.validate("y ~ x", **options).apparent["log_loss"], -peer.llf / 200)
    assert_allclose(jl.bootstrap("y ~ x", **options).coef, jl.bootstrap(x, y, 3, link="cloglog").coef, rtol=1e-6)


@pytest.mark.parametrize("resample", [jl.validate, jl.bootstrap])
def test_what_cannot_be_resampled_is_named(resample):
    x, y = generated(50, 1)
    with pytest.raises(ValueError, match="A model holds no rows"):
        resample(jl.fit(x, y), x)
    with pytest.raises(ValueError, match="needs one frame"):
        resample("y ~ x")
    with pytest.raises(ValueError, match="x is not a formula"):
        resample(x, y, data=x)
