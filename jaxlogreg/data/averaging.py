"""The average of a category's levels, as one more level.

The logit is linear in each category's columns. So its mean over the levels, with all else held as it is, is the logit
of a row that has each level's share of the training rows in place of a single 1. Such rows are dense. Giving them a
level of their own keeps them as cheap as any other: only that level's coefficients have to be worked out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from .design import is_indicator
from .terms import Coding, Factor, Product, Term

if TYPE_CHECKING:
    from scipy.sparse import sparray

AVERAGE_LEVEL = "(average)"


def with_average_levels(terms: Sequence[Term], factors: Mapping[str, Factor]) -> tuple[list[Term], dict[str, Factor]]:
    def widened(product: Product) -> Product:
        return Product(tuple(_widened(each, factors[each.factor]) for each in product.codings), product.scale)

    wider = {
        text: replace(factor, levels=[*(factor.levels or ()), AVERAGE_LEVEL]) if factor.may_average else factor
        for text, factor in factors.items()
    }
    return [term._replace(products=tuple(map(widened, term.products))) for term in terms], wider


def _widened(coding: Coding, factor: Factor) -> Coding:
    if not factor.may_average:
        return coding
    if coding.contrasts is not None:
        return replace(coding, contrasts=np.vstack([coding.contrasts, factor.shares @ coding.contrasts]))
    assert coding.kept is not None
    return replace(coding, kept=np.append(coding.kept, factor.average_code))


def narrowing(products: Sequence[Product], factors: Mapping[str, Factor]) -> "sparray":
    """The sparse matrix N with x = wide_x @ N, and so wide_coef = N @ coef."""
    from scipy import sparse

    def of_coding(coding: Coding) -> "sparray":
        same, factor = sparse.eye_array(coding.width), factors[coding.factor]
        if not (factor.may_average and is_indicator(coding, factors)):
            return same
        return sparse.vstack([same, sparse.coo_array(factor.shares[coding.kept][None])])

    def crossed(slower: "sparray", faster: "sparray") -> "sparray":
        return sparse.kron(slower, faster, format="coo")

    blocks = [reduce(crossed, map(of_coding, reversed(product.codings))) for product in products]
    return sparse.csr_array(sparse.block_diag(blocks))
