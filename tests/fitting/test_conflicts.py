"""Options that cannot go together are refused by name, and all others give a model."""

import itertools

import numpy as np
import pytest

import jaxlogreg as jl
from tests.oracle import generated

X, Y = generated(120, 2)
ROW = np.arange(120)
# Each option, and the words that name it.
OPTIONS = {
    "penalty": {"alpha": 1},
    "bounds": {"bounds": (-5, 5)},
    "Firth": {"firth": True},
    "link": {"link": "probit"},
    "two classes": {"y": ROW % 3},
    "proportions": {"proportions": True},
    "trials": {"trials": 2},
    "survey weights": {"survey_weights": 1 + ROW % 2},
    "class.weight": {"class_weight": "balanced"},
    "cluster": {"cluster": ROW % 11},
    "several ways": {"cluster": np.column_stack([ROW % 11, ROW % 13])},
    "strata": {"strata": ROW % 3},
    "HC0": {"cov": "HC0"},
    "HC3": {"cov": "HC3"},
    "quasi": {"cov": "quasi"},
    "cov=None": {"cov": None},
    "profile": {"intervals": "profile"},
    "term_tests": {"term_tests": True},
}
SANDWICH = {"cluster", "several ways", "strata", "HC0", "HC3"}
WEIGHTED, BY_LIKELIHOOD = {"survey weights", "class.weight"}, {"profile", "term_tests"}
REFUSED = {
    "penalty": SANDWICH | BY_LIKELIHOOD | {"quasi", "Firth"},
    "bounds": SANDWICH | BY_LIKELIHOOD | {"quasi", "Firth"},
    "Firth": SANDWICH | WEIGHTED | {"quasi", "proportions", "two classes"},
    "quasi": SANDWICH | WEIGHTED | {"two classes"},
    "profile": SANDWICH | WEIGHTED | {"proportions", "cov=None"},
    "term_tests": SANDWICH | WEIGHTED | {"proportions", "cov=None"},
    "strata": {"HC0", "HC3", "several ways", "cov=None"},
    "HC3": {"cluster", "several ways", "two classes"},
    "cov=None": {"cluster", "several ways"},
    "link": {"two classes"},
    "proportions": {"trials", "class.weight"},
    "trials": {"class.weight"},
}
NOT_OPTIONS = [{"two classes", "trials"}, {"two classes", "proportions"}]  # y would mean something else


@pytest.mark.parametrize("first", OPTIONS)
def test_every_pair_of_options(first):
    for second in itertools.islice(OPTIONS, list(OPTIONS).index(first)):
        if OPTIONS[first].keys() & OPTIONS[second].keys() or {first, second} in NOT_OPTIONS:
            continue
        options = {"y": Y, **OPTIONS[first], **OPTIONS[second]}
        if second not in REFUSED.get(first, ()) and first not in REFUSED.get(second, ()):
            model = jl.fit(X, **options)
            assert model.converged and max(map(len, str(model.summary()).splitlines())) <= 80
            continue
        for name in (first, second):
            with pytest.raises(
                ValueError, match={"several ways": "cluster", "trials": "trials|counts"}.get(name, name)
            ):
                jl.fit(X, **options)


def test_the_frame_may_be_called_data():
    frame = {"x": [0, 0, 0, 1, 1, 1], "y": [0, 0, 1, 0, 1, 1]}
    assert np.exp(jl.fit_formula("y ~ x", data=frame).coef) == pytest.approx([4])
    for frames in ({}, {"frame": frame, "data": frame}):
        with pytest.raises(ValueError, match="one frame"):
            jl.fit_formula("y ~ x", **frames)
