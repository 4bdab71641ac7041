"""The sums over a block of rows that the solver asks for.

Those that depend on the model take the likelihood first; `Objective.sum` supplies it.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING

from ..likelihoods import Likelihood
from ..likelihoods.base import Margins, RowTerms
from ..rows.blocks import Argument, DesignBlock, Kernel
from ..rows.matrices import matmul
from ..runtime.arrays import Array, ByLogit, PerFit, RowValues, Sums, namespace

if TYPE_CHECKING:
    from ..likelihoods.multinomial import Multinomial


@cache  # a compiled engine knows a kernel by its identity
def bound(kernel: Kernel, likelihood: Likelihood, unweighted: bool = False) -> Kernel:
    """For one likelihood. If `unweighted`, with no offsets, and a weight of 1 on every row that counts."""
    if not unweighted:
        return partial(kernel, likelihood)

    def without_weights(block: DesignBlock, *args: Argument) -> Sums:
        return kernel(likelihood, block._replace(weights=counted(block), offset=None), *args)

    return without_weights


def logits(block: DesignBlock, theta: ByLogit) -> RowValues:
    z = block.x.times(theta.reshape(-1, theta.shape[-1]).astype(block.x.dtype, copy=False)).reshape(
        *theta.shape[:2], -1
    )
    return z if block.offset is None else z + block.offset


def for_each_fit(values: Array, fits: int) -> RowValues:
    """A per-row array against (fits, logits, rows). Fewer fits of it repeat, as folds do for each alpha."""
    if 1 < len(values) < fits:
        values = namespace(values).tile(values, (fits // len(values), 1))
    return values[:, None]


def labels(likelihood: Likelihood, block: DesignBlock, fits: int) -> RowValues:
    """Against (fits, logits, rows)."""
    return block.y[None] if likelihood.has_soft_labels else for_each_fit(block.y, fits)


def row_terms(likelihood: Likelihood, block: DesignBlock, theta: ByLogit) -> RowTerms:
    return likelihood.row_terms(logits(block, theta), labels(likelihood, block, len(theta)))


def _margins(likelihood: Likelihood, block: DesignBlock, theta: ByLogit) -> Margins:
    return likelihood.margins(logits(block, theta), labels(likelihood, block, len(theta)))


def counted(block: DesignBlock) -> Array:
    """1 on the rows with a positive weight."""
    return (block.x.xp.ones_like(block.y[:1]) if block.weights is None else block.weights > 0).astype(block.x.dtype)


def weighted(block: DesignBlock, values: RowValues) -> RowValues:
    return values if block.weights is None else values * for_each_fit(block.weights, len(values))


def each_column(product: Callable[[Array], Array], values: RowValues) -> Array:
    """Apply a matrix's product to (fits, c, rows), keeping the two leading axes apart."""
    result = product(values.reshape(-1, values.shape[-1]))
    return result.reshape(*values.shape[:2], *result.shape[1:])


def _total(block: DesignBlock, losses: RowValues) -> PerFit:
    return weighted(block, losses)[:, 0].astype(float, copy=False).sum(1)


def _loss_and_gradient(block: DesignBlock, terms: RowTerms) -> Sums:
    losses, residuals = terms.loss_and_residual()
    return _total(block, losses), each_column(block.x.transposed_times, weighted(block, residuals))


def _pair_grams(block: DesignBlock, curvatures: RowValues) -> Array:
    return each_column(block.x.grams, weighted(block, curvatures))


def loss(likelihood: Likelihood, block: DesignBlock, theta: ByLogit) -> Sums:
    losses, _ = row_terms(likelihood, block, theta).loss_and_residual()
    return (_total(block, losses),)


def loss_and_gradient(likelihood: Likelihood, block: DesignBlock, theta: ByLogit) -> Sums:
    return _loss_and_gradient(block, row_terms(likelihood, block, theta))


def loss_gradient_and_hessian(likelihood: Likelihood, block: DesignBlock, theta: ByLogit) -> Sums:
    terms = row_terms(likelihood, block, theta)
    return *_loss_and_gradient(block, terms), _pair_grams(block, terms.pair_curvatures())


def loss_gradient_and_information(likelihood: Likelihood, block: DesignBlock, theta: ByLogit) -> Sums:
    terms = row_terms(likelihood, block, theta)
    return *_loss_and_gradient(block, terms), _pair_grams(block, terms.pair_information())


