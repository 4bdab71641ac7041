"""Every kind of rows gives the independent answer, under every option."""

from functools import cache

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.special import expit, softmax

import jaxlogreg as jl
from jaxlogreg.rows import eager, memory, placement, windows
from jaxlogreg.rows.categorical import Categorical
from jaxlogreg.solvers import budget
from tests import oracle

ROWS = 1203
PER_ROW = ("weights", "offset", "cluster", "trials", "survey_weights", "strata")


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


def engines_for(kind):
    """The engines that must sum this kind of rows.

    Gram matrices of sparse rows are SciPy's work on any device, and with so few columns each Newton step has one.
    `test_sparse_gradients_on_devices` covers the sums that do go to the devices.
    """
    if ("sharded" in kind or "gpu" in kind) and "sparse" not in kind:
        return {"sharded"}
    return {"windows"} if kind == "compiled" else {"eager"}


def leave_gradients_to_the_devices(monkeypatch):
    """With a few sparse columns every sweep would build a Gram matrix, and so none would reach the devices."""
    monkeypatch.setattr(budget.Budget, "newton_is_cheap", False)


@pytest.fixture(params=[pytest.param(kind, marks=pytest.mark.gpu if "gpu" in kind else ()) for kind in KINDS])
def fit(request, engines):
    """`jl.fit` for one kind of rows, which also asserts that the engine meant for them did the work."""
    kind = request.param
    if kind == "compiled":
        request.getfixturevalue("compiled_sweeps")

    def checked_fit(x, y, **options):
        engines.clear()
        model = KINDS[kind](x, y, **options)
        optional = {"sharded"} if kind in ("sharded sparse", "gpu sparse") else set()
        assert engines - optional == engines_for(kind)
        return model

    return checked_fit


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


@pytest.mark.parametrize("classes", [2, 3])
def test_bounds_and_penalty_factors(fit, classes):
    x, y, options = data(classes)
    factors = np.array([0.5, 3, 0, 1])
    lower, upper = np.array([-0.01, -np.inf, -1, -np.inf]), np.array([0.02, np.inf, 1, np.inf])
    model = fit(x, y, alpha=2, l1_ratio=0.5, penalty_factors=factors, bounds=(lower, upper), **options)
    assert ((lower <= model.coef) & (model.coef <= upper)).all()
    assert ((model.coef == lower) | (model.coef == upper)).any()
    centred = model.intercept + model.coef[..., 3] * 1e4
    penalty = (2, 0.5, factors, lower, upper)
    assert oracle.kkt_violation(x - [0, 0, 0, 1e4], y, model.coef, centred, *penalty, **options) < 1e-2


@pytest.mark.parametrize("classes, class_weight", [(2, "balanced"), (3, {0: 3, 2: 0.5})])
def test_class_weights(fit, classes, class_weight):
    x, y, options = data(classes)
    totals = np.bincount(y, options["weights"])
    factors = totals.mean() / totals if class_weight == "balanced" else np.array([3, 1, 0.5])
    expected, _ = oracle.newton(x, y, 1, options["weights"] * factors[y], options["offset"])
    assert_allclose(fit(x, y, alpha=1, class_weight=class_weight, **options).coef, expected, rtol=1e-6, atol=1e-9)


CLUSTERS, ONE_TO_FIVE = np.arange(ROWS) % 40, 1 + np.arange(ROWS) % 5
STATISTICS = {  # classes, the fit's options, and the oracle's name for the errors
    "HC3": (2, {"cov": "HC3"}, "HC3"),
    "multinomial HC1": (3, {"cov": "HC1"}, "HC1"),
    "clusters": (2, {"cluster": CLUSTERS}, "HC0"),
    "multinomial clusters": (3, {"cluster": CLUSTERS}, "HC0"),
    "firth": (2, {"firth": True}, "model"),
    "survey": (2, {"survey_weights": ONE_TO_FIVE}, "survey"),
    "profile": (2, {"trials": ONE_TO_FIVE, "intervals": "profile", "term_tests": True}, "model"),
}


