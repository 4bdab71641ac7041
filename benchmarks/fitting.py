"""`fit` and `predict_proba` beside the fastest peer at equal accuracy."""

import os
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

import jaxlogreg as jl

from . import peers, workloads
from .timing import Result, Unavailable, calling, race, seconds

REAL = Path(os.environ.get("JAXLOGREG_TEST_DATA", Path(__file__).parent.parent.parent / "shared" / "data"))


def candidates(x, y, names: str, alpha: float, l1_ratio: float) -> dict[str, peers.Peer]:
    found = {}
    for name in names.split():
        if name == "glum" and peers.installed("glum"):
            found["glum"] = peers.glum(x, y, alpha, l1_ratio=l1_ratio)
        elif name == "intelex":
            found["scikit-learn-intelex"] = peers.intelex(x, y)
        elif name.startswith("liblinear"):  # it penalises the intercept less as that is scaled up, but slows down
            for scaling in (1, 10) if len(y) > 10_000 else (1000,):
                options = {"dual": name.endswith("dual"), "intercept_scaling": scaling, "l1_ratio": l1_ratio}
                found[f"{name}, intercept_scaling={scaling}"] = peers.sklearn(x, y, "liblinear", alpha, **options)
        elif name != "glum":
            found[f"scikit-learn {name}"] = peers.sklearn(x, y, name, alpha, l1_ratio=l1_ratio)
    return found


def fit(name, data, solvers, target=None, alpha=1.0, l1_ratio=0.0, estimator=False, first_target=None) -> Result:
    if solvers == "intelex" and not (peers.installed("sklearnex") and version("scikit-learn").startswith("1.9.")):
        raise Unavailable("needs scikit-learn-intelex, and the scikit-learn 1.9 that it is built on")
    x, y = data()
    ours = calling("fit", x, y, alpha, l1_ratio)
    if estimator:
        ours = partial(jl.LogisticRegression(alpha=alpha, l1_ratio=l1_ratio).fit, x, y)
    first = seconds(ours)
    model = ours().model_ if estimator else ours()
    value = partial(workloads.objective, x, y, alpha=alpha, l1_ratio=l1_ratio)
    polished = jl.fit(x.astype(float), y, alpha, l1_ratio, init=model)
    reached, seen = value(model.coef, model.intercept), [value(polished.coef, polished.intercept)]
    mark = 1e-6 if l1_ratio or x.dtype == np.float32 else 1e-8

    def accurate(fitted) -> bool:
        seen.append(value(fitted.coef_, fitted.intercept_))
        return seen[-1] <= min(seen) * (1 + mark)

    rivals = peers.fastest(candidates(x, y, solvers, alpha, l1_ratio), accurate)
    gap = max(reached / min(seen) - 1, 0)
    assert gap <= mark, f"{name}: {gap:.1e} above the best objective seen"
    return race(name, ours, rivals, target, first, f"{model.statistics.sweeps} sweeps", first_target)


def predict(name, rows, target=None, columns=20, classes=2, dtype=np.float64, estimator=False) -> Result:
    x, y = workloads.dense(max(rows, 5000), columns, "iid", classes, dtype)
    ours = jl.LogisticRegression().fit(x[:5000], y[:5000]) if estimator else jl.fit(x[:5000], y[:5000], 1.0)
    theirs = peers.sklearn(x[:5000], y[:5000], "lbfgs")(1e-4)
    return race(
        name, partial(ours.predict_proba, x[:rows]), {"scikit-learn": partial(theirs.predict_proba, x[:rows])}, target
    )


def adult():
    import pandas as pd

    frame = pd.read_csv(REAL / "adult.data", header=None)
    return np.ascontiguousarray(pd.get_dummies(frame.iloc[:, :-1]), float), (frame[14] == " >50K").to_numpy(int)


def spambase():
    table = np.loadtxt(REAL / "spambase.data", delimiter=",")
    return table[:, :-1].copy(), table[:, -1].astype(int)


def a9a():
    from sklearn.datasets import load_svmlight_file

    x, y = load_svmlight_file(REAL / "a9a")
    x.indices, x.indptr = x.indices.astype(np.int32), x.indptr.astype(np.int32)  # liblinear takes no others
    return x, (y > 0).astype(int)


def bundled(name):
    from sklearn import datasets

    return getattr(datasets, f"load_{name}")(return_X_y=True)


def column_major(*args):
    x, y = workloads.dense(*args)
    return np.asfortranarray(x), y


def rare_events():
    x, y = workloads.dense(1_000_000, 30, "raw")
    return x, y * (np.random.default_rng(1).random(len(y)) < 0.003)


