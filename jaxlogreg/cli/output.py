"""Predictions as CSV. Arrow prints numbers far faster than Python does."""

import re
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.arrow import number_array, text_array
from ..runtime.threads import in_parallel, process_cores

VALUES_AT_ONCE = 2**18  # for each thread: more would hold more text in memory; fewer would call Arrow more often


def as_cell(label: object) -> str:
    """Quoted where CSV needs it. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = str(label)
    if isinstance(label, str) and text.lstrip().startswith(("=", "+", "-", "@")):
        text = f"'{text}"
    if re.search('[,"\r\n]', text):
        text = '"' + text.replace('"', '""') + '"'
    return text


def write_header(file: BinaryIO, classes: Sequence[object]) -> None:
    file.write(",".join([*(as_cell(f"p_{label}") for label in classes), "prediction\n"]).encode())


def write_predictions(file: BinaryIO, p: np.ndarray, classes: Sequence[object]) -> None:
    """A line for each row: its probabilities and its likeliest class, or empty cells where they are NaN."""
    line_ends = text_array([f"{as_cell(label)}\n".encode() for label in classes] + [b"\n"])
    comma = text_array([b","])[0]
    step = max(1, VALUES_AT_ONCE // len(classes))

    def text_from(start: int) -> memoryview:
        part = p[start : start + step]
        known = ~np.isnan(part[:, 0])
        cells = [number_array(column, known).cast(pa.large_string()) for column in part.T]
        best = number_array(np.where(known, part.argmax(1), len(classes)), np.ones(len(part), bool))
        lines = pc.binary_join_element_wise(*cells, line_ends.take(best), comma, null_handling="replace")
        # Arrow holds the lines end to end in one buffer, so they are written without a copy.
        _, offsets, text = lines.buffers()
        return memoryview(text)[: np.frombuffer(offsets, np.int64)[len(lines)]]

    starts, threads = range(0, len(p), step), process_cores()
    for first in range(0, len(starts), threads):  # a few at a time, since whatever reads the output may be slow
        for text in in_parallel(text_from, starts[first : first + threads]):
            file.write(text)
