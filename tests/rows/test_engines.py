import numpy as np
import pytest

import jaxlogreg as jl
from jaxlogreg.rows.blocks import Work
from jaxlogreg.rows.engines import POLICY, Choice, Job, choose_engine
from jaxlogreg.runtime import devices, load
from tests import oracle

LARGE = Job(
    rows=10**6, columns=100, values_per_row=100, sparse=False, fits=1, is_sample=False, on_devices=False, work=Work()
)


@pytest.mark.parametrize(
    "changes, forgone, expected",
    [
        ({}, 0, Choice.NUMPY),
        ({}, POLICY.cost, Choice.XLA_ON_CPU),
        ({"rows": 10**8}, 0, Choice.XLA_ON_CPU),
        ({"rows": 1000}, POLICY.cost, Choice.NUMPY),
        ({"sparse": True}, POLICY.cost, Choice.NUMPY),
        ({"columns": 500, "work": Work(grams=1)}, POLICY.cost, Choice.NUMPY),
        ({"rows": 10, "on_devices": True}, 0, Choice.XLA_ON_DEVICES),
        ({"sparse": True, "on_devices": True}, 0, Choice.XLA_ON_DEVICES),
        ({"sparse": True, "on_devices": True, "work": Work(grams=1)}, 0, Choice.NUMPY),
    ],
)
def test_compiling_waits_until_it_is_repaid(changes, forgone, expected):
    assert choose_engine(LARGE._replace(**changes), POLICY, forgone) is expected


@pytest.fixture
def asked_for_a_gpu(monkeypatch):
    """An entry for each job that has looked for one, on a machine of 16 cores. None is found."""
    asked = []
    monkeypatch.setattr(load, "cores", lambda most: 16)
    monkeypatch.setattr(devices, "find_spec", lambda name: asked.append(name))
    return asked


@pytest.mark.parametrize(
    "rows, columns, logits, passes, expected",
    [
        (10**6, 20, 1, 10, False),
        (10**8, 100, 1, 10, False),  # sending x takes longer than the whole fit
        (10**6, 1024, 1000, 10, True),
        (10**6, 1024, 1000, 1, False),
        (10**6, 20, 10_000, 10, True),
        (30, 3, 1, 10**10, False),  # every step waits for its launch
        (10**6, 20, 1, 100_000, True),
    ],
)
def test_only_a_long_job_repays_a_gpu(rows, columns, logits, passes, expected, asked_for_a_gpu):
    assert load.Load(rows, rows * columns, logits, passes).repays_a_gpu is expected


@pytest.mark.parametrize(
    "job",
    [
        lambda x, y: jl.fit(x, np.arange(len(x)) % 50, 1),
        lambda x, y: jl.fit(x, y, "cv"),
        lambda x, y: jl.bootstrap(x, y, 50),
        lambda x, y: jl.fit_many(x, y, weights=np.ones((50, len(x)))),
        lambda x, y: jl.train(x, y, 500),
    ],
)
def test_classes_fits_and_epochs_count_toward_a_gpu(job, asked_for_a_gpu, monkeypatch):
    monkeypatch.setattr(load, "GPU_START", 20_000)
    monkeypatch.setattr(load, "GPU_STEP", 0)
    x, y = oracle.generated(500, 3)
    jl.fit(x, y).predict(x)
    assert not asked_for_a_gpu
    job(x, y)
    assert asked_for_a_gpu
