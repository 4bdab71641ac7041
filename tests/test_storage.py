import io
import json
import os
import re
import shutil
import zipfile
from functools import reduce
from operator import getitem

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxlogreg as jl
from jaxlogreg.cli import main
from tests.conftest import ROOT
from tests.oracle import TX, TY, generated

X, Y = generated(200, 2, 3)
FRAME = pd.DataFrame(
    {"a": X[:, 0], "b $": X[:, 1], "g": np.resize(["$p", "é", "r"], 200), "y": np.array(list("uvw"))[Y]}
)
FORMULA = "y ~ bs(a, df=4) + poly(`b $`, 2) + C(g, contr.treatment('r')) + I(a > 0):np.abs(a)"
VERSION_1 = ROOT / "tests" / "fixtures" / "version1"
FOLDERS = sorted(VERSION_1.parent.glob("version*"))


def recorded(folder):
    """What the release that wrote these files gave."""
    return json.loads((folder / "expected.json").read_text())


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


@pytest.mark.parametrize("kind", ["array", "frame"])
def test_version_1_files_still_open_whole(kind):
    loaded, (model, rows) = jl.load(VERSION_1 / f"{kind}.jlm"), MODELS[kind]()
    assert_allclose(loaded.predict_proba(rows), model.predict_proba(rows), atol=1e-7)
    pd.testing.assert_frame_equal(loaded.summary().table, model.summary().table)
    assert loaded.outcome == model.outcome


def test_a_version_1_formula_keeps_its_intervals_and_tests():
    loaded = jl.load(VERSION_1 / "formula.jlm")
    model = jl.fit_formula(FORMULA.replace("I(a > 0)", "I(1 * (a > 0))"), FRAME, intervals="profile", term_tests=True)
    assert_allclose(loaded.predict_proba(FRAME), model.predict_proba(FRAME), atol=1e-7)
    assert_allclose(loaded.summary().table, model.summary().table, rtol=1e-5)
    assert_allclose(loaded.summary().term_tests, model.summary().term_tests, rtol=1e-5)


@pytest.mark.parametrize("folder, name", [(folder, name) for folder in FOLDERS for name in recorded(folder)["python"]])
def test_saved_models_predict_as_they_did(folder, name, tmp_path):
    expected, model = recorded(folder)["python"][name], jl.load(folder / f"{name}.jlm")
    model.save(tmp_path / "again")
    for each in (model, jl.load(tmp_path / "again")):
        assert each.names == expected["names"]
        assert_allclose(each.predict_proba(pd.read_csv(folder / "rows.csv")), expected["probabilities"], rtol=1e-12)
        table = each.summary().table
        assert_allclose(
            table[["estimate", "std_error"]].T, np.array([expected["estimates"], expected["std_errors"]], float)
        )
        if "p_values" in expected:
            assert_allclose(table["p_value"], np.array(expected["p_values"], float))


def test_the_keys_of_the_format_are_those_of_its_fixtures(tmp_path):
    def keys(path):
        with zipfile.ZipFile(path) as archive:
            record = json.loads(archive.read("model.json"))["model"]
        return [sorted(part) for part in (record, record["statistics"], record["likelihood"], record["reading"])]

    jl.fit(TX, TY).save(tmp_path / "model")
    assert keys(tmp_path / "model") == keys(FOLDERS[-1] / "cloglog_strata.jlm")


@pytest.mark.parametrize(
    "folder, name", [(folder, name) for folder in FOLDERS for name in recorded(folder)["command_line"]]
)
def test_saved_command_line_models_predict_as_they_did(folder, name, capfd):
    expected = recorded(folder)["command_line"][name]
    assert main(["predict", str(folder / f"{name}.jlm"), str(folder / expected["file"])]) == 0
    pd.testing.assert_frame_equal(
        *(pd.read_csv(io.StringIO(text)) for text in (capfd.readouterr()[0], expected["output"]))
    )


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "model"
    jl.fit(TX, TY).save(path)
    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", lambda _: (_ for _ in ()).throw(OSError("disk full")))
    with pytest.raises(OSError, match="disk full"):
        jl.fit(TX, TY, 1).save(path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def edited(path, edit, **replaced):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["model.json"])
    edit(document)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"model.json": json.dumps(document)} | replaced).items():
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
    edited(path, lambda document: document.update(version=3))
    with pytest.raises(ValueError, match="version 3.*Upgrade"):
        jl.load(path)


