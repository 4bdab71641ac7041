"""Formulas, options, prediction, files and the command line, for all three kinds of groups."""

import io
import json

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxlogreg as jl
from jaxlogreg.cli import main
from jaxlogreg.data.formulas.groupings import split_groupings
from tests.grouped.tables import panel

FRAME = panel(0, 30, (4, 12))
X = FRAME[["a", "b"]].to_numpy()
KINDS = ["conditional", "absorb", "random"]


@pytest.mark.parametrize(
    ("formula", "terms", "groups"),
    [
        ("y ~ a | id + state:year + u^v", "a", {"absorb": [("id",), ("state", "year"), ("u", "v")]}),
        ("y ~ (1|school/class) + a + (1 | `a | b`)", "a", {"random": [("school",), ("school", "class"), ("a | b",)]}),
        ("y ~ 0 + a + (1 | g) - b", "0+a-b", {"random": [("g",)]}),
        ("y ~ (1 | g) - 1", "1-1", {"random": [("g",)]}),
        ("y ~ strata(s, t)", "1", {"conditional": [("s", "t")]}),
        ("y ~ I(a | b) + `c|d` + I(e == '|') + (f + g):h", "I(a|b)+`c|d`+I(e=='|')+(f+g):h", {}),
    ],
)
def test_a_formulas_groups(formula, terms, groups):
    rest, found = split_groupings(formula)
    assert (rest.replace(" ", ""), found) == (f"y~{terms}", groups)


@pytest.mark.parametrize("kind", KINDS)
def test_every_way_to_give_the_groups_and_any_order_of_rows(kind):
    expected = jl.fit(FRAME[["a", "b", "g", "y"]], "y", **{kind: "g"})
    text, shuffled = FRAME.g.map("group {}".format), FRAME.sample(frac=1, random_state=1)
    for groups in FRAME.g, FRAME.g.tolist(), text.tolist(), text.astype("category"), [FRAME.g / 2], {"g": FRAME.g}:
        model = jl.fit(X, FRAME.y, **{kind: groups})
        assert_allclose(model.coef, expected.coef, 1e-6)
        assert_allclose(model.predict_proba(X, groups=groups), expected.predict_proba(FRAME), 1e-5)
    assert_allclose(jl.fit_formula("y ~ . - t", shuffled, **{kind: ["g"]}).coef, expected.coef, 1e-6)
    pairs = FRAME.assign(tens=FRAME.g // 10, units=FRAME.g % 10)
    model = jl.fit_formula("y ~ a + b", pairs, **{kind: "tens:units"})
    assert_allclose(model.predict_proba(pairs), expected.predict_proba(FRAME), 1e-5)
    with pytest.raises(ValueError, match="needs each row's 'g'"):
        expected.predict_proba(FRAME[["a", "b"]])


@pytest.mark.parametrize("kind", KINDS)
def test_rows_with_no_group_are_dropped_and_counted(kind):
    model = jl.fit_formula("y ~ a", FRAME.assign(g=FRAME.g.where(FRAME.index >= 5)), **{kind: "g"})
    assert model.statistics.missing == {"g": 5}
    assert_allclose(model.coef, jl.fit_formula("y ~ a", FRAME[5:], **{kind: "g"}).coef, 1e-6)


@pytest.mark.parametrize(
    "formula", ["y ~ a + C(t) + strata(g)", "y ~ a | g + t:half", "y ~ a + (1 | half/g) + (1 | t)"]
)
def test_saved_whole(formula, tmp_path):
    frame = FRAME.assign(half=np.where(FRAME.g % 2, "odd", "even"))
    model = jl.fit_formula(formula, frame)
    model.save(tmp_path / "model")
    loaded = jl.load(tmp_path / "model")
    assert str(loaded.summary()) == str(model.summary())
    assert_array_equal(loaded.predict_proba(frame), model.predict_proba(frame))
    for name, effects in model.group_effects.items():
        pd.testing.assert_series_equal(loaded.group_effects[name], effects)


def test_groups_of_another_type_are_not_taken_for_new_ones():
    as_text = FRAME.assign(g=FRAME.g.astype(str))
    by_text, by_number = (jl.fit_formula("y ~ a + (1 | g)", each) for each in (as_text, FRAME))
    assert_array_equal(by_text.predict_proba(FRAME), by_text.predict_proba(as_text))
    with pytest.raises(ValueError, match="were numbers in training"):
        by_number.predict_proba(as_text)
    with pytest.raises(ValueError, match="were text in training"):
        jl.fit_formula("y ~ a + (1 | g)", FRAME.assign(g=as_text.g.str.zfill(3))).predict_proba(FRAME)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ a + (a | g)", {}, "Random slopes"),
        ("y ~ a + (1 + a || g)", {}, "Random slopes"),
        ("y ~ a | log(g)", {}, "columns' names"),
        ("y ~ a | gg", {}, "'gg' is not a column"),
        ("y ~ a | g", {"absorb": "t"}, "groups of its own"),
        ("y ~ a + (1 | t) | g", {}, "absorbed effects and random intercepts"),
        ("y ~ a + (1 | g) + (1 | g)", {}, "same factor twice"),
        ("y ~ a + (1 | g) + (1 | t)", {"quadrature": 5}, "Laplace"),
        ("y ~ a", {"quadrature": 5}, "without random"),
        ("y ~ a + (1 | g)", {"cluster": "t"}, "random intercepts and clustered"),
        ("y ~ a + (1 | y)", {}, "No group of 'y' has both outcomes"),
        ("y ~ a + strata(a)", {}, "No group of 'a' has both outcomes"),
        ("y ~ a + strata(g)", {"link": "probit"}, "only for the logit"),
        ("y ~ a + strata(g)", {"cluster": "t"}, "differ in their cluster"),
        ("y ~ a + strata(g)", {"weights": "b"}, "differ in their weight"),
        ("y ~ a | g", {"firth": True}, "Firth"),
        ("t ~ a | g", {}, "two classes"),
        ("y ~ a | g", {"device": "gpu"}, "fitted on the CPU"),
    ],
)
def test_refused_by_name(formula, options, message):
    with pytest.raises(ValueError, match=message):
        jl.fit_formula(formula, FRAME, **options)


