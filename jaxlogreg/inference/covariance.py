"""Covariances of the solver's parameters, from all rows and in float64. They rest on the expected information."""

import itertools

import numpy as np

from ..data.survey import Strata
from ..likelihoods import Likelihood
from ..rows.blocks import DesignBlock
from ..rows.matrices import add_up, group_matrix
from ..rows.orthogonal import Basis
from ..runtime.arrays import Array, ByLogit, Flat, Hessians, Sums, all_true
from ..solvers import kernels
from ..solvers.factoring import inverse_of, unit_diagonal
from ..solvers.objective import Objective
from ..solvers.whole_inverse import whole_inverse
from .statistics import CovarianceKind

LEVERAGE_POWERS = {CovarianceKind.HC2: 1.0, CovarianceKind.HC3: 2.0}
LEAST_SLACK = 1e-10  # of 1 - leverage: a row that is fitted exactly has no score either


def inverse_information(objective: Objective, theta: Flat, hessian: Hessians | None, among: Array) -> Array:
    """Over the parameters marked `among`, with zeros elsewhere. The solver's last `hessian` may spare a sweep.

    With more than two classes, each column may be against a class of its own, until `against_first` is applied.
    """
    is_wanted = objective.likelihood.is_canonical or not objective.is_sum_of_rows  # which no kernel could replace
    (information,) = hessian if hessian is not None and is_wanted else objective.matrices(kernels.information, theta)
    if all_true(among):
        return _inverse(information)
    if objective.likelihood.redundant_logits:
        among = _against_the_stiffest(among, information.diagonal(), objective.likelihood.logits)
    block, inverse = np.ix_(among, among), np.zeros_like(information)
    if among.any():
        inverse[block] = _inverse(information[block])
    return inverse


def _inverse(information: Array) -> Array:
    whole = whole_inverse(information)
    return inverse_of(information[None]).matrix() if whole is None else (whole + whole.T) / 2


def _against_the_stiffest(among: Array, diagonal: Array, logits: int) -> Array:
    """A huge value ties its rows' classes together. Against any other class, their contrasts would be dependent."""
    by_logit, diagonal = among.reshape(logits, -1), diagonal.reshape(logits, -1)
    return np.where(by_logit[1:].all(0), np.arange(logits)[:, None] != diagonal.argmax(0), by_logit).ravel()


def against_first(likelihood: Likelihood, covariance: Array) -> Array:
    """That of each class's parameters less the first's."""
    return likelihood.against_first(likelihood.against_first(covariance).T)


def score_products(
    likelihood: Likelihood, block: DesignBlock, theta: ByLogit, bread: Array | None, power: float
) -> Sums:
    """The sum of score x score' over independent rows, each inflated by (1 - leverage) ** -power."""
    xp, terms = block.x.xp, kernels.row_terms(likelihood, block, theta)
    _, residuals = terms.loss_and_residual()
    # A frequency weight of 2 is two independent rows, each with half of the score.
    copies = 1 if block.copies is None else xp.where(block.copies > 0, block.copies, 1)
    products = likelihood.score_products(kernels.weighted(block, residuals)) / copies
    if bread is not None:
        leverage = kernels.weighted(block, terms.pair_information()) * block.x.quadratic_forms(bread[None]) / copies
        products = products / xp.maximum(1 - leverage, LEAST_SLACK) ** power
    return (kernels.each_column(block.x.grams, products),)


def robust(objective: Objective, theta: Flat, bread: Array, kind: CovarianceKind) -> Array:
    """The sandwich, before any correction for the number of rows."""
    power = LEVERAGE_POWERS.get(kind, 0.0)
    (meat,) = objective.matrices(score_products, theta, bread if power else None, power)
    return bread @ meat @ bread


