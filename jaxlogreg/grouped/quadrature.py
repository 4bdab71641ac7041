"""Adaptive quadrature over one factor's random intercepts, as a correction to Laplace's approximation.

A level's nodes are its effect's mode, plus its posterior standard deviation times the standard normal's nodes.
"""

from typing import NamedTuple

import numpy as np

from ..likelihoods.links import Link
from ..runtime.arrays import Array
from ..runtime.threads import in_parallel
from .groups import Block
from .table import Table

BLOCK_VALUES = 2**17  # rows times nodes, whose temporaries stay in cache
# Past this many points the trapezoid rule takes over. A group with one outcome has a posterior with a steep edge, which
# Gauss-Hermite nodes resolve only as the root of their number.
MOST_HERMITE_POINTS = 50
REACH, EVEN_REACH = 30.0, 2.0  # of its nodes, and of those that are about evenly spaced, in standard deviations


class Posterior(NamedTuple):
    """What the marginal loss and its gradient need of the effects' distribution. All but `residuals` are by level."""

    correction: Array  # to Laplace's loss
    residuals: Array  # each row's mean one
    spread_share: Array  # of the determinant's pull that still counts: 1 for Laplace, and 0 for an exact integral
    mode_slope: Array  # of the loss, as the nodes shift
    variance_slope: Array  # twice the loss's, as the variance changes and the standardised nodes stay


def at_the_mode(residuals: Array, scores: Array) -> Posterior:
    """Laplace's single node. `scores` are each level's total of the residuals."""
    zeros = np.zeros(len(scores))
    return Posterior(zeros, residuals, zeros + 1, zeros, -(scores**2))


def _normal_rule(points: int) -> tuple[Array, Array]:
    """Nodes for a mean over the standard normal, and the logs of their weights."""
    if points <= MOST_HERMITE_POINTS:
        nodes, weights = np.polynomial.hermite_e.hermegauss(points)
        return nodes, np.log(weights / weights.sum())
    steps = np.linspace(-1, 1, points) * np.arcsinh(REACH / EVEN_REACH)
    nodes = EVEN_REACH * np.sinh(steps)
    logs = np.log(np.cosh(steps)) - nodes**2 / 2
    return nodes, logs - np.log(np.exp(logs).sum())


class Quadrature:
    def __init__(self, table: Table, link: Link, points: int) -> None:
        self._nodes, self._log_weights = (each[:, None] for each in _normal_rule(points))
        self._table, self._link = table, link
        self._blocks = list(table.factors.first.blocks(max(1, BLOCK_VALUES // points)))

    def posterior(self, z: Array, information: Array, variance: float) -> Posterior:
        """`z` are the logits at the mode, and `information` is each level's there."""
        parts = in_parallel(lambda block: self._in_block(block, z, information[block.places], variance), self._blocks)
        return Posterior(*map(np.concatenate, zip(*parts)))

    def _in_block(self, block: Block, z: Array, information: Array, variance: float) -> Posterior:
        table, (rows, _, groups), nodes = self._table, block, self._nodes
        with np.errstate(all="ignore"):
            sd = (information + 1 / variance) ** -0.5
            shifts = nodes * sd  # (nodes, levels)
            loss, residual = table.terms(self._link, z[rows], rows).loss_and_residual()
            losses, residuals = table.terms(self._link, z[rows] + groups.spread(shifts), rows).loss_and_residual()
            residuals = table.weighted(residuals, rows)
            score, scores = groups.totals(table.weighted(residual, rows)), groups.totals(residuals)
            rise = groups.totals(table.weighted(losses - loss, rows))
            exponents = self._log_weights - (rise - score * shifts - 0.5 * information * shifts**2)
            peak = exponents.max(0)
            shares = np.exp(exponents - peak)
            total = shares.sum(0)
            shares /= total

            def mean(by_node: Array) -> Array:
                return (shares * by_node).sum(0)

            slopes = scores - score + shifts / variance  # of the loss with its prior, at each node
            return Posterior(
                correction=-peak - np.log(total),
                residuals=(groups.spread(shares) * residuals).sum(0),
                spread_share=1 - mean(slopes * shifts),
                mode_slope=mean(slopes),
                variance_slope=mean(scores * (shifts / variance - score)),
            )
