"""The exact conditional likelihood: of which rows in a stratum have its events, given how many do.

With one event that is a softmax. With m of them, give the rows independent probabilities p, shifted so that they add
up to about m. The likelihood is then theirs, divided by their chance of exactly m events. That chance is a discrete
Fourier transform of the product of 1 - p + p exp(it), and so are its derivatives. It needs under 30 values of t
however large the stratum, and it is never small, so no digits are lost.
"""

from typing import NamedTuple

import numpy as np

from ..likelihoods.links import Logit
from ..rows.matrices import add_up
from ..runtime.arrays import Array, Sums
from ..runtime.threads import in_parallel
from .groups import Block, Groups
from .objective import ALLOWANCE, Evaluation, Loss
from .table import Table

BLOCK_ROWS = 2**14  # whose temporaries stay in cache
NEGLIGIBLE = 37.0  # exp(-37) is float64's rounding
NEAR_ENOUGH = 0.25  # events, or standard deviations of their number
MOST_SHIFTS = 100


class Inclusion(NamedTuple):
    """Of some strata. The Hessian is x' diag(variances) x, plus weights * s s' for each move, where s = x' move."""

    losses: Array  # by stratum
    chances: Array  # by row: of being among its stratum's events
    variances: Array
    moves: list[tuple[Array, Array]]  # weights by stratum, and a move by row; only the real part of the sum counts


def choice_logits(z: Array, strata: Groups) -> Array:
    """With one event in each stratum: the log-odds that each row has it."""
    z = z - strata.spread(strata.reduce(np.maximum, z))
    odds, likeliest = np.exp(z), strata.highest_rows(z)
    odds[likeliest] = 0  # so that the others' share keeps its digits beside a row that is all but certain
    others = strata.totals(odds)
    against = strata.spread(1 + others) - odds
    against[likeliest] = np.maximum(others, np.finfo(float).tiny)
    return z - np.log(against)


def with_one_event(z: Array, y: Array, strata: Groups) -> Inclusion:
    z = z - strata.spread(strata.reduce(np.maximum, z))
    odds = np.exp(z)
    totals = strata.totals(odds)
    chances = odds / strata.spread(totals)
    return Inclusion(np.log(totals) - strata.totals(y * z), chances, chances, [(np.full(len(strata), -1.0), chances)])


def with_any_events(z: Array, y: Array, strata: Groups) -> Inclusion:
    events = strata.totals(y)
    terms = Logit().terms(z + strata.spread(_shifts(z, strata, events)), y)
    (losses, residuals), variances = terms.loss_and_residual(), terms.curvature()
    p = residuals + y
    angles, shares = _nodes(strata.totals(variances), np.maximum(events, strata.sizes - events))
    moves, chance = [], shares[0]
    for angle, share in zip(angles[1:], shares[1:]):
        turn = strata.spread(np.expm1(1j * angle))
        factors = 1 + p * turn
        weight = share * strata.reduce(np.multiply, factors) * np.exp(-1j * angle * events)
        moves.append((weight, variances * turn / factors))  # by which this node's complex probability differs from p
        chance = chance + weight.real
    moves = [(weight / chance, move) for weight, move in moves]
    mean, mean_square = np.zeros(len(z)), np.zeros(len(z))
    for weight, move in moves:
        weighted = strata.spread(weight) * move
        mean += weighted.real
        mean_square += (weighted * move).real
    moves.append((np.full(len(strata), -1.0), mean))
    return Inclusion(
        strata.totals(losses) + np.log(chance), p + mean, variances + (1 - 2 * p) * mean - mean_square, moves
    )


def _shifts(z: Array, strata: Groups, events: Array) -> Array:
    """For each stratum's logits, so that it expects about the events that it has: Newton's method within a bracket."""
    even = np.log(events / (strata.sizes - events))
    low, high = even - strata.reduce(np.maximum, z), even - strata.reduce(np.minimum, z)
    shifts = even - strata.totals(z) / strata.sizes
    for _ in range(MOST_SHIFTS):
        against, p = Logit().probabilities(z + strata.spread(shifts))
        excess, variance = strata.totals(p) - events, strata.totals(p * against)
        is_far = abs(excess) > NEAR_ENOUGH * np.sqrt(np.maximum(variance, 1))
        if not is_far.any():
            break
        low, high = np.where(excess < 0, shifts, low), np.where(excess > 0, shifts, high)
        newton = shifts - excess / variance
        shifts = np.where(is_far, np.where((low < newton) & (newton < high), newton, (low + high) / 2), shifts)
    return shifts


