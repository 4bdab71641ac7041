"""Rows on devices stay there, and so does their work. CPU devices stand in for cards."""

import threading
import tracemalloc

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxlogreg as jl
from jaxlogreg.fitting import batches
from jaxlogreg.fitting.draws import resampled
from jaxlogreg.rows import placement, sharded
from jaxlogreg.rows.blocks import StoredBlock, Work
from jaxlogreg.rows.memory import MemoryRows
from jaxlogreg.runtime import uploads
from jaxlogreg.runtime.settings import jax_settings
from jaxlogreg.solvers import budget, curvature, resident
from tests import oracle


def cpus():
    return jax.devices("cpu")


def by_row():
    return jax.NamedSharding(placement.mesh_of(cpus()), placement.BY_ROW)


@pytest.fixture
def sent(monkeypatch):
    """The shape of each host array that a placement has sent."""
    shapes = []

    def padded_on(sharding, values, *args, **options):
        if isinstance(values, np.ndarray):
            shapes.append(values.shape)
        return uploads.padded_on(sharding, values, *args, **options)

    monkeypatch.setattr(placement, "padded_on", padded_on)
    return shapes


def test_only_x_and_the_labels_are_sent_and_only_once(sent):
    x, y = oracle.generated(1203, 3)
    assert_allclose(jl.fit(x, y, 1, device=cpus()).coef, oracle.newton(x, y, 1)[0], rtol=1e-6)
    assert sent == [(1203, 3), (1, 1203)]


def test_batches_of_fits_share_one_upload_of_x(sent, monkeypatch):
    monkeypatch.setattr(batches, "CPU_BATCH", 2)
    x, y = oracle.generated(1203, 3)
    jl.fit_many(x, y, 1, weights=np.ones((6, 1203)), device=cpus())
    assert sent.count((2, 1203)) == 3 and sent.count((1203, 3)) == 1


@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, lambda x: x.astype(">f8")])
@pytest.mark.parametrize("rows", [100_000, 100_003, 70_000])
def test_padding_copies_only_pieces_on_the_host(convert, rows, monkeypatch):
    monkeypatch.setattr(uploads, "PIECE_BYTES", 2**16)
    x = convert(np.random.default_rng(0).normal(size=(rows, 16)))
    with jax_settings():
        uploads.padded_on(by_row(), x, 100_004)  # compiling allocates too
        tracemalloc.start()
        padded = uploads.padded_on(by_row(), x, 100_004)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < x.nbytes / 16  # a quarter of one device's share
    assert_array_equal(np.asarray(padded), np.pad(x, ((0, 100_004 - rows), (0, 0))))


def test_a_slab_is_sent_while_the_one_before_is_summed(monkeypatch):
    monkeypatch.setattr(placement, "device_capacity", lambda device: 3000)
    real_sum, real_placed = sharded.sum_shards, placement.Placement.placed
    sending, overlaps = threading.Semaphore(0), []

    def placed(rows, slab, work):
        if slab.start:
            sending.release()
        return real_placed(rows, slab, work)

    def sum_shards(table, count, *args):
        if count == 250:  # all but the last slab
            overlaps.append(sending.acquire(timeout=20))
        return real_sum(table, count, *args)

    monkeypatch.setattr(placement.Placement, "placed", placed)
    monkeypatch.setattr(sharded, "sum_shards", sum_shards)
    x = np.random.default_rng(0).normal(size=(1024, 2))
    rows = MemoryRows(StoredBlock(x, np.ones((1, 1024), bool)), np.zeros(2), cpus())
    (totals,) = rows.sum(lambda block: (block.x.transposed_times(block.weights),), work=Work())
    assert_allclose(totals[0], [1024, *x.sum(0)])
    assert overlaps == [True] * 4


@pytest.fixture
def fetched(monkeypatch):
    """The size of each array that the host has read from the devices."""
    sizes, array_type = [], type(jax.numpy.zeros(1))
    real = array_type._value
    monkeypatch.setattr(array_type, "_value", property(lambda array: sizes.append(array.size) or real.fget(array)))
    return sizes


@pytest.fixture
def large_fits(monkeypatch):
    """Every fit counts as large enough to keep its own arrays on the devices, and those count as cards."""
    monkeypatch.setattr(resident, "LEAST_PARAMETERS", 0)
    monkeypatch.setattr(resident, "HOST_PLATFORMS", ())


@pytest.mark.parametrize("levels", [[-1.0, 1.0], np.int8([-100, 7, 100]), "rare"])
def test_labels_stay_on_the_devices(levels, sent, fetched):
    x, codes = oracle.generated(40_000, 3, 2 if isinstance(levels, str) else len(levels))
    if isinstance(levels, str):
        levels, codes = [False, True], codes * (np.arange(len(x)) % 20 == 0)
    x, y = x.astype(np.float32), np.asarray(levels)[codes]
    model = jl.fit(*jax.device_put((x, y), by_row()), 1)
    assert len(y) not in fetched and all(shape[-1] < len(y) / 9 for shape in sent)  # only a sample's weights
    assert_array_equal(model.classes, levels)
    assert oracle.excess(model, x.astype(float), codes, 1) < 1e-6


def test_labels_beside_rows_on_devices_may_be_reordered_or_far_apart():
    x, codes = oracle.generated(400, 2, 3)
    placed, expected = jax.device_put(x.astype(np.float32), by_row()), oracle.newton(x, codes, 1)[0]
    assert_allclose(jl.fit(placed, codes, 1, reference=2).coef, expected[[2, 0, 1]], atol=1e-3)
    assert jl.fit(placed, codes * 10**6, 1).classes.tolist() == [0, 10**6, 2 * 10**6]