@cache
def textbook_statistics(case):
    """The oracle's answers, from a row for each single trial of each copy of a row."""
    classes, choice, kind = STATISTICS[case]
    x, y, options = data(classes)
    trials = choice.get("trials", np.ones(ROWS, int))
    rows = np.repeat(np.arange(ROWS), options["weights"] * trials)
    labels = y[rows]
    if "trials" in choice:
        place_in_row = np.arange(len(rows)) - np.searchsorted(rows, rows)
        labels = (place_in_row < (y * options["weights"])[rows]).astype(int)
    sampling = choice.get("survey_weights", np.ones(ROWS))[rows]
    book = oracle.Textbook(x[rows], labels, options["offset"][rows], sampling, firth="firth" in choice)
    plain = oracle.Textbook(x[rows], labels, options["offset"][rows], sampling)

    errors = book.errors(kind, CLUSTERS[rows] if "cluster" in choice else None)
    intervals = book.estimates[:, None] + np.outer(errors, stats.norm.interval(0.95))
    if "firth" in choice or "intervals" in choice:
        intervals = book.profile_intervals()
    ratios = [book.likelihood_ratio(place) for place in range(1, 5)] if "term_tests" in choice else []
    saturated = options["weights"] @ (trials * stats.bernoulli.entropy(y / trials)) if "trials" in choice else 0
    return {
        "estimate": book.estimates,
        "std_error": errors,
        "ci_low": intervals[:, 0],
        "ci_high": intervals[:, 1],
        "tests": [(ratio, 1, stats.chi2.sf(ratio, 1)) for ratio in ratios],
        "deviances": [2 * (plain.loss(theta) - saturated) for theta in (book.theta, plain.null_fit())],
    }


@pytest.mark.parametrize("case", STATISTICS)
def test_statistics(fit, case):
    classes, choice, _ = STATISTICS[case]
    x, y, options = data(classes)
    summary, expected = fit(x, y, **options, **choice).summary(), textbook_statistics(case)
    for key, tolerance in (("estimate", 1e-6), ("std_error", 1e-6), ("ci_low", 1e-4), ("ci_high", 1e-4)):
        assert_allclose([term[key] for term in summary.terms], expected[key], rtol=tolerance, err_msg=key)
    assert_allclose(list(summary.tests_by_term.values()), expected["tests"], rtol=1e-4)
    assert_allclose([summary.deviance, summary.null_deviance], expected["deviances"])
    assert summary.rows == np.count_nonzero(options["weights"])


def test_aliasing_and_separation(fit):
    x, y, options = data(2)
    x[:, 1], x[:, 2] = 2 * x[:, 0], y * (np.arange(ROWS) < 30)
    with pytest.warns(jl.SeparationWarning):
        model = fit(x, y, **options)
    assert (model.aliased, model.separated) == (["x1"], ["x2"])


def streamed_frame(x, y, **options):
    per_row = {name: options.pop(name) for name in PER_ROW if name in options}
    parts = np.split(np.arange(len(y)), [1, 300, 1000])  # the first lacks most levels
    chunks = [(x.iloc[rows], y[rows], {name: values[rows] for name, values in per_row.items()}) for rows in parts]
    return jl.fit_stream(lambda: iter(chunks), **options)


CODED_KINDS = {
    "memory": jl.fit,
    "in place": jl.fit,
    "stream": streamed_frame,
    "sharded": on(cpus, lambda frame: frame),
    "gpu": on(lambda: "gpu", lambda frame: frame),
}


@pytest.fixture(params=[pytest.param(kind, marks=pytest.mark.gpu if "gpu" in kind else ()) for kind in CODED_KINDS])
def coded_fit(request, engines, monkeypatch):
    """`jl.fit` for a frame, which also asserts that its categories were summed as codes, on the engine meant."""
    kind, summed, real = request.param, [], memory.MemoryRows.sum

    def watched(rows, *args, **options):
        summed.append(rows.table.x)
        return real(rows, *args, **options)

    monkeypatch.setattr(memory.MemoryRows, "sum", watched)
    monkeypatch.setattr("jaxlogreg.data.named.FEWEST_CODED_VALUES", 0)
    if kind == "in place":
        request.getfixturevalue("large_sweeps")
        monkeypatch.setattr(eager, "CATEGORICAL_VALUES", 1000)

    def checked_fit(x, y, **options):
        model = CODED_KINDS[kind](x, y, **options)
        assert engines == engines_for(kind)
        assert summed and all(isinstance(x, Categorical) for x in summed)
        return model

    return checked_fit


