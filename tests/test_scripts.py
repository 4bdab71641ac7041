import re
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxlogreg as jl
from tests.conftest import ROOT


def script(name, folder, *args):
    command = [sys.executable, ROOT / "scripts" / name, *map(str, args)]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_police_reproduces_the_published_numbers(real_data, tmp_path):
    result = script("run_police.py", tmp_path, real_data / "police.txt")
    for expected in (
        "0.5299142785, -0.3779794335, 0.2569981789",
        "100000 => Loss: 0.3784257043212",
        "Success: 25/30 (83.33%)",
        "0.3637525252; bias -4.3005139661",
        "Loss: 0.2996710790238",
        "Success: 27/30",
    ):
        assert expected in result.stdout, result.stderr
    assert len(list(tmp_path.glob("figures/*.png"))) == 6


def test_police_with_three_columns_and_a_bias(real_data):
    table = np.loadtxt(real_data / "police.txt", skiprows=1)
    run = jl.train(table[:, :3], table[:, 3], 10_000)
    assert_allclose(np.append(*run.params), [0.5175401083, -0.3526346572, 0.2562574241, -0.3745039223], atol=1e-10)
    assert run.loss[9999] == pytest.approx(0.3657287468729, abs=1e-13)
    assert run.accuracy[-1] == 25 / 30


def test_boundary_reproduces_the_published_numbers(real_data, tmp_path):
    result = script("run_boundary.py", tmp_path, real_data / "udacity_data.csv")
    loss, accuracy = np.array(re.findall(r"loss (\S+)  accuracy (\S+)", result.stdout), float).T
    published = [
        *(0.7135845195381634, 0.6225835210454962, 0.5548744083669508, 0.501606141872473, 0.4593334641861401),
        *(0.42525543433469976, 0.3973461571671399, 0.3741469765239074, 0.35459973368161973, 0.3379273658879921),
    ]
    assert_allclose(loss, published, rtol=0, atol=1e-12)
    assert accuracy.tolist() == [0.40, 0.59, 0.74, 0.84, 0.86, 0.93, 0.93, 0.93, 0.94, 0.94]
    assert "-3.13 x0 - 3.62 x1 + 3.31" in result.stdout
    assert "WARNING" not in result.stdout


def test_police_compares_optimizers_on_its_sample(tmp_path):
    result = script("run_police.py", tmp_path, "--compare", "--epochs", 300, "--output", "out")
    loss = dict(re.findall(r"^(plain descent|optax \S+) +(\S+)", result.stdout, re.MULTILINE))
    assert loss["plain descent"] == loss["optax SGD"] > loss["optax L-BFGS"]
    assert re.search(r"^plain descent.* over 300 +-$", result.stdout, re.MULTILINE)
    assert re.search(r"^optax L-BFGS.* \d\d? +[\d.]+ ms$", result.stdout, re.MULTILINE)
    assert (tmp_path / "out" / "police_optimizers.png").exists()


def test_boundary_flags_a_rising_loss_and_compares_on_its_sample(tmp_path):
    result = script("run_boundary.py", tmp_path, "--learning-rate", 30, "--epochs", 10, "--compare")
    assert "Time to optimum" in result.stdout
    assert (tmp_path / "figures" / "boundary_optimizers.png").exists()
    assert "the loss rose" in result.stdout
    assert "generated_boundary.csv" in result.stdout


def test_a_missing_file_is_one_line(tmp_path):
    result = script("run_police.py", tmp_path, "nowhere.txt")
    assert result.returncode == 1
    assert "nowhere.txt" in result.stderr
    assert result.stderr.count("\n") == 1


def test_the_samples_come_from_the_seeded_script(tmp_path):
    script("make_sample_data.py", tmp_path, "--output", tmp_path)
    for name in ("generated_police.txt", "generated_boundary.csv", "generated_recovery.csv"):
        assert (tmp_path / name).read_text() == (ROOT / "data" / name).read_text()
