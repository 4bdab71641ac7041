import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.datasets import dump_svmlight_file

import jaxlogreg as jl
from jaxlogreg.cli import main
from jaxlogreg.data.files import scan
from tests.conftest import ROOT
from tests.oracle import T_ESTIMATE, TX, TY, generated
from tests.r_results import R

X, Y = generated(5000, 2)
ODD = 'it\'s "a"; DROP $x^$'
FRAME = pd.DataFrame(
    {
        ODD: X[:, 0],
        "b": X[:, 1],
        "g": np.resize(["é $", "<b>", "_q"], 5000),
        "w": np.arange(5000) % 14,
        "y": np.array(["=1+1", "ok"])[Y],
    }
)


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("data.csv", index=False)

    def command(*arguments, code=0):
        status = main([str(each) for each in arguments])
        output, errors = capfd.readouterr()
        assert status == code, errors
        return json.loads(output) if "--json" in arguments else output, errors

    return command


def column(result, name):
    return [term[name] for term in result["terms"]]


@pytest.mark.parametrize("stream", ["--stream", "--no-stream"])
@pytest.mark.parametrize(
    "flags, options",
    [
        (["--cov", "HC1"], {"cov": "HC1"}),
        (["--weights", "w"], {"weights": "w"}),
        (["--survey-weights", "w", "--offset", "b"], {"survey_weights": "w", "offset": "b"}),
        (["--cluster", "w", "--reference", "OK"], {"cluster": "w", "reference": "ok"}),
        (["--alpha", 30, "--l1-ratio", 1, "--balanced"], {"alpha": 30, "l1_ratio": 1, "class_weight": "balanced"}),
        (["--firth", "--no-intercept"], {"firth": True, "intercept": False}),
    ],
)
def test_options_reach_the_library(flags, options, stream, run, monkeypatch):
    monkeypatch.setattr(scan, "BLOCK_CHARACTERS", 100_000)
    result, notes = run("fit", "data.csv", "--json", stream, *flags)
    table = jl.fit(FRAME, "y", **options).summary().table
    assert "last column, 'y'" in notes
    assert column(result, "term") == list(table.index)
    for name in ("estimate", "std_error"):
        assert_allclose(np.array(column(result, name), float), table[name], rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("target, weights", [("y", None), ("y", "w"), ("g", None)])
def test_scores_match_scikit_learn(target, weights, run):
    result, _ = run("fit", "data.csv", "--json", "--target", target, *(["--weights", "w"] if weights else []))
    p, y = jl.fit(FRAME, target, weights=weights).predict_proba(FRAME), np.unique(FRAME[target], return_inverse=True)[1]
    options = {"sample_weight": weights and FRAME.w}
    auc = metrics.roc_auc_score(y, p[:, 1] if target == "y" else p, multi_class="ovr", **options)
    expected = [metrics.accuracy_score(y, p.argmax(1), **options), metrics.log_loss(y, p, **options), auc]
    assert_allclose(list(result["in_sample"].values()), expected)


@pytest.mark.parametrize("flags", [[], ["--stream"], ["--alpha", "cv"]])
def test_held_out_scores_expose_overfitting(flags, run):
    rng = np.random.default_rng(0)
    pd.DataFrame(rng.normal(size=(400, 80))).add_prefix("v").assign(y=np.arange(400) % 2).to_csv(
        "noise.csv", index=False
    )
    result, _ = run("fit", "noise.csv", "--holdout", 0.25, "--json", *flags)
    assert result["rows"] == 400
    assert result["in_sample"]["auc"] > 0.68 > result["held_out"]["auc"]


def test_a_holdout_keeps_clusters_whole(run):
    rng = np.random.default_rng(0)
    people = pd.DataFrame(rng.normal(size=(80, 60))).add_prefix("v").assign(who=range(80), y=np.arange(80) % 2)
    people.loc[people.index.repeat(5)].to_csv("visits.csv", index=False)
    result, _ = run("fit", "visits.csv", "--alpha", 1, "--cluster", "who", "--holdout", 0.4, "--json")
    assert result["in_sample"]["auc"] > 0.95 > 0.75 > result["held_out"]["auc"]


@pytest.mark.parametrize("flags", [[], ["--formula", "y ~ . - w + C(w)"], ["--offset", "b"]])
def test_predictions_keep_every_row_and_stay_text(flags, run):
    run("fit", "data.csv", "--save", "model", *flags)
    new = FRAME[:5].drop(columns="y").iloc[:, ::-1]
    new.loc[2, "b"] = np.nan
    new.to_csv("new.csv", index=False)
    output, notes = run("predict", "model", "new.csv")
    table, model = pd.read_csv(io.StringIO(output)), jl.load("model")
    assert_allclose(table[["p_=1+1", "p_ok"]], model.predict_proba(new))
    assert table.prediction.fillna("").tolist() == [
        {"=1+1": "'=1+1", None: ""}.get(each, each) for each in model.predict(new)
    ]
    assert "1 of 5 rows" in notes
    run("predict", "model", "new.csv", "--output", "out.csv", "--stream")
    assert pd.read_csv("out.csv").equals(table)


@pytest.mark.parametrize("stream", ["--stream", "--no-stream"])
def test_libsvm_files_of_different_widths(stream, run):
    dump_svmlight_file(X, 2 * Y - 1, "train", zero_based=False)
    dump_svmlight_file(X[:50] * [1, 0], Y[:50], "test", zero_based=False)
    run("fit", "train", "--save", "model", stream)
    output, notes = run("predict", "model", "test")
    assert_allclose(pd.read_csv(io.StringIO(output)).p_1, jl.fit(X, Y).predict_proba(X[:50] * [1, 0])[:, 1])
    assert "50 labelled rows" in notes


def test_every_figure_is_written(run, tmp_path):
    run("fit", "data.csv", "--drop", "g", "--drop", "w", "--alpha", "cv", "--l1-ratio", 1, "--plot", "one")
    run("fit", "data.csv", "--target", "g", "--plot", "two")
    assert len(list(tmp_path.glob("one/*.png"))) == 6
    assert {path.stem for path in tmp_path.glob("two/*.png")} == {"odds_ratios", "roc", "calibration"}


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("fit nowhere.csv", "nowhere.csv"),
        ("fit .", "not a file"),
        ("fit data.csv --target nope", "no column 'nope'"),
        ("fit data.csv --target b", "--target"),
        ("fit data.csv --formula y~nope", "names 'nope'"),
        ("fit data.csv --alpha lots", "--alpha must be"),
        ("fit data.csv --l1-ratio 1", "without a penalty"),
        ("fit data.csv --folds 3", "without --alpha cv"),
        ("fit data.csv --formula y~b --drop b", "cannot be dropped"),
        ("fit data.csv --save data.csv", "would be overwritten"),
        ("fit data.csv --save no/model", "folder that exists"),
        ("fit data.csv --encoding nope", "unknown encoding"),
        ("fit data.csv --target y --alpha cv --stream", "in memory"),
        ("predict data.csv data.csv", "not a jaxlogreg model"),
    ],
)
def test_a_mistake_is_one_line(arguments, message, run):
    output, errors = run(*arguments.split(), code=1)
    assert (output, errors.count("\n")) == ("", 1)
    assert message in errors


