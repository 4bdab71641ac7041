from itertools import combinations

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse, special, stats

import jaxlogreg as jl
from tests.grouped.tables import minimum, panel, steep_panel, with_both_outcomes


def enumerated(frame, columns=("a", "b"), offset=None, weights=None):
    """Each stratum's loss, from every way to place its events."""
    x, ways, strata, observed, factors = frame[list(columns)].to_numpy(), [], [], [], []
    for number, rows in enumerate(frame.groupby("g").indices.values()):
        events = rows[frame.y.to_numpy()[rows] == 1]
        subsets = [np.isin(np.arange(len(x)), each) for each in combinations(rows, len(events))]
        ways, strata = ways + subsets, strata + [number] * len(subsets)
        observed.append(np.isin(np.arange(len(x)), events))
        factors.append(1 if weights is None else frame[weights].iloc[rows[0]])
    ways, observed, strata = np.array(ways, float), np.array(observed, float), np.array(strata)

    def losses(coef):
        z = x @ coef + (0 if offset is None else frame[offset].to_numpy())
        totals = jax.ops.segment_sum(jax.numpy.exp(ways @ z), strata, len(observed))
        return (jax.numpy.log(totals) - observed @ z) * np.array(factors)

    return losses


def assert_matches(model, losses):
    coef, value, errors = minimum(lambda coef: losses(coef).sum(), np.zeros(len(model.coef)))
    assert model.converged
    assert_allclose(model.coef, coef, 1e-8)
    assert_allclose(model.summary().table.std_error, errors, 1e-7)
    assert_allclose(model.summary().log_likelihood, -value, 1e-11)


@pytest.mark.parametrize("seed", range(3))
def test_against_every_way_to_place_the_events(seed):
    frame = panel(seed, sizes=(1, 9))
    model = jl.fit_formula("y ~ a + b + strata(g)", frame)
    assert_matches(model, enumerated(frame))
    kept, summary = with_both_outcomes(frame, ["g"]), model.summary()
    assert list(summary.table.index) == ["a", "b"]
    assert (summary.rows, summary.events) == (len(kept), kept.y.sum())
    assert f"{frame.g.nunique() - kept.g.nunique()} strata of g ({len(frame) - len(kept)} rows)" in str(summary)
    counts = kept.groupby("g").y.agg(["size", "sum"])
    assert_allclose(summary.null_deviance, 2 * np.log(special.comb(counts["size"], counts["sum"])).sum())


def choices(seed=0, sets=60):
    frame = panel(seed, sets, sizes=(2, 6))
    utility = frame.a - frame.b + np.random.default_rng(seed).gumbel(size=len(frame))
    return frame.assign(y=(utility == utility.groupby(frame.g).transform("max")).astype(int))


def test_choices_and_their_probabilities():
    frame = choices()
    model = jl.fit(frame[["a", "b", "g", "y"]], "y", conditional="g")
    assert_matches(model, enumerated(frame))
    odds = np.exp(frame[["a", "b"]] @ model.coef)
    expected = odds / odds.groupby(frame.g).transform("sum")
    assert_allclose(model.predict_proba(frame)[:, 1], expected, 1e-12)
    assert_allclose(model.evaluate(frame).brier, ((expected - frame.y) ** 2).mean())
    assert (model.predict(frame) == (expected > 0.5)).all()

    with_gap = frame.assign(a=frame.a.where(frame.index != 0))
    assert (np.isnan(model.predict_proba(with_gap)[:, 1]) == (frame.g == frame.g[0])).all()
    assert_allclose(model.predict_proba(frame[:1]), [[0, 1]], atol=1e-300)


