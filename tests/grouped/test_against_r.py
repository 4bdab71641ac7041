"""Real tables. tests/r_grouped_models.R writes R's answers."""

import json

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import jaxlogreg as jl
from tests.conftest import ROOT

R = json.loads((ROOT / "tests" / "r_grouped_models.json").read_text())
HERDS = "incidence ~ C(period) + (1 | herd)"
FITS = {
    "infert_conditional": ("case ~ spontaneous + induced + strata(stratum)", {}),
    "travel_mode_conditional": ("choice ~ mode + gcost + wait + strata(individual)", {}),
    "wagepan_conditional": ("union ~ married + lwage + strata(nr)", {}),
    "wagepan_absorbed": ("union ~ married + lwage | nr + year", {}),
    "cbpp_laplace": (HERDS, {"trials": "size", "quadrature": 1}),
    "cbpp_quadrature": (HERDS, {"trials": "size"}),
    "contraception_quadrature": ("use ~ age + I(age**2) + urban + livch + (1 | district)", {}),
    "verbagg_laplace": ("r2 ~ Anger + Gender + btype + situ + (1 | id) + (1 | item)", {}),
}


@pytest.mark.parametrize("name", FITS)
def test_matches_r(name, real_data):
    (formula, options), expected = FITS[name], R[name]
    model = jl.fit_formula(formula, pd.read_csv(real_data / f"{name.rpartition('_')[0]}.csv"), **options)
    summary = model.summary()
    tolerance = 3e-5 if model.group_sd else 1e-8  # R's mixed models stop about that far from the optimum
    assert_allclose(summary.table.estimate, expected["estimate"], atol=tolerance)
    assert_allclose(summary.table.std_error, expected["std_error"], tolerance)
    assert model.group_sd == pytest.approx(expected.get("group_sd", {}), abs=tolerance)
    for figure in {"log_likelihood", "deviance", "rows"} & expected.keys():
        assert_allclose(getattr(summary, figure), expected[figure], 1e-8)


def test_clustered_errors_match_fixest(real_data):
    model = jl.fit_formula(FITS["wagepan_absorbed"][0], pd.read_csv(real_data / "wagepan.csv"), cluster="nr")
    assert_allclose(model.summary().table.std_error, R["wagepan_absorbed"]["clustered_by_nr_std_error"], 1e-7)
