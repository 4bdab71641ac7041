"""Categories kept as codes stand for exactly the matrix of their dummies."""

import subprocess
import sys
from types import SimpleNamespace

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import jaxlogreg as jl
from jaxlogreg.data import compact
from jaxlogreg.fitting import estimate
from jaxlogreg.model import prediction
from jaxlogreg.rows import memory
from jaxlogreg.rows.blocks import StoredBlock, Work
from jaxlogreg.rows.categorical import Categorical, Category
from jaxlogreg.rows.eager import design_blocks
from tests import oracle

ROWS = 3000


@pytest.fixture
def stored(monkeypatch):
    """Small frames keep their codes too. Collects what each is stored as, or None for a plain matrix."""
    real, made = compact.compact_matrix, []

    def watched(*args, **options):
        made.append(real(*args, **options))
        return made[-1]

    monkeypatch.setattr("jaxlogreg.data.named.FEWEST_CODED_VALUES", 0)
    monkeypatch.setattr(compact, "compact_matrix", watched)
    return made


def table():
    rng = np.random.default_rng(0)
    x, y = oracle.generated(ROWS, 3)
    levels = {name: pd.Categorical(rng.integers(0, count, ROWS)) for name, count in {"a": 3, "b": 12, "c": 30}.items()}
    return pd.DataFrame(x, columns=list("uvw")).assign(**levels), y


def random_matrix(levels, numbers):
    """With its columns in any order, and some levels that have none. Also the matrix that it stands for."""
    rng, rows = np.random.default_rng(0), 500
    codes, values = [rng.integers(0, count, rows) for count in levels], rng.normal(size=(rows, numbers))
    slots = np.column_stack([values, *(np.eye(count)[each] for count, each in zip(levels, codes))])
    kept = rng.permutation(np.r_[:numbers, numbers + np.flatnonzero(np.arange(sum(levels)) % 5 != 1)])
    places = np.full(slots.shape[1], len(kept))
    places[kept] = np.arange(len(kept))
    number_places, *level_places = np.split(places, np.cumsum([numbers, *levels[:-1]]))
    return Categorical.of(values, number_places, list(map(Category, codes, level_places)), len(kept)), slots[:, kept]


SHAPES = [([7], 0), ([256, 1], 1), ([2, 128, 300], 2), ([2, 3, 4, 5, 6, 1], 20)]


@pytest.mark.parametrize("fits", [1, 3])
@pytest.mark.parametrize("levels, numbers", SHAPES)
def test_every_product(levels, numbers, fits):
    x, dense = random_matrix(levels, numbers)
    rng, center = np.random.default_rng(1), np.zeros(x.shape[1])
    center[x.number_places] = 0.5
    (block,) = design_blocks(StoredBlock(x, np.zeros((1, len(dense)))), center, Work())
    dense = np.column_stack([np.ones(len(dense)), dense - center])
    (rows, columns), groups = dense.shape, rng.integers(0, 9, len(dense))
    w, h, v = rng.normal(size=(fits, columns)), rng.random((fits, rows)), rng.normal(size=(fits, columns, columns))
    v = v + v.mT
    for found, expected in [
        (block.x.times(w), w @ dense.T),
        (block.x.transposed_times(h), h @ dense),
        (block.x.squares(h), h @ dense**2),
        (block.x.grams(h), dense.T * h[:, None] @ dense),
        (block.x.quadratic_forms(v), (dense @ v * dense).sum(2)),
        (block.x.group_sums(h[0], groups, 9), np.eye(9)[groups].T * h[0] @ dense),
    ]:
        assert_allclose(found, expected, atol=1e-11)


