"""Building the model's matrix from its factors' values."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Matrix
from ..runtime.checks import float_type
from ..runtime.threads import in_parallel
from .columns import MISSING
from .terms import Coding, Factor, Product

ROWS_AT_ONCE = 2**16  # one thread's task; a category's scattered writes then stay in cache
SPARSE_WIDTH, SPARSE_RATIO = 50, 10  # a matrix is sparse if it is this wide, with this many columns for each entry


class Entry(NamedTuple):
    """One value in each row of the matrix."""

    column: int | np.ndarray  # the same for all rows, or each row's own
    values: np.ndarray


def design_matrix(
    products: Sequence[Product], factors: Mapping[str, Factor], values: Mapping[str, np.ndarray], rows: int
) -> Matrix:
    """A dense array, or CSR where categories of many levels would leave it nearly all zeros."""
    width = sum(product.width for product in products)

    def entries(part: slice) -> Iterator[Entry]:
        start = 0
        for product in products:
            if product.is_unchanged:
                yield Entry(start, values[product.codings[0].factor][part])
            else:
                own = {each.factor: values[each.factor][part] for each in product.codings}
                yield from _entries(product, start, factors, own)
            start += product.width

    if is_mostly_zeros(products, factors):
        with np.errstate(all="ignore"):
            return _sparse(list(entries(slice(None))), rows, width)
    x = np.zeros((rows, width), matrix_dtype(products, factors, values), order="F")
    flat = x.reshape(-1, order="F")

    def fill(start: int) -> None:
        part = slice(start, min(start + ROWS_AT_ONCE, rows))
        with np.errstate(all="ignore"):  # a value that is not finite is reported later, with its row
            for column, each in entries(part):
                if isinstance(column, int):
                    x[part, column] = each
                else:
                    flat[column * rows + np.arange(part.start, part.stop)] = each

    list(in_parallel(fill, range(0, max(rows, 1), ROWS_AT_ONCE)))
    return x


def is_mostly_zeros(products: Sequence[Product], factors: Mapping[str, Factor]) -> bool:
    width = sum(product.width for product in products)
    return width > SPARSE_WIDTH and width > SPARSE_RATIO * sum(_entries_per_row(each, factors) for each in products)


def is_indicator(coding: Coding, factors: Mapping[str, Factor]) -> bool:
    return factors[coding.factor].levels is not None and coding.contrasts is None


def _entries_per_row(product: Product, factors: Mapping[str, Factor]) -> int:
    return math.prod(coding.width for coding in product.codings if not is_indicator(coding, factors))


def matrix_dtype(
    products: Sequence[Product], factors: Mapping[str, Factor], values: Mapping[str, np.ndarray]
) -> np.dtype:
    """float32 if every number is, and nothing is computed from them."""
    numbers = [each for name, each in values.items() if factors[name].levels is None and each.dtype != bool]
    computed = any(
        len(product.codings) > 1 or product.scale != 1 or product.codings[0].contrasts is not None
        for product in products
    )
    return np.dtype(float) if computed or not numbers else np.result_type(*set(map(float_type, numbers)))


def _entries(
    product: Product, start: int, factors: Mapping[str, Factor], values: Mapping[str, np.ndarray]
) -> list[Entry]:
    """A row has one level of a category, so all of that category's 0/1 columns are a single entry."""
    if not product.width:
        return []
    entries: list[Entry] = []
    stride = 1
    for coding in product.codings:
        own = own_entries(coding, factors[coding.factor], values[coding.factor])
        if entries:
            entries = [
                Entry(a.column + stride * b.column, np.multiply(a.values, b.values, dtype=float))
                for b in own
                for a in entries
            ]
        else:
            entries = own
        stride *= coding.width
    scale = product.scale
    return [
        Entry(start + column, each if scale == 1 else np.multiply(each, scale, dtype=float)) for column, each in entries
    ]


def own_entries(coding: Coding, factor: Factor, values: np.ndarray) -> list[Entry]:
    """One factor's part in a product, with its columns counted from 0."""
    if factor.levels is None:
        if coding.complement:
            return [Entry(0, 1.0 - values), Entry(1, values)]
        if coding.kept is None:
            return [Entry(0, values)]
        return [Entry(place, values[:, kept]) for place, kept in enumerate(coding.kept)]
    # One more level, at the end, is for the code of a missing value.
    if coding.contrasts is not None:
        return [Entry(place, np.append(column, np.nan)[values]) for place, column in enumerate(coding.contrasts.T)]
    assert coding.kept is not None
    places, ones = np.zeros(len(factor.levels) + 1, np.intp), np.zeros(len(factor.levels) + 1)
    places[coding.kept], ones[coding.kept], ones[MISSING] = np.arange(coding.width), 1.0, np.nan
    return [Entry(places[values], ones[values])]


def _sparse(entries: list[Entry], rows: int, width: int) -> Matrix:
    from scipy import sparse

    values, columns = np.empty((rows, len(entries))), np.empty((rows, len(entries)), np.int32)
    for index, entry in enumerate(entries):
        columns[:, index], values[:, index] = entry
    x = sparse.csr_array((values.ravel(), columns.ravel(), np.arange(rows + 1) * len(entries)), (rows, width))
    x.eliminate_zeros()
    return x