def dense(*args):
    return partial(workloads.dense, *args)


TALL, SCALED, MANY = "newton-cholesky glum", "lbfgs newton-cg newton-cholesky", "newton-cg lbfgs"
SPARSE = "newton-cg liblinear-dual lbfgs"
CASES = {
    "fit 1M x 20 raw": partial(fit, data=dense(1_000_000, 20, "raw"), solvers=TALL, target=10, first_target=5),
    "fit 900k x 28 raw": partial(fit, data=dense(900_000, 28, "raw"), solvers=TALL),
    "fit 500k x 100 raw": partial(fit, data=dense(500_000, 100, "raw"), solvers=TALL, target=10, first_target=5),
    "fit 500k x 100 iid": partial(fit, data=dense(500_000, 100, "iid"), solvers=SCALED, target=2, first_target=2),
    "fit 250k x 60 iid": partial(fit, data=dense(250_000, 60, "iid"), solvers=SCALED),
    "fit 50k x 768 corr": partial(fit, data=dense(50_000, 768, "corr"), solvers=SCALED, target=2, first_target=2),
    "fit 30k x 256 corr, 10 classes, float32": partial(
        fit, data=dense(30_000, 256, "corr", 10, np.float32), solvers=MANY, target=2
    ),
    "fit 1,000 x 10 raw": partial(fit, data=dense(1000, 10, "raw"), solvers=TALL, target=1),
    "fit sparse tf-idf 200k x 50k": partial(
        fit, data=partial(workloads.text, 200_000, 50_000), solvers=SPARSE, target=1.5
    ),
    "fit sparse tf-idf 20k x 30k, 20 classes": partial(
        fit, data=partial(workloads.text, 20_000, 30_000, 50, 20), solvers="newton-cg lbfgs"
    ),
    "fit 10k x 3,000 corr": partial(fit, data=dense(10_000, 3000, "corr"), solvers="lbfgs newton-cg"),
    "fit 20k x 768 corr, float32": partial(fit, data=dense(20_000, 768, "corr", 2, np.float32), solvers=MANY),
    "fit 200k x 30 raw": partial(fit, data=dense(200_000, 30, "raw"), solvers=TALL),
    "fit 30k x 20 raw": partial(fit, data=dense(30_000, 20, "raw"), solvers=TALL),
    "fit 500k x 100 raw, Fortran order": partial(fit, data=partial(column_major, 500_000, 100, "raw"), solvers=TALL),
    "fit 1M x 30 raw, 0.1% events": partial(fit, data=rare_events, solvers=TALL),
    "fit 300k x 30 raw, 3 classes": partial(fit, data=dense(300_000, 30, "raw", 3), solvers="newton-cholesky"),
    "fit 30k x 50 corr, 300 classes": partial(fit, data=dense(30_000, 50, "corr", 300), solvers="newton-cg"),
    "fit 1,000 x 20k iid": partial(fit, data=dense(1000, 20_000, "iid"), solvers="lbfgs newton-cg"),
    "fit digits": partial(fit, data=partial(bundled, "digits"), solvers="newton-cholesky newton-cg"),
    "fit breast cancer": partial(fit, data=partial(bundled, "breast_cancer"), solvers=TALL),
    "LogisticRegression 1,000 x 10 raw": partial(
        fit, data=dense(1000, 10, "raw"), solvers=TALL, estimator=True, target=3
    ),
    "LogisticRegression 30k x 20 raw": partial(
        fit, data=dense(30_000, 20, "raw"), solvers=TALL, estimator=True, target=3
    ),
    "LogisticRegression 1M x 20 raw": partial(fit, data=dense(1_000_000, 20, "raw"), solvers=TALL, estimator=True),
    "predict_proba, 1 row": partial(predict, rows=1, target=1),
    "LogisticRegression.predict_proba, 1 row": partial(predict, rows=1, target=3, estimator=True),
    "predict_proba 1M x 20": partial(predict, rows=1_000_000, target=1),
    "predict_proba 100k x 768, 20 classes, float32": partial(
        predict, rows=100_000, columns=768, classes=20, dtype=np.float32
    ),
}
for row in ("fit 500k x 100 iid", "fit 50k x 768 corr", "fit 30k x 256 corr, 10 classes, float32"):
    CASES[f"{row}, against intelex"] = partial(CASES[row], solvers="intelex")
if REAL.is_dir():
    CASES["fit adult, one-hot"] = partial(fit, data=adult, solvers=TALL)
    CASES["fit spambase"] = partial(fit, data=spambase, solvers=TALL)
    CASES["fit a9a, sparse"] = partial(fit, data=a9a, solvers=f"newton-cholesky {SPARSE}")