def test_offsets_weights_and_clusters():
    frame = panel(4, 40)
    frame = frame.assign(w=1 + frame.g % 3, o=np.sin(np.arange(len(frame))), c=frame.g // 2)
    options = {"conditional": "g", "weights": "w", "offset": "o"}
    losses = enumerated(frame, offset="o", weights="w")
    plain = jl.fit_formula("y ~ a + b", frame, **options)
    assert_matches(plain, losses)
    with jax.enable_x64():
        scores = pd.DataFrame(np.asarray(jax.jacobian(losses)(plain.coef))).groupby(np.arange(40) // 2).sum()
    clusters, bread = with_both_outcomes(frame, ["g"]).c.nunique(), plain.summary().covariance.to_numpy()
    expected = bread @ (scores.T @ scores).to_numpy() @ bread * clusters / (clusters - 1)
    assert_allclose(jl.fit_formula("y ~ a + b", frame, cluster="c", **options).summary().covariance, expected, 1e-7)


@pytest.mark.parametrize("cells", [(3, 5, 7, 2), (40, 2500, 25, 3000), (2100, 1900, 1500, 2500)])
def test_one_large_stratum_is_fishers_conditional_odds_ratio(cells):
    x, y = np.repeat([1, 1, 0, 0], cells), np.repeat([1, 0, 1, 0], cells)
    model = jl.fit(x[:, None], y, conditional=np.zeros(len(y)))
    assert_allclose(np.exp(model.coef), stats.contingency.odds_ratio(np.reshape(cells, (2, 2))).statistic, 1e-8)
    events = stats.nchypergeom_fisher(len(y), x.sum(), y.sum(), np.exp(model.coef[0]))
    assert_allclose(model.summary().table.std_error, events.var() ** -0.5, 1e-6)


def test_large_and_small_strata_against_the_recursion():
    frame = pd.concat([panel(0, 3, (400, 900)), panel(1, 30).eval("g = g + 3")])
    frame["a"] *= 4
    model = jl.fit_formula("y ~ a + b + strata(g)", frame)

    def loss(coef):
        total = 0
        for _, rows in frame.groupby("g"):
            z, ways = rows[["a", "b"]].to_numpy() @ coef, np.r_[0, np.full(rows.y.sum(), -np.inf)]
            for each in z:
                ways[1:] = np.logaddexp(ways[1:], ways[:-1] + each)
            total += ways[-1] - z @ rows.y
        return total

    assert_allclose(model.summary().log_likelihood, -loss(model.coef), 1e-12)
    for step in 0.01 * np.linalg.cholesky(model.summary().covariance).T:
        rises = [loss(model.coef + side * step) - loss(model.coef) for side in (-1, 1)]
        assert_allclose(rises, 0.5e-4, 2e-3)


def test_raw_columns_and_every_kind_of_rows():
    frame = panel(5)
    coef, *_ = minimum(lambda coef: enumerated(frame)(coef).sum(), np.zeros(2))
    raw = np.column_stack([frame.a * 1e-4, frame.b * 1e5 + 1e9 * frame.g])
    assert_allclose(jl.fit(raw, frame.y, conditional=frame.g).coef * [1e-4, 1e5], coef, 1e-7)
    x = frame[["a", "b"]].to_numpy()
    for rows, tolerance in (sparse.csr_array(x), 1e-8), (x.astype(np.float32), 1e-5), (x.tolist(), 1e-8):
        assert_allclose(jl.fit(rows, frame.y, conditional=[f"set {g}" for g in frame.g]).coef, coef, tolerance)


def test_columns_that_do_not_vary_within_strata_are_aliased():
    frame = panel(6)
    frame = frame.assign(
        age=0.1 * frame.g, shifted=frame.a + np.sqrt(frame.g), mean=frame.groupby("g").b.transform("mean")
    )
    model = jl.fit_formula("y ~ age + a + shifted + b + mean + strata(g)", frame)
    assert model.aliased == ["age", "shifted", "mean"]
    assert "Aliased within groups" in str(model.summary())
    assert_allclose(model.coef[[1, 3]], minimum(lambda coef: enumerated(frame)(coef).sum(), np.zeros(2))[0], 1e-8)
    assert not np.isnan(model.predict_proba(frame)).any()


def is_separated(frame, columns):
    """By a linear program on the differences between each event and each other row of its stratum."""
    pairs = frame[frame.y == 1].merge(frame[frame.y == 0], on="g")
    differences = np.column_stack([pairs[f"{name}_x"] - pairs[f"{name}_y"] for name in columns])
    return -optimize.linprog(-differences.sum(0), -differences, np.zeros(len(pairs)), bounds=(-1, 1)).fun > 1e-7


@pytest.mark.filterwarnings("ignore::jaxlogreg.SeparationWarning")
@pytest.mark.parametrize("option", ["conditional", "absorb"])
def test_separation_agrees_with_a_linear_program(option):
    found = []
    for seed in range(40):
        frame = panel(seed, 6) if seed % 2 else choices(seed, 9)
        frame["rare"] = 1.0 * (np.random.default_rng(seed).random(len(frame)) < 0.15)
        model = jl.fit_formula("y ~ a + b + rare", frame, **{option: "g"})
        found.append(is_separated(frame, ["a", "b", "rare"]))
        assert bool(model.separated) == found[-1], seed
        assert model.converged or model.separated
    assert 10 < sum(found) < 30


@pytest.mark.parametrize(("seed", "levels"), [(18, 4), (9, 10), (11, 10)])
def test_complete_separation_beside_a_category_in_large_strata(seed, levels):
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.lognormal(size=(300, 2)), np.eye(levels)[rng.integers(levels, size=300), 1:]])
    with pytest.warns(jl.SeparationWarning):
        model = jl.fit(x, x[:, 0] > 2, conditional=rng.integers(4, size=300))
    assert model.summary().table.estimate["x0"] == np.inf


