"""The core, `train` and `solve` on rows that `jax.make_mesh` has spread over several devices."""

from contextlib import nullcontext

import jax
import numpy as np
import pytest
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

import jaxlogreg as jl
from tests.test_training_options import assert_follows, log_probabilities, numpy_path, sample, scores

# Classes, the mesh's shape, its kind of axes, and whether it is set as the current one.
CASES = [
    (2, (4, 1), AxisType.Explicit, False),
    (3, (2, 2), AxisType.Explicit, True),
    (2, (2, 2), AxisType.Auto, False),
]


@pytest.fixture(params=CASES, ids=str)
def rows(request):
    """x and y on the host, and the same sharded."""
    classes, shape, kind, is_set = request.param
    mesh = jax.make_mesh(shape, ("rows", "columns"), (kind, kind), devices=jax.devices("cpu"))
    x, y = sample(classes, 200)
    with jax.enable_x64(), jax.set_mesh(mesh) if is_set else nullcontext():
        shardings = NamedSharding(mesh, P("rows", "columns")), NamedSharding(mesh, P("rows"))
        yield (x, y), jax.device_put((x, y), shardings)


def test_the_core(rows):
    (x, y), sharded = rows
    path = numpy_path(x, y, 3, 1.0)
    params, slope = jl.Params(path[2, :-1], path[2, -1]), path[2] - path[3]
    log_p, (loss, accuracy) = log_probabilities(path[2], x), scores(path, x, y)
    p = jl.forward(params, sharded[0])
    assert p.sharding.spec[0] == "rows"
    assert_allclose(p, np.exp(log_p if p.ndim == 2 else log_p[:, 1]))
    assert np.asarray(jl.classify(params, sharded[0])).tolist() == log_p.argmax(1).tolist()
    assert_allclose([jl.log_loss(params, *sharded), jl.accuracy(params, sharded[0], y)], [loss[2], accuracy[2]])
    for gradient in (jl.gradient, jax.jit(jax.grad(jl.log_loss))):
        assert_allclose(gradient(params, *sharded).weights, slope[:-1])
    with pytest.raises(ValueError, match="Recode"):
        jl.gradient(params, sharded[0], sharded[1] - 1)


@pytest.mark.parametrize("options", [{}, {"batch_size": 48}, {"batch_size": 48, "shuffle": 0, "alpha": 2.0}])
def test_train(rows, options):
    (x, y), sharded = rows
    run, path = jl.train(*sharded, 5, 0.5, validation=sharded, **options), numpy_path(x, y, 5, 0.5, **options)
    assert_follows(run, path, x, y)
    assert_allclose(run.validation_loss, run.loss)


def test_train_many(rows):
    (x, y), sharded = rows
    assert_follows(jl.train_many(sharded[0], y, [0.1, 0.5], 5)[1], numpy_path(x, y, 5, 0.5), x, y)


def test_solve_and_its_derivative(rows):
    (x, y), sharded = rows

    def peer(alpha):
        return LogisticRegression(C=1 / alpha, solver="newton-cholesky", tol=1e-12).fit(x, y).coef_.T.squeeze()

    weights, slope = jax.jvp(lambda alpha: jl.solve(*sharded, alpha, classes=int(y.max()) + 1).weights, [2.0], [1.0])
    assert_allclose(weights, peer(2), atol=1e-8)
    assert_allclose(slope, (peer(2.01) - peer(1.99)) / 0.02, atol=1e-6)


def test_rows_on_the_host_need_one_device():
    with pytest.raises(ValueError, match="shard x"):
        jl.train(*sample(2), device=jax.devices("cpu"))
