"""Building a planned curvature from sums over rows."""

from dataclasses import replace

import numpy as np

from ..rows.blocks import Work
from ..runtime.arrays import Array, ByLogit, Flat
from . import kernels
from .budget import Plan, shared_directions
from .curvature import Curvature, Diagonal, Factored, Full, Kronecker, means_and_variances
from .objective import Objective, Precision

LEAST_SHARED_VALUE = 1e-6  # of the strongest direction's; a weaker one is the probes' rounding


def build(
    plan: Plan, objective: Objective, theta: Flat, dtype: Precision, last: Curvature | None
) -> tuple[Curvature, bool]:
    """The curvature at `theta`, and whether its rows missed a column altogether."""
    sample = replace(objective, rows=objective.rows.sample(plan.rows))
    if issubclass(plan.kind, Diagonal):
        squares, sums = sample.sum(kernels.hessian_edges, theta)
        if plan.kind is Diagonal:
            return Diagonal(squares, sums), False
        loadings = last.loadings if isinstance(last, Factored) else _loadings(objective, theta, squares, sums)
        return Factored(squares, sums, loadings), False
    float32 = dtype is np.float32 and not sample.rows.sparse
    curvature: Curvature
    if plan.kind is Kronecker:
        products, gram = sample.sum(kernels.hessian_factors, theta, work=Work(objective.likelihood.logits, 1, dtype))
        curvature, diagonal = Kronecker(products, gram, float32), gram.diagonal()
    else:
        curvature = Full(sample.matrices(kernels.hessian, theta, dtype=dtype), float32)
        diagonal = objective.by_logit(curvature.diagonal)[:, 0]
    return curvature, plan.rows < objective.rows.count and bool(((diagonal == 0) & objective.free).any())


def _loadings(objective: Objective, theta: Flat, squares: ByLogit, sums: ByLogit) -> Array:
    """The strongest directions of the columns' correlation matrix, from its products with random probes (Nystrom)."""
    free, logits = objective.free[0], objective.likelihood.logits
    means, variances = means_and_variances(np.asarray(squares[0].sum(0)), np.asarray(sums[0].sum(0)), free[0])
    scale = free * np.where(variances > 0, variances, np.inf) ** -0.5
    scale[0] = 0
    probes = np.random.default_rng(0).standard_normal((shared_directions(len(theta) * logits), len(scale)))
    vectors = probes * scale
    vectors[:, 0] = -vectors @ means
    (products,) = objective.sum(kernels.gram_products, theta, vectors, work=Work(len(probes) + logits))
    images = np.asarray(products) * scale
    values, mixes = np.linalg.eigh(np.nan_to_num(probes @ images.T, posinf=0, neginf=0))
    seen = values > LEAST_SHARED_VALUE * abs(values[-1])
    return (mixes[:, seen] / np.sqrt(values[seen])).T @ images
