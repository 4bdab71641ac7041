"""Other links, quasi fits, proportions and surveys on real tables. tests/r_binary_models.R writes R's answers."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxlogreg as jl
from tests.conftest import ROOT

R = json.loads((ROOT / "tests" / "r_binary_models.json").read_text())
LOW, USED = "low ~ age + lwt + C(race) + smoke + ht", "use ~ age + urban + livch"
RATE, SICK = "I(prate / 100) ~ mrate + ltotemp + age + sole", "incidence ~ C(period) + size"
ROWS = {"survey_weights": "w", "strata": "stratum"}
CLUSTERS = ROWS | {"cluster": "district"}
FITS = {
    "beetle_probit": ("killed ~ dose", {"trials": "population", "link": "probit"}),
    "beetle_cloglog": ("killed ~ dose", {"trials": "population", "link": "cloglog"}),
    "beetle_quasi": ("killed ~ dose", {"trials": "population", "cov": "quasi"}),
    "birthwt_logit": (LOW, {}),
    "birthwt_probit": (LOW, {"link": "probit", "cov": "HC3"}),
    "birthwt_cloglog": (LOW, {"link": "cloglog", "cov": "HC3"}),
    "cbpp_quasi": (SICK, {"trials": "size", "cov": "quasi"}),
    "k401k_fractional": (RATE, {"proportions": True}),
    "k401k_quasi": (RATE, {"proportions": True, "cov": "quasi"}),
    "wagepan_two_way_clusters": ("union ~ married + lwage + educ", {"cluster": ["nr", "year"]}),
    "contraception_survey": (USED, CLUSTERS),
    "contraception_probit": (USED, CLUSTERS | {"link": "probit"}),
    "contraception_rows": (USED, ROWS),
    "contraception_missing": ("use ~ known_age + urban", CLUSTERS),
    "contraception_urban": ("use ~ age + livch", CLUSTERS | {"survey_weights": "w_urban"}),
    "contraception_urban_rows": ("use ~ age + livch", ROWS | {"survey_weights": "w_urban"}),
}


@pytest.fixture
def table(real_data):
    def read(name):
        frame = jl.read_table(real_data / f"{name}.csv") if name == "beetle" else pd.read_csv(real_data / f"{name}.csv")
        if name == "contraception":
            frame = frame.assign(w=1 + frame.woman % 5, stratum=frame.district % 6)
            frame["known_age"] = frame.age.mask(frame.district.isin([1, 7, 14]))
            frame["w_urban"] = frame.w * (frame.urban == "Y")
        return frame

    return read


@pytest.mark.filterwarnings("ignore:With only 8 clusters")
@pytest.mark.parametrize("name", FITS)
def test_tables_after_saving(name, table, tmp_path):
    (formula, options), r = FITS[name], R[name]
    jl.fit_formula(formula, table(name.partition("_")[0]), **options).save(tmp_path / "model")
    summary = jl.load(tmp_path / "model").summary()
    for column in ("estimate", "std_error"):
        assert_allclose(summary.table[column], r[column], rtol=1e-6)
    assert_allclose(np.log(summary.table["p_value"]), np.log(r["p_value"]), rtol=1e-5)
    for figure in r.keys() & {"deviance", "null_deviance", "aic", "dispersion", "residual_df", "vif"}:
        assert_allclose(getattr(summary, figure), r[figure], rtol=1e-6)
    if "interval" in r:
        assert_allclose(summary.table[["ci_low", "ci_high"]], r["interval"], atol=1e-6)


@pytest.mark.parametrize("link", ["probit", "cloglog"])
def test_profiles_and_term_tests_under_each_link(link, table):
    summary = jl.fit_formula(LOW, table("birthwt"), link=link, intervals="profile", term_tests=True).summary()
    assert_allclose(summary.table[["ci_low", "ci_high"]], R[f"birthwt_{link}"]["profile"], atol=1e-6)
    assert_allclose(summary.term_tests["statistic"], R[f"birthwt_{link}"]["term_tests"], rtol=1e-6)


def test_quasi_profiles_and_f_tests(table):
    options, r = {"data": table("cbpp"), "trials": "size", "cov": "quasi"}, R["cbpp_quasi"]
    model = jl.fit_formula(SICK, intervals="profile", term_tests=True, **options)
    assert_allclose(model.summary().table[["ci_low", "ci_high"]], r["profile"], atol=1e-5)  # R interpolates
    assert_allclose(model.summary().term_tests["p_value"], r["term_p_values"], rtol=1e-6)
    test = jl.lr_test(jl.fit_formula("incidence ~ size", **options), model)
    assert test.p_value == pytest.approx(r["term_p_values"][0], rel=1e-6)
