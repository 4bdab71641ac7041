import pytest

from jaxlogreg.rows.blocks import Work
from jaxlogreg.rows.engines import POLICY, Choice, Job, choose_engine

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
