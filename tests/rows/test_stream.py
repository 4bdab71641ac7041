import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxlogreg as jl
from jaxlogreg.data import reservoir
from tests.oracle import excess, generated

X, Y = generated(600)


def pieces(x=X, y=Y, size=100):
    return ((x[start : start + size], y[start : start + size]) for start in range(0, len(y), size))


def test_a_long_stream_takes_few_passes(monkeypatch):
    monkeypatch.setattr(reservoir, "SAMPLE_VALUES", 100_000)
    x, y = generated(200_000, 5, raw=True)
    x, y, passes = x[np.argsort(y)], np.sort(y), itertools.count()
    model = jl.fit_stream(lambda: (next(passes), pieces(x, y, 20_000))[1], alpha=1)
    assert excess(model, x, y, 1) < 1e-8
    assert next(passes) <= 5


def test_a_source_may_reuse_its_buffers_and_reshuffle():
    rng = np.random.default_rng(0)

    def chunks():
        x, y, order = np.empty((100, 4)), np.empty(100), rng.permutation(600)
        for x[:], y[:] in pieces(X[order], Y[order]):
            yield x, y

    assert_allclose(jl.fit_stream(chunks).coef, jl.fit(X, Y).coef)


@pytest.mark.parametrize("formula", [None, "label ~ a * group"])
def test_frames_whose_levels_and_gaps_come_late(formula):
    frame = pd.DataFrame({"a": X[:, 0], "group": np.repeat(["z", "m", "b"], 200), "w": 1 + Y, "label": Y})
    frame.loc[100:205, "a"] = np.nan
    streamed = jl.fit_stream(
        lambda: (frame[i : i + 100] for i in range(0, 600, 100)), y="label", formula=formula, weights="w"
    )
    whole = jl.fit_formula(formula, frame, weights="w") if formula else jl.fit(frame, "label", weights="w")
    assert str(streamed.summary()) == str(whole.summary())


def changing(later):
    calls = itertools.count()
    return lambda: later() if next(calls) else pieces()


@pytest.mark.parametrize(
    "chunks, message",
    [
        (lambda: pieces(), "must be a function"),
        (lambda: lambda: iter([]), "empty"),
        (lambda: changing(lambda: iter([])), "used up: it gave 600 rows"),
        (lambda: changing(lambda: pieces(X[:550], Y[:550])), "changed between passes, first at chunk 5"),
        (lambda: changing(lambda: pieces(X + (np.arange(600) == 333)[:, None])), "first at chunk 3"),
        (lambda: changing(lambda: pieces(X, Y[::-1])), "changed between passes"),
        (
            lambda: lambda: pieces(np.where(np.arange(600)[:, None] == 512, np.nan, X)),
            "chunk 5.*NaN at row 12, column 0",
        ),
        (lambda: lambda: [(X, Y), (X[:, :3], Y)], "chunk 1.*3 columns"),
        (lambda: lambda: [(X, Y), (X, Y, {"weights": Y})], "chunk 1.*earlier chunks"),
        (lambda: lambda: [(X, Y, Y)], "dict"),
    ],
)
def test_a_bad_source_says_where(chunks, message):
    with pytest.raises(ValueError, match=message):
        jl.fit_stream(chunks())


def test_transforms_that_need_all_rows_are_refused():
    with pytest.raises(ValueError, match="all rows at once"):
        jl.fit_stream(lambda: [pd.DataFrame({"a": X[:, 0], "y": Y})], formula="y ~ bs(a, df=4)")
