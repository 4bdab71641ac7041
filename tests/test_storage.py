import json
import os
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxlogreg as jl
from tests.conftest import ROOT
from tests.oracle import TX, TY, generated

X, Y = generated(200, 2, 3)
FRAME = pd.DataFrame(
    {"a": X[:, 0], "b $": X[:, 1], "g": np.resize(["$p", "é", "r"], 200), "y": np.array(list("uvw"))[Y]}
)
FORMULA = "y ~ bs(a, df=4) + poly(`b $`, 2) + C(g, contr.treatment('r')) + I(a > 0):np.abs(a)"

MODELS = {
    "array": lambda: (jl.fit(X, Y == 1, 1), X),
    "frame": lambda: (jl.fit(FRAME, "y", cov="HC1", reference="w"), FRAME),
    "formula": lambda: (jl.fit_formula(FORMULA, FRAME, intervals="profile", term_tests=True), FRAME),
    "splines": lambda: (
        jl.fit_formula("y ~ cr(a, df=3, constraints='center') + scale(`b $`) + C(a > 0)", FRAME),
        FRAME,
    ),
    "firth": lambda: (jl.fit(np.hstack([TX, TX]), TY, firth=True, intervals="profile"), np.hstack([TX, TX])),
}


@pytest.mark.parametrize("kind", MODELS)
def test_a_loaded_model_is_the_same(kind, tmp_path):
    model, rows = MODELS[kind]()
    model.save(tmp_path / "model")
    loaded = jl.load(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(rows[:7]), model.predict_proba(rows[:7]))
    assert_array_equal(loaded.predict(rows), model.predict(rows), strict=True)
    assert_array_equal(loaded.covariance, model.covariance)
    assert str(loaded.summary()) == str(model.summary())


@pytest.mark.parametrize("kind", ["array", "frame", "formula"])
def test_version_1_files_still_open_whole(kind):
    loaded, (model, rows) = jl.load(ROOT / "tests" / "fixtures" / "version1" / f"{kind}.jlm"), MODELS[kind]()
    assert_allclose(loaded.predict_proba(rows), model.predict_proba(rows), atol=1e-7)
    pd.testing.assert_frame_equal(loaded.summary().table, model.summary().table)
    assert (loaded.outcome, loaded.statistics.term_tests.keys()) == (model.outcome, model.statistics.term_tests.keys())


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "model"
    jl.fit(TX, TY).save(path)
    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", lambda _: (_ for _ in ()).throw(OSError("disk full")))
    with pytest.raises(OSError, match="disk full"):
        jl.fit(TX, TY, 1).save(path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def edited(path, edit):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["model.json"])
    edit(document)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"model.json": json.dumps(document)}).items():
            archive.writestr(name, content)


def test_truncated_and_newer_files_are_named(tmp_path):
    path = tmp_path / "model"
    jl.fit(TX, TY).save(path)
    whole = path.read_bytes()
    for length in range(0, len(whole), 211):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="cut short or damaged"):
            jl.load(path)
    path.write_bytes(whole)
    edited(path, lambda document: document.update(version=2))
    with pytest.raises(ValueError, match="version 2.*Upgrade"):
        jl.load(path)


@pytest.mark.parametrize(
    "code",
    [
        "open('ran', 'w')",
        "np.save('ran', a)",
        "a.to_csv('ran')",
        "I([open('ran', 'w')])",
        "C(a, contrasts=open('ran', 'w'))",
        "center(a, ddof='\\\\\"')",
        "I(a * 9**9**9)",
        "poly(a, 10**9)",
        "(lambda: a)()",
        "open",
    ],
)
def test_code_in_a_file_is_refused_not_run(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    jl.fit_formula("y ~ I(a)", FRAME).save("model")
    edited("model", lambda document: document["model"]["encoding"]["parts"][1][0].__setitem__(0, code))
    with pytest.raises(ValueError, match="A saved formula may hold only"):
        jl.load("model")
    assert os.listdir() == ["model"]  # noqa: PTH208


@pytest.mark.parametrize("formula, context", [("y ~ np.tanh(a)", None), ("y ~ log(a)", {"log": np.tanh})])
def test_a_formula_with_other_code_is_not_saved(formula, context, tmp_path):
    with pytest.raises(ValueError, match="Compute that column before fitting"):
        jl.fit_formula(formula, FRAME, context=context).save(tmp_path / "model")
    assert not list(tmp_path.iterdir())
