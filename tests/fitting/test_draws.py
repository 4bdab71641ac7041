import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import jaxlogreg as jl
from jaxlogreg.fitting import batches, draws
from jaxlogreg.runtime.settings import jax_settings
from tests.oracle import generated


def test_the_hashes_are_splitmix64():
    def in_whole_numbers(state):
        for _ in range(5):
            z = state = (state + 0x9E3779B97F4A7C15) % 2**64
            z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
            z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
            yield z ^ z >> 31

    keys = [0, 1234567, 2**64 - 1]
    found = draws.hashes(np.array(keys, np.uint64), 5).tolist()
    assert found == [list(in_whole_numbers(key)) for key in keys]
    assert found[0][0] == 0xE220A8397B1DCDAF


@pytest.mark.parametrize("units", [1, 7, 1000, 100_003])
def test_draws_are_the_same_wherever_and_in_whatever_batches_they_are_made(units):
    counts = draws.resampled(5, 0, 9, units)
    assert_array_equal(counts.sum(1), units)
    assert_array_equal(draws.resampled(5, 4, 9, units), counts[4:])
    with jax_settings():
        on_devices = draws.resampled(5, 0, 9, units, jax.devices("cpu"))
    assert isinstance(on_devices, jax.Array)
    assert_array_equal(np.asarray(on_devices), counts, strict=True)


def test_counts_are_multinomial_and_draws_independent():
    counts = draws.resampled(0, 0, 2000, 500)
    assert 0.001 < stats.chisquare(counts.sum(0)).pvalue < 0.999
    expected = counts.size * np.append(stats.binom.pmf(range(6), 500, 1 / 500), stats.binom.sf(5, 500, 1 / 500))
    assert stats.chisquare(np.bincount(counts.clip(0, 6).ravel()), expected).pvalue > 0.001
    correlations = np.corrcoef(counts)[np.triu_indices(2000, 1)]
    assert_allclose([correlations.mean(), correlations.std()], [0, 499**-0.5], atol=5e-4)


@pytest.mark.parametrize("option", ["rows", "weights", "cluster"])
def test_a_seed_gives_the_same_bootstrap_on_devices(option, monkeypatch):
    monkeypatch.setattr(batches, "CPU_BATCH", 4)
    x, y = generated(301, 2)
    weights = {"weights": 1 + np.arange(301) % 3}
    options = {"rows": {}, "weights": weights, "cluster": weights | {"cluster": np.arange(301) // 3}}[option]
    there = jl.bootstrap(x, y, 7, seed=3, device=jax.devices("cpu"), **options)
    assert_allclose(there.coef, jl.bootstrap(x, y, 7, seed=3, **options).coef, atol=1e-8)
