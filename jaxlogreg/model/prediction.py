"""Logits and probabilities for new rows, a cache-sized block at a time."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..runtime.checks import is_sparse
from ..runtime.devices import accelerators, is_jax_array
from ..runtime.settings import jax_settings
from ..runtime.threads import blas_threads, cores, in_parallel

BLOCK_VALUES = 2**18
SPARSE_ROWS_FOR_A_THREAD = 10_000  # fewer are multiplied sooner than they are sliced out and handed over
DEVICE_BLOCK_VALUES = 2**27

Finish = Callable[[Any], Any]  # from logits (rows, 1 or classes) to a result for each row, in NumPy or JAX


def both_logits(z: Any) -> Any:
    return z.__array_namespace__().concatenate([0 * z, z], axis=1) if z.shape[1] == 1 else z


def probabilities(z: Any) -> Any:
    xp = z.__array_namespace__()
    if z.shape[1] == 1:
        odds = xp.exp(xp.minimum(z[:, 0], 700))
        against = 1 / (1 + odds)
        return xp.stack([against, xp.minimum(odds * against, 1)], axis=1)
    odds = xp.exp(z - z.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)


def log_probabilities(z: Any) -> Any:
    xp, z = z.__array_namespace__(), both_logits(z)
    z = z - z.max(1, keepdims=True)
    return z - xp.log(xp.exp(z).sum(1, keepdims=True))


def best_class(z: Any) -> Any:
    return (z[:, 0] > 0).astype(np.intp) if z.shape[1] == 1 else z.argmax(1)


def unchanged(z: Any) -> Any:
    return z


def predict_rows(
    x: Any, coef: np.ndarray, intercept: Any, offset: Any, finish: Finish, device: Any
) -> np.ndarray | None:
    """`finish(logits)`, or None if some logit is not finite. `coef` is (1 or classes, columns)."""
    rows = x.shape[0]
    # Sending rows to a GPU takes longer than multiplying them once here, unless there are many classes.
    devices = (
        accelerators(device, x, x.size * (len(coef) // 100))
        if device is not None or is_jax_array(x) or len(coef) >= 100
        else []
    )
    if devices and rows:
        return _on_device(x, coef, intercept, offset, finish, devices[0])

    def block(part: slice) -> np.ndarray | None:
        rows_of_x = x if part == slice(None) else x[part]
        with np.errstate(all="ignore"):
            z = rows_of_x @ transposed + intercept
            if offset is not None:
                z += offset[part]
            return finish(z) if np.isfinite(z.sum()) else None

    transposed = coef.T
    if is_sparse(x):
        shares = cores(most=math.ceil(rows / SPARSE_ROWS_FOR_A_THREAD))
        step = max(SPARSE_ROWS_FOR_A_THREAD, math.ceil(rows / shares))
    else:
        step = max(BLOCK_VALUES // (x.shape[1] + 1), 64)
    if rows <= step:
        return block(slice(None))
    first = block(slice(0, 1))
    if first is None:
        return None
    result = np.empty((rows, *first.shape[1:]), first.dtype)

    def fill(starts: range) -> bool:
        for start in starts:
            values = block(slice(start, start + step))
            if values is None:
                return False
            result[start : start + step] = values
        return True

    starts = range(0, rows, step)
    threads = cores(most=len(starts))
    with blas_threads.one():
        finite = list(in_parallel(fill, [starts[thread::threads] for thread in range(threads)]))
    return result if all(finite) else None


def _on_device(x: Any, coef: np.ndarray, intercept: Any, offset: Any, finish: Finish, device: Any) -> np.ndarray | None:
    import jax

    from ..rows.sharded import TripletMatrix, Triplets
    from ..runtime.products import matmul

    step = max(1, DEVICE_BLOCK_VALUES // (len(coef) + x.size // x.shape[0] * (len(coef) if is_sparse(x) else 1)))
    results = []
    with jax_settings():
        for start in range(0, x.shape[0], step):
            part = x[start : start + step]
            if is_sparse(x):
                entries = part.tocoo()
                triplets, weights = jax.device_put((Triplets(entries.data, entries.row, entries.col), coef), device)
                z = TripletMatrix(triplets, part.shape, float).times(weights).T
            else:
                z = matmul(jax.device_put(part, device).astype(float), coef.T)  # type: ignore[arg-type]
            z = z + intercept + (0 if offset is None else offset[start : start + step])
            if not jax.numpy.isfinite(z).all():
                return None
            results.append(np.asarray(finish(z)))
    return np.concatenate(results)
