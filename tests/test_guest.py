"""Living in someone else's process: its forks, threads, CPU limits and JAX flags."""

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import jax
import joblib
import numpy as np
import optax
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.special import expit
from threadpoolctl import ThreadpoolController, threadpool_limits

import jaxlogreg as jl
from jaxlogreg.rows import memory, windows
from jaxlogreg.runtime import threads
from tests import oracle
from tests.conftest import ROOT

X, Y = oracle.generated(3000, 3)
COEF, INTERCEPT = oracle.newton(X, Y, 1)
LIMITING_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PJRT_NPROC")

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /proc")
needs_two_cores = pytest.mark.skipif(threads.process_cores() < 2, reason="one core cannot be limited further")


def scenario(name, **variables):
    """What a function of guest_scenarios.py returns in a new interpreter."""
    environment = {key: value for key, value in os.environ.items() if key not in LIMITING_VARIABLES} | variables
    command = [sys.executable, "-m", "tests.guest_scenarios", name]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture
def compiled_calls(compiled_sweeps, monkeypatch):
    """Makes every dense fit large enough to compile, and collects the thread of each compiled call."""
    seen, real = [], windows.sum_window

    def watched(*args):
        seen.append(threading.current_thread())
        return real(*args)

    monkeypatch.setattr(windows, "CACHE_VALUES", 1000)
    monkeypatch.setattr(windows, "sum_window", watched)
    return seen


def assert_child_answered(child):
    assert_allclose(child["fits"], np.tile(COEF, (len(child["fits"]), 1)), rtol=1e-5)
    assert_allclose(child["probabilities"], expit(X[:5] @ COEF + INTERCEPT), rtol=1e-5)
    assert [message.count('get_context("spawn")') for message in child["refusals"]] == [1, 1, 1]


@needs_linux
def test_a_fork_after_a_compiled_fit_while_another_thread_holds_our_locks():
    found = scenario("fork_after_compiling")
    assert found["parent compiled"]
    assert_child_answered(found["child"])
    assert found["blas in child"] == found["blas before"]


@needs_linux
def test_first_import_in_a_forked_child():
    found = scenario("first_import_in_child")
    assert found["trained before JAX started"] == found["trained on the child's own JAX"] == 0.75
    assert_child_answered(found["child"])


@needs_linux
def test_a_fork_while_another_thread_imports_for_its_first_fit():
    assert_allclose(scenario("fork_during_import"), COEF, rtol=1e-5)


