"""A block's design matrix with each row in its three parts, and a column for each gap. None of that is stored."""

import numpy as np

from ..likelihoods.ordinal import Cuts, joined, labels_of_parts, parts_of
from ..rows.blocks import DesignBlock
from ..rows.matrices import DesignMatrix, group_matrix, totals_by_code
from ..runtime.arrays import Array

MANY_CLASSES = 128  # with more, sums by class repay importing SciPy, and replace a product with a row for each cut


class CutMatrix:
    """The plain matrix is multiplied once, whatever the number of classes.

    With `varying` (sets, rows), there are several sets of gaps, and each row has that much of each.
    """

    def __init__(self, plain: DesignMatrix, codes: Array, cuts: Cuts, width: int, varying: Array | None) -> None:
        """`width` is the plain matrix's, and `codes` (rows,) are the classes."""
        self.dtype, self.xp = plain.dtype, plain.xp
        self._plain, self._codes, self._cuts, self._width = plain, codes, cuts, width
        self._varying, self._sets = varying, 1 if varying is None else len(varying)

    def times(self, w: Array) -> Array:
        z = self._plain.times(w[:, : self._width])
        lower, upper, gap = self._gaps_times(w[:, self._width :])
        return joined(z + lower, z + upper, gap)

    def transposed_times(self, r: Array) -> Array:
        lower, upper, _ = parts_of(r)
        by_cut, by_gap = self._totals(self._for_each_set(r))
        of_gaps = self._cuts.by_gap(by_cut) + by_gap
        return joined(self._plain.transposed_times(lower + upper), self._flat(of_gaps))

    def squares(self, h: Array) -> Array:
        lower, upper, _ = parts_of(h)
        by_cut, by_gap = self._totals(self._for_each_set(h, power=2))
        return joined(self._plain.squares(lower + upper), self._flat(abs(self._cuts.by_gap(by_cut)) + by_gap))

    def grams(self, h: Array) -> Array:
        """A part's `h` may be negative, if a row's two cuts do not add up to that."""
        lower, upper, _ = parts_of(h)
        plain = self._plain.grams(self.xp.maximum(lower + upper, 0))
        if self._cuts.count == 1:
            return plain
        by_set = self._for_each_set(h)
        cross = self._cross(by_set)
        return self.xp.concatenate([joined(plain, cross.mT), joined(cross, self._among_gaps(by_set))], axis=1)

    def quadratic_forms(self, v: Array) -> Array:
        width, columns = self._width, self._gap_columns()
        plain = self._plain.quadratic_forms(v[:, :width, :width])
        partners = joined(2 * v[:, width:, :width], v[:, width:, width:])  # a gap meets a plain column twice
        with_gaps = self.xp.stack([(self.times(each) * columns).sum(0) for each in partners])
        return joined(plain, plain, self.xp.zeros_like(plain)) + with_gaps

    def group_sums(self, r: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
        lower, upper, _ = parts_of(r)
        plain = self._plain.group_sums(lower + upper, parts_of(groups)[0], count)
        return joined(plain, group_matrix(r, groups, count) @ self._gap_columns().T)

    def _gaps_times(self, gaps: Array) -> list[Array]:
        """Each part of w X', from the gaps' columns alone."""
        gaps = gaps.reshape(len(gaps), self._sets, self._cuts.count - 1)
        shifts, none = self._cuts.shifts(gaps), self.xp.zeros((*gaps.shape[:2], 1))
        by_class = joined(none, shifts), joined(shifts, none), joined(none, gaps, none)
        by_row = (each.take(self._codes, axis=2) for each in by_class)
        return [each[:, 0] if self._varying is None else (each * self._varying).sum(1) for each in by_row]

    def _gap_columns(self) -> Array:
        return joined(*self._gaps_times(self.xp.eye(self._sets * (self._cuts.count - 1))))

    def _for_each_set(self, values: Array, power: int = 1) -> Array:
        """(c, sets, parts x rows): times the column that each set of gaps belongs to."""
        if self._varying is None:
            return values[:, None]
        return values[:, None] * joined(*[self._varying**power] * 3)

    def _totals(self, values: Array) -> tuple[Array, Array]:
        """Of (..., parts x rows): (..., cuts) over the rows at each cut, and (..., gaps) over those in each gap."""
        leading, classes = values.shape[:-1], self._cuts.count + 1
        lower, upper, gap = (
            totals_by_code(each, self._codes, classes).reshape(*leading, classes)
            for each in parts_of(values.reshape(-1, values.shape[-1]))
        )
        return lower[..., 1:] + upper[..., :-1], gap[..., 1:-1]

    def _flat(self, by_set: Array) -> Array:
        return by_set.reshape(len(by_set), self._sets * (self._cuts.count - 1))

    def _cross(self, by_set: Array) -> Array:
        """(c, all gaps, plain columns), from the plain columns' sums at each cut."""
        xp, by_gap = self.xp, self._cuts.by_gap
        return xp.stack([xp.concatenate([by_gap(self._sums_by_cut(h).T).T for h in sets]) for sets in by_set])

    def _sums_by_cut(self, h: Array) -> Array:
        """(cuts, plain columns)."""
        (lower, upper, _), classes = parts_of(h), self._cuts.count + 1
        if self.xp is np and classes > MANY_CLASSES:
            of_lower, of_upper = (self._plain.group_sums(each, self._codes, classes) for each in (lower, upper))
            return of_lower[1:] + of_upper[:-1]
        is_class = self._codes == self.xp.arange(classes)[:, None]
        return self._plain.transposed_times(is_class[1:] * lower + is_class[:-1] * upper)

    def _among_gaps(self, by_set: Array) -> Array:
        """(c, all gaps, all gaps)."""
        cuts, eye, rows = self._cuts, self.xp.eye, []
        for index in range(self._sets):
            by_cut, by_gap = self._totals(self._for_each_set(by_set[:, index]))
            blocks = cuts.by_gap(cuts.by_gap(by_cut[..., None] * eye(cuts.count)).mT)
            blocks = blocks + by_gap[..., None] * eye(cuts.count - 1)
            rows.append(blocks.swapaxes(1, 2).reshape(len(by_set), cuts.count - 1, -1))
        return self.xp.concatenate(rows, axis=1)


def in_parts(block: DesignBlock, cuts: Cuts, width: int, sets: Array | None) -> DesignBlock:
    """A part that the row's class lacks has no weight.

    `sets` (k, width), if there are several sets of gaps, are the combinations of columns that multiply each.
    """
    xp, (y,) = block.x.xp, block.y
    has_lower, has_upper = y > 0, y < cuts.count
    exists = joined(has_lower, has_upper, has_lower & has_upper).astype(block.x.dtype)[None]

    def thrice(values: Array) -> Array:
        return joined(values, values, values)

    weights = exists if block.weights is None else exists * thrice(block.weights)
    varying = None if sets is None else block.x.times(sets)
    return DesignBlock(
        CutMatrix(block.x, y.astype(int), cuts, width, varying),
        labels_of_parts(parts_of(weights)[2] > 0),
        weights,
        None if block.offset is None else joined(block.offset, block.offset, xp.zeros_like(block.offset)),
        None if block.copies is None else thrice(block.copies),
        None if block.cluster is None else thrice(block.cluster),
    )
