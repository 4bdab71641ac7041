"""The policies and --keep on the command line."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import jaxlogreg as jl
from jaxlogreg.cli import main
from jaxlogreg.data.files import scan
from tests.serving.clicks import clicks

FLAGS = ["--impute", "--min-count", "20", "--unseen", "average", "--alpha", "cv", "--standardize"]
OPTIONS = {"missing": "impute", "min_count": 20, "unseen": "average", "alpha": "cv", "standardize": True}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_same_model_as_in_python_and_nothing_learned_from_held_out_rows(capsys):
    frame = clicks()
    held_out = np.random.default_rng(0).random(len(frame)) < 0.3
    frame.loc[held_out, "price"] += 30  # which would move the median and the spread
    frame.loc[np.flatnonzero(held_out)[:25], "site"] = "tiny"  # and would keep this level out of the pool
    frame.loc[np.flatnonzero(held_out)[-25:], "site"] = "new"
    frame.to_csv("a.csv", index=False)
    assert main(["fit", "a.csv", *FLAGS, "--holdout", "0.3", "--save", "m.jlm", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    np.testing.assert_allclose(jl.load("m.jlm").coef, jl.fit(frame, "click", **OPTIONS).coef, atol=1e-8)
    assert result["pooled"] == {"site": ["wee"]} and result["imputed"]["price"]["rows"] == frame.price.isna().sum()
    p = jl.fit(frame[~held_out], "click", **OPTIONS).predict_proba(frame[held_out])
    assert result["held_out"]["log_loss"] == pytest.approx(log_loss(frame.click[held_out], p))


def test_a_report_and_figures_of_such_a_model():
    clicks(300).to_csv("a.csv", index=False)
    assert main(["fit", "a.csv", *FLAGS, "--report", "r.html"]) == 0
    assert "Imputed: " in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("flags", [[], ["--stream"]])
def test_kept_columns_are_copied_as_written(flags, capsysbinary, monkeypatch):
    model = jl.fit_formula("click ~ site + price", clicks(), alpha=1)
    model.save("m.jlm")
    written = ["007", "1.50", "NA", "", 'a,"b"', "-3", "-1,5", " x ", "é\ny", "12345678901234567890"]
    risky = ["=1+1", "@a", "-2+3", " +cmd"]
    ids, prices = (written + risky) * 30, ["20.0", "1e1"] * 210
    pd.DataFrame({"=id": ids, "site": ["news", "new"] * 210, "price": prices}).to_csv("b.csv", index=False)
    monkeypatch.setattr(scan, "BLOCK_CHARACTERS", 500)
    monkeypatch.setattr(scan, "CHARACTERS_PER_COLUMN", 1)
    assert main(["predict", "m.jlm", "b.csv", "--keep", "=id", "--keep", "price", "--unseen", "blank", *flags]) == 0
    names, *rows = csv.reader(io.StringIO(capsysbinary.readouterr().out.decode()))
    assert names == ["'=id", "price", "p_0", "p_1", "prediction"]
    assert [row[0] for row in rows] == (written + [f"'{each}" for each in risky]) * 30
    assert [row[1] for row in rows] == prices and [row[2] == "" for row in rows] == [False, True] * 210


def test_keeping_from_parquet_and_mistakes(capsysbinary):
    frame = clicks(50, gaps=False).assign(id=2**60 + np.arange(50), note=[None, "=a"] * 25, prediction=1)
    jl.fit_formula("click ~ price", frame).save("m.jlm")
    frame.to_parquet("b.parquet")
    assert main(["predict", "m.jlm", "b.parquet", "--keep", "id", "--keep", "note"]) == 0
    lines = capsysbinary.readouterr().out.decode().splitlines()
    assert [line.split(",")[:2] for line in lines[1:3]] == [[str(2**60), ""], [str(2**60 + 1), "'=a"]]
    for name, message in (("nope", b"has no column 'nope'"), ("prediction", b"of its own")):
        assert main(["predict", "m.jlm", "b.parquet", "--keep", name]) != 0
        assert message in capsysbinary.readouterr().err