def hessian(likelihood: Likelihood, block: DesignBlock, theta: ByLogit) -> Sums:
    return (_pair_grams(block, row_terms(likelihood, block, theta).pair_curvatures()),)


def information(likelihood: Likelihood, block: DesignBlock, theta: ByLogit) -> Sums:
    return (_pair_grams(block, row_terms(likelihood, block, theta).pair_information()),)


def hessian_edges(likelihood: Likelihood, block: DesignBlock, theta: ByLogit) -> Sums:
    """For each logit, the Hessian's diagonal and the intercept's row."""
    curvatures = weighted(block, row_terms(likelihood, block, theta).curvatures())
    of_intercept = likelihood.times_ones(curvatures)
    return each_column(block.x.squares, curvatures), each_column(block.x.transposed_times, of_intercept)


def _first_fit(likelihood: Likelihood, block: DesignBlock) -> DesignBlock:
    y = block.y if likelihood.has_soft_labels else block.y[:1]
    return block._replace(y=y, weights=None if block.weights is None else block.weights[:1])


def gram_products(likelihood: Likelihood, block: DesignBlock, theta: ByLogit, vectors: Array) -> Sums:
    """For the first fit: `vectors` times the Gram matrix weighted by each row's total curvature."""
    block = _first_fit(likelihood, block)
    curvature = weighted(block, row_terms(likelihood, block, theta[:1]).curvatures()).sum(1)
    return (block.x.transposed_times(curvature * block.x.times(vectors.astype(block.x.dtype))),)


def hessian_factors(likelihood: "Multinomial", block: DesignBlock, theta: ByLogit) -> Sums:
    """For the first fit: sums of p p' over rows, and the Gram matrix weighted by each row's total curvature."""
    block = _first_fit(likelihood, block)
    terms = likelihood.row_terms(logits(block, theta[:1]), labels(likelihood, block, 1))
    p = terms.probabilities()
    return matmul(weighted(block, p)[0], p[0].T), block.x.grams(weighted(block, terms.curvatures()).sum(1))[0]


def _tempered(block: DesignBlock, counts: Array, tempering: Array | None) -> Array:
    """With `tempering`, a row counts less once its quadratic form in that passes 1."""
    return counts if tempering is None else counts / (1 + block.x.quadratic_forms(tempering[None]))


def _counted_by_any_fit(block: DesignBlock, tempering: Array | None) -> Array:
    return _tempered(block, counted(block).max(0, keepdims=True), tempering)


def gram(block: DesignBlock, tempering: Array | None) -> Sums:
    """x' x over the rows that count."""
    return (block.x.grams(_counted_by_any_fit(block, tempering)),)


def squares(block: DesignBlock) -> Sums:
    """The diagonal of `gram`, as a row."""
    return (block.x.squares(_counted_by_any_fit(block, None)),)


def squared_norms(block: DesignBlock, combinations: Array, tempering: Array | None) -> Sums:
    """For each combination v of the columns, v' `gram` v, without the rounding that the matrix would bring."""
    return ((block.x.times(combinations) ** 2 * _counted_by_any_fit(block, tempering)).sum(1),)


def undecided_gram(
    likelihood: Likelihood, block: DesignBlock, theta: ByLogit, margin: float, lightest: PerFit, tempering: Array | None
) -> Sums:
    """Like `hessian`, but with weight 1 on what `theta` leaves undecided, and 0 on the rest.

    Only rows that weigh more than their fit's entry of `lightest` count.
    """
    open_pairs = _margins(likelihood, block, theta).open_pairs(margin)
    weights = counted(block) if block.weights is None else block.weights
    heavy = (for_each_fit(weights, len(theta)) > lightest[:, None, None]).astype(block.x.dtype)
    return (each_column(block.x.grams, _tempered(block, open_pairs * heavy, tempering)),)


def decided_gram(likelihood: Likelihood, block: DesignBlock, theta: ByLogit, margin: float) -> Sums:
    """Like `hessian` for one fit, but with weight 1 where the label beats a rival by `margin`, and 0 on the rest."""
    return (each_column(block.x.grams, _margins(likelihood, block, theta).won_pairs(margin) * counted(block)),)


def contests(likelihood: Likelihood, block: DesignBlock, theta: ByLogit, margin: float) -> Sums:
    """How many times a row's label beats a rival class by `margin`, and how many times it loses by that."""
    leads, counts = _margins(likelihood, block, theta).leads(), counted(block)
    return ((leads > margin) * counts).sum((1, 2)), ((leads < -margin) * counts).sum((1, 2))
