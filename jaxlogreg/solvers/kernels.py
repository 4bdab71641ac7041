"""The sums over a block of rows that the solver asks for."""

from typing import Any

from ..rows.base import Block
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


def hessian_factors(block: Block, theta: Any) -> tuple[Any, Any]:
    """For the first fit: sums of p p' over rows, and the Gram matrix weighted by each row's total curvature."""
    rows = Multinomial(logits(block, theta[:1]))
    first = block if block.weights is None else block._replace(weights=block.weights[:1])
    p = rows.probabilities()
    return matmul(weighted(first, p)[0], p[0].T), block.x.grams(weighted(first, rows.variances()).sum(1))[0]


def gram(block: Block) -> tuple[Any]:
    """x' x over the rows that count, for each set of weights."""
    return (block.x.grams(counted(block)),)


def undecided_gram(block: Block, theta: Any, margin: Any, with_offset: Any) -> tuple[Any]:
    """Like `hessian`, but with weight 1 on what `theta` leaves undecided, and 0 on the rest."""
    rows = family(logits(block if block.offset is None else block._replace(offset=block.offset * with_offset), theta))
    open_pairs = rows.undecided(spread(block.y, len(theta)), margin) * spread(counted(block), len(theta))
    return (each_column(block.x.grams, open_pairs),)


def counted(block: Block) -> Any:
    return (block.x.xp.ones_like(block.y[:1]) if block.weights is None else block.weights > 0).astype(block.x.dtype)
