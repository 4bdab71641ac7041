"""Ordered classes: P(y <= k) = F(thresholds[k] - z), for one logit z.

A *cut* divides the classes into those up to it and those above. A *gap* is the distance between two neighbouring
thresholds. A row's loss depends on three numbers: its logits at the cuts below and above its class, and the gap between
them. A fit lays these end to end as three *parts* of a block's rows (`ordinal/matrix.py`), each with a curvature of its
own. So the solver sees a model with one logit, whose last parameters are the gaps.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Array, Flat, RowValues, namespace
from .base import FARTHEST, Likelihood, Predicted, RowTerms
from .binary import Binary
from .links import Link, Logit

PARTS = 3
LEAST_GAP_SHARE = 0.1  # of a gap that is known to be sound


def parts_of(values: Array) -> tuple[Array, Array, Array]:
    """At the lower cut, at the upper cut, and for the gap."""
    rows = values.shape[-1] // PARTS
    return values[..., :rows], values[..., rows : 2 * rows], values[..., 2 * rows :]


def joined(*parts: Array) -> Array:
    return namespace(parts[0]).concatenate(parts, axis=-1)


def labels_of_parts(has_gap: Array) -> Array:
    """1 where a larger logit fits better."""
    xp = namespace(has_gap)
    return joined(xp.ones_like(has_gap), xp.zeros_like(has_gap), has_gap).astype(float)


class Cuts(NamedTuple):
    """The intercept belongs to the `anchor` cut, and gaps lead from it to the others. On NumPy or JAX.

    A rare class then makes only its own gap stiff or flat, and many classes leave the Hessian well conditioned.
    """

    count: int  # type: ignore[assignment]
    anchor: int

    @classmethod
    def around_the_median(cls, totals: Sequence[float]) -> "Cuts":
        return cls(len(totals) - 1, int(abs(np.cumsum(totals)[:-1] - sum(totals) / 2).argmin()))

    def shifts(self, gaps: Array) -> Array:
        """(..., cuts) from (..., gaps): what each cut adds to the anchor's logit."""
        below, above = gaps[..., : self.anchor], gaps[..., self.anchor :]
        return joined(_from_the_end(below), namespace(gaps).zeros((*gaps.shape[:-1], 1)), -above.cumsum(-1))

    def by_gap(self, by_cut: Array) -> Array:
        """The transpose of `shifts`."""
        return joined(by_cut[..., : self.anchor].cumsum(-1), -_from_the_end(by_cut[..., self.anchor + 1 :]))


def _from_the_end(values: Array) -> Array:
    return values[..., ::-1].cumsum(-1)[..., ::-1]


