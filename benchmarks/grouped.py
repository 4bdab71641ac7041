"""Conditional, absorbed and random-intercept fits with standard errors, beside their peers in Python and R."""

import contextlib
import io
from collections.abc import Callable
from functools import partial

import numpy as np

from . import peers, r
from .inference import need
from .timing import ROUNDS, Result, best_seconds, calling, race, seconds

COLUMNS = 10
TERMS = " + ".join(f"x{index}" for index in range(COLUMNS))
TOLERANCES = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-8)


def logits(rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Standard normal columns, and logits of standard deviation 1."""
    x, coef = rng.standard_normal((rows, COLUMNS)), rng.standard_normal(COLUMNS)
    return x, x @ coef / np.linalg.norm(coef)


def with_effects(rows: int, levels: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """Each factor's levels are equally common. The first's effects have standard deviation 1, the second's 0.5."""
    rng = np.random.default_rng(0)
    x, z = logits(rows, rng)
    groups = [rng.integers(0, count, rows) for count in levels]
    z += sum(rng.standard_normal(count)[codes] / (1 + at) for at, (count, codes) in enumerate(zip(levels, groups)))
    return x, (z + rng.logistic(size=rows) > 0).astype(int), groups


def is_near(found: float, best: float) -> bool:
    return abs(found / best - 1) < 1e-8


def against_r(name: str, ours: Callable, peer: str, theirs: Callable[[float], tuple], target: float | None) -> Result:
    """`theirs` gives its time and log-likelihood at a tolerance."""
    first, best = seconds(ours), ours().statistics.log_likelihood
    tolerance, time = next((each, run[0]) for each in TOLERANCES if is_near((run := theirs(each))[1][0], best))
    own = best_seconds(ours)
    for _ in range(ROUNDS - 1):
        time, own = min(time, theirs(tolerance)[0]), min(own, best_seconds(ours))
    return Result(name, first, own, peer, time, target)


def columns_of(x: np.ndarray, y: np.ndarray, groups: list[np.ndarray]) -> dict[str, np.ndarray]:
    named = {f"g{index}": codes for index, codes in enumerate(groups)}
    return {f"x{index}": column for index, column in enumerate(x.T)} | named | {"y": y}


def choices(sets: int, size: int, target: float | None, name: str) -> Result:
    need("xlogit")
    from xlogit import MultinomialLogit

    rng = np.random.default_rng(0)
    x, z = logits(sets * size, rng)
    utilities = (z + rng.gumbel(size=len(z))).reshape(sets, size)
    y, (strata, options) = (utilities == utilities.max(1, keepdims=True)).ravel(), np.divmod(np.arange(len(z)), size)
    ours = calling("fit", x, y, conditional=strata)
    first, best = seconds(ours), ours().statistics.log_likelihood

    def xlogit(tolerance: float) -> MultinomialLogit:
        model = MultinomialLogit()
        model.fit(x, y, TERMS.split(" + "), options, strata, tol_opts={"ftol": tolerance}, verbose=0)
        return model

    fastest = peers.fastest({"xlogit": xlogit}, lambda found: is_near(found.loglikelihood, best))
    return race(name, ours, fastest, target, first)


def several_events(rows: int, size: int, target: float | None, name: str) -> Result:
    x, y, _ = with_effects(rows, (1,))
    strata = np.arange(rows) // size

    def clogit(tolerance: float) -> tuple:
        call = f"clogit(y ~ {TERMS} + strata(g0), d, control = coxph.control({tolerance}))"
        return r.timed(columns_of(x, y, [strata]), "survival", "", call, "fit$loglik[2]")

    return against_r(name, calling("fit", x, y, conditional=strata), "survival::clogit", clogit, target)


def absorbed(rows: int, levels: tuple[int, ...], target: float | None, name: str) -> Result:
    x, y, groups = with_effects(rows, levels)
    factors = " + ".join(f"g{index}" for index in range(len(groups)))

    def feglm(tolerance: float) -> tuple:
        call = f'feglm(y ~ {TERMS} | {factors}, d, "logit", glm.tol = {tolerance}, notes = FALSE)'
        return r.timed(columns_of(x, y, groups), "fixest", "setFixest_nthreads(0)", call, "logLik(fit)")

    return against_r(name, calling("fit", x, y, absorb=groups), "fixest", feglm, target)


def random(rows: int, levels: tuple[int, ...], errors: bool, target: float | None, name: str) -> Result:
    """gpboost runs with its defaults, under which it approximates crossed factors' determinant by simulation."""
    need("gpboost")
    import gpboost

    x, y, groups = with_effects(rows, levels)

    def theirs() -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            model = gpboost.GPModel(group_data=np.column_stack(groups), likelihood="bernoulli_logit")
            model.fit(y=y, X=np.column_stack([np.ones(rows), x]))
            model.get_coef(std_err=errors)

    ours = calling("fit", x, y, random=groups, quadrature=1, cov="model" if errors else None)
    return race(name, ours, {"gpboost": theirs}, target)


CASES = {
    "conditional, 100k choices among 5": partial(choices, 100_000, 5, 4),
    "conditional, 5,000 choices among 40": partial(choices, 5_000, 40, None),
    "conditional, 20k groups of 10 with several events": partial(several_events, 200_000, 10, 3),
    "conditional, 200 groups of 100 with several events": partial(several_events, 20_000, 100, None),
    "absorbed, 1M x 10, 50k and 1,000 levels": partial(absorbed, 1_000_000, (50_000, 1_000), 2),
    "absorbed, 300k x 10, 40k levels": partial(absorbed, 300_000, (40_000,), None),
    "random intercept, 100k x 10, 5,000 groups, Laplace": partial(random, 100_000, (5_000,), True, 2),
    "random intercept, the same with no standard errors": partial(random, 100_000, (5_000,), False, 2),
    "random intercepts, 100k x 10, 5,000 crossed with 200 groups": partial(random, 100_000, (5_000, 200), True, 4),
}
