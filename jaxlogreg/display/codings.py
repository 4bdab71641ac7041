"""What a reader must know of how the columns were coded."""

import numpy as np

from ..data.columns import Level
from ..data.encoding import Encoding
from ..data.formulas.transforms import OrthogonalPolynomials, Powers, Spline
from ..data.named import Named
from ..data.terms import Coding


def reference_levels(encoding: Encoding) -> dict[str, Level]:
    """For each category that is coded against one of its levels, that level."""
    if not isinstance(encoding, Named):
        return {}
    references = {}
    for coding in (each for term in encoding.coded_terms for product in term.products for each in product.codings):
        levels = encoding.factors[coding.factor].levels
        if levels is not None and coding.kept is not None and len(coding.kept) == len(levels) - 1:
            (place,) = set(range(len(levels))).difference(coding.kept.tolist())
            references[coding.factor] = levels[place]
    return references


def has_odds_ratio(encoding: Encoding, penalised: bool) -> np.ndarray:
    """(1 + columns,): where the exponential of a coefficient compares two rows that could exist.

    The intercept's is odds and no ratio, as are those of a category that stands in for it. One column of a spline or a
    polynomial never moves alone.
    """
    marked = np.arange(1 + encoding.width) > 0
    if not isinstance(encoding, Named):
        return marked

    def is_basis(coding: Coding) -> bool:
        learned = encoding.factors[coding.factor].learned
        return any(isinstance(each, Spline | OrthogonalPolynomials | Powers) for each in learned)

    def has_every_level(coding: Coding) -> bool:
        levels = encoding.factors[coding.factor].levels
        return coding.complement or (levels is not None and coding.width == len(levels))

    start = 1
    for product in (each for term in encoding.coded_terms for each in term.products):
        are_intercepts = not (encoding.intercept or penalised) and all(map(has_every_level, product.codings))
        if are_intercepts or any(map(is_basis, product.codings)):
            marked[start : start + product.width] = False
        start += product.width
    return marked
