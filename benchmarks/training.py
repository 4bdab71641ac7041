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


def large() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.standard_normal((200_000, 100))
    return x, (x[:, 0] + rng.logistic(size=len(x)) > 0).astype(float)


def against_scan(name, data, rate, epochs, target=None, device="cpu", batch_size=None, optimizer=None) -> Result:
    x, y = data()
    ours = partial(jl.train, x, y, epochs, rate, bias=False, batch_size=batch_size, optimizer=optimizer, device=device)
    plain = partial(plain_scan, x, y, rate, epochs, device, row_by_row=batch_size == 1, optimizer=optimizer)
    return race(name, ours, {"plain jitted scan": plain}, target)


def against_numpy(name) -> Result:
    x, y = police()
    return race(name, partial(jl.train, x, y, bias=False), {"NumPy loop": partial(numpy_loop, x, y, 1e-3, 100_000)}, 50)


tiny, big = partial(against_scan, data=police, rate=1e-3), partial(against_scan, data=large)
CASES = {
    "train 30 x 3, 100,000 epochs": partial(tiny, epochs=100_000, target=1.5),
    "train 30 x 3, 100,000 epochs, against NumPy": against_numpy,
    "train 30 x 3, 100,000 epochs, Adam": partial(tiny, epochs=100_000, optimizer=optax.adam(1e-3)),
    "train 30 x 3, 10,000 epochs, row by row": partial(tiny, epochs=10_000, batch_size=1),
    "train 200k x 100, 200 epochs": partial(big, rate=0.1, epochs=200, target=1.3),
    "train 200k x 100, 5 epochs, row by row": partial(big, rate=1e-3, epochs=5, batch_size=1),
}
