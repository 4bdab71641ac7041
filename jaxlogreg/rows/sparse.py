"""Sparse blocks on the CPU, with SciPy's products."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse

from ..runtime.arrays import Matrix
from .matrices import Dense, Tiled, group_matrix, tile_slices

SPARSE_SLOWDOWN = 400  # of one multiplication in a sparse-by-sparse product, against BLAS


def as_csr(x: Matrix) -> sparse.csr_array:
    """Canonical float64 CSR, sharing the user's arrays where they already are that."""
    x = sparse.csr_array(x, dtype=np.float64)
    if not x.has_canonical_format:
        x = x.copy()
        x.sum_duplicates()
    return x


def offset_columns(x: sparse.csr_array, center: np.ndarray) -> np.ndarray:
    """`center`, kept only for the columns with no zeros.

    Only those can sit far from zero relative to their spread, and centring them stores nothing new.
    """
    if not center.any():
        return center
    return np.where(np.bincount(x.indices, minlength=x.shape[1]) == x.shape[0], center, 0.0)


class Sparse(Tiled):
    """Rows `start` to `stop` of a CSR matrix, sharing its memory."""

    dtype = np.dtype(np.float64)

    def __init__(self, x: sparse.csr_array, start: int, stop: int, center: np.ndarray) -> None:
        pointers = x.indptr[start : stop + 1]
        stored = slice(pointers[0], pointers[-1])
        self.shape = (len(pointers) - 1, x.shape[1])
        self._structure = (x.indices[stored], pointers - pointers[0])
        self.rows = self._view(sparse.csr_array, self.shape, x.data[stored])
        if center.any():
            # Centred columns are full, so this keeps the pattern, except in a stream's unusual chunk.
            ones, shift = sparse.csr_array(np.ones((self.shape[0], 1))), sparse.csr_array(center[None])
            self.rows = self.rows - ones @ shift
            self._structure = (self.rows.indices, self.rows.indptr)
        self.transposed = self._view(sparse.csc_array, self.shape[::-1], self.rows.data)

    def _view(self, kind: type, shape: tuple[int, ...], data: np.ndarray) -> sparse.sparray:
        view = kind(shape)  # SciPy's constructor and its transpose would copy slices of a larger array
        view.data, (view.indices, view.indptr) = data, self._structure
        return view

    def times(self, w: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray((self.rows @ w.T).T)

    def transposed_times(self, r: np.ndarray) -> np.ndarray:
        return (self.transposed @ r.T).T

    def squares(self, h: np.ndarray) -> np.ndarray:
        return (self._view(sparse.csc_array, self.shape[::-1], self.rows.data**2) @ h.T).T

    def grams(self, h: np.ndarray) -> np.ndarray:
        if self._blas_is_faster:
            return super().grams(h)
        lengths = np.diff(self.rows.indptr)
        weighted = (self._view(sparse.csr_array, self.shape, self.rows.data * np.repeat(each, lengths)) for each in h)
        by_column = self.transposed.tocsr()
        return np.stack([(by_column @ each).toarray() for each in weighted])

    def quadratic_forms(self, v: np.ndarray) -> np.ndarray:
        forms = [[part.multiply(part @ each).sum(1) for each in v] for _, part in self._slices()]
        return np.concatenate(forms, axis=1)

    def group_sums(self, r: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
        return (group_matrix(r, groups, count) @ self.rows).toarray()

    @cached_property
    def _blas_is_faster(self) -> bool:
        return self.shape[1] ** 2 < SPARSE_SLOWDOWN * (self.rows.nnz / self.shape[0]) ** 2

    def _slices(self) -> Iterator[tuple[slice, sparse.csr_array]]:
        return ((rows, self.rows[rows]) for rows in tile_slices(*self.shape))

    def tiles(self) -> Iterator[tuple[slice, Dense]]:
        return ((rows, Dense(part.toarray())) for rows, part in self._slices())
