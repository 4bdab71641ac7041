"""The bootstrap, cross-validation, the lasso path and single L1 fits, beside their peers."""

from functools import partial

import numpy as np

import jaxlogreg as jl

from . import fitting, peers, workloads
from .inference import need
from .timing import Result, Unavailable, calling, race, seconds

ADELIE_TOLERANCES = peers.TOLERANCES[2:]  # looser ones miss the mark by far
LIBLINEAR_TOLERANCES = [1e-4, 1e-5]  # 1e-3 misses it fifteenfold


def bootstrap(name) -> Result:
    x, y = workloads.dense(2000, 15, "corr")
    ours = calling("bootstrap", x, y, 1000, alpha=1.0)
    first = seconds(ours)
    for _ in range(10):  # by then compiling is repaid
        ours()

    def loop(solver, tol):
        rng = np.random.default_rng(0)
        draws = (rng.integers(len(y), size=len(y)) for _ in range(1000))
        return [(rows, peers.sklearn(x[rows], y[rows], solver)(tol)) for rows in draws]

    def accurate(fits) -> bool:
        def excess(rows, theirs):
            best, value = jl.fit(x[rows], y[rows], 1.0), partial(workloads.objective, x[rows], y[rows], alpha=1)
            return value(theirs.coef_, theirs.intercept_) / value(best.coef, best.intercept) - 1

        return max(excess(*each) for each in fits[:30]) < 1e-8

    rivals = {f"a loop of scikit-learn {solver}": partial(loop, solver) for solver in ("newton-cholesky", "lbfgs")}
    return race(name, ours, peers.fastest(rivals, accurate), 20, first, "warm after ten calls")


def cross_validation(name) -> Result:
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.model_selection import StratifiedKFold

    x, y = workloads.dense(100_000, 100, "corr")
    options = {"scoring": "neg_log_loss", "l1_ratios": (0,), "use_legacy_attributes": False, "max_iter": 1000}
    ours = partial(jl.LogisticRegressionCV(**options).fit, x, y)
    first, best = seconds(ours), ours()
    rows = next(StratifiedKFold(5).split(x, y))[0]

    def values(model) -> np.ndarray:
        path = model.coefs_paths_[0].reshape(10, -1)
        return np.array(
            [workloads.objective(x[rows], y[rows], each[:-1], each[-1], a) for each, a in zip(path, best.alphas_)]
        )

    def theirs(solver, tol):
        return LogisticRegressionCV(solver=solver, tol=tol, **options).fit(x, y)

    rivals = {f"LogisticRegressionCV {solver}": partial(theirs, solver) for solver in ("newton-cholesky", "lbfgs")}
    return race(
        name, ours, peers.fastest(rivals, lambda model: (values(model) / values(best)).max() < 1 + 1e-8), 6, first
    )


def lasso_path(name, shape) -> Result:
    need("adelie")
    import adelie

    x, y = workloads.dense(*shape)
    ours = calling("fit_path", x, y, 50, min_ratio=0.01)
    first, path = seconds(ours), ours()

    def values(coef, intercept) -> np.ndarray:
        return np.array([workloads.objective(x, y, *each, 1) for each in zip(coef, intercept, path.alphas)])

    def theirs(threads, tol):
        options = {"early_exit": False, "progress_bar": False, "n_threads": threads, "tol": tol, "irls_tol": tol}
        return adelie.grpnet(
            np.asfortranarray(x), adelie.glm.binomial(y * 1.0), lmda_path=path.alphas / len(y), **options
        )

    def accurate(state) -> bool:
        excess = values(state.betas.toarray(), state.intercepts) / values(path.coef, path.intercept) - 1
        assert excess.min() > -1e-6, "adelie found a lower objective"
        return excess.max() < 1e-6

    rivals = {"adelie": partial(theirs, 1), "adelie n_threads=2": partial(theirs, 2)}
    return race(name, ours, peers.fastest(rivals, accurate, ADELIE_TOLERANCES), 1.5, first)


def unscaled_lasso(name) -> Result:
    x, y = workloads.counts(200, 690)
    ours, standardised = (calling("fit", each, y, 1.0, 1.0) for each in (x, (x - x.mean(0)) / x.std(0)))
    first, model = seconds(ours), ours()
    assert model.converged
    note = f"{model.statistics.sweeps} sweeps"
    return race(name, ours, {"ourselves, standardised": standardised}, 0.33, first, note)


def sparse_lasso(name) -> Result:
    """liblinear takes seconds here and has one thread, so it gets one setting and a short search."""
    x, y = workloads.text(200_000, 50_000)
    ours, theirs = calling("fit", x, y, 1.0, 1.0), peers.sklearn(x, y, "liblinear", l1_ratio=1.0)
    first, model = seconds(ours), ours()
    value = partial(workloads.objective, x, y, alpha=1.0, l1_ratio=1.0)
    for tolerance in LIBLINEAR_TOLERANCES:
        fitted = theirs(tolerance)
        excess = value(fitted.coef_, fitted.intercept_) / value(model.coef, model.intercept) - 1
        assert excess > -1e-6, "liblinear found a lower objective"
        if excess < 1e-6:
            rivals = {"liblinear": partial(theirs, tolerance)}
            return race(name, ours, rivals, first=first, note=f"{model.statistics.sweeps} sweeps")
    raise Unavailable("liblinear misses the mark")


lasso = partial(fitting.fit, l1_ratio=1.0, solvers="liblinear newton-cd")
CASES = {
    "1,000 bootstrap fits, 2,000 x 15": bootstrap,
    "L2 cross-validation, 5 folds x 10 alphas, 100k x 100 corr": cross_validation,
    "lasso path, 50 alphas, 15k x 400 corr": partial(lasso_path, shape=(15_000, 400, "corr")),
    "lasso path, 50 alphas, 500 x 20k corr": partial(lasso_path, shape=(500, 20_000, "corr")),
    "lasso path, 50 alphas, 50k x 200 iid": partial(lasso_path, shape=(50_000, 200, "iid")),
    "L1 fit 200 x 690 log-normal, scales 1 to 8,000": unscaled_lasso,
    "L1 fit 20k x 500 corr, alpha 100": partial(lasso, data=fitting.dense(20_000, 500, "corr"), alpha=100.0),
    "L1 fit 200 x 20k iid, alpha 5": partial(lasso, data=fitting.dense(200, 20_000, "iid"), alpha=5.0),
    "L1 fit sparse tf-idf 200k x 50k, against liblinear only": sparse_lasso,
    "L1 fit sparse tf-idf 20k x 200k": partial(lasso, data=partial(workloads.text, 20_000, 200_000)),
}