@pytest.mark.parametrize("levels, numbers", SHAPES)
def test_some_rows_and_columns(levels, numbers):
    x, dense = random_matrix(levels, numbers)
    keep = np.random.default_rng(1).permutation(x.shape[1])[: x.shape[1] // 2]
    assert_array_equal(x[::3].columns(keep).tocsr().toarray(), dense[::3, keep])
    assert_array_equal(x.toarray(), dense)
    assert_array_equal(x.columns(x.number_places), dense[:, x.number_places])


@pytest.mark.parametrize(
    "formula",
    [
        "a * b + u",
        "0 + c + u:v",
        "b:a + c",
        "c",
        "a:u + C(a, Sum) + c + I(v > 0) + poly(w, 2)",
        "C(c, Treatment(reference=4)) + a:I(u > 0)",
    ],
)
def test_formulas(formula, stored):
    frame, y = table()
    model = jl.fit_formula(f"y ~ {formula}", frame.assign(y=y), alpha=1)
    x, _ = model.encoding.encode(frame)
    x = x if isinstance(x, np.ndarray) else x.toarray()
    assert_array_equal(stored[0].tocsr().toarray(), x)
    assert not model.encoding.intercept or oracle.excess(model, x, y, 1) < 1e-10


@pytest.mark.parametrize("formula", ["a + u", "c:u + c:v + b"])
def test_codes_are_not_kept_where_they_would_be_slower(formula, stored):
    frame, y = table()
    jl.fit_formula(f"y ~ {formula}", frame.assign(y=y), alpha=1)
    assert stored == [None]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("names, is_shared", [("stu", True), ("t", None), ("stv", False), ("vut", False)])
def test_numbers_are_read_where_they_lie(names, is_shared, order, dtype, stored):
    frame, y = table()
    x = np.random.default_rng(1).normal(size=(ROWS, 4)).astype(dtype, order)
    columns = {name: x[:, "stuv".index(name)] for name in names}
    model = jl.fit({**columns, "c": frame.c}, y, 1)
    assert np.shares_memory(stored[0].numbers, x) == (order == "F" if is_shared is None else is_shared)
    assert stored[0].dtype == dtype
    assert oracle.excess(model, np.column_stack([*columns.values(), np.eye(30)[frame.c.cat.codes]]), y, 1) < 1e-8


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("on_devices", [False, True])
def test_prediction(on_devices, classes, stored, monkeypatch):
    monkeypatch.setattr(prediction, "BLOCK_VALUES", 5000)
    frame, _ = table()
    frame = frame.astype(dict.fromkeys("uvw", np.float32))
    model = jl.fit(frame, oracle.generated(ROWS, 3, classes)[1], 1)
    logits = oracle.all_logits(pd.get_dummies(frame).to_numpy(float), model.coef, model.intercept)
    expected = softmax(logits, axis=1)
    frame.loc[5, "b"] = frame.loc[9, "u"] = expected[[5, 9]] = np.nan
    found = model.predict_proba(frame, device=jax.devices("cpu") if on_devices else None)
    assert_allclose(found, expected, atol=1e-13)
    assert stored[-1].shape[0] == ROWS - 2


@pytest.mark.parametrize("keeps_codes", [False, True])
def test_many_fits(keeps_codes, stored, monkeypatch):
    real, copies = Categorical.toarray, []
    monkeypatch.setattr(Categorical, "toarray", lambda x: copies.append(x) or real(x))
    if keeps_codes:
        monkeypatch.setattr(memory, "DUMMIES_FOR_MANY_FITS", 0)
    frame, y = table()
    weights = np.random.default_rng(1).integers(0, 3, (3, ROWS))
    fits = jl.fit_many(frame, y, alpha=1, weights=weights)
    x = pd.get_dummies(frame).to_numpy(float)
    for coef, intercept, each in zip(fits.coef, fits.intercept, weights):
        assert oracle.excess(SimpleNamespace(coef=coef, intercept=intercept), x, y, 1, weights=each) < 1e-9
    assert stored[0] is not None and len(copies) == (0 if keeps_codes else 1)


def test_a_value_that_is_not_finite_is_named(stored):
    frame, y = table()
    frame.loc[17, "v"] = np.inf
    with pytest.raises(ValueError, match="inf at row 17, column 'v'"):
        jl.fit(frame, y)
    assert stored[0] is not None


def test_a_stream_whose_levels_change_is_noticed(stored):
    frame, y = table()
    passes = iter([frame, frame])
    with pytest.raises(ValueError, match="changed between passes"):
        jl.fit_stream(lambda: [(next(passes, frame.assign(c=frame.c.array[::-1])), y)])
    assert stored[0] is not None


def test_separation_past_the_largest_matrix(stored, monkeypatch):
    monkeypatch.setattr(estimate, "MOST_COVARIANCE_SIDE", 10)
    frame, y = table()
    with pytest.warns(jl.SeparationWarning):
        model = jl.fit(frame, np.where(frame.c == 3, 1, y))
    assert model.separated == [model.names[model.encoding.terms["c"][2]]]
    assert stored[0] is not None


def test_only_what_is_used_is_imported():
    code = """
import sys, numpy as np, jaxlogreg as jl
rng = np.random.default_rng(0)
x, y = rng.normal(size=(30_000, 2)), rng.random(30_000) < 0.5
jl.fit(x, y)
assert "jaxlogreg.rows.categorical" not in sys.modules
jl.fit({"x": x[:, 0], "g": rng.integers(0, 60, 30_000).astype(str)}, y)
assert "jaxlogreg.rows.categorical_products" in sys.modules and "scipy.sparse" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
