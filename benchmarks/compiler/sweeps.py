"""Each kernel of the exact fit, over each kind of block."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import jax
import numpy as np
from scipy import sparse

from jaxlogreg.likelihoods import likelihood_of, ordinal_likelihood
from jaxlogreg.likelihoods.ordinal import PARTS
from jaxlogreg.ordinal.rows import _on_parts
from jaxlogreg.rows.blocks import Kernel, StoredBlock, Work
from jaxlogreg.rows.categorical import Categorical, Category
from jaxlogreg.rows.orthogonal import _on_working_columns
from jaxlogreg.rows.placement import BY_LAST_AXIS, BY_ROW, rows_in_a_block
from jaxlogreg.rows.sharded import center_type, sum_shards
from jaxlogreg.rows.triplets import Triplets
from jaxlogreg.solvers import kernels

from . import h100
from .path import Path, Program

Shapes = Sequence[tuple[int, ...] | None]  # of a kernel's arguments


class Table(NamedTuple):
    rows: int
    columns: int  # of numbers
    classes: int = 2
    fits: int = 1
    cards: int = 1
    link: str = "logit"
    entries: int = 0  # in each row, if it is sparse
    levels: tuple[int, ...] = ()  # of each category

    @property
    def width(self) -> int:
        return self.columns + sum(self.levels)

    @property
    def bytes_on_a_card(self) -> float:
        row = 16 * self.entries or 4 * self.columns + len(self.levels)
        return self.rows * max(row, self.fits) / self.cards

    def stored(self, work: Work) -> tuple[StoredBlock, int]:
        """As `Placement` leaves it, and the rows in a block."""
        rows, cards = self.rows, self.cards

        def by_row(shape: tuple[int, ...], dtype: type) -> jax.ShapeDtypeStruct:
            return h100.array(shape, dtype, BY_ROW, cards)

        like = x = by_row((rows, self.columns), np.float32)
        if self.entries:
            like = sparse.eye_array(self.entries, self.columns, format="csr").sum(0)[None]
            like = sparse.csr_array(like)  # one row as full as ours
        elif self.levels:
            starts = np.cumsum([self.columns, *self.levels])
            categories = [Category(np.zeros(1, int), np.arange(*ends)) for ends in pairwise(starts)]
            like = Categorical.of(np.zeros((1, self.columns)), np.arange(self.columns), categories, self.width)
            x = replace(like, numbers=x, codes=tuple(by_row((rows,), codes.dtype) for codes in like.codes))
        block = rows_in_a_block(like, work, rows // cards, "gpu", h100.CAPACITY)
        if self.entries:
            shape = (rows // block, block * self.entries)
            x = Triplets(by_row(shape, float), by_row(shape, np.int32), by_row(shape, np.int32))
        y = h100.array((1, rows), bool if self.classes == 2 else np.int16, BY_LAST_AXIS, cards)
        weights = h100.array((self.fits, rows), np.uint8, BY_LAST_AXIS, cards) if self.fits > 1 else None
        return StoredBlock(x, y, weights), block


def sweep(
    name: str,
    table: Table,
    kernel: Kernel,
    most_passes: float = math.inf,
    *,
    grams: int = 0,
    dtype: type = np.float64,
    shapes: Shapes = (),
    new_columns: int = 0,
    is_quick: bool = False,
) -> Path:
    """`shapes` are those of the kernel's arguments after theta."""
    likelihood = likelihood_of(table.classes, table.link)
    if kernel not in (kernels.gram, kernels.squares, kernels.squared_norms):
        kernel, shapes = kernels.bound(kernel, likelihood), [(table.fits, likelihood.logits, table.width + 1), *shapes]
    if new_columns:
        kernel, shapes = _on_working_columns(kernel), [(new_columns, table.width + 1)] * 2 + list(shapes)
    path = _path(name, table, kernel, shapes, Work(table.fits * likelihood.logits, grams, dtype))
    return path._replace(most_passes=most_passes, is_quick=is_quick)


def ordinal_sweep(name: str, table: Table, kernel: Kernel, grams: int = 0) -> Path:
    likelihood = ordinal_likelihood([1.0] * table.classes, table.link)
    kernel = _on_parts(kernels.bound(kernel, likelihood), likelihood.cuts, 1 + table.width)
    shapes = [None, (1, 1, 1 + table.width + likelihood.gaps)]
    return _path(name, table, kernel, shapes, Work(PARTS, grams))


