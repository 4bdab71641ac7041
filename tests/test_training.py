import sys

import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

import jaxlogreg as jl
from jaxlogreg.descent import gradients, job, routes, sizes
from jaxlogreg.runtime import progress
from tests.conftest import compilations, has_gpu


def sample(rows=23, columns=3):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, columns))
    return x, (x[:, 0] + rng.logistic(size=rows) > 0).astype(int)


def as_frame(x):
    import pandas  # not at the top: the GPU tests run without it

    return pandas.DataFrame(x)


def numpy_descent(x, y, epochs, rate, batch):
    x = np.column_stack([x, np.ones(len(x))])
    path = [np.zeros(x.shape[1])]
    for _ in range(epochs):
        w = path[-1]
        for start in range(0, len(x), batch):
            rows, labels = x[start : start + batch], y[start : start + batch]
            w = w - rate * rows.T @ (1 / (1 + np.exp(-rows @ w)) - labels) / len(rows)
        path.append(w)
    z = np.array(path) @ x.T
    return np.array(path), np.mean(np.logaddexp(0, z) - y * z, axis=1), np.mean((z > 0) == y, axis=1)


@pytest.mark.parametrize(
    "shape, batch", [((23, 3), None), ((23, 3), 1), ((23, 3), 5), ((23, 3), 99), ((3001, 40), None), ((3001, 40), 1100)]
)
def test_matches_a_numpy_loop(shape, batch):
    x, y = sample(*shape)
    run = jl.train(x, y, 131, 0.1, batch_size=batch)
    path, loss, accuracy = numpy_descent(x, y, 131, 0.1, batch or len(x))
    assert_allclose(np.column_stack(run.trajectory), path, atol=1e-13)
    assert_allclose(np.append(*run.params), path[-1], atol=1e-13)
    assert_allclose(run.loss, loss, atol=1e-13)
    assert_allclose(run.accuracy, accuracy, atol=1e-15)


@pytest.mark.parametrize("dtype, tolerance", [(np.float64, 1e-13), (np.float32, 1e-5)])
def test_large_steps_on_the_hosts_threads_match_a_numpy_loop(dtype, tolerance, monkeypatch):
    monkeypatch.setattr(routes, "THREADED_VALUES", 0)
    monkeypatch.setattr(job, "COPY_VALUES", 500)
    monkeypatch.setattr(gradients, "BLOCK_VALUES", 400)
    monkeypatch.setattr(gradients, "TASK_VALUES", 1200)
    calls = []
    monkeypatch.setattr(routes, "on_all_cores", lambda *args: calls.append(1) or gradients.on_all_cores(*args))
    x, y = sample(1003, 4)
    run = jl.train(x.astype(dtype), y, 9, 0.5, device="cpu")
    path, loss, _ = numpy_descent(x, y, 9, 0.5, len(x))
    assert (len(calls), run.params.weights.dtype) == (9, dtype)
    assert_allclose(np.column_stack(run.trajectory), path, atol=tolerance)
    assert_allclose(run.loss, loss, atol=tolerance)


def test_legs_and_thinning_change_nothing(monkeypatch):
    x, y = sample()
    whole = jl.train(x, y, 101, optimizer=optax.adam)
    monkeypatch.setattr(sizes, "LEG_EPOCHS", 7)
    monkeypatch.setattr(sizes, "TRAJECTORY_VALUES", 30)
    run = jl.train(x, y, 101, optimizer=optax.adam)
    assert len(run.trajectory_epochs) <= 11
    assert run.trajectory_epochs[[0, -1]].tolist() == [0, 101]
    assert_allclose(run.loss, whole.loss, atol=1e-14)
    assert_allclose(run.trajectory.weights, whole.trajectory.weights[run.trajectory_epochs], atol=1e-14)


@pytest.mark.parametrize("batch", [None, 5])
def test_optax_sgd_is_the_plain_step(batch):
    x, y = sample()
    plain = jl.train(x, y, 50, 0.1, batch_size=batch)
    assert_allclose(jl.train(x, y, 50, optimizer=optax.sgd(0.1), batch_size=batch).loss, plain.loss, atol=1e-14)


@pytest.mark.parametrize("dtype, tolerance", [(np.float64, 1e-8), (np.float32, 1e-3)])
def test_lbfgs_reaches_the_closed_form_and_stays_there(dtype, tolerance):
    x, y = np.repeat([[0], [1]], 4, axis=0).astype(dtype), [0, 0, 0, 1, 0, 1, 1, 1]
    run = jl.train(x, y, 300, optimizer=optax.lbfgs())
    assert_allclose(np.append(*run.params), [2 * np.log(3), -np.log(3)], atol=tolerance)


def test_a_new_learning_rate_does_not_recompile():
    x, y = sample()
    for optimizer in (None, optax.adam):
        slow = jl.train(x, y, 10, 0.01, optimizer=optimizer)
        with compilations() as seen:
            fast = jl.train(x, y, 10, 0.02, optimizer=optimizer)
        assert not seen
        assert fast.loss[-1] < slow.loss[-1]


@pytest.mark.parametrize(
    "convert, dtype",
    [(np.asarray, "f8"), (np.int64, "f8"), (np.float32, "f4"), (as_frame, "f8"), (jax.numpy.asarray, "f4")],
)
def test_results_are_numpy_in_the_input_precision(convert, dtype):
    x, y = sample()
    run = jl.train(convert(x), y, 3, bias=False)
    assert isinstance(run.params.weights, np.ndarray)
    assert run.params.weights.dtype == run.loss.dtype == dtype
    assert run.params.bias is None
    assert run.device.platform == "cpu" or convert is jax.numpy.asarray