def coded_data(classes, drop_first):
    """A frame whose categories make two bundles, and its matrix of explicit dummies."""
    pd = pytest.importorskip("pandas")  # a GPU machine may lack it
    rng = np.random.default_rng(classes)
    x, y, options = data(classes)
    levels = {name: pd.Categorical(rng.integers(0, count, ROWS)) for name, count in {"a": 3, "b": 14, "c": 7}.items()}
    frame = pd.DataFrame({"a": levels["a"], "u": x[:, 0], "b": levels["b"], "c": levels["c"], "v": x[:, 1]})
    parts = [pd.get_dummies(frame[[name]], drop_first=drop_first) for name in frame]
    return frame, pd.concat(parts, axis=1).to_numpy(float), y, options


@pytest.mark.parametrize("classes, l1_ratio", [(2, 0), (3, 0), (2, 0.5)])
def test_penalised_categories(coded_fit, classes, l1_ratio):
    frame, x, y, options = coded_data(classes, drop_first=False)
    model = coded_fit(frame, y, alpha=8, l1_ratio=l1_ratio, **options)
    if l1_ratio:
        assert (model.coef == 0).any()
        assert oracle.kkt_violation(x, y, model.coef, model.intercept, 8, l1_ratio, **options) < 1e-2
    else:
        assert oracle.excess(model, x, y, 8, **options) < 1e-10


@pytest.mark.parametrize("case", ["HC3", "multinomial HC1", "clusters"])
def test_statistics_of_categories(coded_fit, case):
    classes, choice, kind = STATISTICS[case]
    frame, x, y, options = coded_data(classes, drop_first=True)
    rows = np.repeat(np.arange(ROWS), options["weights"])
    book = oracle.Textbook(x[rows], y[rows], options["offset"][rows])
    terms = coded_fit(frame, y, **options, **choice).summary().terms
    errors = book.errors(kind, CLUSTERS[rows] if "cluster" in choice else None)
    assert_allclose([term["estimate"] for term in terms], book.estimates, rtol=1e-6)
    assert_allclose([term["std_error"] for term in terms], errors, rtol=1e-6)


def test_aliased_and_separated_levels(coded_fit):
    frame, _, y, options = coded_data(2, drop_first=True)
    frame["w"] = 2.0 * (frame.b == 5)
    with pytest.warns(jl.SeparationWarning):
        model = coded_fit(frame, np.where(frame.c == 3, 1, y), **options)
    assert (model.aliased, model.separated) == (["w"], [model.names[model.encoding.terms["c"][2]]])


