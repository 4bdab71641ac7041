import dataclasses
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_info

import jaxlogreg as jl
from tests.conftest import compilations
from tests.oracle import T_ESTIMATE, TX, TY, generated

WORDS = np.array(["no", "yes"])[TY]


@pytest.mark.parametrize(
    "y",
    [
        *(TY == 1, 2 * TY - 1, TY + 1, TY * 1.0, TY[:, None], TY.astype(object), jnp.asarray(TY), pd.DataFrame(TY)),
        *(WORDS, list(WORDS), pd.Categorical(WORDS, ["no", "unused", "yes"]), pd.Series(WORDS), pl.Series(WORDS)),
        *(pd.Series(TY, dtype="Int64"), pd.Series(TY, dtype="boolean"), pl.Series(WORDS).cast(pl.Categorical)),
    ],
)
def test_labels_of_any_type(y):
    model, labels = jl.fit(TX, y), np.ravel(np.asarray(y)).tolist()
    assert_allclose(model.coef, T_ESTIMATE[1])
    assert model.predict(TX).tolist() == [labels[0]] * 4 + [labels[-1]] * 4
    assert f"log-odds of {labels[-1]!r} against {labels[0]!r}" in str(model.summary())


@pytest.mark.parametrize(
    "convert", [jnp.asarray, np.bool_, np.int8, np.float16, np.ndarray.tolist, pd.DataFrame, pl.DataFrame]
)
def test_x_of_any_type(convert):
    model = jl.fit(convert(TX), TY)
    assert_allclose(model.coef, T_ESTIMATE[1])
    assert_allclose(model.predict_proba(convert(TX))[0], [0.75, 0.25])


def replaced(values, at, value):
    values = np.array(values, object if value is None else float)
    values[at] = value
    return values