@pytest.mark.parametrize(
    "bad, message", [(np.nan, "at row 5"), (np.inf, "inf at"), (0.5, "continuous"), (0, "one class")]
)
def test_bad_labels_on_devices_are_named(bad, message):
    y = np.zeros(400, np.float32)
    y[5] = bad
    with pytest.raises(ValueError, match=message):
        jl.fit(*jax.device_put((np.ones((400, 1), np.float32), y), by_row()))


@pytest.mark.parametrize("kind", [curvature.Kronecker, curvature.Diagonal, curvature.Factored])
def test_many_classes_fetch_no_vector_until_the_end(kind, large_fits, fetched, monkeypatch):
    monkeypatch.setattr(budget.Budget, "newton_is_cheap", False)
    monkeypatch.setattr(budget.Budget, "plan", lambda *_: budget.Plan(kind, 2000, 1e6))
    monkeypatch.setattr("jaxlogreg.solvers.building.shared_directions", lambda logits: 2)
    x, y = oracle.generated(2000, 20, 12)
    model = jl.fit(x, y, 1, device=cpus())
    assert model.statistics.sweeps > 5 and oracle.excess(model, x, y, 1) < 1e-8
    assert [size for size in fetched if size >= 12 * 21] == [12 * 21] * 2  # the answer and its gradient


@pytest.mark.parametrize("classes, alpha, is_newton", [(2, 0, True), (3, 1, False)])
def test_a_bootstrap_draws_and_factors_on_the_devices(
    classes, alpha, is_newton, large_fits, sent, fetched, monkeypatch
):
    monkeypatch.setattr(resident, "LEAST_PARAMETERS", 100)  # not the first fit, to all rows
    monkeypatch.setattr(budget.Budget, "newton_is_cheap", is_newton)
    x, y = oracle.generated(300, 3, classes)
    draws = jl.bootstrap(x, y, 50, alpha=alpha, device=cpus())
    parameters = 50 * 4 * (1 if classes == 2 else classes)
    assert [size for size in fetched if size >= parameters] == [parameters] * 2  # the answers and their gradients
    assert set(sent) == {(300, 3), (1, 300)}
    for coef, intercept, weights in zip(draws.coef, draws.intercept, resampled(0, 0, 5, 300)):
        best = oracle.objective(x, y, *oracle.newton(x, y, alpha, weights), alpha, weights=weights)
        assert_allclose(oracle.objective(x, y, coef, intercept, alpha, weights=weights), best, rtol=1e-8)


def test_degenerate_fits_among_many_on_the_devices(large_fits):
    weights = np.array([[1] * 8, [1, 1, 1, 0, 0, 1, 1, 1], [1, 1, 1, 1, 0, 0, 0, 0]])
    with pytest.warns(jl.SeparationWarning, match="1 of 3"):
        fits = jl.fit_many(oracle.TX, oracle.TY, weights=weights, device=cpus())
    assert (fits.separated.tolist(), fits.aliased[:, 0].tolist()) == ([False, True, False], [False, False, True])
    assert_allclose(fits.coef[[0, 2], 0], [np.log(9), 0])


def test_a_ridge_path_with_a_fixed_column_keeps_its_curvature_on_the_devices(large_fits, monkeypatch):
    monkeypatch.setattr(budget.Budget, "newton_is_cheap", False)
    x, y = oracle.generated(300, 3)
    path = jl.fit_path(x, y, alphas=[30, 3, 0], l1_ratio=0, intercept=False, device=cpus())
    for coef, alpha in zip(path.coef, path.alphas):
        assert_allclose(oracle.loss_gradient(x, y, coef, 0.0)[0], -alpha * coef, atol=1e-3)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_products_and_blocks_that_a_gpu_takes(classes, monkeypatch):
    taken, real_rows = set(), placement.rows_in_a_block

    def as_on_a_gpu(*args, cpu, default):
        taken.add(getattr(default, "__name__", None))
        return default(*args)

    monkeypatch.setattr(jax.lax, "platform_dependent", as_on_a_gpu)
    monkeypatch.setattr(placement, "GPU_BLOCK_VALUES", 2**10)
    monkeypatch.setattr(
        placement, "rows_in_a_block", lambda x, work, rows, _, room: real_rows(x, work, rows, "gpu", room)
    )
    monkeypatch.setattr(budget.Budget, "newton_is_cheap", False)
    x, y = oracle.generated(5003, 19, classes)  # no other test has compiled for this shape
    assert oracle.excess(jl.fit(x, y, 1, device=cpus()), x, y, 1) < 1e-8
    assert taken >= ({"_multiply_and_sum", "_in_stretches"} if classes == 2 else {"optimization_barrier"})


@pytest.mark.gpu
def test_large_fits_on_a_card():
    x, y = oracle.generated(2000, 7)
    there, here = (jl.bootstrap(x, y, 10_000, device=device) for device in ("gpu", "cpu"))
    assert_allclose(there.coef, here.coef, atol=1e-6)
    x, y = oracle.generated(20_000, 330, 200)
    there, here = (jl.fit(x, y, 10, device=device) for device in ("gpu", "cpu"))
    assert_allclose(*(oracle.objective(x, y, each.coef, each.intercept, 10) for each in (there, here)), rtol=1e-8)
