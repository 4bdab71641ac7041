"""Whether one model lies within another. A model holds no rows, so both encodings are tried on made-up ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..data.columns import Coded, Column, Kind, level_array
from ..data.encoding import Encoding
from ..data.terms import Variable
from ..runtime.checks import is_sparse
from .fitted import Fitted

MOST_CHECKED_LEVELS = 20  # every subset of them is tried; among more, one might match by chance
SPARE_ROWS = 500  # beyond twice the larger model's columns
GAP_SHARE = 0.1  # of the made-up values of a number whose gaps a term deals with
RESIDUAL = 1e-6  # of a column's spread; what rounding leaves of one that the larger model explains


def is_nested(inner: Encoding, outer: Encoding) -> bool:
    """Arrays' columns have no names to compare, and are taken on trust."""
    if not (inner.by_name and outer.by_name):
        return True
    same_variables = all(
        name in outer.variables and each.levels == outer.variables[name].levels
        for name, each in inner.variables.items()
    )
    if same_variables and set(inner.names) <= set(outer.names) and inner.intercept <= outer.intercept:
        return True
    random, rows = np.random.default_rng(0), 2 * outer.width + SPARE_ROWS
    frame = {
        name: _drawn(each, inner.variables.get(name, each), random, rows) for name, each in outer.variables.items()
    }
    for name in sorted({*_optional_columns(inner), *_optional_columns(outer)} & frame.keys()):
        if isinstance(column := frame[name], np.ndarray) and column.dtype != bool:
            column[random.random(rows) < GAP_SHARE] = np.nan
    inner_frame = {name: _as_inner(name, each, outer.variables, frame) for name, each in inner.variables.items()}
    if any(column is None for column in inner_frame.values()):
        return False
    small, large = _columns(inner, inner_frame, rows), _columns(outer, frame, rows)
    usable = np.isfinite(small).all(1) & np.isfinite(large).all(1)
    if usable.sum() <= large.shape[1]:  # so few rows would let it explain anything
        raise _cannot_tell("their terms have values in too few made-up rows")
    return _explains(large[usable], small[usable], outer.intercept)


def added_variances(inner: Fitted, outer: Fitted) -> int:
    """How many more random factors the larger has. Raises unless the two have the same groups apart from those."""
    kinds = {each.grouping.kind for each in (inner, outer) if each.grouping is not None}
    small, large = ({(f.name, f.used) for f in (m.grouping.factors if m.grouping else ())} for m in (inner, outer))
    if len(kinds) > 1 or not (small <= large if kinds == {"random"} else small == large):
        raise ValueError("The models have different groups, so are not nested. Give both the same.")
    points = {each.grouping.points > 1 for each in (inner, outer) if each.grouping is not None}
    if len(points) > 1:
        raise ValueError("Only one of the models uses Laplace's approximation. Fit both with quadrature=1.")
    return len(large - small)


def _cannot_tell(cause: str) -> ValueError:
    return ValueError(
        f"Could not check that the models are nested: {cause}. "
        "Add the smaller model's terms to the larger one as they are written. If they are nested, its fit is the same."
    )


def _optional_columns(encoding: Encoding) -> list[str]:
    terms = encoding.as_terms
    handled = [name for factor in terms.factors.values() for name in factor.expression.optional_columns]
    return [*handled, *(name for name, each in terms.imputed.items() if each.has_indicator)]


def _drawn(own: Variable, other: Variable, random: np.random.Generator, rows: int) -> Column:
    """Values that both models can take. One may hold as a category what the other holds as a number."""
    if (levels := own.levels or other.levels) is not None:
        return Coded(random.permutation(np.resize(np.arange(len(levels)), rows)), level_array(levels))
    if own.kind is Kind.DATE:
        raise _cannot_tell("a model does not keep the range of its dates")
    if own.kind is Kind.BOOLEAN:
        return random.random(rows) < 0.5
    low, high = own.span or other.span or (1.0, 2.0)
    return random.uniform(low, high, rows)


def _as_inner(
    name: str, variable: Variable, outer: Mapping[str, Variable], frame: Mapping[str, Column]
) -> Column | None:
    """One of the smaller model's variables: the larger's of that name, or one of its categories with levels merged."""
    if name in outer and (
        None in (variable.levels, outer[name].levels) or set(variable.levels or ()) == set(outer[name].levels or ())
    ):
        return frame[name]
    unchecked = []
    for source, column in frame.items():
        coarse, fine = variable.checksums, outer[source].checksums
        if coarse is None or fine is None:
            continue
        if _is_too_large(coarse, fine):
            unchecked.append(source)
        elif (merging := _merging(coarse, fine)) is not None:
            codes = merging[column.codes if isinstance(column, Coded) else column.astype(int)]
            return codes == 1 if variable.levels is None else Coded(codes, level_array(variable.levels))
    if unchecked:
        raise _cannot_tell(f"{unchecked[0]!r} has too many levels to tell whether {name!r} merges them")
    return None


def _unmatched(checksums: list[float], others: list[float]) -> np.ndarray:
    """The levels that have rows, and not just the rows of one of the `others`."""
    return np.flatnonzero(~np.isin(checksums, [0, *others]))


def _is_too_large(coarse: list[float], fine: list[float]) -> bool:
    merged, members = len(_unmatched(coarse, fine)), len(_unmatched(fine, coarse))
    return 1 < merged < members and members > MOST_CHECKED_LEVELS


def _merging(coarse: list[float], fine: list[float]) -> np.ndarray | None:
    """Each fine level's coarse one. A merged level's checksum is the sum of its members'."""
    place = {checksum: level for level, checksum in enumerate(coarse)}
    merging = np.array([place.get(checksum, 0) for checksum in fine])
    merged, members = _unmatched(coarse, fine), _unmatched(fine, coarse)
    if len(merged) == 1:
        merging[members] = merged[0]
    elif 1 < len(merged) < len(members):
        sums = np.zeros(1)
        for level in members:
            sums = np.concatenate([sums, sums + fine[level]])  # bit i of a position says whether member i is in it
        subsets = np.array([abs(sums - coarse[level]).argmin() for level in merged])
        merging[members] = merged[((subsets[:, None] >> np.arange(len(members))) & 1).argmax(0)]
    return merging if np.allclose(np.bincount(merging, fine, len(coarse)), coarse, 1e-14, 0) else None


def _columns(encoding: Encoding, frame: Any, rows: int) -> np.ndarray:
    terms = encoding.as_terms
    x = terms.matrix(terms.aligned(frame, lenient=True), rows, lenient=True)
    return np.column_stack([np.ones((rows, int(encoding.intercept))), x.toarray() if is_sparse(x) else x])


def _explains(large: np.ndarray, small: np.ndarray, has_intercept: bool) -> bool:
    if has_intercept:
        large, small = large - large.mean(0), small - small.mean(0)
    large, small = (x / np.maximum(np.linalg.norm(x, axis=0), np.finfo(float).tiny) for x in (large, small))
    residuals = small - large @ np.linalg.lstsq(large, small, 1e-13)[0]
    return bool((np.linalg.norm(residuals, axis=0) < RESIDUAL).all())
