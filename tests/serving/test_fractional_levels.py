import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxlogreg as jl


def doses(levels):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, len(levels), 400)
    frame = pd.DataFrame({"a": rng.normal(size=400), "g": np.array(levels)[codes], "h": rng.integers(0, 2, 400)})
    return frame.assign(y=1 * (frame.a + codes - 1.5 + rng.logistic(size=400) > 0))


@pytest.mark.parametrize("formula", ["y ~ a | g", "y ~ a + (1 | g:h)", "y ~ a + C(g)"])
@pytest.mark.parametrize(("trained", "given"), [("float32", "float64"), ("float64", "float32")])
def test_a_fraction_is_one_level_in_either_precision(formula, trained, given):
    frame = doses([0.1, 1 / 3, 2.0, 51.5073509])
    model = jl.fit_formula(formula, frame.astype({"g": trained}), unseen="average")
    expected, later = model.predict_proba(frame.astype({"g": trained})), frame.astype({"g": given})
    assert_allclose(model.predict_proba(later), expected)
    assert_allclose([model.predict_proba(row)[0] for row in later[:8].to_dict("records")], expected[:8])


@pytest.mark.parametrize(("known", "new"), [(2.0**24, 2.0**24 + 1), (0.1, 0.1 + 1e-12), (1e6, 1e6 + 0.01)])
def test_a_close_neighbour_is_still_new(known, new):
    model = jl.fit_formula("y ~ a | g", doses([known, 2.0, 3.0]))
    with pytest.raises(ValueError, match="training never saw"):
        model.predict_proba({"a": [0.0], "g": [new]})


def test_levels_that_float32_has_merged_are_refused():
    frame = doses([0.1, 0.1 + 1e-12, 2.0])
    with pytest.raises(ValueError, match="float32, which cannot tell"):
        jl.fit_formula("y ~ a + (1 | g)", frame).predict_proba(frame.astype({"g": "float32"}))