def _path(name: str, table: Table, kernel: Kernel, shapes: Shapes, work: Work) -> Path:
    def lower() -> list[Program]:
        (stored, block), dtype = table.stored(work), np.dtype(work.dtype)
        center = h100.array((table.width,), center_type(np.dtype(np.float32), dtype), cards=table.cards)
        args = tuple(None if shape is None else h100.array(shape, cards=table.cards) for shape in shapes)
        return [
            Program(sum_shards.lower(stored, table.rows, center, args, kernel, h100.mesh(table.cards), block, dtype))
        ]

    return Path(name, lower, table.bytes_on_a_card)


TALL, CLASSES = Table(20_000_000, 128), Table(1_000_000, 1024, classes=1000)
SPARSE, CATEGORIES = Table(2**24, 1_000_000, entries=32), Table(20_000_000, 8, levels=(3, 5, 12, 50, 200))
DRAWS = Table(10_000, 30, fits=10_000)
GRADIENT, NEWTON = kernels.loss_and_gradient, kernels.loss_gradient_and_hessian
SQUARE = (129, 129)

SWEEPS = [
    sweep("Tall: gradient, float32", TALL, GRADIENT, 2.2, dtype=np.float32, is_quick=True),
    sweep("Tall: gradient, float64", TALL, GRADIENT, 2.2, is_quick=True),
    sweep("Tall: gradient and Hessian, float64", TALL, NEWTON, 7.7, grams=1, is_quick=True),
    sweep("Tall: Hessian, float64", TALL, kernels.hessian, 6.6, grams=1),
    sweep("Tall: Hessian, float32", TALL, kernels.hessian, 4.4, grams=1, dtype=np.float32),
    sweep("Tall: loss", TALL, kernels.loss, 1.2),
    sweep("Tall: probit gradient", TALL._replace(link="probit"), GRADIENT, 2.3),
    sweep(
        "Tall: cloglog gradient and information",
        TALL._replace(link="cloglog"),
        kernels.loss_gradient_and_information,
        grams=1,
    ),
    sweep("Tall: information", TALL, kernels.information, grams=1),
    sweep("Tall: Hessian's diagonal", TALL, kernels.hessian_edges),
    sweep("Tall: 16 products with the Gram matrix", TALL, kernels.gram_products, shapes=[(16, 129)]),
    sweep("Tall: Gram matrix", TALL, kernels.gram, grams=1, shapes=[None]),
    sweep("Tall: Gram matrix, outliers tempered", TALL, kernels.gram, grams=1, shapes=[SQUARE]),
    sweep("Tall: squares", TALL, kernels.squares),
    sweep("Tall: norms of 4 combinations", TALL, kernels.squared_norms, shapes=[(4, 129), None]),
    sweep("Tall: undecided rows", TALL, kernels.undecided_gram, grams=1, shapes=[(), (1,), None]),
    sweep("Tall: decided rows", TALL, kernels.decided_gram, grams=1, shapes=[()]),
    sweep("Tall: contests", TALL, kernels.contests, shapes=[()]),
    sweep("Tall: gradient, 2 columns made orthogonal", TALL, GRADIENT, new_columns=2),
    sweep(
        "Tall, four cards: gradient, float32", TALL._replace(cards=4), GRADIENT, 2.2, dtype=np.float32, is_quick=True
    ),
    sweep("Tall, four cards: gradient and Hessian", TALL._replace(cards=4), NEWTON, grams=1),
    sweep("Tall, 5 classes: gradient, float32", TALL._replace(classes=5), GRADIENT, dtype=np.float32),
    sweep("Tall, 5 classes: Hessian", TALL._replace(classes=5), kernels.hessian, grams=10),
    ordinal_sweep("Tall, 5 ordered classes: gradient", TALL._replace(classes=5), GRADIENT),
    ordinal_sweep("Tall, 5 ordered classes: gradient and Hessian", TALL._replace(classes=5), NEWTON, grams=1),
    sweep("1,000 classes: gradient, float32", CLASSES, GRADIENT, 8, dtype=np.float32, is_quick=True),
    sweep("1,000 classes: Hessian's factors", CLASSES, kernels.hessian_factors, grams=1, dtype=np.float32),
    sweep("Sparse: gradient", SPARSE, GRADIENT, 2.5, is_quick=True),
    sweep("Sparse: Hessian's diagonal", SPARSE, kernels.hessian_edges),
    sweep("Categories: gradient", CATEGORIES, GRADIENT, 5.5),
    sweep("Categories: gradient and Hessian", CATEGORIES, NEWTON, 25, grams=1, is_quick=True),
    sweep("Bootstrap: gradients", DRAWS, GRADIENT),
    sweep("Bootstrap: Hessians", DRAWS, kernels.hessian, grams=DRAWS.fits, is_quick=True),
]
