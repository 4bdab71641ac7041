"""Every kind of rows gives the independent answer, under every option."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import jaxlogreg as jl
from jaxlogreg.rows import eager, memory, sharded, windows
from jaxlogreg.solvers import budget
from tests import oracle

ROWS = 1203
PER_ROW = ("weights", "offset", "cluster", "trials", "survey_weights")


def streamed(x, y, **options):
    per_row = {name: options.pop(name) for name in PER_ROW if name in options}
    order = np.argsort(y, kind="stable")  # early chunks lack the later classes

    def chunks():
        for rows in np.split(order, [0, 1, 300, 300, 1000]):
            yield x[rows], y[rows], {name: values[rows] for name, values in per_row.items()}

    return jl.fit_stream(chunks, **options)


def wide_indices(x):
    x = sparse.csr_array(x)
    x.indices, x.indptr = x.indices.astype(np.int64), x.indptr.astype(np.int64)
    return x


def duplicated(x):
    half = sparse.coo_array(x / 2)
    return sparse.coo_matrix((np.tile(half.data, 2), (np.tile(half.row, 2), np.tile(half.col, 2))), x.shape)


def stored_as(convert, **fixed):
    return lambda x, y, **options: jl.fit(convert(x), y, **options, **fixed)


def on(devices, convert=np.asarray):
    return lambda x, y, **options: jl.fit(convert(x), y, device=devices(), **options)


def cpus():
    return jax.devices("cpu")


KINDS = {
    "dense": jl.fit,
    "compiled": jl.fit,
    "frame": stored_as(lambda x: {f"x{index}": column for index, column in enumerate(x.T)}),
    "csr": stored_as(wide_indices),
    "csc": stored_as(sparse.csc_matrix),
    "coo": stored_as(duplicated),
    "stream": streamed,
    "sparse stream": lambda x, y, **options: streamed(sparse.csr_array(x), y, **options),
    "sharded": on(cpus),
    "sharded sparse": on(cpus, sparse.csr_array),
    "gpu": on(lambda: "gpu"),
    "gpu sparse": on(lambda: "gpu", sparse.csr_array),
    "gpu stream": lambda x, y, **options: streamed(x, y, device="gpu", **options),
}


@pytest.fixture(params=[pytest.param(kind, marks=[pytest.mark.gpu] * ("gpu" in kind)) for kind in KINDS])
def fit(request, monkeypatch):
    if request.param == "compiled":
        monkeypatch.setattr(memory, "COMPILE_VALUES", 0)
        monkeypatch.setattr(memory, "SMALL_VALUES", 0)
    return KINDS[request.param]


def data(classes):
    rng = np.random.default_rng(classes)
    x, y = oracle.generated(ROWS, 4, classes)
    x = np.where(rng.random(x.shape) < [0.6, 0.6, 0.6, 0], 0, x) * [1, 100, 0.01, 1] + [0, 0, 0, 1e4]
    offset = rng.normal(size=(ROWS,) if classes == 2 else (ROWS, classes))
    return x, y, {"weights": rng.integers(0, 4, ROWS), "offset": offset}


@pytest.mark.parametrize("classes", [2, 3])
def test_smooth_fits(fit, classes):
    x, y, options = data(classes)
    for alpha in (0, 1):
        assert_allclose(
            fit(x, y, alpha=alpha, **options).coef, oracle.newton(x, y, alpha, **options)[0], rtol=1e-6, atol=1e-9
        )


@pytest.mark.parametrize("classes", [2, 3])
def test_elastic_net(fit, classes):
    x, y, options = data(classes)
    model = fit(x, y, alpha=20, l1_ratio=0.5, **options)
    assert (model.coef[..., 2] == 0).all()
    centred = model.intercept + model.coef[..., 3] * 1e4
    assert oracle.kkt_violation(x - [0, 0, 0, 1e4], y, model.coef, centred, 20, 0.5, **options) < 1e-2


# The dense answers are checked against R and statsmodels in tests/inference.
@pytest.mark.parametrize(
    "classes, choice",
    [
        (2, {"cov": "HC3"}),
        (3, {"cov": "HC1"}),
        (2, {"cluster": np.arange(ROWS) % 40}),
        (3, {"cluster": np.arange(ROWS) % 40}),
        (2, {"firth": True}),
        (2, {"survey_weights": 1 + np.arange(ROWS) % 5}),
        (2, {"trials": 1 + np.arange(ROWS) % 5, "intervals": "profile", "term_tests": True}),
    ],
)
def test_statistics(fit, classes, choice):
    x, y, options = data(classes)
    ours, dense = fit(x, y, **options, **choice).summary(), jl.fit(x, y, **options, **choice).summary()
    for key, tolerance in (("estimate", 1e-6), ("std_error", 1e-6), ("ci_low", 1e-4)):
        assert_allclose(*([term[key] for term in each.terms] for each in (ours, dense)), rtol=tolerance)
    assert_allclose(list(ours.tests_by_term.values()), list(dense.tests_by_term.values()), rtol=1e-4)
    assert_allclose([ours.rows, ours.deviance, ours.null_deviance], [dense.rows, dense.deviance, dense.null_deviance])


def test_aliasing_and_separation(fit):
    x, y, options = data(2)
    x[:, 1], x[:, 2] = 2 * x[:, 0], y * (np.arange(ROWS) < 30)
    with pytest.warns(jl.SeparationWarning):
        model = fit(x, y, **options)
    assert (model.aliased, model.separated) == (["x1"], ["x2"])


def at_offset(x, items, order="C"):
    moved = np.empty(x.size + items, x.dtype)[items:].reshape(x.shape, order=order)
    moved[:] = x
    return moved


def mapped(x, folder):
    np.save(folder / "x.npy", x)
    return np.load(folder / "x.npy", mmap_mode="r")


LAYOUTS = {
    "unaligned": lambda x, _: at_offset(x, 3),
    "float32": lambda x, _: at_offset(x.astype(np.float32), 5),
    "int8": lambda x, _: at_offset(x.astype(np.int8), 5),
    "fortran": lambda x, _: at_offset(x, 1, "F"),
    "fortran rows": lambda x, _: np.asfortranarray(np.vstack([x * np.nan, x]))[len(x) :],
    "some columns": lambda x, _: np.hstack([x[:, :2] * np.nan, x])[:, 2:],
    "every other column": lambda x, _: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x, _: x[::-1].copy()[::-1],
    "big-endian": lambda x, _: x.astype(">f8"),
    "memmap": mapped,
}


@pytest.mark.parametrize("rows", [4099, 8200])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_arrays_are_read_where_they_lie(layout, rows, tmp_path, monkeypatch):
    for name in ("SHARED_BYTES", "SHARED_COLUMNS_BYTES", "COPY_ONCE_BYTES"):
        monkeypatch.setattr(windows, name, 0)
    monkeypatch.setattr(windows, "CACHE_VALUES", 1000)
    monkeypatch.setattr(memory, "COMPILE_VALUES", 0)
    x, y = oracle.generated(rows, 3)
    x = np.round(x * 10)
    stored = LAYOUTS[layout](x, tmp_path)
    assert_allclose(jl.fit(stored, y).coef, oracle.newton(x, y)[0], rtol=1e-9)
    assert_array_equal(stored, x)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("shift", [4, 1e9])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_sweeps_without_a_centred_copy(layout, shift, classes, tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "SMALL_VALUES", 0)
    monkeypatch.setattr(eager, "IN_PLACE_CACHE_VALUES", 10_000)
    monkeypatch.setattr(budget.Budget, "newton_is_cheap", False)
    x, y = oracle.generated(2001, 3, classes)
    shift = {"int8": 4, "float32": min(shift, 1e5)}.get(layout, shift)
    x = np.round(x * 10)
    model = jl.fit(LAYOUTS[layout](x + 10 * shift, tmp_path), y, alpha=1)
    assert_allclose(model.coef, oracle.newton(x, y, 1)[0], atol=1e-4 if layout == "float32" else 1e-5)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_rows_larger_than_the_devices(convert, monkeypatch):
    monkeypatch.setattr(sharded, "device_capacity", lambda device: 6000)
    monkeypatch.setattr(sharded, "CPU_BLOCK_VALUES", 64)
    x, y, options = data(2)
    assert oracle.excess(jl.fit(convert(x), y, 1, device=cpus(), **options), x, y, 1, **options) < 1e-10


def test_fewer_rows_than_devices():
    assert_allclose(jl.fit([[0], [1]], [1, 3], trials=[4, 4], device=cpus()).coef, oracle.T_ESTIMATE[1])


@pytest.mark.parametrize("platform", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_an_array_already_on_devices(platform):
    devices = jax.devices(platform)
    x, y = oracle.generated(24_000, 5, 3)
    x = x.astype(np.float32)
    placed = jax.device_put(x, jax.NamedSharding(jax.sharding.Mesh(devices, ("all",)), jax.P("all")))
    model = jl.fit(placed, y, 1)
    assert oracle.excess(model, x.astype(float), y, 1) < 1e-6
    for rows in (placed, x, sparse.csr_array(x)):
        assert_allclose(model.predict_proba(rows, device=devices), model.predict_proba(x), atol=1e-12)
    options = {"cluster": np.arange(len(y)) % 19}
    assert_allclose(jl.fit(placed, y, **options).covariance, jl.fit(x, y, **options).covariance, rtol=1e-5, atol=1e-12)


def test_a_float64_array_on_devices_keeps_its_digits():
    x, y = oracle.generated(40_000, 3)
    with jax.enable_x64():
        placed = jax.device_put(x + 1e8, jax.NamedSharding(jax.sharding.Mesh(cpus(), ("all",)), jax.P("all")))
    model = jl.fit(placed, y, cluster=np.arange(40_000) % 17)
    assert_allclose(model.coef, oracle.newton(x, y)[0], rtol=1e-6)
    assert_allclose(model.predict_proba(placed), model.predict_proba(x + 1e8), atol=1e-7)


def test_millions_of_sparse_columns_are_not_densified():
    x = sparse.random_array((2000, 2_000_000), density=2e-6, rng=0, format="coo")
    y = np.arange(2000) % 2
    used = np.unique(x.col)
    assert_allclose(jl.fit(x, y, 1).coef[used], jl.fit(x.tocsc()[:, used], y, 1).coef, atol=1e-5)
