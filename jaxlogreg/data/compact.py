"""The model's matrix with its categories kept as codes."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..rows.categorical import Categorical, Category, bundled, cell_codes
from .columns import MISSING
from .design import design_matrix, is_indicator, is_mostly_zeros, matrix_dtype
from .terms import Factor, Product

# Codes cost about as much as this many 0/1 columns: for each bundle, and in a Gram matrix for each column of numbers.
COLUMNS_FOR_A_BUNDLE, COLUMNS_FOR_A_NUMBER = 8, 0.5

Factors = Mapping[str, Factor]
Values = Mapping[str, np.ndarray]


def compact_matrix(
    products: Sequence[Product], factors: Factors, values: Values, rows: int, share_memory: bool
) -> Categorical | None:
    """None where `design_matrix` serves better. The number of rows plays no part, so chunks are stored alike."""
    *starts, width = accumulate((product.width for product in products), initial=0)
    coded = [(product, start) for product, start in zip(products, starts) if _is_category(product, factors)]
    rest = [product for product in products if not _is_category(product, factors)]
    is_number = np.ones(width, bool)
    for product, start in coded:
        is_number[start : start + product.width] = False
    number_places = np.flatnonzero(is_number)
    bundles = bundled([math.prod(_levels(product, factors)) for product, _ in coded])
    fewest = max(1, COLUMNS_FOR_A_BUNDLE * len(bundles), COLUMNS_FOR_A_NUMBER * len(number_places))
    if width - len(number_places) < fewest or is_mostly_zeros(rest, factors):
        return None
    if any(values[coding.factor].min() == MISSING for product, _ in coded for coding in product.codings):
        return None  # the matrix will hold NaN there, which is reported with its row
    numbers = _as_they_lie(rest, factors, values) if share_memory else None
    if numbers is None:
        numbers = design_matrix(rest, factors, values, rows)
    categories = [_category(product, start, width, factors, values) for product, start in coded]
    return Categorical.of(numbers, number_places, categories, width)


def _is_category(product: Product, factors: Factors) -> bool:
    """Whether each row has a 1 in at most one of its columns, and 0 in the rest."""
    return product.width > 0 and product.scale == 1 and all(is_indicator(each, factors) for each in product.codings)


def _levels(product: Product, factors: Factors) -> list[int]:
    """How many each of its categories has, the last first."""
    return [len(factors[coding.factor].levels or ()) for coding in reversed(product.codings)]


def _category(product: Product, start: int, width: int, factors: Factors, values: Values) -> Category:
    """An interaction is a category with a level for each combination."""
    codings, levels = product.codings[::-1], _levels(product, factors)
    places = np.full(levels, width)
    kept = np.ix_(*(np.asarray(coding.kept) for coding in codings))
    places[kept] = start + np.arange(product.width).reshape([coding.width for coding in codings])
    return Category(cell_codes([values[coding.factor] for coding in codings], levels), places.ravel())


def _as_they_lie(products: Sequence[Product], factors: Factors, values: Values) -> np.ndarray | None:
    """A view of these columns, if they are evenly spaced within one array, as a pandas frame's often are."""
    if not products or not all(each.is_unchanged for each in products):
        return None
    columns = [values[product.codings[0].factor] for product in products]
    first, dtype = columns[0], matrix_dtype(products, factors, values)
    steps = set(np.diff([each.ctypes.data for each in columns]).tolist()) or {first.nbytes}
    are_alike = all(
        each.base is first.base and each.strides == first.strides and each.dtype == dtype for each in columns
    )
    if not are_alike or first.base is None or len(steps) > 1 or min(*steps, *first.strides) != dtype.itemsize:
        return None
    return as_strided(first, (len(first), len(columns)), (*first.strides, *steps), writeable=False)
