"""One request at a time, beside the scikit-learn pipeline that does the same job."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import jaxlogreg as jl

from .categories import MANY_LEVELS, frame
from .timing import Result, race

MOST_SECONDS = 100e-6


def one_row(changes: dict, name: str) -> Result:
    x, y = frame(MANY_LEVELS, rows=20_000)
    x.loc[::10, "x0"] = np.nan
    model = jl.fit(x, y, 1.0, missing="impute", unseen="average")
    columns = make_column_transformer(
        (SimpleImputer(strategy="median", add_indicator=True), list(x.select_dtypes("number"))),
        (OneHotEncoder(handle_unknown="ignore"), list(x.select_dtypes("category"))),
    )
    pipeline = make_pipeline(columns, LogisticRegression(max_iter=1000)).fit(x, y)
    row = x.iloc[1].to_dict() | changes
    peers = {"scikit-learn": lambda: pipeline.predict_proba(pd.DataFrame([row]))}
    result = race(name, lambda: model.predict_proba(row), peers)
    result.note = f"({'meets' if result.ours < MOST_SECONDS else 'misses'} {MOST_SECONDS * 1e6:g} µs)"
    return result


CASES = {
    "one row as a dict, 8 numbers, 6 categories of 10 to 1,000 levels": partial(one_row, {}),
    "one row as a dict, with a new level and a gap": partial(one_row, {"c5": "new", "x0": np.nan}),
}
