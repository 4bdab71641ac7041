import csv
import io

import numpy as np
from numpy.testing import assert_array_equal

from jaxlogreg.cli import output


def test_predictions_printed_in_many_pieces_read_back_in_order(monkeypatch):
    monkeypatch.setattr(output, "VALUES_AT_ONCE", 21)
    p = np.random.default_rng(0).dirichlet([1, 1, 1], 200)
    p[::17] = np.nan
    pieces = []

    class File(io.BytesIO):
        def write(self, text):
            pieces.append(bytes(text).decode())

    output.write_predictions(File(), p, ["a", "b", "c"])
    rows = list(csv.reader("".join(pieces).splitlines()))
    assert len(pieces) == 29
    assert_array_equal([[float(cell or "nan") for cell in row[:3]] for row in rows], p)
    assert [row[3] for row in rows] == ["" if np.isnan(row[0]) else "abc"[row.argmax()] for row in p]
