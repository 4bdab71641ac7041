"""Links, proportions, quasi fits and strata from the command line."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import jaxlogreg as jl
from jaxlogreg.cli import main

RANDOM = np.random.default_rng(0)
ROW = np.arange(400)
FRAME = pd.DataFrame(RANDOM.dirichlet([2, 2, 2], 400), columns=["u", "v", "w"]).assign(
    a=lambda f: f.u + RANDOM.normal(size=400) / 4,
    n=5 + ROW % 4,
    s=lambda f: RANDOM.binomial(f.n, f.u),
    y=lambda f: (f.s > 2) * 1,
    region=np.resize(["north", "south", "east", "west", "isles"], 400),
    psu=ROW % 4,
)
DESIGN = sm.add_constant(FRAME.a)


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("data.csv", index=False)

    def command(formula, flags, code=0):
        status = main(["fit", "data.csv", "--formula", formula, "--json", *flags.split()])
        output, errors = capfd.readouterr()
        assert status == code, errors
        return errors if code else json.loads(output)

    return command


def column(result, name):
    return [term[name] for term in result["terms"]]


@pytest.mark.parametrize("stream", ["--stream", "--no-stream"])
def test_each_option(run, stream):
    result = run("s ~ a", f"--trials n --link probit --cov quasi {stream}")
    family = sm.families.Binomial(sm.families.links.Probit())
    peer = sm.GLM(FRAME.s / FRAME.n, DESIGN, family, var_weights=FRAME.n).fit(scale="X2", tol=1e-13)
    assert_allclose([*column(result, "std_error"), result["dispersion"]], [*peer.bse, peer.scale], rtol=1e-6)
    assert (result["link"], result["events"], result["residual_df"]) == ("probit", FRAME.s.sum(), 398)
    assert "odds_ratio" not in result["terms"][1]

    result = run("u ~ a", f"--proportions --holdout 0.2 {stream}")
    assert_allclose(
        column(result, "std_error"), sm.GLM(FRAME.u, DESIGN, sm.families.Binomial()).fit(cov_type="HC0").bse
    )

    result = run("u + v + w ~ a", f"--proportions --holdout 0.2 --save soft.jlm {stream}")
    p = jl.load("soft.jlm").predict_proba(FRAME)
    assert_allclose(p.mean(0), FRAME[["u", "v", "w"]].mean())
    assert result["in_sample"]["log_loss"] == pytest.approx(-(FRAME[["u", "v", "w"]] * np.log(p)).sum(axis=1).mean())

    result = run("y ~ a", f"--survey-weights n --strata region --cluster psu --holdout 0.3 {stream}")
    assert (result["covariance_kind"], result["residual_df"]) == ("survey design, 5 strata, 20 clusters", 14)


@pytest.mark.parametrize("formula, link", [("u ~ a", "cloglog"), ("u + v + w ~ a", "logit")])
def test_cross_validation_and_figures(run, formula, link):
    result = run(formula, f"--proportions --link {link} --alpha cv --plot figures")
    assert result["alpha"] > 0 and Path("figures/penalty_path.png").exists()
    assert Path("figures/odds_ratios.png").exists() == (link == "logit")


def test_a_target_of_shares_and_its_predictions(run, capfd):
    FRAME[["a", "u"]].to_csv("shares.csv", index=False)
    assert main(["fit", "shares.csv"]) != 0 and "--proportions" in capfd.readouterr().err
    assert main(["fit", "shares.csv", "--proportions", "--save", "model.jlm"]) == 0
    assert main(["predict", "model.jlm", "shares.csv", "--output", "out.csv"]) == 0
    assert "does not know" not in capfd.readouterr().err
    assert pd.read_csv("out.csv")["p_1"].mean() == pytest.approx(FRAME.u.mean())


@pytest.mark.parametrize(
    "flags, words",
    [
        ("--strata region --alpha 1", "--strata has no effect"),
        ("--cov quasi --cluster psu", 'cov="quasi" and clustered'),
        ("--proportions --reference 1", "--reference does not apply"),
    ],
)
def test_refusals(run, flags, words):
    assert words in run("y ~ a", flags, code=1)
