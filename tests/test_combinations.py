"""Models against options against interfaces: each cell meets the model's definition, or is refused by name.

`rows/test_contract.py` takes the plain logistic models through every engine, and `fitting/test_conflicts.py` has the
pairs of options that cannot go together.
"""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import jaxlogreg as jl
from jaxlogreg.cli import main
from tests.definitions import COLUMNS, TABLE, Definition

MODELS = {  # the label, and the options that choose the model
    "logit": ("event", {}),
    "cloglog counts": ("successes", {"link": "cloglog", "trials": "tries"}),
    "probit shares": ("share", {"link": "probit", "proportions": True}),
    "multinomial": ("grade", {}),
    "ordinal": ("grade", {"ordinal": True}),
    "conditional": ("event", {"conditional": "group"}),
    "absorbed probit counts": ("successes", {"absorb": "group", "link": "probit", "trials": "tries"}),
    "absorbed shares": ("share", {"absorb": "group", "proportions": True}),
    "random": ("event", {"random": "group"}),
}
OPTIONS = {
    "weights": {"weights": "copies"},
    "offset": {"offset": "shift"},
    "ridge": {"alpha": 8},
    "lasso": {"alpha": 8, "l1_ratio": 1},
    "standardize": {"alpha": 8, "l1_ratio": 0.5, "standardize": True},
    "penalty_factors": {"alpha": 8, "l1_ratio": 0.5, "penalty_factors": {"a": 0, "b": 3}},
    "cv": {"alpha": "cv"},
    "bounds": {"bounds": (-0.1, 0.3)},
    "class.weight": {"class_weight": {0: 3, 1: 0.5}},
    "intercept": {"intercept": False},
    "HC1": {"cov": "HC1"},
    "quasi": {"cov": "quasi"},
    "cluster": {"cluster": "group"},
    "strata": {"strata": "region"},
    "survey": {"survey_weights": "sampling"},
    "Firth": {"firth": True},
    "drop": {"missing": "drop"},
    "impute": {"missing": "impute"},
}
NOT_IN_GROUPS = {"cv", "class.weight", "strata", "Firth"}
REFUSED = {  # an option's key is also the pattern that its refusal must match
    "logit": set(),
    "cloglog counts": {"class.weight"},
    "probit shares": {"class.weight", "Firth"},
    "multinomial": {"offset", "quasi", "Firth"},  # its offset has a column for each class
    "ordinal": {"intercept", "quasi", "Firth"},
    "conditional": NOT_IN_GROUPS | {"HC1", "quasi", "survey"},
    "absorbed probit counts": NOT_IN_GROUPS,
    "absorbed shares": NOT_IN_GROUPS,
    "random": NOT_IN_GROUPS | {"HC1", "quasi", "survey", "cluster"},
}
# Each model takes those of a mix that it does not refuse.
MIXES = {
    "errors": ["weights", "offset", "survey", "strata", "cluster"],
    "penalty": ["weights", "offset", "class.weight", "standardize", "intercept"],
    "gaps": ["weights", "offset", "impute", "HC1"],
}
GROUP_ROLES = ("conditional", "absorb", "random")
COLUMN_ROLES = ("weights", "survey_weights", "offset", "trials", "cluster", "strata", *GROUP_ROLES)


def defined(model, names):
    label, options = MODELS[model]
    for name in names:
        options = options | OPTIONS[name]
    if model == "conditional" and "weights" in options:
        options["weights"] = "group_copies"
    return Definition(TABLE.assign(a=TABLE.gappy) if "missing" in options else TABLE, COLUMNS, label, options)


def mixed(model, mix, without=()):
    return defined(model, [name for name in MIXES[mix] if name not in {*REFUSED[model], *without}])


def formula(case):
    return f"{case.label} ~ {' + '.join(case.columns)}"


def is_in_groups(case):
    return case.kind in GROUP_ROLES


def assert_optimal(case, model, is_float32=False):
    assert case.excess(model) < (1e-6 if is_float32 or "l1_ratio" in case.options else 1e-8)


def assert_meets(case, model, is_float32=False):
    assert model.converged
    assert_optimal(case, model, is_float32)
    if not {"alpha", "bounds"} & case.options.keys():
        table = model.summary().table
        is_coefficient = table.index.get_level_values(-1).isin(model.names)
        assert_allclose(table.std_error[is_coefficient], case.errors(model), rtol=2e-4)