def test_intervals_for_odds_ratios(run):
    expected = jl.fit_formula("y ~ b", FRAME).summary().odds_ratios.loc["b"]
    output, _ = run("fit", "data.csv", "--formula", "y ~ b", "--odds-ratios")
    (row,) = [line.split() for line in output.splitlines() if line.startswith("b ")]
    assert_allclose(np.array(row[-3:], float), expected[["odds_ratio", "ci_low", "ci_high"]], atol=1e-4)


def test_a_stray_label_is_counted(run):
    FRAME.assign(y=["k", *FRAME.y[1:]]).to_csv("typo.csv", index=False)
    assert "3 classes. Rows in the rarest: 'k' (1)" in run("fit", "typo.csv", "--alpha", 1)[1]


def test_predictions_are_never_csv_under_another_name(run):
    assert "plain CSV" in run("predict", "m.jlm", "data.csv", "--output", "p.xlsx", code=1)[1]


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "jaxlogreg", "fit", "--help"], capture_output=True, text=True
    )
    assert "--formula" in done.stdout
    assert "numpy" not in done.stderr


@pytest.mark.parametrize(
    "arguments, rows",
    [
        ("police.txt", 30),
        ("udacity_data.csv", 100),
        ("ucla_binary.csv --formula admit~gre+gpa+C(rank)", 400),
        ("hsbdemo.csv --target prog", 200),
        ("birthwt.csv --target low", 189),
        ("islr_default.csv --target default", 10_000),
        ("SAheart.data", 462),
        ("beetle.csv --target killed --trials population", 8),
        ("titanic_train.csv --target Survived", 712),
        ("endometrial.csv --firth", 79),
        ("sex2.csv --target case", 239),
        ("bank.csv", 4521),
        ("german.csv", 1000),
        ("sonar.csv --alpha 1", 208),
        ("spambase.data", 4601),
        ("telco_churn.csv", 7032),
        ("a9a", 32_561),
    ],
)
def test_every_real_table_fits(arguments, rows, real_data, run):
    name, *flags = arguments.split()
    result, _ = run("fit", real_data / name, "--json", *flags)
    assert (result["rows"], result["converged"]) == (rows, True)
    if name.removesuffix(".csv") in ("ucla_binary", "beetle", "islr_default"):
        assert result["deviance"] == pytest.approx(R[name.removesuffix(".csv")]["deviance"])


