"""One row as a dict gives what the same row in a frame gives, be that a number, a blank or an error."""

import pickle
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import jaxlogreg as jl
from jaxlogreg.data.named import Named
from tests.serving.clicks import by_hand, clicks

FORMULAS = [
    "click ~ site + device + slot + price + member",
    "click ~ site * device + C(slot, Sum) * price + member:site + 2:slot",
    "device ~ np.log(price) * site + I(site == 'shop') + C(slot // 2) + I(price > 20)",
    "slot ~ bs(price, df=4):device + C(member) + site",
]
POLICIES = [{}, {"missing": "impute", "min_count": 20, "unseen": "average"}, {"missing": "impute", "unseen": "blank"}]
GAPS = [None, float("nan"), pd.NA]
ROWS = st.fixed_dictionaries(
    {
        "site": st.sampled_from(["news", "shop", "tiny", "new", "(rare)", "(average)", np.str_("blog"), 3, *GAPS]),
        "device": st.sampled_from(["phone", "desk", "phone", "desk", "tv", None]),
        "slot": st.sampled_from([1, 2, 10, 2.0, np.int8(10), True, 7, "2", None]),
        "price": st.floats(10, 40) | st.sampled_from([20, np.float32(11.5), -1.0, np.inf, 1e308, "12", *GAPS]),
        "member": st.sampled_from([True, False, True, False, 1, 0.0, np.True_, 0.5, None]),
    }
)


@cache
def fitted(formula, policy):
    return jl.fit_formula(FORMULAS[formula], clicks(), alpha=1, **POLICIES[policy])


def outcome(model, x):
    try:
        return model.decision_function(x)
    except ValueError as error:
        return str(error)


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(st.integers(0, len(FORMULAS) - 1), st.integers(0, len(POLICIES) - 1), ROWS)
def test_a_dict_agrees_with_a_frame(formula, policy, row):
    model = fitted(formula, policy)
    ours, framed = outcome(model, row), outcome(model, {name: [value] for name, value in row.items()})
    if isinstance(framed, str):
        assert ours == framed
    else:
        np.testing.assert_allclose(ours, framed, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("formula", range(len(FORMULAS)))
def test_ordinary_rows_never_reach_the_frames_encoder(formula, monkeypatch):
    model, frame = fitted(formula, 1), clicks(40, seed=3).query("not price < 10 and not price > 40")
    frame.loc[::5, "site"] = "new"
    rows, expected = frame.to_dict("records"), model.predict_proba(frame)
    np.testing.assert_allclose(model.predict_proba(rows), expected)
    assert model.evaluate(rows).log_loss == pytest.approx(model.evaluate(frame).log_loss)
    monkeypatch.setattr(Named, "encode", None)
    np.testing.assert_allclose(np.vstack([model.predict_proba(row) for row in rows]), expected)
    np.testing.assert_allclose(np.vstack([model.predict_proba(row) for _, row in frame.iterrows()]), expected)
    assert model.predict(rows[0]).tolist() == [model.classes[expected[0].argmax()]]
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(rows[0]), expected[:1])


def test_against_columns_built_by_hand():
    frame, new = clicks(), clicks(50, seed=2)
    new.loc[::3, "site"] = "new"
    model = jl.fit_formula("click ~ site + price", frame, alpha=1, **POLICIES[1])
    expected = expit(by_hand(new, frame)[model.names] @ model.coef + model.intercept)
    np.testing.assert_allclose([model.predict_proba(row)[0, 1] for row in new.to_dict("records")], expected)


@pytest.mark.parametrize("options", [{"offset": "shift"}, {"ordinal": True}, {"random": "device"}, {"link": "cloglog"}])
def test_other_models(options):
    frame = clicks(gaps=False).assign(shift=lambda rows: rows.slot / 10, twin=lambda rows: 2 * rows.price)
    for terms in ("price + member", "price + twin"):
        model = jl.fit_formula(f"click ~ {terms}", frame, **options)
        row = frame.iloc[0].to_dict() | {"tags": ["not", "an", "input"]}
        np.testing.assert_allclose(model.predict_proba(row), model.predict_proba(frame[:1]))


@pytest.mark.parametrize(
    "terms",
    [
        "bs(price, df=6)",
        "bs(np.minimum(price, 20), df=3) + bs(slot, df=4, degree=1, include_intercept=True)",
        "cr(price, df=4, constraints='center') + cc(slot, df=2)",
        "price + (1 | site) + (1 | site:device)",
        "price | site + slot",
    ],
)
def test_splines_and_groups_take_the_short_route(terms, monkeypatch):
    frame = clicks(gaps=False)
    model = jl.fit_formula(f"click ~ {terms}", frame, alpha=1)
    frame = frame[~np.isnan(model.decision_function(frame))][:100].copy()
    if model.group_sd:
        assert max(model.group_sd.values()) > 0
        frame.loc[::3, "site"] = "new"
    expected = model.decision_function(frame)
    monkeypatch.setattr(Named, "encode", None)
    np.testing.assert_allclose([model.decision_function(row)[0] for row in frame.to_dict("records")], expected, 1e-10)


def test_an_odd_value_in_a_row_is_blamed_on_its_own_column():
    row = clicks(1, gaps=False).iloc[0].to_dict()
    for odd in (b"phone", ["phone"]):
        with pytest.raises(ValueError, match="'device'"):
            fitted(0, 0).predict_proba(row | {"device": odd})


def test_an_absent_key_is_an_error_and_no_gap():
    model, rows = fitted(0, 1), clicks(2).to_dict("records")
    del rows[1]["price"]
    with pytest.raises(ValueError, match="lacks the column 'price'"):
        model.predict_proba(rows[1])
    with pytest.raises(ValueError, match="Row 1 .* lacks 'price'"):
        model.predict_proba(rows)
    assert model.predict_proba([]).shape == (0, 2)


def test_loading_and_predicting_import_neither_jax_nor_scikit_learn(tmp_path):
    fitted(2, 1).save(tmp_path / "m.jlm")
    code = f"""
import sys, jaxlogreg as jl
model, row = jl.load({str(tmp_path / "m.jlm")!r}), dict(site="new", slot=1, price=None)
assert abs(model.predict_proba(row) - model.predict_proba([row, row])).max() < 1e-12
assert not {{"jax", "jaxlib", "sklearn", "pandas", "formulaic"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
