"""Rows on devices stay there, and so does their work. CPU devices stand in for cards."""

import threading
import tracemalloc

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxlogreg as jl
from jaxlogreg.fitting import batches
from jaxlogreg.rows import placement, sharded
from jaxlogreg.rows.blocks import StoredBlock, Work
from jaxlogreg.rows.memory import MemoryRows
from jaxlogreg.runtime import uploads
from jaxlogreg.runtime.settings import jax_settings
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
