"""Fits with standard errors, Firth's correction, and formulas, beside their peers."""

from functools import partial

import numpy as np
import pandas as pd

import jaxlogreg as jl

from . import peers, workloads
from .timing import Result, Unavailable, calling, race, seconds


def need(*modules: str) -> None:
    if not all(map(peers.installed, modules)):
        raise Unavailable(f"needs {', '.join(modules)}")


def against_tables(name, ours, rivals: dict[str, peers.Peer], target=None, first_target=None) -> Result:
    """Each contender returns its standard errors, which show whether it reached the optimum."""
    first, errors = seconds(ours), np.sort(ours())
    fastest = peers.fastest(rivals, lambda found: np.allclose(np.sort(found), errors, 1e-3, 0))
    return race(name, ours, fastest, target, first, first_target=first_target)


def glum_errors(tol, *data, **options):
    from glum import GeneralizedLinearRegressor

    model = GeneralizedLinearRegressor(family="binomial", alpha=0, gradient_tol=tol, robust=False, **options)
    return np.sqrt(model.fit(*data, store_covariance_matrix=True).covariance_matrix_.diagonal())


def standard_errors(name) -> Result:
    need("glum", "statsmodels")
    x, y = workloads.dense(200_000, 50, "raw")
    rivals = {
        "glum": lambda tol: glum_errors(tol, x, y),
        "statsmodels": statsmodels_errors(x, y),
    }
    return against_tables(name, lambda: np.sqrt(jl.fit(x, y).covariance.diagonal()), rivals, 3)


def statsmodels_errors(x, y) -> peers.Peer:
    import statsmodels.api as sm

    return lambda tol: sm.Logit(y, sm.add_constant(x)).fit(disp=0, tol=tol).bse


def rustystats_errors(x, y) -> peers.Peer:
    import polars as pl
    import rustystats

    frame = pl.DataFrame({f"x{index}": column for index, column in enumerate(x.T)} | {"y": y.astype(float)})
    terms = {name: {"type": "linear"} for name in frame.columns[:-1]}
    return lambda tol: rustystats.glm_dict("y", terms, frame, family="binomial").fit(tol=tol).bse()


def small_table(name, rows, columns, peer, target) -> Result:
    need(peer)
    x, y = workloads.dense(rows, columns, "corr")
    theirs = {"statsmodels": statsmodels_errors, "rustystats": rustystats_errors}[peer](x, y)
    return against_tables(name, lambda: np.sqrt(jl.fit(x, y).covariance.diagonal()), {peer: theirs}, target)


def formula(name) -> Result:
    need("glum", "statsmodels")
    import statsmodels.formula.api as smf

    x, y = workloads.dense(1_000_000, 6, "raw")
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(x, columns=list("abcdef")).assign(
        y=y, g=rng.choice(list("pqrstuvw"), len(y)), k=rng.integers(0, 12, len(y))
    )
    text = "y ~ a + b + c + d + e + f + g + C(k) + a:b"
    rivals = {
        "glum": lambda tol: glum_errors(tol, frame, formula=text, drop_first=True),
        "statsmodels": lambda tol: smf.logit(text, frame).fit(disp=0, tol=tol).bse,
    }
    return against_tables(name, lambda: jl.fit_formula(text, frame).summary().table.std_error, rivals)


def firth(name) -> Result:
    need("firthmodels")
    from firthmodels import FirthLogisticRegression

    x, y = workloads.dense(20_000, 20, "corr")
    ours = calling("fit", x, y, firth=True, intervals="profile")
    first, ends = seconds(ours), ours().statistics.intervals[0]

    def theirs(tol):
        return FirthLogisticRegression().fit(x, y).lrt().conf_int(method="pl", tol=tol)

    rivals = peers.fastest(
        {"firthmodels": theirs}, lambda found: np.allclose(np.roll(found, 1, axis=0), ends, 1e-4, 1e-5)
    )
    backend = "its Numba back end" if peers.installed("numba") else "its NumPy back end"
    return race(name, ours, rivals, 2, first, f"with p-values; {backend}")


SMALL = [
    (100, 4, "statsmodels", 2),
    (1000, 10, "statsmodels", 2),
    (1000, 10, "rustystats", 1.2),
    (5000, 20, "rustystats", 1.2),
]
CASES = {
    **{
        f"fit with standard errors, {rows:,} x {columns}, against {peer}": partial(
            small_table, rows=rows, columns=columns, peer=peer, target=target
        )
        for rows, columns, peer, target in SMALL
    },
    "fit with standard errors, 200k x 50 raw": standard_errors,
    "formula with standard errors, 1M rows, 26 terms": formula,
    "Firth with profile intervals, 20k x 20": firth,
}