def by_formula(case):
    return jl.fit_formula(formula(case), case.table, **case.options)


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("model", MODELS)
def test_each_option_of_each_model(model, option):
    case = defined(model, [option])
    if option in REFUSED[model]:
        with pytest.raises(ValueError, match=option.replace("HC1", "HC0 to HC3")):
            by_formula(case)
        return
    fitted = by_formula(case)
    if option == "cv":
        case = replace(case, options=case.options | {"alpha": fitted.alpha})
    assert_meets(case, fitted)
    if case.kind not in ("conditional", "random"):
        expected = case.probabilities(case.parameters(fitted))
        expected[case.table.a.isna() & (option == "drop")] = np.nan
        assert_allclose(fitted.predict_proba(case.table), expected, atol=1e-12)


@pytest.mark.parametrize("option", [name for name in OPTIONS if name not in ("cv", "intercept", "impute")])
def test_the_definitions_would_notice_an_ignored_option(option):
    with pytest.raises(AssertionError):
        assert_meets(defined("logit", [option]), by_formula(defined("logit", [])))


def as_matrix(convert):
    def fit(case):
        table, options = case.table, case.options
        values = {role: table[options[role]].to_numpy() for role in COLUMN_ROLES if role in options}
        return jl.fit(convert(table[case.columns].to_numpy()), table[case.label].to_numpy(), **options | values)

    return fit


def used_columns(case):
    named = [case.options[role] for role in COLUMN_ROLES if role in case.options]
    return case.table[list(dict.fromkeys([*case.columns, case.label, *named]))]


def streamed(case):
    chunks = [case.table[start : start + 130] for start in (0, 130)]  # which splits a group
    return jl.fit_stream(lambda: iter(chunks), formula=formula(case), **case.options)


def saved(case):
    jl.fit(used_columns(case), case.label, **case.options).save("model.jlm")
    return jl.load("model.jlm")


def from_the_shell(case):
    special = {"missing": ["--impute"], "intercept": ["--no-intercept"]}
    words = ["fit", "table.csv", "--formula", formula(case), "--save", "model.jlm"]
    for name, value in case.options.items():
        flag = "--" + name.replace("_", "-")
        words += special.get(name, [flag] if value is True else [flag, str(value)])
    case.table.to_csv("table.csv", index=False)
    assert main(words) == 0
    return jl.load("model.jlm")


MATRICES = {"float64": np.asarray, "float32": np.float32, "sparse": sparse.csr_array, "JAX": jnp.asarray}
INTERFACES = {name: as_matrix(convert) for name, convert in MATRICES.items()}
INTERFACES |= {"stream": streamed, "saved frame": saved, "shell": from_the_shell}


@pytest.mark.parametrize("interface", INTERFACES)
@pytest.mark.parametrize("mix", MIXES)
@pytest.mark.parametrize("model", MODELS)
def test_several_options_through_each_interface(model, mix, interface, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    case = mixed(model, mix, without=["class.weight"] if interface == "shell" else [])  # it has only --balanced
    if interface == "stream" and (is_in_groups(case) or mix == "gaps"):
        with pytest.raises(ValueError, match="cannot have both .* and streamed rows"):
            streamed(case)
    elif interface in MATRICES and mix == "gaps":
        with pytest.raises(ValueError, match='missing="impute" is for data frames'):
            INTERFACES[interface](case)
    else:
        assert_meets(case, INTERFACES[interface](case), is_float32=interface in ("float32", "JAX"))


def end_of_a_path(case):
    options = {"l1_ratio": 0} | case.options
    alpha = options.pop("alpha", 0)
    return [jl.fit_path(formula(case), case.table, [alpha + 20, alpha], **options)[1]]


def draws_of_two_halves(case):
    """About half of such draws take each half once, and so are the fit to all rows."""
    halves = np.arange(len(case.table)) % 2
    draws = jl.bootstrap(formula(case), case.table, draws=4, seed=1, cluster=halves, **case.options)
    return [draws[place] for place in range(4)]


@pytest.mark.parametrize("fit_several", [end_of_a_path, draws_of_two_halves])
@pytest.mark.parametrize("mix", MIXES)
@pytest.mark.parametrize("model", MODELS)
def test_paths_and_draws(model, mix, fit_several):
    case = mixed(model, mix, without=["strata", "cluster", "HC1"])
    if is_in_groups(case):
        with pytest.raises(ValueError, match=f"does not take {case.kind}"):
            fit_several(case)
    else:
        assert_optimal(case, min(fit_several(case), key=case.excess))


@pytest.mark.parametrize("model", ["logit", "multinomial", "ordinal"])
def test_validation_scores_the_fit_that_was_asked_for(model):
    case = mixed(model, "penalty")
    chances = case.probabilities(case.parameters(by_formula(case)))[np.arange(len(TABLE)), TABLE[case.label]]
    table = jl.validate(formula(case), TABLE, draws=5, **case.options).table
    assert table["apparent"]["log_loss"] == pytest.approx(np.average(-np.log(chances), weights=case.repeats), rel=1e-4)