def test_other_calls_refuse_what_they_cannot_do():
    absorbed = jl.fit_formula("y ~ a | g", FRAME)
    sharded = jax.device_put(X[:8], jax.NamedSharding(jax.sharding.Mesh(jax.devices("cpu"), "rows"), jax.P("rows")))
    calls = {
        "streamed rows": lambda: jl.fit_stream(lambda: [FRAME], formula="y ~ a | g"),
        "Only fit_formula": lambda: jl.bootstrap("y ~ a | g", FRAME),
        "a JAX device": lambda: jl.fit(sharded, [0, 1] * 4, absorb=[0] * 4 + [1] * 4),
        "no adjusted risks": lambda: absorbed.marginal_effects(FRAME),
        "no leverage": lambda: absorbed.diagnostics(FRAME),
        "no intervals": lambda: absorbed.predict_interval(FRAME),
        "never saw": lambda: absorbed.predict(FRAME.assign(g=-1)),
        "none or several": lambda: jl.fit_formula("y ~ a + strata(g)", FRAME).evaluate(FRAME),
        "different groups": lambda: jl.lr_test(jl.fit_formula("y ~ a | t", FRAME), jl.fit_formula("y ~ a + b", FRAME)),
        "groups is for": lambda: jl.fit(X, FRAME.y).predict(X, groups=FRAME.g),
        "contains NaN at row 0": lambda: jl.fit(
            X * np.where(FRAME.index, 1, np.nan)[:, None], FRAME.y, conditional=FRAME.g
        ),
    }
    for message, call in calls.items():
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("kind", KINDS)
def test_contrasts_and_joint_tests(kind):
    model = jl.fit_formula("y ~ a * b + C(t)", FRAME, **{kind: "g"})
    estimate, covariance = model.summary().table.estimate, model.summary().covariance
    weights = pd.Series({"a": 2, "a:b": 1.0}).reindex(estimate.index, fill_value=0)
    found = model.contrast("a", (0, 2), at={"b": 0.5})
    assert_allclose(
        found[["estimate", "std_error"]].iloc[0], [weights @ estimate, np.sqrt(weights @ covariance @ weights)]
    )
    levels = estimate.filter(like="C(t)")
    statistic = levels @ np.linalg.solve(covariance.loc[levels.index, levels.index], levels)
    assert_allclose(model.wald_test("C(t)")[:2], [statistic, 4])


@pytest.mark.parametrize(
    ("kind", "formula"), list(zip(KINDS, ["y ~ a + b + strata(g)", "y ~ a + b | g", "y ~ a + b + (1|g)"]))
)
def test_the_command_line(kind, formula, tmp_path, capsys):
    file, saved, report = (str(tmp_path / name) for name in ("rows.csv", "model", "report.html"))
    FRAME[["g", "a", "b", "y"]].to_csv(file, index=False)
    expected = jl.fit_formula(formula, FRAME)
    for arguments in [f"--{kind}", "g", "--report", report], ["--formula", formula]:
        assert main(["fit", file, "--json", "--save", saved, *arguments]) == 0
        result = json.loads(capsys.readouterr().out)
        assert_allclose([each["estimate"] for each in result["terms"]], expected.summary().table.estimate, 1e-6)
        assert result["groups"]["kind"] == kind
    assert main(["predict", saved, file]) == 0
    predicted = pd.read_csv(io.StringIO(capsys.readouterr().out), skip_blank_lines=False)
    assert_allclose(predicted.iloc[:, 1], expected.predict_proba(FRAME)[:, 1], atol=1e-5)
    assert_allclose(jl.load(saved).predict_proba(FRAME), expected.predict_proba(FRAME), atol=1e-6)
