"""Ordinal fits with standard errors, beside R's ordinal::clm."""

from functools import partial

import numpy as np

from . import r
from .timing import ROUNDS, Result, best_seconds, calling, seconds

GRADIENT_TOLERANCES = (100, 10, 1, 0.1, 0.01)  # of clm, loosest first


def ratings(rows: int, columns: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Standard normal columns, logits of standard deviation 2, and classes that are equally common."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, columns))
    logits = x @ rng.standard_normal(columns)
    latent = 2 * logits / logits.std() + rng.logistic(size=rows)
    return x, np.searchsorted(np.quantile(latent, np.arange(1, classes) / classes), latent)


def against_clm(rows: int, columns: int, classes: int, link: str, target: float | None, name: str) -> Result:
    x, y = ratings(rows, columns, classes)
    ours = calling("fit", x, y, ordinal=True, link=link)
    first, log_likelihood = seconds(ours), ours().statistics.log_likelihood
    frame = {f"x{index}": column for index, column in enumerate(x.T)} | {"y": y}

    def clm(tolerance: float) -> float | None:
        """Its time, if it comes within 1e-8 of the optimum."""
        control = f'list(gradTol = {tolerance}, relTol = 1, convergence = "silent")'
        call = f'clm(y ~ ., data = d, link = "{link}", control = {control})'
        time, (found,) = r.timed(frame, "ordinal", "d$y <- ordered(d$y)", call, "fit$logLik")
        return time if abs(found / log_likelihood - 1) < 1e-8 else None

    tolerance, theirs = next((each, time) for each in GRADIENT_TOLERANCES if (time := clm(each)))
    own = best_seconds(ours)
    for _ in range(ROUNDS - 1):
        theirs, own = min(theirs, clm(tolerance)), min(own, best_seconds(ours))
    return Result(name, first, own, "ordinal::clm", theirs, target, first_target=target)


CASES = {
    "ordinal, 200k x 20, 5 classes": partial(against_clm, 200_000, 20, 5, "logit", 10),
    "ordinal, 30k x 100, 3 classes": partial(against_clm, 30_000, 100, 3, "logit", None),
    "ordinal, 20k x 20, 100 classes": partial(against_clm, 20_000, 20, 100, "logit", None),
    "ordinal probit, 200k x 20, 5 classes": partial(against_clm, 200_000, 20, 5, "probit", None),
}
