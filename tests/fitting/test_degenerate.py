import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxlogreg as jl
from tests.oracle import T_ERROR, T_ESTIMATE, TX, TY, excess, generated, is_separated


@pytest.mark.parametrize("extra", [TX, 1 - TX, 0 * TX, 0 * TX + 7, 1e9 * TX + 3, np.where(TX, 0.1 + 0.2, 0.3)])
def test_the_later_column_is_aliased(extra):
    model = jl.fit(np.hstack([TX, extra]), TY)
    summary = model.summary()
    assert model.aliased == ["x1"]
    assert model.coef[1] == 0
    assert_allclose(summary.table.estimate, [*T_ESTIMATE, np.nan])
    assert_allclose(summary.table.std_error, [*T_ERROR, np.nan], rtol=1e-7)
    assert summary.aic == pytest.approx(summary.deviance + 4)
    assert "aliased" in str(summary)


@pytest.mark.parametrize("rows, classes", [(600, 2), (600, 3), (60_000, 2)])
def test_sums_and_full_sets_of_dummies_are_aliased(rows, classes):
    x, y = generated(rows, 3, classes, raw=True)
    dummies = np.eye(6)[np.arange(rows) % 6]
    model = jl.fit(np.column_stack([x, x @ [1, 2, -3], dummies]), y)
    assert model.aliased == ["x3", "x9"]
    assert_allclose(np.delete(model.coef, [3, 9], -1), jl.fit(np.hstack([x, dummies[:, :5]]), y).coef, atol=1e-8)


def separated_fit(*args, **options):
    with pytest.warns(jl.SeparationWarning, match="alpha") as caught:
        model = jl.fit(*args, **options)
    assert len(caught) == 1
    assert caught[0].filename == __file__
    return model


def test_complete_separation():
    y = np.repeat([0, 1], 4)
    model = separated_fit(TX, y)
    assert model.separated == ["x0"]
    assert model.summary().table.estimate.tolist() == [-np.inf, np.inf]
    assert_allclose(model.predict_proba(TX)[:, 1], y, atol=1e-9)


@pytest.mark.parametrize("flip", [1, -1])
def test_quasi_separation_keeps_the_other_limits(flip):
    table = separated_fit(flip * TX, [0, 0, 1, 1, 1, 1, 1, 1]).summary().table
    assert_allclose(table.estimate, [0, flip * np.inf], atol=1e-9)
    assert_allclose(table.std_error, [1, np.nan])
    assert np.isnan(table.p_value.iloc[1])


@pytest.mark.parametrize("rows, options", [(400, {}), (100_000, {}), (100_000, {"cov": None})])
def test_separation_by_a_combination(rows, options):
    x, y = generated(rows, 3, raw=True)
    extra = np.random.default_rng(1).normal(size=rows)
    marked = np.isin(np.arange(rows), np.flatnonzero(y)[:7])
    model = separated_fit(np.column_stack([x, extra, extra + marked]), y, **options)
    assert model.separated == ["x3", "x4"]
    assert_allclose(model.coef[:3], jl.fit(np.column_stack([x, extra])[~marked], y[~marked]).coef[:3], rtol=1e-6)


def test_more_columns_than_rows_without_a_penalty():
    x, y = generated(20, 50)
    model = separated_fit(x, y)
    assert len(model.aliased) == 31
    assert (model.predict(x) == y).all()


def test_an_unpenalised_column_can_separate_a_penalised_fit():
    x, y = generated()
    assert separated_fit(np.column_stack([x, y * (x[:, 0] > 1)]), y, 1, penalty_factors=[1, 1, 1, 1, 0]).separated == [
        "x4"
    ]


def test_steep_but_finite_is_not_flagged():
    x = np.linspace(-1000, 1000, 2000)[:, None]
    y = x[:, 0] > 0
    y[[999, 1000]] = True, False
    assert jl.fit(x, y).separated == []
    far_pair = np.isin(np.arange(2000), [0, 1999])  # a column that only two nearly certain rows determine
    assert (
        jl.fit(np.column_stack([x / 1000, far_pair]), y ^ (np.arange(2000) % 9 == 4) & (abs(x[:, 0]) < 200)).separated
        == []
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_separation_agrees_with_linear_programming(classes):
    verdicts = []
    for seed in range(60):
        x, y = generated(12 * classes, 3, classes, seed, strength=3)
        x = np.round(x) if seed % 2 else (x > 0.7) * 1.0 if seed % 4 else x
        y = np.unique(y, return_inverse=True)[1]
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model = jl.fit(x * [1e-3, 1, 1e4] + 50, y)
        verdicts.append(is_separated(x, y))
        assert bool(model.separated) == verdicts[-1] == len(caught), seed
        assert model.converged
    assert 5 < sum(verdicts) < 55


def test_endometrial_matches_r(real_data):
    model = separated_fit(pd.read_csv(real_data / "endometrial.csv"), "HG")
    table = model.summary().table
    assert model.separated == ["NV"]
    assert_allclose(table.estimate, [4.30452, np.inf, -0.04218, -2.90261], atol=1e-5)
    assert_allclose(table.std_error, [1.63730, np.nan, 0.04433, 0.84555], atol=1e-5)


def test_a_sentinel_row_does_not_alias_its_columns():
    x, y = generated(200, 3, seed=1)
    x[5, :2] = 999_999_999
    model = jl.fit(x, y)
    assert model.aliased == []
    assert excess(model, x, y) < 1e-8


def test_bounded_columns_are_not_aliased():
    model = jl.fit(np.hstack([TX, 1 - TX]), 1 - TY, bounds=(0, None))
    assert (model.aliased, model.separated) == ([], [])
    assert_allclose(model.coef[1] - model.coef[0], np.log(9))


def test_a_tiny_separated_table_of_three_classes():
    x = [[1, -0.6, 0], [0, 0.4, 1], [0, 0.4, 1], [0, 2.1, 0], [0, 2.4, 0]]
    model = separated_fit(x, [0, 1, 2, 2, 0], weights=[4, 3, 2, 1, 1])
    assert_allclose(model.predict_proba(x[1:2]), [[0, 0.6, 0.4]], atol=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_weights_and_offsets_do_not_hide_separation(seed):
    rng = np.random.default_rng(seed)
    x, y = generated(60, 2, 3, seed)
    x[:, 1] = (y > 0) & (rng.random(60) < 0.4)
    options = {"offset": rng.normal(0, 8, (60, 3))} if seed % 2 else {"weights": 10 ** rng.uniform(0, 6, 60)}
    assert separated_fit(x, y, **options).separated == ["x1"]
