"""Predictions as CSV. Arrow prints numbers far faster than Python does."""

import re
from collections.abc import Iterator, Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.arrow import number_array, text_array
from ..runtime.threads import in_parallel, process_cores

VALUES_AT_ONCE = 2**18  # for each thread: more would hold more text in memory; fewer would call Arrow more often
NEGATIVE_NUMBER = r"^ *-([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)? *$"


def as_cell(label: object) -> str:
    """Quoted where CSV needs it. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = str(label)
    if isinstance(label, str) and text.lstrip().startswith(("=", "+", "-", "@")):
        text = f"'{text}"
    if re.search('[,"\r\n]', text):
        text = '"' + text.replace('"', '""') + '"'
    return text


def as_cells(texts: pa.Array) -> pa.Array:
    """`as_cell` of each, but a negative number stays one. Few cells need anything, so only those go through Python."""
    texts = texts.cast(pa.large_string())
    is_special = pc.match_substring_regex(texts, r'^[\s\pZ\pC]*[-=+@]|[,"\r\n]')
    is_changed = pc.and_not(is_special, pc.match_substring_regex(texts, NEGATIVE_NUMBER.replace("[.,]", "[.]")))
    changed = [
        f'"{text}"' if re.search(NEGATIVE_NUMBER, text) else as_cell(text)
        for text in texts.filter(is_changed).to_pylist()
    ]
    return pc.replace_with_mask(texts, is_changed, text_array([text.encode() for text in changed]))


class KeptColumns:
    """Columns of the input, which are read in other portions than its predictions are made in."""

    def __init__(self, portions: Iterator[Sequence[pa.Array]]) -> None:
        self._portions = portions
        self._waiting: list[Sequence[pa.Array]] = []

    def take(self, rows: int) -> list[pa.Array]:
        while sum(len(each[0]) for each in self._waiting) < rows or not self._waiting:
            if (portion := next(self._portions, None)) is None:
                raise ValueError("The file changed while it was being read. Run the command again.")
            self._waiting.append([each.cast(pa.large_string()) for each in portion])
        columns = [pa.concat_arrays(parts) for parts in zip(*self._waiting)]
        self._waiting = [[column[rows:] for column in columns]]
        return [column[:rows] for column in columns]


def header(classes: Sequence[object], kept: Sequence[str] = ()) -> bytes:
    own = [*(f"p_{label}" for label in classes), "prediction"]
    if twice := [name for name in kept if name in own]:
        raise ValueError(f"The output has a column {twice[0]!r} of its own, so cannot --keep one. Rename it.")
    return (",".join(map(as_cell, [*kept, *own])) + "\n").encode()


def write_predictions(file: BinaryIO, p: np.ndarray, classes: Sequence[object], kept: Sequence[pa.Array] = ()) -> None:
    """A line for each row: its `kept` cells, then its probabilities and likeliest class, which are empty for NaN."""
    line_ends = text_array([f"{as_cell(label)}\n".encode() for label in classes] + [b"\n"])
    comma = text_array([b","])[0]
    step = max(1, VALUES_AT_ONCE // len(classes))

    def text_from(start: int) -> memoryview:
        part = p[start : start + step]
        known = ~np.isnan(part[:, 0])
        cells = [as_cells(column[start : start + step]) for column in kept]
        cells += [number_array(column, known).cast(pa.large_string()) for column in part.T]
        best = number_array(np.where(known, part.argmax(1), len(classes)), np.ones(len(part), bool))
        lines = pc.binary_join_element_wise(*cells, line_ends.take(best), comma, null_handling="replace")
        # Arrow holds the lines end to end in one buffer, so they are written without a copy.
        _, offsets, text = lines.buffers()
        return memoryview(text)[: np.frombuffer(offsets, np.int64)[len(lines)]]

    starts, threads = range(0, len(p), step), process_cores()
    for first in range(0, len(starts), threads):  # a few at a time, since whatever reads the output may be slow
        for text in in_parallel(text_from, starts[first : first + threads]):
            file.write(text)
