"""The sums over a block of rows that the solver asks for."""

from functools import cache
from typing import Any

from ..rows.base import Block, Kernel
from ..rows.matrices import matmul
from .families import Multinomial, family


def logits(block: Block, theta: Any) -> Any:
    z = block.x.times(theta.reshape(-1, theta.shape[-1]).astype(block.x.dtype)).reshape(*theta.shape[:2], -1)
    return z if block.offset is None else z + block.offset


def spread(values: Any, fits: int) -> Any:
    """A per-row array against (fits, classes, rows). Fewer rows of it repeat, as folds do for each alpha."""
    if 1 < len(values) < fits:
        values = values.__array_namespace__().tile(values, (fits // len(values), 1))
    return values[:, None]


def weighted(block: Block, values: Any) -> Any:
    return values if block.weights is None else values * spread(block.weights, len(values))


def each_column(product: Any, values: Any) -> Any:
    """Apply a matrix's product to (fits, c, rows), keeping the two leading axes apart."""
    result = product(values.reshape(-1, values.shape[-1]))
    return result.reshape(*values.shape[:2], *result.shape[1:])


def _slope(block: Block, rows: Any) -> tuple[Any, Any]:
    loss, residual = rows.loss_and_residual(spread(block.y, len(rows.z)))
    total = weighted(block, loss)[:, 0].astype(float, copy=False).sum(1)
    return total, each_column(block.x.transposed_times, weighted(block, residual))


def _pair_grams(block: Block, rows: Any) -> Any:
    return each_column(block.x.grams, weighted(block, rows.pair_curvatures()))


def loss(block: Block, theta: Any) -> tuple[Any]:
    return _slope(block, family(logits(block, theta)))[:1]


def loss_and_gradient(block: Block, theta: Any) -> tuple[Any, Any]:
    return _slope(block, family(logits(block, theta)))


def loss_gradient_and_hessian(block: Block, theta: Any) -> tuple[Any, Any, Any]:
    rows = family(logits(block, theta))
    return *_slope(block, rows), _pair_grams(block, rows)


def hessian(block: Block, theta: Any) -> tuple[Any]:
    return (_pair_grams(block, family(logits(block, theta))),)


def hessian_edges(block: Block, theta: Any) -> tuple[Any, Any]:
    """For each class, the Hessian's diagonal and the intercept's row."""
    variances = weighted(block, family(logits(block, theta)).variances())
    return each_column(block.x.squares, variances), each_column(block.x.transposed_times, variances)


def gram_products(block: Block, theta: Any, vectors: Any) -> tuple[Any]:
    """For the first fit: `vectors` times the Gram matrix weighted by each row's total curvature."""
    curvature = weighted(_first_fit(block), family(logits(block, theta[:1])).variances()).sum(1)
    return (block.x.transposed_times(curvature * block.x.times(vectors.astype(block.x.dtype))),)


def _first_fit(block: Block) -> Block:
    return block if block.weights is None else block._replace(weights=block.weights[:1])


def hessian_factors(block: Block, theta: Any) -> tuple[Any, Any]:
    """For the first fit: sums of p p' over rows, and the Gram matrix weighted by each row's total curvature."""
    rows = Multinomial(logits(block, theta[:1]))
    first, p = _first_fit(block), rows.probabilities()
    return matmul(weighted(first, p)[0], p[0].T), block.x.grams(weighted(first, rows.variances()).sum(1))[0]


def _tempered(block: Block, counts: Any, tempering: Any) -> Any:
    """With `tempering`, a row counts less once its quadratic form in that passes 1."""
    return counts if tempering is None else counts / (1 + block.x.quadratic_forms(tempering[None]))


def _counted_by_any_fit(block: Block, tempering: Any) -> Any:
    return _tempered(block, counted(block).max(0, keepdims=True), tempering)


def gram(block: Block, tempering: Any) -> tuple[Any]:
    """x' x over the rows that count."""
    return (block.x.grams(_counted_by_any_fit(block, tempering)),)


def squares(block: Block) -> tuple[Any]:
    """The diagonal of `gram`, as a row."""
    return (block.x.squares(_counted_by_any_fit(block, None)),)


def squared_norms(block: Block, combinations: Any, tempering: Any) -> tuple[Any]:
    """For each combination v of the columns, v' `gram` v, without the rounding that the matrix would bring."""
    return ((block.x.times(combinations) ** 2 * _counted_by_any_fit(block, tempering)).sum(1),)


def undecided_gram(block: Block, theta: Any, margin: Any, lightest: Any, tempering: Any) -> tuple[Any]:
    """Like `hessian`, but with weight 1 on what `theta` leaves undecided, and 0 on the rest.

    Only rows that weigh more than their fit's entry of `lightest` count.
    """
    open_pairs = family(logits(block, theta)).undecided(spread(block.y, len(theta)), margin)
    weights = counted(block) if block.weights is None else block.weights
    heavy = (spread(weights, len(theta)) > lightest[:, None, None]).astype(block.x.dtype)
    return (each_column(block.x.grams, _tempered(block, open_pairs * heavy, tempering)),)


def decided_gram(block: Block, theta: Any, margin: Any) -> tuple[Any]:
    """Like `hessian` for one fit, but with weight 1 where the label beats a rival by `margin`, and 0 on the rest."""
    won = family(logits(block, theta)).won_pairs(block.y[:, None], margin)
    return (each_column(block.x.grams, won * counted(block)),)


def contests(block: Block, theta: Any, margin: Any) -> tuple[Any, Any]:
    """How many times a row's label beats a rival class by `margin`, and how many times it loses by that."""
    margins, counts = family(logits(block, theta)).margins(block.y[:, None]), counted(block)
    return ((margins > margin) * counts).sum((1, 2)), ((margins < -margin) * counts).sum((1, 2))


@cache
def plain(kernel: Kernel) -> Kernel:
    """The same sum with no offsets, and a weight of 1 on every row that counts."""
    return lambda block, *args: kernel(block._replace(weights=counted(block), offset=None), *args)


def counted(block: Block) -> Any:
    return (block.x.xp.ones_like(block.y[:1]) if block.weights is None else block.weights > 0).astype(block.x.dtype)