@dataclass(frozen=True)
class Ordinal(Binary):
    """Only a finished model has `thresholds`, and needs them only to predict."""

    cuts: Cuts
    thresholds: tuple[float, ...] = ()

    is_canonical = True  # as in R's clm and polr, the information is the observed one
    is_ordinal = True
    redundant_logits = 0
    pairs = 1

    @property
    def classes(self) -> int:  # type: ignore[override]
        return self.cuts.count + 1

    @property
    def gaps(self) -> int:
        return self.cuts.count - 1

    @property
    def for_directions(self) -> Likelihood:
        return Binary(Logit())

    def with_thresholds(self, thresholds: Iterable[float]) -> "Ordinal":
        return replace(self, thresholds=tuple(map(float, thresholds)))

    def labels(self, codes: Array) -> Array:
        return np.maximum(codes, 0).astype(np.int16)

    def members(self, y: Array) -> Array:
        """Of the two sides of a cut: the rows that have one above them, and those that have one below."""
        return np.stack([y < self.cuts.count, y > 0])

    def intercept_only(self, totals: Array) -> Array:
        below, above = np.cumsum(totals)[:-1], _from_the_end(totals)[1:]
        return self.parameters_at(np.array(list(map(self.link.inverse, below, above))))

    def null_loss(self, totals: Array, intercept: bool) -> float:
        return -float(totals @ np.log(totals / totals.sum()))

    def row_terms(self, z: RowValues, y: RowValues) -> RowTerms:
        return _LogitTerms(z, y) if self.link.is_canonical else _Terms(self.link, z, y)

    def score_products(self, scores: RowValues) -> RowValues:
        lower, upper, gap = parts_of(scores)
        lower, upper = lower + gap, upper - gap
        return joined(lower * (lower + upper), upper * (lower + upper), -lower * upper)

    def times_ones(self, values: RowValues) -> RowValues:
        lower, upper, gap = parts_of(values)
        return joined(lower, upper, 0 * gap)

    def with_open_gaps(self, theta: Flat, sound: Flat) -> Flat:
        first = theta.shape[1] - self.gaps
        return joined(theta[:, :first], np.maximum(theta[:, first:], LEAST_GAP_SHARE * sound[:, first:]))

    def as_reported(self, theta: Flat, sizes: bool = False) -> Flat:
        """The thresholds, and then the coefficients."""
        first = theta.shape[-1] - self.gaps
        shifts = self.cuts.shifts(theta[..., first:])
        thresholds = theta[..., :1] + abs(shifts) if sizes else -theta[..., :1] - shifts
        return joined(thresholds, theta[..., 1:first])

    def parameters_at(self, thresholds: Array) -> Array:
        """The intercept, and then the gaps."""
        return np.append(-thresholds[self.cuts.anchor], np.diff(thresholds))

    @cached_property
    def _thresholds(self) -> Array:
        return np.array(self.thresholds)

    def distances(self, z: Array) -> Array:
        """(rows, cuts): the link's own logits, for the event of being at or below each cut."""
        return self._thresholds - z

    def probabilities(self, z: Array) -> Array:
        xp = namespace(z)
        above, below = self.link.probabilities(self.distances(z))
        # Each is a difference within its nearer tail, so that a small one keeps its digits.
        between = xp.where(below[:, :-1] < 0.5, below[:, 1:] - below[:, :-1], above[:, :-1] - above[:, 1:])
        return joined(below[:, :1], xp.maximum(between, 0), above[:, -1:])

    def log_probabilities(self, z: Array) -> Array:
        xp = namespace(z)
        above, below = self.link.log_probabilities(self.distances(z))
        log_odds = below - above
        widths = xp.maximum(log_odds[:, 1:] - log_odds[:, :-1], np.finfo(float).tiny)
        return joined(below[:, :1], below[:, 1:] + above[:, :-1] + xp.log(-xp.expm1(-widths)), above[:, -1:])

    def scores_and_information(self, z: Array, codes: Array) -> tuple[Array, Array]:
        """(rows, 2) and (rows, 2, 2): the loss's derivatives, in the logits at each row's lower and upper cut."""
        has_lower, has_upper = codes > 0, codes < self.cuts.count
        exists = joined(has_lower, has_upper, has_lower & has_upper)
        lower, upper = (z[:, 0] - self._thresholds.take(cut, mode="clip") for cut in (codes - 1, codes))
        terms = self.row_terms(joined(lower, upper, lower - upper), labels_of_parts(parts_of(exists)[2]))
        scores, curvatures = (
            np.stack(parts_of(each * exists), 1) for each in (terms.loss_and_residual()[1], terms.curvatures())
        )
        parts = np.array([[1, 0], [0, 1], [1, -1]])
        return scores @ parts, parts.T * curvatures[:, None] @ parts

    def likeliest(self, z: Array) -> Array:
        return self.probabilities(z).argmax(1)

    def predicted(self, z: Array) -> Predicted:
        return _Predicted(self, z)


class _Width:
    """P(lower < t <= upper) = P(t > lower) P(t <= upper) (1 - exp(-width)), where the width is in log-odds.

    This is the last factor's part of the loss. It is infinite for thresholds out of order, so such a step is refused.
    """

    def __init__(self, width: RowValues, is_middle: RowValues) -> None:
        xp = namespace(width)
        # Past FARTHEST it is exactly 0, since a steep link multiplies it by slopes that grow without end.
        is_felt = (is_middle > 0) & (width < FARTHEST)
        self.fall = is_felt / xp.expm1(xp.maximum(xp.where(is_felt, width, 1), 0))  # of the loss
        self.loss = xp.log1p(self.fall)

    def curvature(self) -> RowValues:
        return self.fall * (1 + self.fall)