def test_zero_epochs_returns_the_start():
    run = jl.train(*sample(), 0, init=jl.Params([1, 2, 3], 4))
    assert np.append(*run.params).tolist() == [1, 2, 3, 4]
    assert len(run.loss) == 1


@pytest.mark.parametrize(
    "change, message",
    [
        ({"x": [1.0, 2.0]}, "two dimensions"),
        ({"x": np.empty((0, 1)), "y": []}, "empty"),
        ({"x": [[1.0], [np.nan]]}, "NaN at row 1, column 0"),
        ({"x": [["a"], ["b"]]}, "only numbers"),
        ({"y": [0, 1, 1]}, "2 rows but y has 3"),
        ({"y": [-1, 1]}, "only 0 and 1, but row 0 is -1"),
        ({"y": [0, np.inf]}, "inf at row 1"),
        ({"epochs": 1.5}, "epochs"),
        ({"batch_size": 0}, "batch_size"),
        ({"learning_rate": -1}, "learning_rate"),
        ({"init": jl.Params(np.zeros(2))}, r"shape \(1,\)"),
        ({"init": jl.Params(np.zeros(1), 1.0), "bias": False}, "bias=False"),
        ({"optimizer": "adam"}, "optax"),
        ({"y": [1, 2]}, "as in y == 2"),
        ({"y": ["a", "b"]}, "Recode text"),
        ({"y": [0, 0.5]}, "threshold"),
        ({"y": np.eye(2)}, "argmax"),
        ({"x": np.ones((3, 1)), "y": [1, 2, 3]}, "run from 1 to 3.*np.unique"),
        ({"x": np.ones((3, 1)), "y": [0, 1, 2], "init": jl.Params([0.0])}, "For 3 classes, init"),
        ({"alpha": -1}, "alpha"),
        ({"shuffle": True}, "shuffle is a seed"),
        ({"patience": 5}, "validation="),
        ({"validation": 0.2}, "must be a pair"),
        ({"validation": ([[0, 1]], [0])}, "validation x has 2 columns"),
        ({"validation": ([[0]], [-1])}, "validation y must hold only 0 and 1"),
        ({"learning_rate": [0.1, 1]}, "train_many"),
        ({"learning_rate": optax.constant_schedule(1), "optimizer": optax.adam(1)}, "ignore the schedule"),
        ({"learning_rate": optax.adam}, "pass that by name"),
        ({"learning_rate": optax.adam(0.1)}, "pass that by name"),
        ({"optimizer": optax.cosine_decay_schedule(1, 5)}, "schedule goes in learning_rate"),
        ({"learning_rate": lambda step: 1 if step < 5 else 0.1}, "jnp.where"),
        ({"device": "tpu"}, "device must be"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        jl.train(**{"x": [[0.0], [1.0]], "y": [0, 1], **change})


def test_validation_frames_must_order_their_columns_alike():
    x, y = sample()
    frame = as_frame(x).add_prefix("x")
    with pytest.raises(ValueError, match="same order"):
        jl.train(frame, y, validation=(frame.iloc[:, ::-1], y))


def test_a_missing_gpu_is_an_error():
    if has_gpu():
        pytest.skip("a GPU is present")
    with pytest.raises(ValueError, match="no GPU"):
        jl.train(*sample(), device="gpu")


@pytest.mark.parametrize(
    "scale, rate, message", [(100, 50, "above its start.*learning_rate=50"), (1e200, 1, "blew up")]
)
def test_divergence_names_the_rate(scale, rate, message):
    x, y = sample()
    with pytest.warns(jl.DivergenceWarning, match=message):
        jl.train(x * scale, y, 10, rate)


def test_ctrl_c_stops_a_long_run(ctrl_c):
    with pytest.raises(KeyboardInterrupt):
        jl.train(*sample(3001, 40), 10**6)


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_on_a_terminal(terminal, monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    jl.train(*sample(), 10)
    assert ("train" in capsys.readouterr().err) == terminal


@pytest.mark.gpu
@pytest.mark.parametrize("dtype, tolerance", [(np.float64, 1e-11), (np.float32, 1e-5)])
@pytest.mark.parametrize(
    "options", [{}, {"batch_size": 1}, {"batch_size": 64, "optimizer": optax.adam}, {"batch_size": 64, "shuffle": 0}]
)
def test_gpu_matches_cpu(dtype, tolerance, options):
    x, y = sample(500, 64)
    cpu, gpu = (jl.train(x.astype(dtype), y, 20, 0.01, device=device, **options) for device in ("cpu", "gpu"))
    assert gpu.device.platform == "gpu"
    assert_allclose(gpu.loss, cpu.loss, atol=tolerance)


@pytest.mark.gpu
@pytest.mark.parametrize("classes", [2, 3])
def test_many_rates_on_a_gpu_match_the_cpu(classes):
    x, y = sample(30)[0], np.arange(30) % classes
    cpu, gpu = (jl.train_many(x, y, [0.01, 0.1], 100, device=device) for device in ("cpu", "gpu"))
    assert gpu[0].device.platform == "gpu"
    assert_allclose([run.loss for run in gpu], [run.loss for run in cpu], atol=1e-11)