@pytest.mark.parametrize(
    "change, message",
    [
        ({"y": [1] * 8}, "only one class, 1"),
        ({"weights": TY}, "only one class"),
        ({"weights": 0 * TY}, "weight of zero"),
        ({"x": TX[:0], "y": []}, "no rows"),
        ({"y": TY[:7]}, "8 rows but y has 7"),
        ({"weights": [1, 2]}, "8 rows but weights has 2"),
        ({"x": TX[:, 0]}, "reshape"),
        ({"x": replaced(TX, 5, np.nan)}, "NaN at row 5, column 0"),
        ({"x": replaced(TX, 5, np.inf), "alpha": 1}, "inf at row 5, column 0"),
        ({"x": replaced(TX, slice(None), np.nan), "alpha": 1, "l1_ratio": 1}, "NaN at row 0"),
        ({"x": sparse.csr_array(replaced(TX, 5, np.nan))}, "NaN at row 5, column 0"),
        ({"x": pd.DataFrame({"a": replaced(replaced(TX[:, 0], 1, np.nan), 5, -np.inf)})}, "-inf at row 5, column 'a'"),
        ({"x": np.ma.masked_greater(TX, 0.5)}, "NaN at row 4"),
        ({"x": TX * 1e200}, "overflow"),
        ({"x": TX * 1e-200}, "underflow"),
        ({"x": TX + 1j}, "real numbers"),
        ({"x": WORDS[:, None]}, "only numbers"),
        ({"y": replaced(TY, 2, np.nan)}, "y contains NaN or a missing value at row 2"),
        ({"y": replaced(WORDS, 2, None)}, "missing value at row 2"),
        ({"y": replaced(TY, 2, np.inf)}, "inf at row 2"),
        ({"y": ["a", 1] * 4}, "mixes kinds"),
        ({"y": TY / 2}, "trials"),
        ({"y": np.eye(2)[TY]}, "one value for each row"),
        ({"weights": replaced(TY + 1, 3, -1)}, "negative, but row 3"),
        ({"offset": replaced(TY, 3, np.inf)}, "offset contains inf at row 3"),
        ({"offset": TY, "y": list("aabcabcc")}, "a column for each class"),
        ({"trials": [1] * 8, "y": TY * 2}, "Row 3 has 2 of 1"),
        ({"alpha": -1}, "alpha must be"),
        ({"l1_ratio": 2}, "l1_ratio must be"),
        ({"class_weight": {"a": 2}}, "class_weight names 'a'"),
        ({"reference": 5}, "not a class"),
        ({"weights": "w"}, "not a data frame"),
        ({"cov": "HC9"}, "cov must be"),
        ({"level": 95}, "between 0 and 1"),
        ({"bounds": (1, 0)}, "lower bound"),
        ({"penalty_factors": [1, 1]}, "each of the 1 columns"),
        ({"device": 3}, "device must be"),
        ({"x": sparse.csr_array((8, 9000))}, "past the limit of 8,192"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        jl.fit(**{"x": TX, "y": TY, **change})


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_late_nan_in_large_data_is_found(dtype):
    x, y = generated(150_000)
    x[149_990, 3] = np.nan
    with pytest.raises(ValueError, match="row 149990, column 3"):
        jl.fit(x.astype(dtype), y, 1)
    with pytest.raises(ValueError, match="row 149990, column 3"):
        jl.fit(x[:99], y[:99], 1).predict(x)


@pytest.mark.parametrize("classes", [2, 3])
def test_predictions_agree_with_each_other(classes):
    x, y = generated(120_000, classes=classes)
    model = jl.fit(x[:500], y[:500])
    x[:2] *= 1e4
    p = model.predict_proba(x)
    assert_allclose(p.sum(1), 1)
    assert_allclose(np.exp(model.predict_log_proba(x)), p, atol=1e-15)
    assert_array_equal(model.predict(x), p.argmax(1))
    assert_allclose(model.decision_function(x), x @ model.coef.T + model.intercept, atol=1e-10)
    assert_allclose(model.predict_proba(sparse.csr_array(x)), p, atol=1e-12)
    assert model.predict_proba(x[:0]).shape == (0, classes)
    with pytest.raises(ValueError, match="3 columns, but the model has 4"):
        model.predict(x[:, :3])


def test_an_offset_is_never_silently_left_out():
    model = jl.fit(TX, TY, offset=TX[:, 0])
    with pytest.raises(ValueError, match="offset=0"):
        model.predict_proba(TX)
    assert_allclose(model.predict_proba(TX, offset=TX[:, 0])[-1], [0.25, 0.75])
    frame = pd.DataFrame({"x": TX[:, 0], "exposure": TX[:, 0], "y": TY})
    assert_allclose(jl.fit(frame, "y", offset="exposure").predict_proba(frame)[-1], [0.25, 0.75])


def test_a_model_is_immutable_and_holds_no_rows():
    model = jl.fit(*generated(5000))
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.converged = False
    with pytest.raises(ValueError, match="read-only"):
        model.coef[0] = 1
    assert len(pickle.dumps(model)) < 3000


@pytest.mark.parametrize("rows", [100, 150_000])
def test_new_row_counts_and_penalties_rarely_compile(rows):
    x, y = generated(rows + 20, 7)
    with compilations() as seen:
        for extra in range(0, 21, 2):
            jl.fit(x[: rows + extra], y[: rows + extra], 2.0**-extra)
    assert len(seen) <= 2


def test_four_threads_give_the_serial_answer_and_restore_blas():
    x, y = generated(150_000)
    serial, before = [jl.fit(x, y, alpha).coef for alpha in range(4)], threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(lambda alpha: jl.fit(x, y, alpha).coef, range(4))), serial)
    assert threadpool_info() == before


def test_a_pickle_opens_in_a_new_process_that_stays_light():
    code = """
import pickle, sys, jaxlogreg as jl
assert "numpy" not in sys.modules
print(pickle.load(sys.stdin.buffer).predict([[0], [1]]))
jl.fit([[0], [0], [1], [1]], [0, 1, 0, 1]).summary().terms
assert not {"sklearn", "pandas", "matplotlib", "optax", "jax"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", code], input=pickle.dumps(jl.fit(TX, WORDS)), capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"['no' 'yes']\n"), done.stderr


def test_ctrl_c_stops_a_long_job(ctrl_c):
    with pytest.raises(KeyboardInterrupt):
        jl.bootstrap(*generated(20_000), draws=10**5)