def in_a_passing_thread(function):
    """threadpoolctl leaves OpenBLAS to the thread that last limited it, until that thread ends."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def blas_counts():
    return {each.num_threads for each in ThreadpoolController().select(user_api="blas").lib_controllers}


@needs_two_cores
@pytest.mark.parametrize("first_to_finish", [0, 1])
def test_overlapping_fits_restore_blas(first_to_finish, monkeypatch):
    inside, go_on = threading.Semaphore(0), [threading.Event(), threading.Event()]
    own, real_sum = threading.local(), memory.MemoryRows.sum

    def paused_sum(*args, **options):
        if not go_on[own.index].is_set():
            inside.release()
            assert go_on[own.index].wait(60)
        return real_sum(*args, **options)

    def fit(index):
        own.index = index
        return jl.fit(X, Y, 1).coef

    monkeypatch.setattr(memory.MemoryRows, "sum", paused_sum)
    monkeypatch.setattr("jaxlogreg.fitting.estimate.UNTHREADED_PRODUCTS", 0)
    with ExitStack() as stack:
        limits = in_a_passing_thread(lambda: threadpool_limits(2, "blas"))
        stack.callback(in_a_passing_thread, limits.restore_original_limits)
        pool, fits = stack.enter_context(ThreadPoolExecutor(2)), []
        for index in (0, 1):
            stack.callback(go_on[index].set)
            fits.append(pool.submit(fit, index))
            assert inside.acquire(timeout=60)
        for index in (first_to_finish, 1 - first_to_finish):
            assert blas_counts() == {1}
            go_on[index].set()
            assert_allclose(fits[index].result(), COEF, rtol=1e-5)
        assert blas_counts() == {2}
        with threadpool_limits(1):  # the pool's threads still live, and must not have kept control
            assert blas_counts() == {1}


@needs_two_cores
def test_blas_that_scipy_loads_during_a_fit_is_held_and_restored():
    found = scenario("scipy_loaded_midway")
    assert found["during"] == [1] * len(found["after"])
    assert found["after"] == found["before"] * len(found["after"])
    assert len(found["after"]) > len(found["before"])


@pytest.fixture
def eight_cores(monkeypatch, tmp_path):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(threads.blas_limits, "users_limits", list)
    monkeypatch.setattr(threads, "visible_cores", lambda: 8)
    monkeypatch.setattr(threads, "CGROUP", tmp_path)
    threads._quota.cache_clear()
    yield
    threads._quota.cache_clear()


@pytest.mark.parametrize("variable, expected", [("3", 3), (" 2,4", 2), ("64", 8), ("0", 8), ("", 8), ("many", 8)])
def test_omp_num_threads(variable, expected, eight_cores, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    assert threads.cores() == expected


@pytest.mark.parametrize(
    "files, expected",
    [
        ({"cpu.max": "max 100000"}, 8),
        ({"cpu.max": "50000 100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
        ({"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
    ],
)
def test_a_containers_quota(files, expected, eight_cores, tmp_path):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    assert threads.cores() == expected


def test_a_quota_bounds_the_pool(eight_cores, tmp_path):
    (tmp_path / "cpu.max").write_text("250000 100000\n")
    three_at_once = threading.Barrier(3, timeout=60)

    def work(_):
        three_at_once.wait()
        return threading.get_ident()

    assert len(set(threads.in_parallel(work, range(12)))) == 3


@needs_linux
@needs_two_cores
def test_affinity_that_changes_later():
    allowed = os.sched_getaffinity(0)
    assert threads.process_cores() > 1
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert threads.cores() == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_joblib_workers_share_the_cores():
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        assert joblib.Parallel(2)(joblib.delayed(threads.cores)() for _ in range(2)) == [1, 1]


@needs_linux
@needs_two_cores
def test_threadpoolctl_limits_fits_and_prediction():
    found = scenario("under_threadpoolctl")
    assert_allclose(found["coef"], COEF, rtol=1e-5)
    assert found["limited"] == {"compiled": False, "our threads": 0}
    assert found["afterwards"]["compiled"]
    assert found["afterwards"]["our threads"] > 0


@needs_linux
def test_omp_num_threads_reaches_xla():
    found = scenario("count_threads", OMP_NUM_THREADS="1")
    assert_allclose(found.pop("coef"), COEF, rtol=1e-5)
    assert found == {"compiled": True, "our threads": 0, "xla threads": 1, "variable left set": False}


def test_jax_without_a_cpu(compiled_calls, monkeypatch):
    only_device = jax.devices("cpu")[1]

    def local_devices(backend=None):
        if backend == "cpu":
            raise RuntimeError("Unknown backend cpu. Available backends are ['cuda']")
        return [only_device]

    monkeypatch.setattr(jax, "local_devices", local_devices)
    for device in (None, "cpu"):
        assert_allclose(jl.fit(X, Y, 1, device=device).coef, COEF, rtol=1e-5)
    assert not compiled_calls
    run = jl.train(oracle.TX, oracle.TY, 2000, 1.0)
    assert run.device == only_device
    assert_allclose(run.params.weights, oracle.T_ESTIMATE[1:])
    with pytest.raises(ValueError, match="JAX_PLATFORMS"):
        jl.train(X, Y, device="cpu")


STRICT = {
    "jax_numpy_rank_promotion": "raise",
    "jax_numpy_dtype_promotion": "strict",
    "jax_transfer_guard": "disallow",
    "jax_debug_nans": True,
    "jax_debug_infs": True,
    "jax_enable_x64": True,
}


@pytest.fixture
def strict_everywhere():
    """Set for every thread, as the environment variables would."""
    directions = [f"jax_transfer_guard_{way}" for way in ("host_to_device", "device_to_device", "device_to_host")]
    before = {name: jax.config.values[name] for name in [*STRICT, *directions]}
    for name, value in STRICT.items():
        jax.config.update(name, value)
    yield
    for name, value in before.items():
        jax.config.update(name, value)


def test_strict_flags_in_compiled_sweeps(strict_everywhere, compiled_calls):
    x, y = oracle.generated(3000, 3, 3)
    assert_allclose(jl.fit(x.astype(np.float32), y, 1).coef, oracle.newton(x, y, 1)[0], atol=1e-4)
    assert compiled_calls
    assert threads.cores() == 1 or threading.current_thread() not in compiled_calls
    with pytest.raises(ValueError, match="x contains NaN at row 7"):
        jl.fit(np.where(np.arange(3000)[:, None] == 7, np.nan, X), Y, 1)


def test_strict_flags_on_several_devices(strict_everywhere):
    sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices("cpu"), ("all",)), jax.P("all"))
    x, y = jax.device_put((X, Y), sharding)
    model = jl.fit(x, y, 1)
    assert_allclose(model.coef, COEF, rtol=1e-5)
    assert_allclose(jl.fit_stream(lambda: [(x, y), (x, y)], alpha=2).coef, COEF, rtol=1e-5)
    assert_allclose(model.predict_proba(x)[:, 1], expit(X @ COEF + INTERCEPT), rtol=1e-5)


def test_strict_flags_in_train(strict_everywhere):
    run = jl.train(oracle.TX.astype(np.float32), oracle.TY, 2000, 1.0, optimizer=optax.sgd)
    assert_allclose([run.params.bias, *run.params.weights], oracle.T_ESTIMATE, rtol=1e-4)
    surface = jl.plots.loss_surface(run.params, oracle.TX, oracle.TY, squared=True, ax=Figure().subplots())
    assert_allclose(surface.lines[0].get_xydata()[0], oracle.T_ESTIMATE[::-1], rtol=1e-4)
    with pytest.warns(jl.DivergenceWarning):
        jl.train(X * 1e150, Y, 3, 1e300)


def test_strict_flags_in_pure_functions():
    with (
        jax.numpy_rank_promotion("raise"),
        jax.numpy_dtype_promotion("strict"),
        jax.transfer_guard("disallow"),
        jax.debug_nans(),
        jax.enable_x64(),
    ):
        params = jax.device_get(jl.solve(X, Y, 1.0))
        p = expit(X @ COEF + INTERCEPT)
        assert_allclose(params.weights, COEF, rtol=1e-6)
        assert_allclose(jl.forward(params, X), p, rtol=1e-6)
        assert_allclose(jl.sigmoid(np.arange(3)), expit(np.arange(3)), rtol=1e-6)
        assert_allclose(jl.accuracy(params, X, Y), np.mean((p > 0.5) == Y))
        assert_allclose(jl.log_loss(params, X, Y), oracle.objective(X, Y, COEF, INTERCEPT) / len(X))
        assert_allclose(jl.gradient(params, X, Y).weights, -COEF / len(X), rtol=1e-5)
        slope = jax.jit(jax.grad(lambda alpha: jl.solve(X, Y, alpha).bias))(jax.device_put(1.0))
    assert_allclose(slope, (oracle.newton(X, Y, 1.01)[1] - oracle.newton(X, Y, 0.99)[1]) / 0.02, rtol=1e-4)
