import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxlogreg as jl
from tests.r_results import R

MODELS = {
    "ucla_binary": "admit ~ gre + gpa + C(rank)",
    "birthwt": "low ~ age + lwt + C(race) + smoke + ptl + ht + ui + ftv",
    "beetle": "killed ~ dose",
    "titanic_train": "Survived ~ Age + C(Pclass) + Sex",
    "islr_default": "I(default == 'Yes') ~ balance + income + student",
    "hsbdemo": "prog ~ C(ses, contr.treatment('low')) + write",
    "endometrial": "HG ~ NV + PI + EH",
    "sex2": "case ~ age + oc + vic + vicl + vis + dia",
}


@pytest.fixture
def summarise(real_data):
    def summary(name, **options):
        if name == "beetle":
            frame, options = pd.read_csv(real_data / "beetle.csv", sep=";", decimal=","), {"trials": "population"}
        else:
            frame = pd.read_csv(real_data / f"{name}.csv")
        return jl.fit_formula(MODELS[name], frame, **options).summary()

    return summary


@pytest.mark.parametrize("name", list(MODELS)[:6])
def test_estimates_errors_and_fit_statistics(name, summarise):
    summary, r, tolerance = summarise(name), R[name], 1e-4 if name == "hsbdemo" else 1e-6
    for column in ("estimate", "std_error"):
        assert_allclose(summary.table[column], np.ravel(r[column]), rtol=tolerance)
    for figure in r.keys() & {"rows", "deviance", "null_deviance", "aic", "bic"}:
        assert getattr(summary, figure) == pytest.approx(r[figure], rel=1e-9)
    assert max(map(len, str(summary).splitlines())) <= 80


@pytest.mark.parametrize("name", ["ucla_binary", "birthwt"])
@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC2", "HC3"])
def test_robust_errors(name, kind, summarise):
    assert_allclose(summarise(name, cov=kind).table.std_error, R[name]["robust_std_error"][kind], rtol=1e-6)


def test_clustered_errors(summarise):
    assert_allclose(
        summarise("birthwt", cluster="age").table.std_error, R["birthwt"]["clustered_by_age_std_error"], rtol=1e-6
    )


def test_profile_intervals_and_term_tests(summarise):
    summary = summarise("ucla_binary", intervals="profile", term_tests=True)
    assert_allclose(summary.table[["ci_low", "ci_high"]], R["ucla_binary"]["profile_95"], rtol=1e-4, atol=1e-5)
    assert_allclose(summary.term_tests.statistic, R["ucla_binary"]["drop_one_lr"], rtol=1e-6)
    assert summary.term_tests.df.tolist() == [1, 1, 3]


FIRTH_INTERVALS = {
    "endometrial": {
        "Intercept": (1.0825371, 7.2092805),
        "NV": (0.6097244, 7.8546317),
        "PI": (-0.1244587, 0.0404555),
        "EH": (-4.3651832, -1.2327211),
    },
    "sex2": {"age": (-1.9737884, -0.3074251), "dia": (0.7745682, 8.0302935)},
}


@pytest.mark.parametrize("name", FIRTH_INTERVALS)
def test_firth(name, summarise):
    table = summarise(name, firth=True, intervals="profile").table
    for column in ("estimate", "std_error"):
        assert_allclose(table[column], R[f"{name}_firth"][column], rtol=1e-6)
    assert_allclose(
        table.loc[list(FIRTH_INTERVALS[name]), ["ci_low", "ci_high"]], list(FIRTH_INTERVALS[name].values()), rtol=1e-4
    )
