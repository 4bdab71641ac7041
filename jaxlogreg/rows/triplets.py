"""Sparse blocks on a device, as XLA's gathers and segment sums."""

from collections.abc import Iterator
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np

from ..runtime.arrays import Array, Matrix
from .blocks import power_of_two_below
from .matrices import Dense, Tiled

LENGTHS_IN_AN_OCTAVE = 8  # more waste less on padding, and compile more often


class Triplets(NamedTuple):
    """Sparse blocks, one on each leading index, padded with zeros to one length."""

    values: Array
    rows: Array
    columns: Array


class TripletMatrix(Tiled):
    xp = jnp

    def __init__(self, triplets: Triplets, shape: tuple[int, int], dtype: np.dtype) -> None:
        self.values, self.rows, self.columns = triplets.values.astype(dtype), triplets.rows, triplets.columns
        self.shape, self.dtype = shape, dtype

    def times(self, w: Array) -> Array:
        terms = self.values[:, None] * w.T[self.columns]
        return cast(Array, jax.ops.segment_sum(terms, self.rows, self.shape[0], indices_are_sorted=True).T)

    def transposed_times(self, r: Array) -> Array:
        return self._by_column(self.values, r)

    def squares(self, h: Array) -> Array:
        return self._by_column(self.values**2, h)

    def _by_column(self, values: Array, r: Array) -> Array:
        return cast(Array, jax.ops.segment_sum(values[:, None] * r.T[self.rows], self.columns, self.shape[1]).T)

    def tiles(self) -> Iterator[tuple[slice, Dense]]:
        dense = jnp.zeros(self.shape, self.dtype).at[self.rows, self.columns].add(self.values)
        yield slice(None), Dense(cast(Array, dense))


def as_triplets(x: Matrix, slab: slice, center: np.ndarray, blocks: int, size: int) -> Triplets:
    """The rows `slab`, centred, in so many blocks of `size` rows."""
    from .sparse import Sparse

    entries = Sparse(x, slab.start, slab.stop, center).rows.tocoo()
    counts = np.bincount(entries.row // size, minlength=blocks)
    step = power_of_two_below(counts.max() / LENGTHS_IN_AN_OCTAVE)
    shape = (blocks, (counts.max() // step + 1) * step)
    triplets = Triplets(np.zeros(shape), np.full(shape, size - 1, np.int32), np.zeros(shape, np.int32))
    filled = np.arange(shape[1]) < counts[:, None]
    for padded, values in zip(triplets, (entries.data, entries.row % size, entries.col)):
        padded[filled] = values
    return triplets
