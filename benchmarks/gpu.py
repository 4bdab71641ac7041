"""The GPU tests, then the GPU table. With --small it runs on the CPU at toy sizes, to prove that it works.

Needs JAX, optax, NumPy, SciPy, scikit-learn and pytest; torch, CuPy and cuML add peers. All data is generated.
"""

import argparse
import os
import subprocess
import sys
import traceback
from functools import partial
from pathlib import Path

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the peers need room on the card too
os.environ.setdefault("SCIPY_ARRAY_API", "1")

import jax
import jax.numpy as jnp
import numpy as np

import jaxlogreg as jl
from jaxlogreg.likelihoods import likelihood_of
from jaxlogreg.rows.blocks import StoredBlock, Work
from jaxlogreg.rows.memory import MemoryRows
from jaxlogreg.solvers import kernels

from . import peers, training, workloads
from .timing import Result, best_seconds, race, seconds

GPU_TESTS = [
    "tests/test_training.py",
    "tests/rows/test_contract.py",
    "tests/rows/test_devices.py",
    "tests/fitting/test_many.py",
]
PEER_TOLERANCES = [1e-3, 1e-4, 1e-5, 1e-6]
PEER_STEPS = 200  # bounds the time that a peer may take


def on_card(rows: int, columns: int, classes: int, device):
    """iid float32 rows made on the device, and their labels on the host."""
    with jax.default_device(device):
        keys = jax.random.split(jax.random.key(0), 3)
        x = jax.jit(lambda: jax.random.normal(keys[0], (rows, columns)))()
        z = x @ jax.random.normal(keys[1], (columns, classes)) * (2 / columns**0.5)
        return jax.device_put(x, device), np.asarray(jax.random.categorical(keys[2], z))


def objective(x, y, coef, intercept) -> float:
    """In float64, in slices, on x's device."""
    coef = np.atleast_2d(np.asarray(coef, float))
    with jax.enable_x64():
        total, step = (coef**2).sum() / 2, 2**26 // (x.shape[1] + len(coef))
        for start in range(0, len(y), step):
            z = x[start : start + step].astype(float) @ coef.T + np.asarray(intercept, float)
            z = jnp.pad(z, ((0, 0), (int(len(coef) == 1), 0)))
            total -= float(jnp.take_along_axis(jax.nn.log_softmax(z), y[start : start + step, None], 1).sum())
    return total


def to_host(array) -> np.ndarray:
    return array.detach().cpu().numpy() if hasattr(array, "detach") else array.get() if hasattr(array, "get") else array


def array_api_lbfgs(x, y, tol):
    import sklearn

    with sklearn.config_context(array_api_dispatch=True):
        model = peers.sklearn(x, y, "lbfgs", max_iter=PEER_STEPS)(tol)
    return to_host(model.coef_), to_host(model.intercept_)


def torch_lbfgs(x, y, tol):
    import torch
    from torch.nn import functional

    classes = int(y.max()) + 1
    shape = (1 if classes == 2 else classes, x.shape[1])
    coef, intercept = (torch.zeros(each, device=x.device, requires_grad=True) for each in (shape, shape[0]))
    options = {"max_iter": PEER_STEPS, "tolerance_grad": tol, "history_size": 10, "line_search_fn": "strong_wolfe"}
    optimizer, labels = torch.optim.LBFGS([coef, intercept], **options), y.float() if classes == 2 else y.long()

    def closure():
        optimizer.zero_grad()
        z = functional.linear(x, coef, intercept)
        loss = (
            functional.binary_cross_entropy_with_logits(z[:, 0], labels)
            if classes == 2
            else functional.cross_entropy(z, labels)
        )
        loss = loss + (coef**2).sum() / 2 / len(x)
        loss.backward()
        return loss

    optimizer.step(closure)
    return to_host(coef), to_host(intercept)


def cuml_fit(x, y, tol):
    import cuml

    model = cuml.LogisticRegression(tol=tol, max_iter=PEER_STEPS).fit(x, y)
    return to_host(model.coef_), to_host(model.intercept_)


