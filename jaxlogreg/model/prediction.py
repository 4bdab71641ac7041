"""Logits and probabilities for new rows, a cache-sized block at a time."""

from collections.abc import Callable

import numpy as np

from ..data.encoding import Encoding
from ..inference.fitted import Design
from ..rows.blocks import Work, is_categorical
from ..runtime.arithmetic import ceil_div
from ..runtime.arrays import Array, Matrix
from ..runtime.checks import is_sparse
from ..runtime.devices import DeviceChoice, accelerators, device_for
from ..runtime.load import Load
from ..runtime.threads import blas_threads, cores, in_parallel

BLOCK_VALUES = 2**18  # a block's logits are still in cache when they are turned into probabilities
FEWEST_BLOCK_ROWS = 64  # keeps a product with wide rows efficient
SPARSE_ROWS_FOR_A_THREAD = 10_000  # fewer are multiplied sooner than they are sliced out and handed over

Finish = Callable[[Array], Array]  # from logits (rows, logits) to a result for each row, on NumPy or JAX


def finished(encoding: Encoding, design: Design, theta: Array, finish: Finish, device: DeviceChoice) -> Array:
    """`predict_rows`, with an error that says why a logit is not finite."""
    result = predict_rows(design.matrix, theta, design.offset, finish, device)
    if result is None:
        encoding.check_finite(design.matrix, None if design.complete is None else np.flatnonzero(design.complete))
        raise ValueError("Values in x are so large that the logits overflow. Check their units.")
    return result


def predict_rows(x: Matrix, theta: Array, offset: Array | None, finish: Finish, device: DeviceChoice) -> Array | None:
    """`finish(logits)`, or None if some logit is not finite. `theta` is (logits, 1 + columns)."""
    rows, intercept, coef = x.shape[0], theta[:, 0], theta[:, 1:]
    if rows and (devices := accelerators(device_for(Load(rows, x.size, len(coef), passes=1), device, x), x)):
        from .device_prediction import predict_on_devices

        return predict_on_devices(x.tocsr() if is_categorical(x) else x, theta, offset, finish, devices)

    def block(part: slice) -> np.ndarray | None:
        rows_of_x = x if part == slice(None) else x[part]
        with np.errstate(all="ignore"):
            if is_categorical(rows_of_x):
                from ..rows.categorical_products import categorical_design

                z = categorical_design(rows_of_x, np.zeros(len(transposed))).times(theta).T
            else:
                z = rows_of_x @ transposed + intercept
            if offset is not None:
                z += offset[part]
            return finish(z) if np.isfinite(z.sum()) else None

    transposed = coef.T
    if is_sparse(x):
        shares = cores(most=ceil_div(rows, SPARSE_ROWS_FOR_A_THREAD))
        step = max(SPARSE_ROWS_FOR_A_THREAD, ceil_div(rows, shares))
    elif is_categorical(x):
        step = max(x.block_rows(Work(len(theta)), BLOCK_VALUES), FEWEST_BLOCK_ROWS)
    else:
        step = max(BLOCK_VALUES // (x.shape[1] + 1), FEWEST_BLOCK_ROWS)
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
