"""Frames with categories, beside glum."""

from functools import partial

import numpy as np
import pandas as pd

import jaxlogreg as jl

from . import peers, workloads
from .inference import against_tables, glum_errors, need
from .timing import Result, calling, race, seconds

FEW_LEVELS, MANY_LEVELS = (3, 5, 10, 20, 30, 50), (10, 30, 50, 100, 300, 1000)


def frame(levels: tuple[int, ...], rows: int = 1_000_000, numbers: int = 8) -> tuple[pd.DataFrame, np.ndarray]:
    """Standard normal numbers, and then categories whose levels are equally common."""
    rng = np.random.default_rng(0)
    x = pd.DataFrame({f"x{index}": rng.standard_normal(rows) for index in range(numbers)})
    logits = x.to_numpy() @ rng.standard_normal(numbers)
    for index, count in enumerate(levels):
        codes = rng.integers(0, count, rows)
        x[f"c{index}"] = pd.Categorical.from_codes(codes, [f"level {level}" for level in range(count)])
        logits += rng.standard_normal(count)[codes]
    return x, workloads.labels(logits[:, None], rng)


def ridge(levels, target, name) -> Result:
    need("glum")
    x, y = frame(levels)
    ours = calling("fit", x, y, 1.0)
    first, model = seconds(ours), ours()
    dummies = pd.get_dummies(x, sparse=True, dtype=float).astype(pd.SparseDtype(float, 0)).sparse.to_coo().tocsr()
    best = workloads.objective(dummies, y, model.coef, model.intercept, 1.0)

    def accurate(found) -> bool:
        return workloads.objective(dummies, y, found.coef_, found.intercept_, 1.0) <= best * (1 + 1e-8)

    return race(name, ours, peers.fastest({"glum": peers.glum(x, y)}, accurate), target, first, first_target=target)


def standard_errors(levels, target, name) -> Result:
    need("glum")
    x, y = frame(levels)

    def relative(errors) -> np.ndarray:
        """glum scales all its errors by one estimated factor, which is not quite 1."""
        return np.asarray(errors) / np.mean(errors)

    rivals = {"glum": lambda tol: relative(glum_errors(tol, x, y, drop_first=True))}
    return against_tables(name, lambda: relative(jl.fit(x, y).summary().table.std_error), rivals, target, target)


CASES = {
    "frame, 1M rows, 8 numbers, 6 categories of 3 to 50 levels, ridge": partial(ridge, FEW_LEVELS, 4),
    "frame, 1M rows, 6 categories of 3 to 50 levels, standard errors": partial(standard_errors, FEW_LEVELS, 3),
    "frame, 1M rows, 6 categories of 10 to 1,000 levels, ridge": partial(ridge, MANY_LEVELS, 3),
    "frame, 1M rows, 6 categories of 10 to 1,000 levels, standard errors": partial(standard_errors, MANY_LEVELS, 3),
}
