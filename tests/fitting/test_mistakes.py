"""Ordinary slips that would give a plausible, wrong model if they passed in silence."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxlogreg as jl
from tests.oracle import generated

X, Y = generated(200, 2)
FRAME = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "k": np.arange(200) % 4, "y": Y})


@pytest.mark.parametrize(
    "formula, names",
    [
        ("y ~ . - k - 1", ["a", "b"]),
        ("y ~ (a + b)^2", ["a", "b", "a:b"]),
        ("y ~ .**2 - k - a:k - b:k", ["a", "b", "a:b"]),
        ("y ~ a + C(k) - C(k)", ["a"]),
    ],
)
def test_sound_subtractions_and_powers_are_not_taken_for_slips(formula, names):
    assert jl.fit_formula(formula, FRAME).names == names


@pytest.mark.parametrize("role", ["y", "weights", "offset", "cluster"])
def test_an_index_in_another_order(role):
    shuffled = FRAME.sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match=f"x and {role} have the same index labels"):
        jl.fit(shuffled[["a", "b"]], **{"y": shuffled.y, role: FRAME.y})


def test_a_column_named_like_an_option_is_checked_too():
    with pytest.raises(ValueError, match="same index labels"):
        jl.fit({"a": FRAME.a, "y": FRAME.y[::-1]}, "y")


def test_unrelated_indexes_pair_by_position():
    x, y = FRAME[["a", "b"]][50:], FRAME.y[50:].reset_index(drop=True)
    assert_allclose(jl.fit(x, y).coef, jl.fit(X[50:], Y[50:]).coef)


def test_rows_to_predict_must_line_up():
    model = jl.fit(FRAME[["a", "b"]], Y, offset=FRAME.k)
    with pytest.raises(ValueError, match="index labels"):
        model.predict(FRAME, offset=FRAME.k[::-1])
    with pytest.raises(ValueError, match="a single value for 'a'"):
        model.predict({"a": 1.0, "b": [2.0, 3.0]}, offset=0)
    with pytest.raises(ValueError, match="must match"):
        model.predict({"a": [1.0, 2.0], "b": [2.0]}, offset=0)


def test_two_weight_columns():
    with pytest.raises(ValueError, match="one column's name"):
        jl.fit(FRAME, "y", weights=["k", "b"])


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: jl.fit(FRAME, "y", cluster="k"), "only 4 clusters"),
        (lambda: jl.fit(X, Y, l1_ratio=1), "while alpha is 0"),
        (lambda: jl.fit(X, Y, penalty_factors=[1, 2]), "while alpha is 0"),
        (lambda: jl.fit(X, np.arange(200) % 150, alpha=1), "150 classes in 200 rows"),
        (lambda: jl.LogisticRegression(alpha=2, C=3).fit(X, Y), "C is given"),
    ],
)
def test_doubtful_choices_warn(call, message):
    with pytest.warns(UserWarning, match=message):
        call()