def test_other_coefficients_survive_a_separated_one():
    frame = panel(7, 40)
    frame["rare"] = (frame.y * (frame.index % 25 == 0)).astype(float)
    with pytest.warns(jl.SeparationWarning, match="rare"):
        model = jl.fit_formula("y ~ a + b + rare + strata(g)", frame)
    coef, _, errors = minimum(lambda coef: enumerated(frame[frame.rare == 0])(coef).sum(), np.zeros(2))
    table = model.summary().table
    assert table.estimate["rare"] == np.inf
    assert_allclose(table[["estimate", "std_error"]][:2].T, [coef, errors], 1e-6)


def test_penalties_profiles_and_term_tests():
    frame = panel(8, 40)
    losses = enumerated(frame)
    ridge, *_ = minimum(lambda coef: losses(coef).sum() + coef @ coef, np.zeros(2))
    assert_allclose(jl.fit_formula("y ~ a + b + strata(g)", frame, alpha=2).coef, ridge, 1e-7)
    lasso = jl.fit_formula("y ~ a + b + strata(g)", frame, alpha=6, l1_ratio=1)
    with jax.enable_x64():
        slopes = np.asarray(jax.grad(lambda coef: losses(coef).sum())(lasso.coef))
    assert lasso.coef[1] == 0 and abs(slopes[1]) < 6
    assert_allclose(slopes[0], -6, 1e-6)

    summary = jl.fit_formula("y ~ a + b + strata(g)", frame, intervals="profile", term_tests=True).summary()

    def rise(a):
        _, value, _ = minimum(lambda b: losses(jax.numpy.append(a, b)).sum(), np.zeros(1))
        return 2 * (value + summary.log_likelihood)

    assert_allclose([rise(summary.table[end]["a"]) for end in ("ci_low", "ci_high")], stats.chi2.ppf(0.95, 1), 1e-5)
    assert_allclose(summary.term_tests.statistic["a"], rise(0.0), 1e-8)


@pytest.mark.parametrize(("seed", "groups", "size"), [(151, 20, 4), (231, 25, 6), (305, 20, 4)])
def test_a_steep_slope_does_not_hide_a_separated_column(seed, groups, size):
    frame = steep_panel(seed, groups, size)
    assert is_separated(frame, ["a", "rare"]) and not is_separated(frame[frame.rare == 0], ["a"])
    with pytest.warns(jl.SeparationWarning):
        assert jl.fit_formula("y ~ a + rare + strata(g)", frame).separated == ["rare"]
