"""Gaps, rare levels and new levels."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import jaxlogreg as jl
from tests.serving.clicks import by_hand, clicks

ALL = {"missing": "impute", "min_count": 20, "unseen": "average"}


def tomorrow(rows=60):
    frame = clicks(rows, seed=1)
    frame.loc[::4, "site"] = "new"
    return frame


def test_the_fit_and_its_predictions_are_those_of_columns_built_by_hand(tmp_path):
    frame, new = clicks(), tomorrow()
    model = jl.fit(frame[["site", "price", "click"]], "click", 2.0, **ALL)
    x = by_hand(frame, frame)[model.names]
    assert sorted(model.names) == sorted(by_hand(frame, frame)) and model.summary().dropped == 0
    peer = LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-12).fit(x, frame.click)
    np.testing.assert_allclose(model.coef, peer.coef_[0], atol=1e-7)
    model.save(tmp_path / "m.jlm")
    expected = peer.predict_proba(by_hand(new, frame)[model.names])
    for each in (model, jl.load(tmp_path / "m.jlm")):
        np.testing.assert_allclose(each.predict_proba(new), expected, atol=1e-7)
        assert each.evaluate(new).log_loss == pytest.approx(-np.log(expected[np.arange(60), new.click]).mean())
        text = str(each.summary())
        assert f"price ({frame.price.isna().sum()} rows, median {frame.price.median():g})" in text
        assert "Pooled as (rare): site (2 levels)" in text and "Unseen levels: averaged over" in text


@pytest.mark.parametrize("options", [{}, {"alpha": 1}, {"ordinal": True}, {"link": "probit"}, {"weights": "slot"}])
@pytest.mark.parametrize("terms", ["site * device * price", "C(site, Sum) * device + site:price", "0 + site:device"])
def test_the_average_is_the_mean_logit_over_the_training_rows_levels(terms, options):
    frame = clicks(900, gaps=False).query("site not in ('tiny', 'wee')")
    terms = terms.removeprefix("0 + ") + " + site" if "ordinal" in options else terms
    model = jl.fit_formula(f"click ~ {terms}", frame, **options)
    weights = frame[options["weights"]] if "weights" in options else pd.Series(1, frame.index)
    sites, devices = (weights.groupby(frame[name]).sum() / weights.sum() for name in ("site", "device"))
    rows = frame[:5]
    one = sum(share * model.decision_function(rows.assign(site=site)) for site, share in sites.items())
    both = sum(
        a * b * model.decision_function(rows.assign(site=site, device=device))
        for site, a in sites.items()
        for device, b in devices.items()
    )
    np.testing.assert_allclose(model.decision_function(rows.assign(site="?"), unseen="average"), one, atol=1e-10)
    np.testing.assert_allclose(model.decision_function(rows.assign(site="?", device="?"), unseen="average"), both)


def test_the_interval_for_a_new_level_is_that_of_the_average():
    frame = clicks(gaps=False).query("site not in ('tiny', 'wee')")
    model = jl.fit_formula("click ~ site", frame, unseen="average")
    row = np.append(1, frame.site.value_counts(normalize=True)[["news", "shop"]])
    z, error = row @ np.append(model.intercept, model.coef), np.sqrt(row @ model.covariance @ row)
    low, high = model.predict_interval({"site": "new"})
    np.testing.assert_allclose([low[0, 1], high[0, 1]], expit(z + 1.959963984540054 * error * np.array([-1, 1])))


def test_many_levels_stay_sparse_and_agree_with_the_mean():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"site": pd.Categorical(rng.integers(0, 3000, 9000)), "y": rng.integers(0, 3, 9000)})
    model = jl.fit(frame, "y", 1.0, unseen="average")
    z = model.decision_function({"site": np.arange(5000, 55_000)})
    np.testing.assert_allclose(z, np.tile(model.decision_function(frame).mean(0), (50_000, 1)), atol=1e-12)


def test_prediction_overrides_the_policy_and_errors_name_it():
    frame, new = clicks(gaps=False), tomorrow().dropna()
    model = jl.fit(frame, "click", 1.0, unseen="average")
    with pytest.raises(ValueError, match="'new'.*unseen=\"average\""):
        model.predict(new, unseen="error")
    blank = model.predict_proba(new, unseen="blank")
    assert (np.isnan(blank[:, 0]) == (new.site == "new")).all()
    np.testing.assert_allclose(blank[new.site != "new"], model.predict_proba(new)[new.site != "new"])
    assert np.isnan(model.predict_proba(new.assign(site=None))).all()  # a gap is no new level
    with pytest.raises(ValueError, match="unseen must be"):
        model.predict(new, unseen="ignore")


def test_a_level_of_another_type_is_not_taken_for_a_new_one():
    frame = clicks(gaps=False)
    model = jl.fit_formula("click ~ C(slot)", frame, unseen="average")
    codes = jl.fit_formula("click ~ zip", frame.assign(zip="0" + frame.slot.astype(str)), unseen="average")
    for each, row in ((model, {"slot": "2"}), (codes, {"zip": 2})):
        with pytest.raises(ValueError, match="in training.*Convert it"):
            each.predict_proba(row)


def test_gaps_that_training_never_had_get_the_median_or_the_average():
    frame = clicks(gaps=False)
    model = jl.fit(frame, "click", 1.0, missing="impute")
    assert not any("missing" in name for name in model.names)
    row = frame.iloc[0].to_dict()
    expected = model.predict_proba(
        row | {"site": "?", "price": frame.price.median(), "member": False}, unseen="average"
    )
    gaps = row | dict.fromkeys(["site", "price", "member"])
    for given in (gaps, [gaps], pd.DataFrame([gaps])):
        np.testing.assert_allclose(model.predict_proba(given), expected)
    with pytest.raises(ValueError, match="never saw"):
        model.predict_proba(row | {"site": "?"})


def test_weights_count_as_repeated_rows_and_zero_as_none():
    frame = clicks(300)
    weights = np.random.default_rng(0).integers(0, 4, 300)
    formula, new = "click ~ site * device + np.log(price)", tomorrow()
    weighted = jl.fit_formula(formula, frame, alpha=1, weights=weights, **ALL)
    repeated = jl.fit_formula(formula, frame.loc[frame.index.repeat(weights)], alpha=1, **ALL)
    np.testing.assert_allclose(weighted.predict_proba(new), repeated.predict_proba(new), atol=1e-8)


def test_a_comparison_sees_a_rare_or_new_level_as_it_is():
    frame = clicks(gaps=False)
    model = jl.fit_formula("click ~ site + I(site == 'tiny')", frame, alpha=1, **ALL)
    tiny, wee = model.decision_function({"site": ["tiny", "wee"]})
    assert tiny - wee == pytest.approx(model.coef[-1]) and model.coef[-1] != 0


def test_a_new_level_has_no_place_in_an_order():
    frame = clicks(gaps=False).astype({"device": pd.CategoricalDtype(["phone", "desk"], ordered=True)})
    model = jl.fit_formula("click ~ I(device > 'phone')", frame, unseen="average")
    with pytest.raises(ValueError, match="'tv' has no place"):
        model.predict({"device": "tv"})


def test_questions_after_an_imputing_fit():
    frame = clicks()
    model = jl.fit_formula("click ~ site + price", frame, term_tests=True, **ALL)
    x = by_hand(frame, frame).drop(columns="site[blog]")
    peer = jl.fit(x, frame.click)
    ours, theirs = model.marginal_effects(frame, variables=["price"]), peer.marginal_effects(x, variables=["price"])
    np.testing.assert_allclose(ours[["estimate", "std_error"]], theirs[["estimate", "std_error"]], rtol=1e-6)
    np.testing.assert_allclose(model.diagnostics(frame).leverage, peer.diagnostics(x, frame.click).leverage)
    assert model.contrast("site", ("tiny", "wee")).estimate.item() == 0
    assert len(model.margins(frame, "site")) == 5
    assert jl.lr_test(jl.fit_formula("click ~ site", frame, **ALL), model).df == 2


def test_a_stream_counts_levels_over_all_its_chunks():
    frame, new, options = clicks(gaps=False), tomorrow().dropna(), {"alpha": 1, "min_count": 20, "unseen": "average"}

    def chunks():
        return (frame[start : start + 50] for start in range(0, 600, 50))

    streamed, whole = jl.fit_stream(chunks, y="click", **options), jl.fit(frame, "click", **options)
    assert "site[(rare)]" in streamed.names
    np.testing.assert_allclose(streamed.predict_proba(new), whole.predict_proba(new), atol=1e-8)
    for option in ({"missing": "impute"}, {"alpha": "cv"}):
        with pytest.raises(ValueError, match='="(impute|cv)" and streamed rows'):
            jl.fit_stream(chunks, y="click", **option)


def test_a_new_absorbed_group_gets_the_mean_effect():
    frame = clicks(gaps=False).query("site not in ('tiny', 'wee')")
    model = jl.fit_formula("click ~ price | site + device", frame, unseen="average")
    row = {"price": 20.0, "device": "desk"}
    mean = np.mean([model.decision_function(row | {"site": site}) for site in ("news", "shop", "blog")])
    assert model.decision_function(row | {"site": "new"}) == pytest.approx(mean)
    assert np.isnan(model.decision_function(row | {"site": "new"}, unseen="blank"))
    with pytest.raises(ValueError, match="unseen="):
        model.predict(row | {"site": "new"}, unseen="error")


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (np.ones((4, 1)), {"missing": "impute"}, "is for data frames"),
        ({"a": [np.nan] * 4}, {"missing": "impute"}, "no value in any row"),
        ({"a": ["(missing)", None, "b", "b"]}, {"missing": "impute"}, "Rename it"),
        ({"a": [1, 2, None, 4], "a[missing]": [0, 0, 1, 0]}, {"missing": "impute"}, "Rename it"),
        ({"a": [1, 2, 3, 4]}, {"missing": "median"}, "missing must be"),
        ({"a": [1, 2, 3, 4]}, {"min_count": -1}, "min_count"),
    ],
)
def test_mistakes(x, options, message):
    with pytest.raises(ValueError, match=message):
        jl.fit(x, [0, 1, 0, 1], 1.0, **options)


def test_init_is_matched_by_name():
    frame = clicks(gaps=False).assign(year=lambda rows: 2000.0 + rows.slot)
    old = jl.fit(frame, "click", 1.0)
    order = pd.CategoricalDtype(["wee", "shop", "news", "tiny", "blog"])
    shuffled = frame[frame.columns[::-1]].astype({"site": order})
    assert jl.fit(shuffled, "click", 1.0, init=old).statistics.sweeps <= 2 < old.statistics.sweeps
    changed = shuffled.drop(columns="year").assign(site=frame.site.replace("wee", "new"), hour=frame.index % 24)
    warm, cold = jl.fit(changed, "click", 1.0, init=old), jl.fit(changed, "click", 1.0)
    np.testing.assert_allclose(warm.coef, cold.coef, atol=1e-7)
    assert warm.statistics.sweeps <= cold.statistics.sweeps


def test_a_refit_notices_that_a_category_has_become_a_number():
    frame = clicks(gaps=False)[["slot", "price", "click"]]
    earlier = jl.fit(frame.astype({"slot": "category"}), "click", 1)
    with pytest.warns(UserWarning, match="'slot' was a category in init"):
        jl.fit(frame, "click", 1, init=earlier)


@pytest.mark.parametrize("spell", [int, "ad{}".format])
def test_a_few_rows_among_many_levels(spell):
    rng = np.random.default_rng(0)
    ads = pd.Categorical([spell(each) for each in np.arange(3000) % 1000])
    model = jl.fit({"ad": ads}, rng.random(3000) < 0.3, 1, unseen="average")
    effects = dict(zip(ads.categories, model.coef))
    asked = [spell(each) for each in (999, 2000, 0, 17, 1500, 17, 2000)]
    expected = [model.intercept + effects.get(each, model.coef.mean()) for each in asked]
    for column in (asked, pd.Categorical(asked, [spell(each) for each in range(2001)])):
        np.testing.assert_allclose(model.decision_function({"ad": column}), expected)
    assert np.isnan(model.decision_function({"ad": pd.Categorical([None, spell(0)], ads.categories)})[0])
