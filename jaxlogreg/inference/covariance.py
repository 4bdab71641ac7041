"""Covariances of the solver's parameters, from all rows and in float64."""

import itertools
from typing import Any

import numpy as np

from ..rows.base import Block
from ..rows.eager import design_blocks
from ..rows.matrices import group_matrix
from ..rows.orthogonal import Basis
from ..solvers import kernels
from ..solvers.curvature import Inverse
from ..solvers.families import family, from_pairs, pair_products
from ..solvers.objective import Objective

KINDS = ("model", "HC0", "HC1", "HC2", "HC3")


def inverse_information(objective: Objective, theta: np.ndarray, hessian: np.ndarray | None, among: np.ndarray) -> Any:
    """The inverse Hessian over the parameters marked `among`, with zeros elsewhere."""
    if hessian is None:
        (grams,) = objective.rows.sum(kernels.hessian, objective.unflatten(theta), work=objective.work(1, True))
        hessian = from_pairs(grams, objective.classes)
    block, inverse = np.ix_(among, among), np.zeros_like(hessian[0])
    if among.any():
        inverse[block] = Inverse(hessian[0][block][None]).matrix()
    return inverse


def _scores(block: Block, theta: Any) -> tuple[Any, Any]:
    rows = family(kernels.logits(block, theta))
    return rows, kernels.weighted(block, rows.loss_and_residual(block.y[:, None])[1])


def score_products(block: Block, theta: Any, bread: Any, power: Any) -> tuple[Any]:
    """The sum of score x score' over independent rows, each inflated by (1 - leverage) ** -power."""
    xp = block.x.xp
    rows, scores = _scores(block, theta)
    # A frequency weight of 2 is two independent rows, each with half of the score.
    copies = 1 if block.copies is None else xp.where(block.copies > 0, block.copies, 1)
    products = (scores**2 if scores.shape[1] == 1 else -pair_products(scores)) / copies
    if bread is not None:
        leverage = kernels.weighted(block, rows.variances()) * block.x.quadratic_forms(bread[None]) / copies
        products = products / xp.maximum(1 - leverage, 1e-10) ** power
    return (kernels.each_column(block.x.grams, products),)


def robust(objective: Objective, theta: np.ndarray, bread: np.ndarray, kind: str) -> np.ndarray:
    power = {"HC2": 1.0, "HC3": 2.0}.get(kind, 0.0)
    arguments = (objective.unflatten(theta), bread if power else None, power)
    (grams,) = objective.rows.sum(score_products, *arguments, work=objective.work(1, True))
    return bread @ from_pairs(grams, objective.classes)[0] @ bread


def clustered(objective: Objective, theta: np.ndarray, bread: np.ndarray, groupings: np.ndarray) -> np.ndarray:
    """Scores are added up within each cluster first. Includes the usual factor G / (G - 1).

    `groupings` is (ways, cells): each of the rows' cells has a cluster in every way. Several ways are combined by
    inclusion and exclusion, as by Cameron, Gelbach and Miller (2011): the first and the second, less both at once.
    """
    rows, shaped, (ways, clusters) = objective.rows, objective.unflatten(theta), groupings.shape
    totals = np.zeros((clusters, *shaped.shape[1:]))
    for table in rows.stored():
        for block in map(rows.working_block, design_blocks(table, rows.center, objective.work(1))):
            present, groups = np.unique(block.cluster[0], return_inverse=True)
            for index, scores in enumerate(_scores(block, shaped)[1][0]):
                totals[present, index] += block.x.group_sums(scores, groups, len(present))
    influence = rows.combine((totals,))[0].reshape(clusters, -1) @ bread
    covariance = (-1) ** (ways - 1) * _between_clusters(influence)
    for size in range(1, ways):
        for chosen in itertools.combinations(groupings, size):
            distinct, groups = np.unique(np.column_stack(chosen), axis=0, return_inverse=True)
            sums = group_matrix(np.ones(clusters), groups, len(distinct)) @ influence
            covariance += (-1) ** (size - 1) * _between_clusters(sums)
    return covariance


def _between_clusters(influence: np.ndarray) -> np.ndarray:
    return influence.T @ influence * len(influence) / (len(influence) - 1)


def plain_root(covariance: np.ndarray, basis: Basis) -> np.ndarray:
    """From the working columns' covariance, the R for which R R' is the plain columns'."""
    if not np.isfinite(covariance).all():
        return np.full_like(covariance, np.nan)
    errors = np.sqrt(covariance.diagonal().clip(0))
    divisors = np.where(errors > 0, errors, 1)
    values, vectors = np.linalg.eigh(covariance / divisors / divisors[:, None])  # a sandwich may be singular
    return basis.to_plain((errors[:, None] * vectors * np.sqrt(values.clip(0))).T).T
