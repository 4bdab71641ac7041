"""Predictions as CSV. Arrow prints numbers far faster than Python does."""

import re
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.arrow import number_array, text_array

VALUES_AT_ONCE = 2**20


def as_cell(label: object) -> str:
    """Quoted where CSV needs it. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = f"'{label}" if isinstance(label, str) and label.lstrip().startswith(("=", "+", "-", "@")) else str(label)
    return '"' + text.replace('"', '""') + '"' if re.search('[,"\r\n]', text) else text


def write_header(file: BinaryIO, classes: Sequence[object]) -> None:
    file.write(",".join([*(as_cell(f"p_{label}") for label in classes), "prediction\n"]).encode())


def write_predictions(file: BinaryIO, p: np.ndarray, classes: Sequence[object]) -> None:
    """A line for each row: its probabilities and its likeliest class, or empty cells where they are NaN."""
    line_ends = text_array([f"{as_cell(label)}\n".encode() for label in classes] + [b"\n"])
    comma, step = text_array([b","])[0], max(1, VALUES_AT_ONCE // len(classes))
    for start in range(0, len(p), step):
        part = p[start : start + step]
        known = ~np.isnan(part[:, 0])
        cells = [number_array(column, known).cast(pa.large_string()) for column in part.T]
        best = number_array(np.where(known, part.argmax(1), len(classes)), np.ones(len(part), bool))
        lines = pc.binary_join_element_wise(*cells, line_ends.take(best), comma, null_handling="replace")
        _, offsets, text = lines.buffers()
        file.write(memoryview(text)[: np.frombuffer(offsets, np.int64)[len(lines)]])
