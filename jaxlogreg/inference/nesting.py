"""Whether one model lies within another. A model holds no rows, so both encodings are tried on made-up ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..data.columns import Coded, Column, Kind, level_array
from ..data.encoding import Encoding
from ..data.terms import Variable
from ..runtime.checks import is_sparse

MOST_CHECKED_LEVELS = 20  # every subset of them is tried, so a merging of more is taken on trust
SPARE_ROWS = 500  # beyond twice the larger model's columns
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
    inner_frame = {name: _as_inner(name, each, outer.variables, frame) for name, each in inner.variables.items()}
    if any(column is None for column in inner_frame.values()):
        return False
    small, large = _columns(inner, inner_frame, rows), _columns(outer, frame, rows)
    usable = np.isfinite(small).all(1) & np.isfinite(large).all(1)
    return not usable.any() or _explains(large[usable], small[usable], outer.intercept)


def _drawn(own: Variable, other: Variable, random: np.random.Generator, rows: int) -> Column:
    """Values that both models can take. One may hold as a category what the other holds as a number."""
    if (levels := own.levels or other.levels) is not None:
        return Coded(random.permutation(np.resize(np.arange(len(levels)), rows)), level_array(levels))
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
    for source in sorted(outer, key=lambda each: len(outer[each].checksums or ())):  # those that can be checked first
        merging, column = _merging(variable.checksums, outer[source].checksums), frame[source]
        if merging is not None:
            codes = merging[column.codes if isinstance(column, Coded) else column.astype(int)]
            return codes == 1 if variable.levels is None else Coded(codes, level_array(variable.levels))
    return None


def _merging(coarse: list[float] | None, fine: list[float] | None) -> np.ndarray | None:
    """Each fine level's coarse one. A merged level's checksum is the sum of its members'."""
    if coarse is None or fine is None:
        return None
    if len(fine) > MOST_CHECKED_LEVELS:
        return np.arange(len(fine)) % len(coarse) if len(coarse) < len(fine) or coarse == fine else None
    sums = np.zeros(1)
    for checksum in fine:
        sums = np.concatenate([sums, sums + checksum])  # bit i of a position says whether level i is in that sum
    subsets = np.array([abs(sums - checksum).argmin() for checksum in coarse])
    members = (subsets[:, None] >> np.arange(len(fine))) & 1
    is_partition = (members.sum(0) == 1)[np.array(fine) > 0].all()
    return members.argmax(0) if is_partition and np.allclose(sums[subsets], coarse, 1e-14, 0) else None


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
