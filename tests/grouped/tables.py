"""Seeded tables of rows in groups, and a way to minimise a loss that shares nothing with the package."""

import jax
import numpy as np
import pandas as pd
from scipy import optimize
from statsmodels.tools.numdiff import approx_fprime, approx_hess3


def panel(seed, groups=25, sizes=(2, 7), sd=1.0, others=5):
    """Shuffled rows. `g` is the grouping, `t` is crossed with it, and `a` depends on the group's own effect."""
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(groups), rng.integers(*sizes, groups))
    t, effects = rng.integers(0, others, len(g)), sd * rng.normal(size=groups)
    frame = pd.DataFrame({"a": rng.normal(size=len(g)) + 0.3 * effects[g], "b": rng.random(len(g)), "g": g, "t": t})
    logits = 0.8 * frame.a - frame.b + 0.5 + effects[g] + 0.8 * sd * rng.normal(size=others)[t]
    frame["y"] = (logits + rng.logistic(size=len(g)) > 0).astype(int)
    return frame.sample(frac=1, random_state=seed).reset_index(drop=True)


def steep_panel(seed, groups=25, size=6, only_events=True):
    """`a` has a steep slope and heavy tails, so some groups have only rows that look certain."""
    rng, rows = np.random.default_rng(seed), groups * size
    frame = pd.DataFrame({"g": np.repeat(np.arange(groups), size), "t": rng.integers(0, 8, rows)})
    frame["a"] = rng.standard_t(2, rows)
    frame["y"] = (3 * frame.a + rng.logistic(size=rows) > 0).astype(int)
    frame["rare"] = 1.0 * ((rng.random(rows) < 0.06) & ((frame.y == 1) | (not only_events)))
    return frame


def with_both_outcomes(frame, factors):
    while True:
        shares = [frame.groupby(name).y.transform("mean") for name in factors]
        keep = np.all([(each > 0) & (each < 1) for each in shares], axis=0)
        if keep.all():
            return frame
        frame = frame[keep]


def minimum(loss, start):
    """Its place, value and standard errors, by autodiff."""
    with jax.enable_x64():
        value, gradient, hessian = (jax.jit(each) for each in (loss, jax.grad(loss), jax.hessian(loss)))
        theta = optimize.minimize(value, start, jac=gradient, hess=hessian, method="trust-exact").x
        for _ in range(2):
            theta = theta - np.linalg.solve(hessian(theta), gradient(theta))
        return theta, float(value(theta)), np.sqrt(np.linalg.inv(hessian(theta)).diagonal())


def minimum_by_differences(loss, start):
    """The same for a loss on NumPy."""
    theta = optimize.minimize(loss, start, jac="3-point").x
    hessian = approx_hess3(theta, loss, 3e-4)
    theta = theta - np.linalg.solve(hessian, approx_fprime(theta, loss, 1e-5, centered=True))
    return theta, loss(theta), np.sqrt(np.linalg.inv(hessian).diagonal())