def _nodes(variance: Array, farthest: Array) -> tuple[Array, Array]:
    """(nodes, strata): each one's angle t, and its share of the transform, which counts its mirror image too.

    A transform of N points takes m + N events for m. So N passes `farthest`, the most by which a count can differ from
    m, or else Bernstein's bound on that. It is odd, because a factor can be 0 at t = pi.
    """
    variance = np.nan_to_num(variance)
    likely = NEGLIGIBLE / 3 + np.sqrt((NEGLIGIBLE / 3) ** 2 + 2 * NEGLIGIBLE * variance) + np.sqrt(variance)
    halves = np.ceil(np.minimum(farthest, likely) / 2)
    points = 2 * halves + 1
    widest = np.arccos(np.maximum(1 - NEGLIGIBLE / variance, -1))  # the product is below exp(variance (cos t - 1))
    last = np.minimum(halves, np.floor(widest * points / (2 * np.pi)))
    numbers = np.arange(int(last.max()) + 1)[:, None]
    is_used = numbers <= last
    return 2 * np.pi * numbers / points * is_used, np.where(numbers, 2, 1) / points * is_used


class Conditional(Loss):
    """Every stratum has both outcomes, and one weight for all its rows."""

    def __init__(self, table: Table) -> None:
        strata = table.factors.first
        self._table, self._blocks = table, list(strata.blocks(BLOCK_ROWS))
        self._weights = np.ones(len(strata)) if table.weights is None else table.weights[strata.starts]
        self._inclusion = with_one_event if (strata.totals(table.y) == 1).all() else with_any_events
        self.allowance = ALLOWANCE * float(self._weights.sum())

    def _evaluate(self, theta: Array) -> Evaluation:
        z = self._table.logits(theta)
        loss, gradient, hessian = add_up(in_parallel(lambda block: self._sums(z, block), self._blocks))
        return Evaluation(float(loss) + self.allowance, np.pad(gradient, (1, 0)), np.pad(hessian, (1, 0)))

    def _sums(self, z: Array, block: Block) -> Sums:
        table, (rows, places, strata) = self._table, block
        x, y, weights = table.columns[:, rows], table.y[rows], self._weights[places]
        with np.errstate(all="ignore"):
            found = self._inclusion(z[rows], y, strata)
            hessian = np.dot(x * table.weighted(found.variances, rows), x.T)
            for weight, move in found.moves:
                scores = strata.totals(x * move)
                hessian += np.dot(scores * (weight * weights), scores.T).real
        return weights @ found.losses, x @ table.weighted(found.chances - y, rows), hessian

    def for_scores(self, theta: Array) -> Table:
        """Rows whose model with no groups has this one's residuals, and so the same score in each stratum."""
        table, z = self._table, self._table.logits(theta)
        by_block = (self._inclusion(z[rows], table.y[rows], strata).chances for rows, _, strata in self._blocks)
        chances = np.concatenate(list(by_block)).clip(np.finfo(float).tiny, 1 - np.finfo(float).eps)
        return table._replace(offset=np.log(chances) - np.log1p(-chances) - theta[1:] @ table.columns)

    def for_separation(self, theta: Array) -> Table:
        """Rows whose model with no groups is separated just where this one is.

        Each stratum is measured from halfway between its least likely event and its likeliest other row. Doubling makes
        the margin of those two the gap between them.
        """
        table, strata, z = self._table, self._table.factors.first, self._table.logits(theta)
        event = strata.highest_rows(np.where(table.y == 1, -z, -np.inf))
        other = strata.highest_rows(np.where(table.y == 0, z, -np.inf))

        def from_halfway(by_row: Array) -> Array:
            return (by_row - strata.spread(by_row[..., event])) + (by_row - strata.spread(by_row[..., other]))

        offset = None if table.offset is None else from_halfway(table.offset)
        return table._replace(columns=from_halfway(table.columns), offset=offset)