def gpu_peers(x, y) -> dict[str, peers.Peer]:
    found = {}
    if peers.installed("torch"):
        import torch

        rows = torch.from_dlpack(x)
        labels = torch.tensor(y, device=rows.device)
        found["torch.optim.LBFGS"] = partial(torch_lbfgs, rows, labels)
        found["scikit-learn lbfgs on torch"] = partial(array_api_lbfgs, rows, labels)
    if x.device.platform == "cpu":
        return found | {"scikit-learn lbfgs on NumPy": partial(array_api_lbfgs, np.asarray(x), y)}
    if peers.installed("cupy"):
        import cupy

        rows, labels = cupy.from_dlpack(x), cupy.asarray(y)
        found["scikit-learn lbfgs on CuPy"] = partial(array_api_lbfgs, rows, labels)
        if peers.installed("cuml"):
            found["cuML"] = partial(cuml_fit, rows, labels)
    return found


def fit(name, shape, device) -> Result:
    x, y = on_card(*shape, device)
    ours = partial(jl.fit, x, jax.device_put(y, device), 1.0)  # as the peers have theirs
    first, model = seconds(ours), ours()
    best, rivals, notes = objective(x, y, model.coef, model.intercept), {}, [f"{model.statistics.sweeps} sweeps"]
    for peer, run in gpu_peers(x, y).items():
        try:
            for tolerance in PEER_TOLERANCES:
                if (gap := float(objective(x, y, *run(tolerance)) / best - 1)) <= 1e-6:
                    break
        except Exception as error:  # one peer's failure should not cost the row
            notes.append(f"{peer} failed: {type(error).__name__}")
            continue
        assert gap > -1e-6, f"{peer} found a lower objective"
        rivals[peer + f" (stopped {gap:.0e} short)" * (gap > 1e-6)] = partial(run, tolerance)
    fastest = min(rivals, key=lambda peer: ("short" in peer, seconds(rivals[peer])))
    return race(name, ours, {fastest: rivals[fastest]}, 2, first, "; ".join(notes))


def sweep(name, shape, device) -> Result:
    x, y = on_card(*shape, device)
    rows, theta = MemoryRows(StoredBlock(x, y[None] == 1), np.zeros(shape[1]), device), np.zeros((1, 1, shape[1] + 1))
    kernel = kernels.bound(kernels.loss_and_gradient, likelihood_of(2))
    ours, total = partial(rows.sum, kernel, theta, work=Work(dtype=np.float32)), jax.jit(jnp.sum)
    read = partial(lambda: total(x).block_until_ready())
    read()
    return race(name, ours, {"one read of x": read}, 0.4, note=f"{x.nbytes / best_seconds(read) / 1e9:.0f} GB/s read")


def bootstrap(name, draws, rows, device) -> Result:
    run = partial(jl.bootstrap, *workloads.dense(rows, 30, "corr"), draws, alpha=1.0)
    return race(name, partial(run, device=device), {"our CPU path": partial(run, device="cpu")}, 20)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--small", action="store_true", help="toy sizes on the CPU; the figures mean nothing")
    small = parser.parse_args().small
    platform = "cpu" if small else "gpu"
    device = jax.devices(platform)[0]
    tests = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-m", "gpu", *GPU_TESTS]
    failures = subprocess.run(tests, cwd=Path(__file__).parent.parent).returncode != 0

    tall, classes = ((20_000, 16, 2), (2000, 16, 20)) if small else ((20_000_000, 128, 2), (1_000_000, 1024, 1000))
    epochs, draws, rows = (1000, 20, 500) if small else (100_000, 10_000, 10_000)
    cases = {
        f"train 30 x 3, {epochs:,} epochs": partial(training.tiny, epochs=epochs, target=2, device=platform),
        f"one gradient sweep, {tall[0]:,} x {tall[1]} float32": partial(sweep, shape=tall, device=device),
        f"fit {tall[0]:,} x {tall[1]} float32": partial(fit, shape=tall, device=device),
        f"{draws:,} bootstrap fits, {rows:,} x 30": partial(bootstrap, draws=draws, rows=rows, device=device),
        f"fit {classes[0]:,} x {classes[1]}, {classes[2]} classes, float32": partial(fit, shape=classes, device=device),
    }
    print(f"\n{device.device_kind}, JAX {jax.__version__}\n\n{Result.HEADER}")
    for name, case in cases.items():
        try:
            print(case(name), flush=True)
        except Exception:
            traceback.print_exc()
            failures = True
    return int(failures)


if __name__ == "__main__":
    sys.exit(main())
