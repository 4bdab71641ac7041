"""A pass over a text table. Each record becomes a row, or is counted as skipped, or is reported as ragged."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...rows.stream import read_ahead
from ...runtime.threads import in_parallel, process_cores
from ..arrow import as_numpy, mask_array, text_array, trimmed
from . import records
from .cells import Cells, read_cells
from .formats import open_text
from .layout import Layout
from .options import ReadOptions
from .records import Block, Ragged
from .totals import labelled_lines

BLOCK_CHARACTERS = 2**22  # longer blocks spend less time in Python, and shorter ones keep less text in memory
CHARACTERS_PER_COLUMN = 2**15  # so that a wide table's block still has some thousands of rows
LONGEST_BLOCK = 2**25
MOST_BLOCKS_AT_ONCE = 8  # parsed side by side while the next are read


class Part(NamedTuple):
    """What became of one block's records."""

    cells: dict[str, Cells]
    lines: np.ndarray  # of the rows
    skipped: dict[str, int]  # by cause
    ragged: list[Ragged]
    problems: list[str]
    total_lines: list[int]  # of rows with a word such as "total"
    characters: int  # of the block
    written: Sequence[pa.Array] = ()  # the cells of some columns, as they are


class Scan:
    def __init__(self, path: Path, options: ReadOptions, layout: Layout, empty_cells_are_rows: bool) -> None:
        """A fit skips a record of empty cells. Prediction must keep its place, and skips only an empty line."""
        self._path, self._encoding, self._skip = path, options.encoding, set(options.skip)
        self._layout, self._empty_cells_are_rows = layout, empty_cells_are_rows
        self._places = {name: place for place, name in enumerate(layout.names)}
        self.bad_quote: str | None = None  # why the last pass ended early

    def parts(
        self, missing: Mapping[str, frozenset[str]], as_text: Collection[str], written: Sequence[str] = ()
    ) -> Iterator[Part]:
        """`missing` has the columns to read, each with its words for a missing value."""
        blocks, at_once = self._blocks(), min(2 * process_cores(), MOST_BLOCKS_AT_ONCE)
        for group in read_ahead(iter(lambda: list(islice(blocks, at_once)), [])):
            yield from in_parallel(partial(self._part, missing=missing, as_text=as_text, written=written), group)

    def _blocks(self) -> Iterator[Block]:
        layout = self._layout
        size = min(max(BLOCK_CHARACTERS, CHARACTERS_PER_COLUMN * layout.width), LONGEST_BLOCK)
        with open_text(self._path, self._encoding) as file:
            try:
                yield from records.blocks(file, layout.separator, self._skip, size)
            except records.BadQuote as error:
                self.bad_quote = str(error)

    def _part(
        self, block: Block, missing: Mapping[str, frozenset[str]], as_text: Collection[str], written: Sequence[str]
    ) -> Part:
        layout = self._layout
        columns, lines, odd_widths = parsed = records.parse(block, layout.separator, layout.width)
        is_named = np.isin(lines, list(self._skip)) if self._skip else np.zeros(len(lines), bool)
        is_data = (lines >= layout.first_line) & ~is_named
        is_blank = self._skipped_as_blank(block, lines, _are_blank(columns, is_data))
        is_row = is_data & ~is_blank
        problems = [
            f"the quotation marks on lines {first:,} and {last:,} make one cell of the rows from one to the other. "
            "Remove them, or --skip both lines; if that is one cell, save the table as Parquet."
            for first, last in records.stray_quotes(block, parsed, layout.separator)
            if first >= layout.first_line
        ]
        if len(layout.unrepeatable) == layout.width > 1:
            is_header = _hold(columns, layout.unrepeatable, is_row)
            is_row &= ~is_header
            problems += [
                f"line {line:,} repeats the header. Pass --skip {line}; or, if it is data, --header or --no-header."
                for line in lines[is_header].tolist()
            ]

        odd_widths = [each for each in odd_widths if each.line >= layout.first_line]
        ragged = [each for each in odd_widths if each.text.strip(f' \t"{layout.separator}')]
        skipped = {"blank": int(is_blank.sum()) + len(odd_widths) - len(ragged), "--skip": int(is_named.sum())}
        has_unnamed_value = is_row & ~_are_blank(columns[len(layout.names) :], is_row)
        ragged += [Ragged(line, layout.width, "") for line in lines[has_unnamed_value].tolist()]

        if not is_row.all():
            chosen = mask_array(is_row)
            columns, lines = [column.filter(chosen) for column in columns], lines[is_row]
        cells = {
            name: read_cells(columns[self._places[name]], lines, words, name in as_text)
            for name, words in missing.items()
        }
        kept = [columns[self._places[name]] for name in written]
        return Part(cells, lines, skipped, ragged, problems, labelled_lines(columns, lines), len(block.text), kept)

    def _skipped_as_blank(self, block: Block, lines: np.ndarray, is_blank: np.ndarray) -> np.ndarray:
        if not self._empty_cells_are_rows or not is_blank.any():
            return is_blank
        if self._layout.width == 1:  # an empty line is then how a missing value is written
            return np.zeros_like(is_blank)
        padding = " " if self._layout.separator == "\t" else " \t"
        is_empty_line = np.array([not line.strip(padding) for line in block.text.split("\n")])
        return is_blank & is_empty_line[lines - block.first_line]


def _are_blank(columns: list[pa.Array], rows: np.ndarray) -> np.ndarray:
    return _hold(columns, [""] * len(columns), rows)


def _hold(columns: list[pa.Array], cells: Sequence[str], rows: np.ndarray) -> np.ndarray:
    """Which of the chosen rows are these cells, padding aside."""
    same = rows.copy()
    for column, cell in zip(columns, cells):
        same &= as_numpy(pc.equal(trimmed(column), text_array([cell.encode()]).cast(pa.string())[0]))
        if not same.any():
            break
    return same
