import datetime
import enum
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from jaxlogreg.runtime.messages import decode, encode


def test_plain_data_arrives_with_its_types_and_order():
    sent = {
        "b": [None, True, 1, 1.0, 10**30, 0.1 + 0.2, float("inf"), float("nan"), "é\ud800"],
        2: ((), [(1, "x")], {}),
        (None, 2.5): {"tuple": [1]},
        False: {"array": 3},
    }
    assert repr(decode(encode(sent))) == repr(sent)
    assert repr(decode(encode([np.int8(3), np.float32(0.5), np.True_, np.str_("a")]))) == "[3, 0.5, True, 'a']"


@pytest.mark.parametrize("sent", [np.eye(3, 2).T, np.array([True]), np.zeros((0, 2), ">i2"), np.array(np.float32(2))])
def test_arrays(sent):
    assert_array_equal(decode(encode(sent)), sent, strict=True)


@pytest.mark.parametrize(
    "level", [datetime.date(2020, 1, 1), np.datetime64(1, "ns"), b"a", enum.IntEnum("Dose", "LOW").LOW, frozenset()]
)
def test_other_types_are_refused(level):
    with pytest.raises(ValueError, match=f"type {type(level).__name__}, which processes cannot exchange"):
        encode({"column": {level: 1}})


@pytest.mark.parametrize(
    "message", [pickle.dumps([1]), b'{"array":["O",[1],"AAAAAAAAAAA="]}', b'{"dict":[[[]],[1]]}', b'{"set":[]}', b"{}"]
)
def test_other_messages_are_refused(message):
    with pytest.raises(ValueError, match="not plain data"):
        decode(message)
