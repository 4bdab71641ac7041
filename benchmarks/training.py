"""`train` beside a plain jitted scan and a NumPy loop. Each contender records the loss curve."""

from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax

import jaxlogreg as jl

from .timing import Result, race

DATA = Path(__file__).parent.parent / "data"


def loss(w, x, y):
    z = x @ w
    return jnp.mean(jnp.logaddexp(0, z) - y * z)


@partial(jax.jit, static_argnames=("epochs", "row_by_row", "optimizer"))
def scan(x, y, rate, epochs, row_by_row=False, optimizer=None):
    def row(w, pair):
        return w - rate * (jax.nn.sigmoid(pair[0] @ w) - pair[1]) * pair[0], None

    def epoch(carry, _):
        w, state = carry
        if row_by_row:
            return (jax.lax.scan(row, w, (x, y))[0], state), loss(w, x, y)
        slope = (jax.nn.sigmoid(x @ w) - y) @ x / len(x)
        change, state = optimizer.update(slope, state) if optimizer else (-rate * slope, state)
        return (w + change, state), loss(w, x, y)

    start = jnp.zeros(x.shape[1], x.dtype)
    return jax.lax.scan(epoch, (start, optimizer and optimizer.init(start)), length=epochs)


def plain_scan(x, y, rate, epochs, device="cpu", **options):
    with jax.enable_x64():
        x, y = jax.device_put((x, y), jax.devices(device)[0])
        return jax.device_get(scan(x, y, rate, epochs, **options))


def softmax_loss(w, x, y):
    return optax.softmax_cross_entropy_with_integer_labels(x @ w, y).mean()


@partial(jax.jit, static_argnames=("classes", "size"))
def shuffled_scan(x, y, rate, orders, classes, size):
    def batch(w, rows):
        error = jax.nn.softmax(x[rows] @ w) - jax.nn.one_hot(y[rows], classes, dtype=x.dtype)
        return w - rate * x[rows].T @ error / len(rows), None

    def epoch(w, order):
        w, _ = jax.lax.scan(batch, w, order[: len(x) // size * size].reshape(-1, size))
        return w, softmax_loss(w, x, y)

    return jax.lax.scan(epoch, jnp.zeros((x.shape[1], classes), x.dtype), orders)


def plain_shuffled_scan(x, y, rate, epochs, classes, size):
    """NumPy shuffles for it, since `jax.random.permutation` would add a third to its time."""
    rng = np.random.default_rng(0)
    orders = np.stack([rng.permutation(len(x)) for _ in range(epochs)])
    return jax.device_get(shuffled_scan(*jax.device_put((x, y, rate, orders), jax.devices("cpu")[0]), classes, size))


def numpy_loop(x, y, rate, epochs):
    w, curve = np.zeros(x.shape[1]), np.empty(epochs)
    for epoch in range(epochs):
        z = x @ w
        curve[epoch] = np.mean(np.logaddexp(0, z) - y * z)
        w -= rate * (1 / (1 + np.exp(-z)) - y) @ x / len(x)
    return w, curve


def police() -> tuple[np.ndarray, np.ndarray]:
    table = np.loadtxt(DATA / "generated_police.txt", skiprows=1)
    return table[:, :-1].copy(), table[:, -1].copy()


def large(shape=(200_000, 100)) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.standard_normal(shape)
    return x, (x[:, 0] + rng.logistic(size=len(x)) > 0).astype(float)


def against_scan(name, data, rate, epochs, target=None, device="cpu", batch_size=None, optimizer=None) -> Result:
    x, y = data()
    ours = partial(jl.train, x, y, epochs, rate, bias=False, batch_size=batch_size, optimizer=optimizer, device=device)
    plain = partial(plain_scan, x, y, rate, epochs, device, row_by_row=batch_size == 1, optimizer=optimizer)
    return race(name, ours, {"plain jitted scan": plain}, target)


def against_numpy(name) -> Result:
    x, y = police()
    return race(name, partial(jl.train, x, y, bias=False), {"NumPy loop": partial(numpy_loop, x, y, 1e-3, 100_000)}, 50)


def many_rates(name) -> Result:
    (x, y), rates, epochs = police(), np.geomspace(1e-5, 1e-3, 64), 100_000
    ours = partial(jl.train_many, x, y, rates, epochs, bias=False, device="cpu")
    return race(name, ours, {"64 plain jitted scans": lambda: [plain_scan(x, y, rate, epochs) for rate in rates]}, 3)


def shuffled_batches(name) -> Result:
    rng, classes, epochs = np.random.default_rng(0), 10, 10
    x = rng.standard_normal((60_000, 784), np.float32)
    y = (x[:, :classes] + rng.gumbel(size=(len(x), classes))).argmax(1)
    ours = partial(jl.train, x, y, epochs, 0.01, bias=False, batch_size=128, shuffle=0, device="cpu")
    return race(name, ours, {"plain jitted scan": partial(plain_shuffled_scan, x, y, 0.01, epochs, classes, 128)}, 1)


tiny, big = partial(against_scan, data=police, rate=1e-3), partial(against_scan, data=large)
CASES = {
    "train 30 x 3, 100,000 epochs": partial(tiny, epochs=100_000, target=1.5),
    "train 30 x 3, 100,000 epochs, against NumPy": against_numpy,
    "train 30 x 3, 100,000 epochs, Adam": partial(tiny, epochs=100_000, optimizer=optax.adam(1e-3)),
    "train 30 x 3, 10,000 epochs, row by row": partial(tiny, epochs=10_000, batch_size=1),
    "train 150k x 70, 200 epochs": partial(
        against_scan, data=partial(large, (150_000, 70)), rate=0.1, epochs=200, target=1.3
    ),
    "train 200k x 100, 200 epochs": partial(big, rate=0.1, epochs=200, target=1.3),
    "train 200k x 100, 5 epochs, row by row": partial(big, rate=1e-3, epochs=5, batch_size=1),
    "train 60k x 784 float32, 10 classes, 10 epochs of shuffled batches of 128": shuffled_batches,
    "train_many 30 x 3, 64 rates, 100,000 epochs": many_rates,
}
