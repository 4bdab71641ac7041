"""Classes, the ridge, shuffling, validation, schedules and many rates, against a plain NumPy loop."""

import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_expit, log_softmax
from sklearn.linear_model import LogisticRegression

import jaxlogreg as jl
from jaxlogreg.descent import gradients, routes, sizes
from jaxlogreg.descent.job import Job


def sample(classes, rows=41, columns=4, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns))
    return x, (x[:, :classes] + rng.gumbel(size=(rows, classes))).argmax(1)


def log_probabilities(w, x):
    """The last row of `w` is the bias."""
    z = x @ w[:-1] + w[-1]
    return log_expit(np.column_stack([-z, z])) if w.ndim == 1 else log_softmax(z, axis=1)


def scores(path, x, y):
    log_p = np.array([log_probabilities(w, x) for w in path])
    return -log_p[:, np.arange(len(y)), y].mean(1), (log_p.argmax(2) == y).mean(1)


def numpy_path(x, y, epochs, rate, alpha=0.0, batch_size=None, shuffle=None):
    classes, size, steps = y.max() + 1, batch_size or len(x), 0
    w = np.zeros((x.shape[1] + 1, classes) if classes > 2 else x.shape[1] + 1)
    rng, path = np.random.default_rng(shuffle), [w]
    for _ in range(epochs):
        order = np.arange(len(x)) if shuffle is None else rng.permutation(len(x))
        for rows in np.split(order, range(size, len(x), size)):
            error = np.exp(log_probabilities(w, x[rows])) - np.eye(classes)[y[rows]]
            error = error if classes > 2 else error[:, 1]
            slope = np.concatenate([x[rows].T @ error / len(rows) + alpha / len(x) * w[:-1], [error.mean(0)]])
            w, steps = w - (rate(steps) if callable(rate) else rate) * slope, steps + 1
        path.append(w)
    return np.array(path)


def stacked(params):
    return np.concatenate([params.weights, [params.bias]])


def assert_follows(run, path, x, y):
    assert_allclose(
        [stacked(jl.Params(*each)) for each in zip(*run.trajectory)], path[run.trajectory_epochs], atol=1e-12
    )
    assert_allclose((run.loss, run.accuracy), scores(path, x, y), atol=1e-12)


@pytest.mark.parametrize(
    "classes, rows, options",
    [
        (3, 41, {}),
        (4, 20_001, {"alpha": 300.0}),  # several blocks
        (2, 41, {"alpha": 3.0, "batch_size": 8, "shuffle": 0}),
        (3, 41, {"batch_size": 8, "shuffle": 5}),
    ],
)
def test_options_match_a_numpy_loop(classes, rows, options, monkeypatch):
    monkeypatch.setattr(sizes, "LEG_EPOCHS", 4)
    (x, y), held = sample(classes, rows), sample(classes, 17, seed=1)
    run, path = jl.train(x, y, 13, 0.3, validation=held, **options), numpy_path(x, y, 13, 0.3, **options)
    assert_follows(run, path, x, y)
    assert_allclose(stacked(run.params), path[-1], atol=1e-12)
    assert_allclose((run.validation_loss, run.validation_accuracy), scores(path, *held), atol=1e-12)
    assert run.best_epoch == scores(path, *held)[0].argmin()


@pytest.mark.parametrize("classes, optimizer", [(2, None), (3, None), (3, optax.lbfgs())])
def test_the_ridge_reaches_the_exact_optimum(classes, optimizer):
    x, y = sample(classes)
    run = jl.train(x, y, 1000, 1.0, alpha=2.0, optimizer=optimizer)
    peer = LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-12).fit(x, y)
    assert_allclose(run.params.weights, peer.coef_.T.squeeze(), atol=1e-7)
    assert_allclose(stacked(run.params), stacked(jl.fit(x, y, alpha=2.0).params), atol=1e-4)


def test_a_loss_that_the_penalty_raises_is_no_divergence():
    x, y = sample(2)
    run = jl.train(x, y, 100, 0.1, alpha=50.0, init=jl.fit(x, y).params)  # a warning would be an error
    assert run.loss[-1] > run.loss[0]


@pytest.mark.parametrize("optimizer", [None, optax.sgd])
def test_a_schedule_counts_steps_across_legs(optimizer, monkeypatch):
    monkeypatch.setattr(sizes, "LEG_EPOCHS", 4)
    x, y = sample(2)
    run = jl.train(x, y, 12, optax.piecewise_constant_schedule(0.5, {27: 0.25}), batch_size=8, optimizer=optimizer)
    assert_follows(run, numpy_path(x, y, 12, lambda step: 0.5 if step < 27 else 0.125, batch_size=8), x, y)