def test_a_model_of_adult_scores_its_test_file(real_data, run):
    run("fit", real_data / "adult.data", "--save", "model")
    output, notes = run("predict", "model", real_data / "adult.test")
    assert output.count("\n") == 1 + 16_281
    assert "15,060 labelled rows of this file: accuracy 0.847" in notes


@pytest.mark.parametrize("content", ["b\n1\nNA\n\n2\n", 'b\n""\n1\n2\nNA\n', "b,w\n1,1\nNA,NA\n,\n\n2,1\n"])
def test_rows_with_nothing_in_them_keep_their_place(content, run, tmp_path):
    run("fit", "data.csv", "--formula", "y ~ b", "--save", "model")
    (tmp_path / "new.csv").write_text(content)
    pd.read_csv("new.csv", skip_blank_lines="," in content).to_parquet("new.parquet")
    for name in ("new.csv", "new.parquet"):
        table = pd.read_csv(io.StringIO(run("predict", "model", name)[0]))
        assert table.p_ok.isna().tolist() == pd.read_parquet("new.parquet").b.isna().tolist()
        assert len(table) == 4


@pytest.mark.parametrize("write", ["to_csv", "to_parquet"])
def test_missing_codes_booleans_and_dates(write, run):
    frame = FRAME[["b", "y"]].assign(
        flag=FRAME.w > 1, day=pd.Timestamp("2020-01-01") + pd.to_timedelta(FRAME.index % 40, "D")
    )
    frame.loc[:9, "b"] = -999
    frame = frame.astype({"flag": "boolean"})
    frame.loc[10] = None
    getattr(frame, write)("coded", index=False)
    result, notes = run("fit", "coded", "--target", "y", "--missing=-999", "--save", "model", "--json")
    assert (result["rows"], column(result, "term")) == (4989, ["Intercept", "b", "flag"])
    assert "'day' (dates)" in notes
    output, _ = run("predict", "model", "coded")
    assert_allclose(
        pd.read_csv(io.StringIO(output)).p_ok, jl.load("model").predict_proba(frame.replace(-999, np.nan))[:, 1]
    )


def test_columns_without_names_cannot_shift(run):
    FRAME[["y", "b", "w"]].to_csv("bare.csv", index=False, header=False)
    FRAME[["b", "w"]].to_csv("short.csv", index=False, header=False)
    run("fit", "bare.csv", "--target", "x0", "--drop", "x2", "--save", "model")
    assert "training file had 3" in run("predict", "model", "short.csv", code=1)[1]


T_ROWS = "".join(f"{dose:g},{label}\n" for dose, label in zip(TX[:, 0], TY))


def predictions(run, *arguments):
    return pd.read_csv(io.StringIO(run("predict", *arguments)[0]), skip_blank_lines=False)


@pytest.mark.parametrize("stream", ["--stream", "--no-stream"])
def test_every_record_is_accounted_for(stream, run, tmp_path):
    rows = T_ROWS.replace("\n", ",1\n")
    (tmp_path / "t.csv").write_text(f'Trial\n"Dose\n(mg)",y,w\nmg,,\n{rows}\n,,\nNA,1,1\n1,1,0\n')
    flags = ["--target", "y", "--weights", "w", "--skip", 4, stream]
    result, notes = run("fit", "t.csv", "--json", "--save", "model", *flags)
    assert [result[key] for key in ("records", "rows", "dropped", "weightless", "skipped")] == [14, 8, 1, 1, 4]
    assert "Of 14 records, 10 are rows and 4 were skipped (title: 1, blank: 2, --skip: 1)" in notes
    assert_allclose(column(result, "estimate"), T_ESTIMATE)
    expected = [*np.repeat([0.25, 0.75], 4), np.nan, np.nan, 0.75]
    assert_allclose(predictions(run, "model", "t.csv", "--skip", 4, stream).p_1, expected)


