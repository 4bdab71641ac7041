"""Arrays from `jax.make_mesh`, whose axes are explicit."""

from contextlib import nullcontext

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import jaxlogreg as jl
from jaxlogreg.model import device_prediction
from tests import oracle
from tests.rows.test_devices import cpus


@pytest.mark.parametrize("is_set", [False, True])
@pytest.mark.parametrize("shape, spec", [((4, 1), ("a",)), ((2, 2), ("a", "b")), ((2, 2), ("b",)), ((4, 1), ())])
def test_arrays_on_a_mesh_with_explicit_axes(shape, spec, is_set, monkeypatch):
    monkeypatch.setattr(device_prediction, "BLOCK_VALUES", 5000)
    x, y = oracle.generated(24_000, 4)
    x, offset = x.astype(np.float32), np.linspace(-1, 1, len(y), dtype=np.float32)
    mesh = jax.make_mesh(shape, ("a", "b"), (jax.sharding.AxisType.Explicit,) * 2, devices=cpus()[::-1])
    placed = jax.device_put(x, jax.NamedSharding(mesh, jax.P(*spec)))
    labels, offsets = jax.device_put((y, offset), jax.NamedSharding(mesh, jax.P(*spec[:1])))
    with jax.set_mesh(mesh) if is_set else nullcontext():
        model = jl.fit(placed, labels, offset=offsets)
        probabilities = model.predict_proba(placed, offset=offsets)
    x = x.astype(float)
    assert_allclose(model.coef, oracle.newton(x, y, offset=offset)[0], rtol=1e-7)
    logits = oracle.all_logits(x, model.coef, model.intercept) + np.outer(offset, [0, 1])
    assert_allclose(probabilities, softmax(logits, axis=1), atol=1e-12)


def test_a_bad_value_on_a_mesh_with_explicit_axes_is_named():
    x, y = oracle.generated(400, 2)
    model, mesh = jl.fit(x, y), jax.make_mesh((4,), ("a",), (jax.sharding.AxisType.Explicit,), devices=cpus())
    x[301, 1] = np.nan
    placed = jax.device_put(x.astype(np.float32), jax.NamedSharding(mesh, jax.P("a")))
    for call in (lambda: jl.fit(placed, y), lambda: model.predict(placed)):
        with jax.set_mesh(mesh), pytest.raises(ValueError, match="NaN at row 301, column 1"):
            call()
