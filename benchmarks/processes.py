"""Whole processes, from start to a printed table, beside a script that does the same with pandas and a peer."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from . import workloads
from .inference import need
from .timing import Result, race

ROWS = "import numpy as np; rng = np.random.default_rng(0); x = rng.normal(size=(400, 5)); y = rng.random(400) < 0.4; "
READ = (
    "import sys, pandas as pd; frame = pd.read_csv(sys.argv[1]); y = frame.pop('y'); "
    "x = pd.get_dummies(frame, drop_first=True, dtype=float); "
)
STATSMODELS = "import statsmodels.api as sm; print(sm.Logit(y, sm.add_constant(x)).fit(disp=0).summary())"
GLUM = (
    "from glum import GeneralizedLinearRegressor as G; "
    "print(G(family='binomial', alpha=0, robust=False).fit(x, y, store_covariance_matrix=True).coef_table())"
)
SKLEARN = (
    "from sklearn.linear_model import LogisticRegression as L; "
    "print(L(alpha=0, solver='newton-cholesky').fit(x, y).coef_)"
)


def python(*arguments):
    return partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)


def first_table(name) -> Result:
    need("statsmodels")
    ours = python("-c", ROWS + "import jaxlogreg as jl; print(jl.fit(x, y).summary())")
    return race(name, ours, {"statsmodels": python("-c", ROWS + STATSMODELS)}, 1)


def command_line(name, rows, target) -> Result:
    need("statsmodels", "glum")
    x, y = workloads.dense(rows, 8, "raw")
    table = {f"v{index}": column.round(3) for index, column in enumerate(x.T)}
    regions = np.array(["north", "south", "east", "west", "centre"])
    table |= {"region": regions[np.random.default_rng(0).integers(0, 5, rows)], "y": y}
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "data.csv")
        csv.write_csv(pa.table(table), path, csv.WriteOptions(quoting_style="none"))
        scripts = {"statsmodels": STATSMODELS, "glum": GLUM, "scikit-learn (no errors or scores)": SKLEARN}
        rivals = {f"pandas and {peer}": python("-c", READ + script, path) for peer, script in scripts.items()}
        note = f"{Path(path).stat().st_size / 1e6:.3g} MB"
        return race(name, python("-m", "jaxlogreg", "fit", path), rivals, target, note=note)


CASES = {
    "new process: import, fit 400 rows, print the table": first_table,
    "jaxlogreg fit, 400-row CSV": partial(command_line, rows=400, target=1),
    "jaxlogreg fit, 5M-row CSV": partial(command_line, rows=5_000_000, target=2),
}