@pytest.mark.parametrize("stream", ["--stream", "--no-stream"])
def test_doses_that_count_up_and_their_totals(stream, run, tmp_path):
    frame = pd.DataFrame({"dose": range(25), "dead": np.arange(25) * 3 // 4, "n": 20})
    frame.to_csv("doses.csv", index=False)
    result, _ = run("fit", "doses.csv", "--trials", "n", "--json", stream)
    theirs = sm.GLM(np.c_[frame.dead, 20 - frame.dead], sm.add_constant(frame.dose), sm.families.Binomial()).fit()
    assert_allclose(column(result, "estimate"), theirs.params, rtol=1e-6)
    pd.concat([frame, frame.sum().to_frame().T]).to_csv("doses.csv", index=False)
    assert "line 27 holds the totals" in run("fit", "doses.csv", "--trials", "n", stream, code=1)[1]


def test_a_model_remembers_how_its_file_was_read(run, tmp_path):
    rows = "".join(f"{['85.000', '90.000'][int(dose)]}\t{label}\n" for dose, label in zip(TX[:, 0], TY))
    (tmp_path / "t.tsv").write_text("Größe\ty\n" + rows, "cp1252")
    run("fit", "t.tsv", "--decimal", ",", "--encoding", "cp1252", "--save", "model")
    for content in ("Größe\ty\n85.000\t0\n", "Größe\n85.000\n", "Größe,y\n85000.0,0\n"):
        (tmp_path / "new").write_text(content, "cp1252")
        assert_allclose(predictions(run, "model", "new").p_1, [0.25])
    (tmp_path / "new").write_text("Größe,y\n85.000,0\n", "cp1252")
    assert "--decimal" in run("predict", "model", "new", code=1)[1]
    (tmp_path / "new").write_text("Größe,y\n85%,0\n", "cp1252")
    assert "in training it was plain numbers" in run("predict", "model", "new", code=1)[1]


def test_a_level_called_na_is_predicted(run, tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n" + T_ROWS.replace("0,", "EU,").replace("1,", "NA,"))
    run("fit", "t.csv", "--categories", "x", "--save", "model")
    assert_allclose(predictions(run, "model", "t.csv").p_1, np.repeat([0.25, 0.75], 4))


def test_a_stored_index_is_no_column(run):
    FRAME[["b", "y"]].sort_values("y").reset_index(drop=True).sample(frac=0.8, random_state=0).to_parquet(
        "data.parquet"
    )
    result, _ = run("fit", "data.parquet", "--json")
    assert (result["target"], column(result, "term")) == ("y", ["Intercept", "b"])


def test_zero_based_libsvm_from_a_model_fitted_in_python(run):
    dump_svmlight_file(X, Y, "train", zero_based=True)
    dump_svmlight_file(X[:50] * [0, 1], Y[:50], "test", zero_based=True)
    model = jl.fit(X, Y)
    model.save("of_arrays")
    jl.fit(*jl.read_xy("train")).save("of_file")
    assert_allclose(predictions(run, "of_arrays", "train").p_1, model.predict_proba(X)[:, 1])
    assert "--first-index" in run("predict", "of_arrays", "test", code=1)[1]
    for arguments in (["of_file", "test"], ["of_arrays", "test", "--first-index", 0]):
        assert_allclose(predictions(run, *arguments).p_1, model.predict_proba(X[:50] * [0, 1])[:, 1])


def test_rows_outside_the_fit_may_have_levels_of_their_own(run):
    frame = FRAME[["b", "g", "y"]][:300].copy()
    frame.loc[0, ["g", "y"]] = "alone", None
    frame.to_csv("data.csv", index=False)
    assert run("fit", "data.csv", "--json")[0]["dropped"] == 1
    frame.assign(g=[f"rare{n}" if n < 9 else g for n, g in enumerate(frame.g)]).to_csv("data.csv", index=False)
    _, notes = run("fit", "data.csv", "--formula", "y ~ g + bs(b, df=4)", "--alpha", 1, "--holdout", 0.5)
    assert "held-out row(s) have a level or value that the other rows lack" in notes


def test_a_formula_may_subtract_a_column(run):
    assert "w" not in column(run("fit", "data.csv", "--formula", "y ~ . - w", "--json")[0], "term")


def test_no_repeated_option_is_dropped(run, real_data, capfd):
    flags = ["--formula", "union ~ married + lwage + educ", "--cluster", "nr", "--cluster", "year", "--json"]
    result, _ = run("fit", real_data / "wagepan.csv", *flags)
    assert_allclose(column(result, "std_error"), R["wagepan_two_way_clusters"]["std_error"], rtol=1e-6)
    with pytest.raises(SystemExit):
        main(["fit", "data.csv", "--weights", "w", "--weights", "b"])
    assert "--weights is given twice" in capfd.readouterr()[1]


def test_a_narrow_terminal_encoding_and_a_full_disk(run, tmp_path):
    (tmp_path / "t.csv").write_text("Δx,y\n" + T_ROWS, "utf-8")
    command = [sys.executable, "-m", "jaxlogreg", "fit", "t.csv", "--target", "y", "--save", "model"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252", "PYTHONPATH": str(ROOT)}
    assert b"\\u0394x" in subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    if Path("/dev/full").exists():
        for each in (command, [*command[:3], "predict", "model", "t.csv"]):
            with Path("/dev/full").open("wb") as full:
                done = subprocess.run(each, env=environment, stdout=full, stderr=subprocess.PIPE, text=True)
            assert (done.returncode, done.stderr.splitlines()[-1][:17]) == (1, "jaxlogreg: error:")
            assert "Traceback" not in done.stderr


@pytest.mark.parametrize("stream", ["--stream", "--no-stream"])
def test_padded_codes_are_categories_and_dates_can_be_compared(run, stream):
    days = pd.date_range("2023-01-01", periods=50).strftime("%Y-%m-%d")
    frame = pd.DataFrame({"zip": np.resize(["02134", "10001", "94110"], 5000), "day": np.resize(days, 5000), "y": Y})
    frame.assign(month=np.resize(["01", "07", "11", "12"], 5000), n="002").to_csv("codes.csv", index=False)
    formula = 'y ~ zip + month + I(day > "2023-01-20")'
    result, _ = run("fit", "codes.csv", "--formula", formula, "--weights", "n", stream, "--save", "m.jlm", "--json")
    x = np.column_stack(
        [frame.zip == "10001", frame.zip == "94110", np.resize([1, 7, 11, 12], 5000), frame.day > "2023-01-20"]
    )
    theirs = sm.Logit(Y, sm.add_constant(x)).fit(disp=False)
    assert_allclose(column(result, "estimate"), theirs.params, 1e-6)
    assert_allclose(pd.read_csv(io.StringIO(run("predict", "m.jlm", "codes.csv")[0])).p_1, theirs.predict(), 1e-5)


def test_read_table_does_not_declare_identifiers_to_be_categories(tmp_path):
    FRAME.assign(customer=[f"c{row}" for row in FRAME.index]).to_csv(tmp_path / "data.csv", index=False)
    frame = jl.read_table(tmp_path / "data.csv")
    assert frame.g.dtype == "category"
    with pytest.raises(ValueError, match="'customer' has another value in nearly every row"):
        jl.fit(frame, "y", alpha=1)


def test_a_parquet_file_may_have_a_models_numbers_as_text(run):
    run("fit", "data.csv", "--save", "m.jlm")
    FRAME.assign(w=FRAME.w.map("{:05}".format)).to_parquet("text.parquet")
    as_text, as_numbers = (
        pd.read_csv(io.StringIO(run("predict", "m.jlm", name)[0])) for name in ("text.parquet", "data.csv")
    )
    assert_allclose(as_text.p_ok, as_numbers.p_ok)


def test_a_model_of_codes_as_numbers_takes_them_padded(run):
    frame = pd.DataFrame(
        {"zip": np.resize([2134, 10001, 94110], 5000), "site": np.resize([1, 2, 30, 400], 5000), "y": Y}
    )
    jl.fit_formula("y ~ C(zip) + site", frame).save("m.jlm")
    frame.assign(zip=frame.zip.map("{:05}".format), site=frame.site.map("{:03}".format)).to_csv(
        "codes.csv", index=False
    )
    theirs = sm.formula.logit("y ~ C(zip) + site", frame).fit(disp=False)
    assert_allclose(pd.read_csv(io.StringIO(run("predict", "m.jlm", "codes.csv")[0])).p_1, theirs.predict(), 1e-5)


def test_rows_of_one_class_are_scored_without_an_auc(run):
    run("fit", "data.csv", "--save", "m.jlm")
    FRAME[FRAME.y == "ok"].to_csv("one.csv", index=False)
    _, notes = run("predict", "m.jlm", "one.csv")
    assert "log-loss" in notes and "AUC" not in notes