def clustered(objective: Objective, theta: Flat, bread: Array, groupings: Array) -> Array:
    """Scores are added up within each cluster first. Includes the usual factor G / (G - 1).

    `groupings` is (ways, cells): each of the rows' cells has a cluster in every way. Several ways are combined by
    inclusion and exclusion, as by Cameron, Gelbach and Miller (2011): the first and the second, less both at once.
    """
    ways, cells = groupings.shape
    influence = _scores_by_cell(objective, objective.by_logit(theta), cells) @ bread
    covariance = (-1) ** (ways - 1) * _between_clusters(influence)
    for size in range(1, ways):
        for chosen in itertools.combinations(groupings, size):
            distinct, groups = np.unique(np.column_stack(chosen), axis=0, return_inverse=True)
            sums = group_matrix(np.ones(cells), groups, len(distinct)) @ influence
            covariance += (-1) ** (size - 1) * _between_clusters(sums)
    return covariance


def stratified(objective: Objective, theta: Flat, bread: Array, strata: Strata) -> Array:
    """Taylor linearisation for units drawn with replacement: the spread of their scores within each stratum."""
    by_logit, sizes = objective.by_logit(theta), strata.sizes
    factors = sizes / (sizes - 1)
    influence = _scores_by_cell(objective, by_logit, len(strata.of_cell)) @ bread
    if strata.has_clusters:
        squares = influence.T * factors[strata.of_cell] @ influence
    else:
        squares = bread @ _scaled_score_products(objective, by_logit, factors[strata.of_cell]) @ bread
    totals = group_matrix(np.ones(len(influence)), strata.of_cell, len(sizes)) @ influence
    return squares - totals.T / (sizes - 1) @ totals


def _scaled_score_products(objective: Objective, theta: ByLogit, factors: Array) -> Array:
    """Each row's is multiplied by the factor of its cell."""

    def in_block(block: DesignBlock) -> Sums:
        assert block.cluster is not None
        scales = np.sqrt(factors[block.cluster])
        scaled = block._replace(weights=scales if block.weights is None else scales * block.weights)
        return score_products(objective.likelihood, scaled, theta, None, 0.0)

    likelihood, size = objective.likelihood, theta.shape[-1]
    nothing = (np.zeros((1, likelihood.pairs, size, size)),)  # a process may have no rows
    sums = add_up(itertools.chain([nothing], objective.rows.map(in_block, objective.work(1, True))))
    return likelihood.hessians(*objective.rows.combine(sums))[0]


def pearson_statistic(likelihood: Likelihood, block: DesignBlock, theta: ByLogit) -> Sums:
    """For two classes, the sum of (y - p)^2 / (p (1 - p)). Under any link that is score^2 / information."""
    terms = kernels.row_terms(likelihood, block, theta)
    _, residuals = terms.loss_and_residual()
    return (kernels.weighted(block, residuals**2 / terms.pair_information()).sum((1, 2)),)


def _scores_by_cell(objective: Objective, theta: ByLogit, cells: int) -> Array:
    def in_block(block: DesignBlock) -> tuple[Array, Array]:
        """The cells that occur, and their sums (cells, logits, 1 + columns)."""
        assert block.cluster is not None
        present, groups = np.unique(block.cluster[0], return_inverse=True)
        _, residuals = kernels.row_terms(objective.likelihood, block, theta).loss_and_residual()
        (scores,) = kernels.weighted(block, residuals)
        return present, np.stack([block.x.group_sums(each, groups, len(present)) for each in scores], axis=1)

    totals = np.zeros((cells, *theta.shape[1:]))
    for present, sums in objective.rows.map(in_block, objective.work(1)):
        totals[present] += sums
    (totals,) = objective.rows.combine((totals,))
    return totals.reshape(cells, -1)


def _between_clusters(influence: Array) -> Array:
    return influence.T @ influence * len(influence) / (len(influence) - 1)


def plain_root(covariance: Array, basis: Basis) -> Array:
    """From the working columns' covariance, the R for which R R' is the plain columns'."""
    if not np.isfinite(covariance).all():
        return np.full_like(covariance, np.nan)
    correlations, _ = unit_diagonal(covariance)
    values, vectors = np.linalg.eigh(correlations)  # a sandwich may be singular
    errors = np.sqrt(covariance.diagonal().clip(0))
    return basis.to_plain((errors[:, None] * vectors * np.sqrt(values.clip(0))).T).T
