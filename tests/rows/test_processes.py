import json
import socket
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxlogreg as jl
from tests.conftest import ROOT
from tests.oracle import TX, TY, generated


def launch(ending):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    commands = [[sys.executable, "-m", "tests.rows.worker", str(rank), str(port), ending] for rank in (0, 1)]
    workers = [
        subprocess.Popen(each, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) for each in commands
    ]
    try:
        return [(*worker.communicate(timeout=120), worker.returncode) for worker in workers]
    finally:
        for worker in workers:
            worker.kill()


def test_two_processes_with_unequal_shares_get_the_whole_answer():
    x, y = generated(900, 4, 3, raw=True)
    rows = np.arange(900)
    second = ~np.isin(rows, np.argsort(y, kind="stable")[:90])
    frame = {"a": x[:, 0], "g": np.where(rows % 2, "odd", np.where(second, "even1", "even0")), "y": y == 0}
    for output, errors, code in launch("finish"):
        assert code == 0, errors
        found = json.loads(output.splitlines()[-1])
        assert_allclose(found["stream"], jl.fit(x, y, 1).coef, rtol=1e-5)
        assert_allclose(found["errors"], jl.fit(x, y, weights=1 + rows % 3, cluster=rows % 20).covariance, rtol=1e-5)
        assert_allclose(found["large"], jl.fit(*generated(60_000, 4, raw=True)).coef, rtol=1e-6)
        assert_allclose(found["lasso"], jl.fit(x, y, 20, 1).coef, atol=1e-6)
        assert_allclose(
            found["firth"], jl.fit(frame, "y", firth=True, intervals="profile").statistics.intervals, rtol=1e-5
        )
        assert_allclose(
            found["levels"], jl.fit({"a": x[:, 0], "g": (rows % 26).astype(str)}, y == 0, 1).coef, atol=1e-6
        )
        design = {"survey_weights": 1 + rows % 3, "strata": rows % 4}
        survey = jl.fit(x, y == 0, link="probit", cluster=rows % 7, **design)
        assert_allclose(found["clusters in strata"], survey.summary().table, rtol=1e-5)
        assert_allclose(
            found["soft"], jl.fit(x, (np.eye(3)[y] + 1) / 4, proportions=True, **design).covariance, rtol=1e-5
        )
        assert_allclose(found["quasi"], jl.fit(x, y, trials=2, link="cloglog", cov="quasi").covariance, rtol=1e-5)
        ordinal = jl.fit(x, y, ordinal=True, term_tests=True).summary()
        assert_allclose(found["ordinal"], [*ordinal.table["z"], *ordinal.proportional_odds["statistic"]], rtol=1e-5)
        assert found["message"].startswith("Process 1: x contains NaN")
        assert found["times"].startswith("Process 1: datetime.time(")


def test_a_dead_process_fails_the_other():
    (output, errors, code), (_, _, dead) = launch("die")
    assert dead == 9
    assert code != 0
    assert "stream" not in output


def test_it_needs_jax_distributed():
    with pytest.raises(ValueError, match="jax.distributed.initialize"):
        jl.fit(TX, TY, distributed=True)
