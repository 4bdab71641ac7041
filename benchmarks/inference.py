"""Fits with standard errors, Firth's correction, formulas, and what is asked after a fit, beside their peers."""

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


def fitted_pair(rows):
    """A frame, and our fit and statsmodels' of one formula to it."""
    import statsmodels.api as sm
    import statsmodels.formula.api as smf

    x, y = workloads.dense(rows, 6, "corr")
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(x, columns=list("abcdef")).assign(
        y=y.astype(int), g=pd.Categorical(rng.choice(list("pqrs"), rows)), t=rng.integers(0, 2, rows)
    )
    text = "y ~ a + b + c + d + e + f + g * t"
    return frame, jl.fit_formula(text, frame), smf.glm(text, frame, family=sm.families.Binomial()).fit(tol=1e-12)


def after_the_fit(name, rows, peer, ours, theirs) -> Result:
    """Each contender takes its fit and the frame, and returns figures that must agree."""
    need("statsmodels", peer)
    frame, model, fit = fitted_pair(rows)
    first = seconds(lambda: ours(model, frame))
    found, expected = (np.sort(np.ravel(each)) for each in (ours(model, frame), theirs(fit, frame)))
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-9)
    return race(name, lambda: ours(model, frame), {peer: lambda: theirs(fit, frame)}, 2, first)


def their_averages(function, **options):
    def errors(fit, frame):
        import marginaleffects

        return getattr(marginaleffects, function)(fit, **options)["std_error"].to_numpy()

    return errors


def their_diagnostics(fit, frame):
    return fit.get_influence(observed=False).cooks_distance[0]


def their_scores(fit, frame):
    from sklearn import metrics

    p = fit.predict(frame)
    return [each(frame.y, p) for each in (metrics.roc_auc_score, metrics.brier_score_loss, metrics.log_loss)]


def our_scores(model, frame):
    scores = model.evaluate(frame)
    return [scores.auc, scores.brier, scores.log_loss]


QUESTIONS = {
    "Wald test of a term": (
        "statsmodels",
        lambda model, frame: model.wald_test("g:t").statistic,
        lambda fit, frame: fit.wald_test("g[T.q]:t, g[T.r]:t, g[T.s]:t", scalar=True).statistic,
    ),
    "contrast in a subgroup": (
        "statsmodels",
        lambda model, frame: model.contrast("t", (0, 1), at={"g": "q"}).std_error,
        lambda fit, frame: fit.t_test("t + g[T.q]:t").summary_frame()["std err"],
    ),
    "margins of a category": (
        "marginaleffects",
        lambda model, frame: model.margins(frame, "g").std_error,
        their_averages("avg_predictions", variables={"g": list("pqrs")}, by="g"),
    ),
    "risk differences by group": (
        "marginaleffects",
        lambda model, frame: model.marginal_effects(frame, variables="t", by="g").std_error,
        their_averages("avg_comparisons", variables="t", by="g"),
    ),
    "six slopes": (
        "statsmodels",
        lambda model, frame: model.marginal_effects(frame, variables=list("abcdef")).std_error,
        lambda fit, frame: fit.get_margeff().margeff_se[np.isin(fit.params.index[1:], list("abcdef"))],
    ),
    "diagnostics": ("statsmodels", lambda model, frame: model.diagnostics(frame).cooks_distance, their_diagnostics),
    "AUC, Brier score and log-loss": ("sklearn", our_scores, their_scores),
}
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
    **{
        f"after the fit: {name}, {rows:,} rows": partial(after_the_fit, rows=rows, peer=peer, ours=ours, theirs=theirs)
        for place, (name, (peer, ours, theirs)) in enumerate(QUESTIONS.items())
        for rows in ((1000,) if place < 2 else (1000, 200_000))  # the first two read no rows
    },
}