def test_categories_larger_than_the_devices(monkeypatch, engines):
    monkeypatch.setattr("jaxlogreg.data.named.FEWEST_CODED_VALUES", 0)
    monkeypatch.setattr(placement, "device_capacity", lambda device: 3000)
    monkeypatch.setattr(placement, "CPU_BLOCK_VALUES", 64)
    real, slabs = placement.Placement.placed, set()

    def placed(rows, slab, work):
        sent = real(rows, slab, work)
        slabs.add((slab.start, type(sent.table.x)))
        return sent

    monkeypatch.setattr(placement.Placement, "placed", placed)
    frame, x, y, options = coded_data(2, drop_first=False)
    assert oracle.excess(jl.fit(frame, y, 1, device=cpus(), **options), x, y, 1, **options) < 1e-10
    assert len(slabs) > 1 and {kind for _, kind in slabs} == {Categorical}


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
def test_arrays_are_read_where_they_lie(layout, rows, tmp_path, monkeypatch, compiled_sweeps, engines):
    for name in ("SHARED_BYTES", "SHARED_COLUMNS_BYTES", "COPY_ONCE_BYTES"):
        monkeypatch.setattr(windows, name, 0)
    monkeypatch.setattr(windows, "CACHE_VALUES", 1000)
    x, y = oracle.generated(rows, 3)
    x = np.round(x * 10)
    stored = LAYOUTS[layout](x, tmp_path)
    assert_allclose(jl.fit(stored, y).coef, oracle.newton(x, y)[0], rtol=1e-9)
    assert_array_equal(stored, x)
    assert engines == {"windows"}


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("shift", [4, 1e9])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_sweeps_without_a_centred_copy(layout, shift, classes, tmp_path, monkeypatch, large_sweeps, engines):
    monkeypatch.setattr(eager, "IN_PLACE_CACHE_VALUES", 10_000)
    monkeypatch.setattr(budget.Budget, "newton_is_cheap", False)
    x, y = oracle.generated(2001, 3, classes)
    shift = {"int8": 4, "float32": min(shift, 1e5)}.get(layout, shift)
    x = np.round(x * 10)
    model = jl.fit(LAYOUTS[layout](x + 10 * shift, tmp_path), y, alpha=1)
    assert_allclose(model.coef, oracle.newton(x, y, 1)[0], atol=1e-4 if layout == "float32" else 1e-5)
    assert engines == {"eager"}


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_rows_larger_than_the_devices(convert, monkeypatch, engines):
    monkeypatch.setattr(placement, "device_capacity", lambda device: 6000)
    monkeypatch.setattr(placement, "CPU_BLOCK_VALUES", 64)
    if convert is sparse.csr_array:
        leave_gradients_to_the_devices(monkeypatch)
    x, y, options = data(2)
    assert oracle.excess(jl.fit(convert(x), y, 1, device=cpus(), **options), x, y, 1, **options) < 1e-10
    assert "sharded" in engines


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("platform", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_sparse_gradients_on_devices(platform, classes, monkeypatch, engines):
    leave_gradients_to_the_devices(monkeypatch)
    x, y, options = data(classes)
    model = jl.fit(sparse.csr_array(x), y, 1, device=jax.devices(platform), **options)
    assert oracle.excess(model, x, y, 1, **options) < 1e-10
    assert "sharded" in engines


def test_fewer_rows_than_devices(engines):
    assert_allclose(jl.fit([[0], [1]], [1, 3], trials=[4, 4], device=cpus()).coef, oracle.T_ESTIMATE[1])
    assert engines == {"sharded"}


@pytest.mark.parametrize("platform", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_an_array_already_on_devices(platform, engines):
    devices = jax.devices(platform)
    x, y = oracle.generated(24_000, 5, 3)
    x = x.astype(np.float32)
    placed = jax.device_put(x, jax.NamedSharding(jax.sharding.Mesh(devices, ("all",)), jax.P("all")))
    model = jl.fit(placed, y, 1)
    assert oracle.excess(model, x.astype(float), y, 1) < 1e-6
    probabilities = softmax(oracle.all_logits(x.astype(float), model.coef, model.intercept), axis=1)
    for rows in (placed, x, sparse.csr_array(x)):
        assert_allclose(model.predict_proba(rows, device=devices), probabilities, atol=1e-12)
    cluster = np.arange(len(y)) % 19
    errors = np.sqrt(jl.fit(placed, y, cluster=cluster).covariance.diagonal())
    assert_allclose(errors, oracle.Textbook(x.astype(float), y).errors("HC0", cluster), rtol=5e-6)
    assert "sharded" in engines


def test_a_float64_array_on_devices_keeps_its_digits():
    x, y = oracle.generated(40_000, 3)
    with jax.enable_x64():
        placed = jax.device_put(x + 1e8, jax.NamedSharding(jax.sharding.Mesh(cpus(), ("all",)), jax.P("all")))
    model = jl.fit(placed, y, cluster=np.arange(40_000) % 17)
    assert_allclose(model.coef, oracle.newton(x, y)[0], rtol=1e-6)
    assert_allclose(model.predict_proba(placed)[:, 1], expit((x + 1e8) @ model.coef + model.intercept), atol=1e-7)


def test_millions_of_sparse_columns_are_not_densified():
    x = sparse.random_array((2000, 2_000_000), density=2e-6, rng=0, format="coo")
    y = np.arange(2000) % 2
    used = np.unique(x.col)
    model = jl.fit(x, y, 1)
    narrow = x.tocsc()[:, used]
    assert_allclose(model.coef[used], jl.fit(narrow, y, 1).coef, atol=1e-5)
    # Under a ridge of 1, the coefficients can gain at most half the squared gradient.
    gradient = oracle.loss_gradient(narrow, y, model.coef[used], model.intercept)[0] + model.coef[used]
    assert gradient @ gradient / 2 < 1e-8 * oracle.objective(x, y, model.coef, model.intercept, 1)