@pytest.mark.parametrize(
    "code",
    [
        "open('ran', 'w')",
        "np.save('ran', a)",
        "a.to_csv('ran')",
        "I([open('ran', 'w')])",
        "C(a, contrasts=open('ran', 'w'))",
        "center(a, ddof=open('ran', 'w'))",
        "I(a + abs(9)**I(999999999))",
        "I([0])*300000000",
        "I(a * 'w' * 10**12)",
        "I(a * 9**9**9)",
        "poly(a, 10**9)",
        "(lambda: a)()",
        "open",
    ],
)
@pytest.mark.parametrize("version", [1, 2])
def test_code_in_a_file_is_refused_not_run(code, version, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if version == 1:
        shutil.copy(VERSION_1 / "exp10.jlm", "model")
        edited("model", lambda document: document["model"]["encoding"]["parts"][1][0].__setitem__(0, code))
    else:
        jl.fit_formula("y ~ I(a)", FRAME).save("model")
        stored = re.sub(r"\ba\b", "_column0_", code)
        edited("model", lambda document: document["model"]["encoding"]["factors"]["I(a)"].update(code=stored))
    with pytest.raises(ValueError, match="damaged"):
        jl.load("model")
    assert os.listdir() == ["model"]  # noqa: PTH208


def test_what_was_learned_is_never_learned_again(tmp_path):
    path = tmp_path / "model"
    shutil.copy(VERSION_1 / "weighted_transforms.jlm", path)
    edited(path, lambda document: document["model"]["encoding"]["learned"].pop("scale(_column1_)"))
    with pytest.raises(ValueError, match="what it learned"):
        jl.load(path)
    jl.fit_formula("y ~ scale(a)", FRAME).save(path)
    edited(path, lambda document: document["model"]["encoding"]["factors"]["scale(a)"].update(learned=[]))
    with pytest.raises(ValueError, match="what it learned"):
        jl.load(path)


def paths_in(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value[:2]) if isinstance(value, list) else ()
    return [path, *(found for key, child in children for found in paths_in(child, (*path, key)))]


@pytest.mark.parametrize("version", [1, 2])
def test_a_part_that_is_lost_gives_a_message_or_a_model_that_works(version, tmp_path):
    path, rows = tmp_path / "model", FRAME[:3]
    if version == 1:
        shutil.copy(VERSION_1 / "formula.jlm", path)
    else:
        jl.fit_formula(FORMULA, FRAME).save(path)
    whole, refused = path.read_bytes(), set()
    for *parents, key in paths_in(json.loads(zipfile.ZipFile(path).read("model.json"))["model"])[1:]:
        path.write_bytes(whole)
        edited(
            path, lambda document, at=parents, key=key: reduce(getitem, at, document["model"]).__setitem__(key, None)
        )
        try:
            model = jl.load(path)
        except ValueError:
            refused.add((*parents, key))
        else:
            assert np.isfinite(model.predict_proba(rows)).all()
            assert "Deviance" in str(model.summary())
    assert {("intercept",), ("coef",), ("classes",), ("statistics", "center")} <= refused


def test_an_array_of_countless_empty_items(tmp_path):
    member = io.BytesIO()
    np.save(member, np.empty((10**13, 0)))
    jl.fit(TX, TY).save(tmp_path / "model")
    edited(tmp_path / "model", lambda document: None, **{"0.npy": member.getvalue()})
    with pytest.raises(ValueError, match="possible size"):
        jl.load(tmp_path / "model")


def test_settings_from_the_context_and_quoted_levels_can_be_saved(tmp_path):
    frame = FRAME.assign(g=FRAME.g.replace("r", 'the "r"'))
    formula = """y ~ bs(a, knots=knots) + I(a * k) : C(g, contr.treatment('the "r"'))"""
    model = jl.fit_formula(formula, frame, alpha=1, context={"knots": np.array([-1.0, 1.0]), "k": 2})
    model.save(tmp_path / "model")
    assert_array_equal(jl.load(tmp_path / "model").predict_proba(frame), model.predict_proba(frame))


@pytest.mark.parametrize("formula, context", [("y ~ np.tanh(a)", None), ("y ~ log(a)", {"log": np.tanh})])
def test_a_formula_with_other_code_is_not_saved(formula, context, tmp_path):
    with pytest.raises(ValueError, match="Compute that column before fitting"):
        jl.fit_formula(formula, FRAME, context=context).save(tmp_path / "model")
    assert not list(tmp_path.iterdir())