class _LogitTerms:
    """The width is the gap itself, so each part has a loss of its own."""

    def __init__(self, z: RowValues, y: RowValues) -> None:
        at_cuts = 2 * z.shape[-1] // PARTS
        self._cuts = Logit().terms(z[..., :at_cuts], y[..., :at_cuts])
        self._width = _Width(z[..., at_cuts:], y[..., at_cuts:])

    def loss_and_residual(self) -> tuple[RowValues, RowValues]:
        losses, residuals = self._cuts.loss_and_residual()
        return joined(losses, self._width.loss), joined(residuals, -self._width.fall)

    def curvatures(self) -> RowValues:
        return joined(self._cuts.curvature(), self._width.curvature())

    pair_curvatures = pair_information = curvatures


class _Terms:
    """Under any link. At each cut, the loss of the side that the row is not on, less its own, is half of the width."""

    def __init__(self, link: Link, z: RowValues, y: RowValues) -> None:
        self._rows = rows = z.shape[-1] // PARTS
        distances, is_above = -z[..., : 2 * rows], y[..., : 2 * rows]
        self._own, self._other = link.terms(distances, 1 - is_above), link.terms(distances, is_above)
        self._losses, self._slopes = self._own.loss_and_residual()
        other_losses, other_slopes = self._other.loss_and_residual()
        halves, self._width_slopes = other_losses - self._losses, other_slopes - self._slopes
        self._width = _Width(halves[..., :rows] + halves[..., rows:], y[..., 2 * rows :])
        self._falls = joined(self._width.fall, self._width.fall)

    def loss_and_residual(self) -> tuple[RowValues, RowValues]:
        residuals = self._falls * self._width_slopes - self._slopes
        return joined(self._losses, self._width.loss), joined(
            residuals, namespace(residuals).zeros_like(self._width.fall)
        )

    def curvatures(self) -> RowValues:
        """Each cut has the sum of its row of the 2 x 2 Hessian, which a log-concave density keeps positive."""
        own, of_width = self._own.curvature(), self._width.curvature()
        lower, upper = self._width_slopes[..., : self._rows], self._width_slopes[..., self._rows :]
        together = of_width * (lower + upper)
        at_cuts = own - self._falls * (self._other.curvature() - own) + joined(together * lower, together * upper)
        return namespace(own).maximum(joined(at_cuts, -of_width * lower * upper), 0)

    pair_curvatures = pair_information = curvatures


class _Predicted:
    """A class's derivatives are (rows, 2): with respect to the logits at the cuts below and above it."""

    def __init__(self, likelihood: Ordinal, z: Array) -> None:
        self._likelihood, self._z = likelihood, z
        self.probabilities = likelihood.probabilities(z)
        density, slope = likelihood.link.derivatives(likelihood.distances(z))
        self._first, self._second = _with_ends(density), _with_ends(-slope)

    def jacobian(self, index: int) -> Array:
        return self._first[:, index : index + 2] * [1, -1]

    def rates(self, logit_rates: Array) -> Array:
        return -np.diff(self._first) * logit_rates

    def rate_jacobian(self, logit_rates: Array, index: int) -> Array:
        return self._second[:, index : index + 2] * [1, -1] * logit_rates

    def bounds(self, covariances: Array, quantile: float) -> Array:
        """On the scale of each class's log-odds, as in R's clm. `covariances` are those of `OrdinalStatistics`."""
        own, with_next = _with_ends(covariances[:, 0]), _with_ends(covariances[:, 1])[:, :-1]
        lower, upper = self._first[:, :-1], self._first[:, 1:]
        above, below = self._likelihood.link.probabilities(self._likelihood.distances(self._z))
        p, rest = self.probabilities, _with_ends(below)[:, :-1] + _with_ends(above)[:, 1:]
        with np.errstate(all="ignore"):  # a probability that has rounded to 0 or 1 is its own interval
            lower, upper = lower / (p * rest), upper / (p * rest)
            margin = quantile * np.sqrt(lower**2 * own[:, :-1] + upper**2 * own[:, 1:] - 2 * lower * upper * with_next)
            log_odds, margin = np.log(p) - np.log(rest), np.where(p * rest > 0, margin, 0)
        return Logit().probabilities(np.stack([log_odds - margin, log_odds + margin]))[1]


def _with_ends(by_cut: Array) -> Array:
    """With zeros for the cuts below the lowest class and above the highest."""
    return np.pad(by_cut, ((0, 0), (1, 1)))
