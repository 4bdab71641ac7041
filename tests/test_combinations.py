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
from scipy.special import expit

import jaxlogreg as jl
from jaxlogreg.cli import main
from jaxlogreg.fitting.draws import resampled
from tests.definitions import COLUMNS, GROUPS, TABLE, Definition
from tests.oracle import newton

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
    "balanced": {"class_weight": "balanced"},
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
NOT_IN_GROUPS = {"cv", "class.weight", "balanced", "strata", "Firth"}
REFUSED = {
    "logit": set(),
    "cloglog counts": {"class.weight", "balanced"},
    "probit shares": {"class.weight", "balanced", "Firth"},
    "multinomial": {"offset", "quasi", "Firth"},  # its offset has a column for each class
    "ordinal": {"intercept", "quasi", "Firth"},
    "conditional": NOT_IN_GROUPS | {"HC1", "quasi", "survey"},
    "absorbed probit counts": NOT_IN_GROUPS,
    "absorbed shares": NOT_IN_GROUPS,
    "random": NOT_IN_GROUPS | {"HC1", "quasi", "survey", "cluster"},
}
REFUSED_BY = {  # beside what the model refuses
    "fit_path": {"cv", "HC1", "quasi", "cluster", "strata", "Firth"},
    "fit_many": {"cv", "HC1", "quasi", "cluster", "strata", "survey"},
    "bootstrap": {"cv", "HC1", "quasi", "strata"},
}
NAMED_AS = {  # what the refusal of an option must match, where that is not its key
    "HC1": "HC0 to HC3|take cov",
    "quasi": "quasi|take cov",
    "balanced": "class.weight",
    "cv": "alpha",
    "Firth": "[Ff]irth",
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
        with pytest.raises(ValueError, match=NAMED_AS.get(option, option)):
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


DRAWN = resampled(0, 0, 2, GROUPS)[:, TABLE.group].astype(int)  # by the first two resamples of whole groups


def resampling(function, case):
    return function(formula(case), case.table, len(DRAWN), **case.options | {"cluster": "group"})


def check_path(case):
    options = {"l1_ratio": 0} | case.options
    alpha = options.pop("alpha", 0)
    assert_optimal(case, jl.fit_path(formula(case), case.table, [alpha + 20, alpha], **options)[1])


def check_many(case):
    """Its weights are those of the fits alone, so they play no part in medians and scales."""
    shared = {name: value for name, value in case.options.items() if name != "weights"}
    weights = DRAWN * case.table.copies.to_numpy() if "weights" in case.options else DRAWN
    fits = jl.fit_many(used_columns(replace(case, options=shared)), case.label, weights=weights, **shared)
    for place, drawn in enumerate(weights):
        assert_optimal(replace(case, options=shared, drawn=drawn), fits[place])


def check_resamples(case):
    """The bootstrap's fits, and the optimism that `validate` should find in those."""
    fits, optimism = resampling(jl.bootstrap, case), []
    for place, drawn in enumerate(DRAWN):
        resample, theta = replace(case, drawn=drawn), case.parameters(fits[place])
        assert_optimal(resample, fits[place])
        optimism.append(resample.log_loss(theta) - case.log_loss(theta))
    scores = resampling(jl.validate, case)
    assert scores.optimism["log_loss"] == pytest.approx(np.mean(optimism), abs=1e-8)
    assert scores.apparent["log_loss"] == pytest.approx(case.log_loss(case.parameters(by_formula(case))), rel=1e-4)


CHECKS = {"fit_path": check_path, "fit_many": check_many, "bootstrap": check_resamples}
NOT_FOR_FIT_MANY = {"cloglog counts": "trials", "probit shares": "proportions", "ordinal": "ordinal"}
TAKEN = [
    (interface, model)
    for interface in CHECKS
    for model in MODELS
    if not is_in_groups(defined(model, [])) and not (interface == "fit_many" and model in NOT_FOR_FIT_MANY)
]


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("interface, model", TAKEN)
def test_each_option_in_many_fits(interface, model, option):
    case = defined(model, [option])
    if option not in REFUSED[model] | REFUSED_BY[interface]:
        CHECKS[interface](case)
        return
    with pytest.raises(ValueError, match=NAMED_AS.get(option, option)):
        if interface == "fit_path":
            jl.fit_path(formula(case), case.table, **case.options)
        else:
            CHECKS[interface](case)
    if interface == "bootstrap":
        with pytest.raises(ValueError, match=NAMED_AS.get(option, option)):
            resampling(jl.validate, case)


@pytest.mark.parametrize("mix", MIXES)
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("interface", CHECKS)
def test_several_options_in_many_fits(interface, model, mix):
    case = mixed(model, mix, without=REFUSED_BY[interface])
    if (interface, model) in TAKEN:
        CHECKS[interface](case)
    else:
        with pytest.raises(ValueError, match=f"does not take ({case.kind}|trials|proportions)"):
            CHECKS[interface](case)


@pytest.mark.parametrize("interface", CHECKS)
def test_pools_new_levels_transforms_and_the_reference_in_many_fits(interface):
    """Levels p and q have 100 rows each, and the other 40 rows have 8 levels between them."""
    words = np.append(np.resize(["p", "q"], 200), np.resize(list("abcdefgh"), 40))
    order = np.argsort(TABLE.b.to_numpy())
    frame = TABLE.assign(word=words[order], scaled=(TABLE.a - TABLE.a.mean()) / TABLE.a.std())
    levels = np.column_stack([frame.word == "p", frame.word == "q", frame.word < "p"])
    policies, text = {"min_count": 10, "unseen": "average"}, "event ~ scale(a) + word"
    if interface == "fit_path":
        fits, drawn, sign = jl.fit_path(text, frame, [2], 0, reference=1, **policies), [1], -1
    elif interface == "bootstrap":
        fits, drawn, sign = jl.bootstrap(text, frame, 2, alpha=2, cluster="group", reference=1, **policies), DRAWN, -1
    else:
        fits, drawn, sign = jl.fit_many(frame[["scaled", "word"]], frame.event, 2, weights=DRAWN, **policies), DRAWN, 1
    new = frame[:3].assign(word=["p", "h", "new"])
    design = np.column_stack([new.scaled, [[1, 0, 0], [0, 0, 1], levels.mean(0)]])
    for weights, chances in zip(drawn, fits.predict_proba(new), strict=True):
        coef, intercept = newton(np.column_stack([frame.scaled, levels]), frame.event.to_numpy(), 2, weights)
        assert_allclose(chances[:, 1], expit(sign * (design @ coef + intercept)), atol=1e-5)