def stopping_epochs(loss, patience):
    best = 0
    for epoch, value in enumerate(loss):
        best = epoch if value < loss[best] else best
        if epoch - best == patience:
            break
    return best, epoch


@pytest.mark.parametrize("leg, values", [(7, 2**20), (7, 60), (1000, 2**20)])
def test_patience_stops_and_returns_the_best(leg, values, monkeypatch):
    monkeypatch.setattr(sizes, "LEG_EPOCHS", leg)
    monkeypatch.setattr(sizes, "TRAJECTORY_VALUES", values)
    (x, y), held = sample(2, 30, 8), sample(2, 50, 8, seed=1)
    path = numpy_path(x, y, 200, 0.1)
    for patience in (1, 6, 7, 30, 500):
        best, last = stopping_epochs(scores(path, *held)[0], patience)
        run = jl.train(x, y, 200, 0.1, validation=held, patience=patience)
        assert (run.best_epoch, run.trajectory_epochs[-1], len(run.validation_loss)) == (best, last, last + 1)
        assert best > 0 and (last < 200) == (patience < 500)
        assert len(run.trajectory_epochs) <= values // 8 + 1
        assert_allclose(stacked(run.params), path[best], atol=1e-12)
        assert_follows(run, path[: last + 1], x, y)


@pytest.mark.parametrize(
    "classes, options, optimizer",
    [(2, {}, None), (2, {"alpha": 2.0, "batch_size": 8, "shuffle": 1}, optax.sgd), (3, {"alpha": 1.0}, None)],
)
def test_many_rates_each_match_a_numpy_loop(classes, options, optimizer, monkeypatch):
    monkeypatch.setattr(sizes, "LEG_EPOCHS", 25)
    (x, y), held, rates = sample(classes), sample(classes, seed=1), [0.01, 0.2, 0.9]
    runs = jl.train_many(x, y, rates, 60, validation=held, patience=5, optimizer=optimizer, **options)
    for run, rate in zip(runs, rates, strict=True):
        path = numpy_path(x, y, 60, rate, **options)
        best, last = stopping_epochs(scores(path, *held)[0], 5)
        assert_follows(run, path[: last + 1], x, y)
        assert_allclose(stacked(run.params), path[best], atol=1e-12)
    assert len({len(run.loss) for run in runs}) > 1


def test_a_gpus_route_for_tiny_tables_takes_the_same_steps(monkeypatch):
    traced = []
    monkeypatch.setattr(Job, "on_cpu", False)
    monkeypatch.setattr(routes, "GPU_UNROLL", 2)
    monkeypatch.setattr(routes, "column_by_column", lambda *args: traced.append(1) or gradients.column_by_column(*args))
    x, y = sample(2)
    assert_follows(jl.train(x, y, 7, 0.3), numpy_path(x, y, 7, 0.3), x, y)
    assert_follows(jl.train_many(x, y, [0.1, 0.3], 7, alpha=5.0)[1], numpy_path(x, y, 7, 0.3, alpha=5.0), x, y)
    assert len(traced) >= 2


def test_rates_that_diverge_are_named_and_leave_the_others_alone():
    x, y = sample(2)
    with pytest.warns(jl.DivergenceWarning, match=r"learning_rate=500 is too large.*So is 1e\+300"):
        runs = jl.train_many(x, y, [0.1, 500, 1e300], 10)
    assert_follows(runs[0], numpy_path(x, y, 10, 0.1), x, y)


@pytest.mark.parametrize(
    "rates, optimizer, message",
    [
        (0.1, None, "list of numbers"),
        ([], None, "list of numbers"),
        ([0.1, -1], None, "Each of learning_rates"),
        ([optax.constant_schedule(1)], None, "sweep a schedule"),
        ([0.1], optax.adam(0.1), "Pass its maker"),
    ],
)
def test_bad_rates_are_named(rates, optimizer, message):
    with pytest.raises(ValueError, match=message):
        jl.train_many(*sample(2), rates, optimizer=optimizer)


def test_init_allows_a_class_with_no_rows():
    x, y = sample(2)
    run = jl.train(x, 2 * y, 20, 0.5, init=jl.Params(np.zeros((4, 3))))
    assert run.params.bias.argmin() == 1
