"""A category whose levels are most of the columns, and whose diagonal block is eliminated without being factored."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import jaxlogreg as jl
from jaxlogreg.solvers.bordered import Bordered


@pytest.fixture(scope="module")
def frame():
    rng, rows = np.random.default_rng(0), 12_000
    shop, day = rng.integers(0, 210, rows), rng.integers(0, 7, rows)
    frame = pd.DataFrame({"a": rng.normal(size=rows), "shop": pd.Categorical(shop), "day": pd.Categorical(day)})
    return frame.assign(y=1 * (frame.a + np.sin(shop) / 2 + day / 9 + rng.logistic(size=rows) > 0))


def test_against_statsmodels(frame, monkeypatch):
    sizes, invert = [], Bordered.matrix
    monkeypatch.setattr(Bordered, "matrix", lambda self: sizes.append(len(self.diagonal)) or invert(self))
    table = jl.fit(frame, "y").summary().table
    dummies = sm.add_constant(pd.get_dummies(frame.drop(columns="y"), drop_first=True, dtype=float))
    theirs = sm.Logit(frame.y, dummies).fit(disp=False)
    assert sizes == [209]
    assert_allclose(table[["estimate", "std_error"]].T, [theirs.params, theirs.bse], 1e-6, 1e-8)


def test_aliasing_and_separation_are_still_found(frame):
    frame = frame.assign(size=frame.shop.astype(float) ** 2, y=frame.y * (frame.shop != 5))
    with pytest.warns(jl.SeparationWarning):
        model = jl.fit(frame, "y")
    assert (model.aliased, model.separated) == (["size"], ["shop[T.5]"])
