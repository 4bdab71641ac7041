"""The rest of a fit's work on a device, and prediction."""

import math
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding

from jaxlogreg.data import device_labels
from jaxlogreg.fitting.draws import pick_counts
from jaxlogreg.likelihoods import likelihood_of
from jaxlogreg.model.device_prediction import block_logits
from jaxlogreg.rows.blocks import rows_of
from jaxlogreg.rows.placement import BY_ROW
from jaxlogreg.rows.triplets import Triplets
from jaxlogreg.runtime import uploads
from jaxlogreg.solvers import curvature, factoring, quasi_newton
from jaxlogreg.solvers.directions import gap_from_rounding
from jaxlogreg.solvers.resident import with_ridge

from . import h100
from .path import Path, Program

Shapes = Callable[[], tuple[object, ...]]  # made late, since the first starts the compiler


def program(name: str, function: Callable[..., object], arguments: Shapes, data_bytes: float, **limits: float) -> Path:
    return Path(name, lambda: [Program(jax.jit(function).lower(*arguments()))], data_bytes, **limits)


def of_floats(name: str, function: Callable[..., object], *shapes: tuple[int, ...], **limits: float) -> Path:
    return program(name, function, lambda: tuple(map(h100.array, shapes)), 8 * max(map(math.prod, shapes)), **limits)


def predict(classes: int, rows: int) -> Callable[..., object]:
    return lambda x, first, theta: likelihood_of(classes).probabilities(block_logits(x, first, theta, None, rows)[0])


def dense_rows(rows: int, columns: int, logits: int) -> Shapes:
    return lambda: (h100.array((rows, columns), np.float32), h100.array((), int), h100.array((logits, columns + 1)))


def sparse_rows() -> tuple[object, ...]:
    indices = h100.array((2**25,), np.int32)
    return Triplets(h100.array((2**25,)), indices, indices), 0, h100.array((1, 1_000_001))


def labels() -> tuple[object, ...]:
    return (h100.array((TALL,), np.int32, BY_ROW),)


def pad_weights(weights: jax.Array) -> jax.Array:
    return uploads.shared_out(weights, ((0, 0), (0, 240)), NamedSharding(h100.mesh(1), jax.P(None, "rows")))


def build_kronecker(products: jax.Array, gram: jax.Array, ridge: jax.Array, strength: jax.Array) -> object:
    values, *rest = curvature.class_spectrum(products, gram)
    scaled, scale = factoring.unit_diagonal(gram)
    factor, _ = factoring.factor_with_diagonal(scaled, 1.0)
    return rest, curvature.joint_spectrum(factor, scale, ridge, strength, values, jnp.arange(len(gram)), len(gram))


def invert(hessians: jax.Array, ridge: jax.Array) -> object:
    scaled, scale = factoring.unit_diagonal(curvature.penalised(hessians, ridge, None, True, len(hessians), 0), 0.0)
    factor, exists = factoring.factor_with_diagonal(scaled, 1.0)
    return jnp.linalg.inv(factor), scale, exists


TALL, CLASSES, COLUMNS, DRAWS = 20_000_000, 1000, 1025, 10_000
VECTOR, PER_FIT, HESSIANS = (1, CLASSES * COLUMNS), (1, 1), (DRAWS, 31, 31)

BESIDE_SWEEPS = [
    program("Labels: 20M, of two classes", device_labels.survey, labels, 4 * TALL, is_quick=True),
    program("Labels: 20M, numbering more classes", device_labels.numbered, labels, 4 * TALL),
    program(
        "Tall, four cards: a sample of 32,000 rows",
        rows_of,
        lambda: (h100.array((TALL, 128), np.float32, BY_ROW, 4), h100.array((32_000,), int, cards=4)),
        TALL * 128,
        most_passes=0.1,
    ),
    Path(
        "Tall: placing one piece of a host array",
        lambda: [
            Program(uploads.write_piece.lower(*(h100.array((rows, 128), np.float32) for rows in (TALL, 2**15)), 0, 0))
        ],
        2**24,
        most_passes=2.1,
    ),
    of_floats("1,000 classes: adding the ridge", with_ridge, VECTOR, (1,), VECTOR, VECTOR),
    of_floats(
        "1,000 classes: building the preconditioner", build_kronecker, (CLASSES,) * 2, (COLUMNS,) * 2, (COLUMNS,), (1,)
    ),
    of_floats(
        "1,000 classes: applying the preconditioner",
        partial(curvature.rotated_solve, likelihood=likelihood_of(CLASSES)),
        *[VECTOR, (CLASSES,) * 2, (COLUMNS,) * 2, (1, CLASSES, COLUMNS), (1, 1, COLUMNS)],
        is_quick=True,
    ),
    of_floats("1,000 classes: one pair of L-BFGS, first loop", quasi_newton.take_out, VECTOR, VECTOR, VECTOR, PER_FIT),
    of_floats("1,000 classes: the same, second loop", quasi_newton.put_back, VECTOR, PER_FIT, VECTOR, VECTOR, PER_FIT),
    of_floats("1,000 classes: the duality gap", gap_from_rounding, *[VECTOR] * 4),
    program(
        "Bootstrap: draws",
        partial(pick_counts, units=10_000),
        lambda: (h100.array((DRAWS,), np.uint64),),
        DRAWS * 10_000,
        is_quick=True,
    ),
    program(
        "Bootstrap: padding the draws", pad_weights, lambda: (h100.array((DRAWS, 10_000), np.uint8),), DRAWS * 10_000
    ),
    of_floats("Bootstrap: factoring and inverting", invert, HESSIANS, (1, 31), is_quick=True),
    of_floats("Bootstrap: solving", factoring.through_halves, (DRAWS, 31), HESSIANS, (DRAWS, 31)),
    program(
        "Prediction: 1M of 20M x 128",
        predict(2, 2**20),
        dense_rows(TALL, 128, 1),
        2**29,
        most_passes=1.3,
        is_quick=True,
    ),
    program(
        "Prediction: 65,536 x 1024, 1,000 classes", predict(CLASSES, 2**16), dense_rows(2**20, 1024, CLASSES), 2**28
    ),
    program("Prediction: 1M sparse rows", predict(2, 2**20), sparse_rows, 2**29),
]
