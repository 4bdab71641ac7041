import os
import signal
import threading
from contextlib import contextmanager
from pathlib import Path

import jax
import pytest

from jaxlogreg.rows import eager, memory, sharded, windows
from jaxlogreg.rows.engines import Policy

ROOT = Path(__file__).resolve().parent.parent

jax.config.update("jax_num_cpu_devices", 4)


def has_gpu():
    return jax.default_backend() == "gpu"


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not has_gpu():
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("JAXLOGREG_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("JAXLOGREG_REQUIRE_TEST_DATA") else pytest.skip
        stop(f"no real data sets at {folder}; set JAXLOGREG_TEST_DATA")
    return folder


@pytest.fixture(autouse=True)
def x64_stays_off():
    yield
    assert not jax.config.jax_enable_x64


@pytest.fixture
def engines(monkeypatch):
    """The names of the engines that have summed anything so far, as a set."""
    ran = set()

    def watch(name, engine):
        real = engine.__call__

        def call(*args, **options):
            ran.add(name)
            return real(*args, **options)

        monkeypatch.setattr(engine, "__call__", call)

    watch("eager", eager.EagerSums)
    watch("windows", windows.WindowSums)
    watch("sharded", sharded.ShardedSums)
    return ran


@pytest.fixture
def large_sweeps(monkeypatch):
    """No table counts as small, so none gets a centred copy, and float32 rows are summed in float32."""
    monkeypatch.setattr(memory, "SMALL_VALUES", 0)


@pytest.fixture
def compiled_sweeps(large_sweeps, monkeypatch):
    """Every dense table counts as large enough to compile for."""
    monkeypatch.setattr("jaxlogreg.rows.engines.POLICY", Policy(0, 0, 0))


@pytest.fixture
def ctrl_c():
    """Presses Ctrl-C after a second. A shell's background job starts with that signal ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(1, signal.raise_signal, [signal.SIGINT])
    timer.start()
    yield
    timer.cancel()
    signal.signal(signal.SIGINT, before)


@contextmanager
def compilations():
    """Collects one entry for each XLA compilation inside the block."""
    seen = []

    def listen(event, duration, **_):
        if event.endswith("backend_compile_duration"):
            seen.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield seen
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
