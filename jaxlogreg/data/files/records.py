"""Text to records, by Arrow's CSV parser, with the line that each one starts on.

Arrow forgives a quotation mark that is never closed, and swallows the rows after it. So a block's quoting is
checked before it is parsed, and afterwards its records must account for each of its lines.
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ..arrow import as_numpy, text_array
from .options import WHITESPACE

LONGEST_RECORD = 2**27  # characters; a quotation mark that is open for longer was never meant to be
HEAD_LINES = 200
HEAD_CHARACTERS, FEWEST_LINES = 2**18, 30  # of a very wide table, fewer lines say as much
SWALLOWED_LINES = 4  # fewer lines of an address or a remark may have the table's width by chance

_QUOTED = '"(?:[^"]|"")*"'


class BadQuote(ValueError):
    """Nothing after it can be read, since where each record ends is no longer known."""


class Block(NamedTuple):
    """Whole records, each ending in a line feed."""

    text: str
    first_line: int
    data: bytes  # the same in UTF-8
    line_count: int

    @classmethod
    def of(cls, text: str, first_line: int) -> "Block":
        data = text.encode()
        # NumPy counts several times faster than `count`, and leaves other threads free.
        return cls(text, first_line, data, int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))))


class Ragged(NamedTuple):
    """A record with another number of cells than the table."""

    line: int
    width: int
    text: str


class Records(NamedTuple):
    columns: list[pa.Array]  # of text, as written
    lines: np.ndarray  # where each record starts, counted from 1
    ragged: list[Ragged]


def _grammar(separator: str) -> tuple[str, str, str]:
    """Patterns for what ends a cell, for the padding around one, and for the text of one that is not quoted."""
    stops = " \t\n" if separator == WHITESPACE else re.escape(separator) + "\n"
    padding = " *" if separator == "\t" else "[ \t]*"
    return f"[{stops}]", padding, f'[^" \t{stops}][^{stops}]*'


def _replaced(text: str, pattern: str, replacement: str) -> str:
    """`re.sub` by Arrow, whose time is linear in the text and leaves other threads free."""
    return pc.replace_substring_regex(text_array([text.encode()]), pattern, replacement)[0].as_py()


def _contains(text: str, pattern: str) -> bool:
    """Many times faster than a replacement, which must also find where each match starts and ends."""
    return pc.match_substring_regex(text_array([text.encode()]), pattern)[0].as_py()


def _to_last_quote(text: str) -> str:
    """And to the end of its line. Often only a header has any, and the rest needs no look."""
    return text[: text.index("\n", text.rindex('"')) + 1]


def _from_first_bad_quote(text: str, separator: str) -> str:
    if '"' not in text:
        return ""
    end, padding, bare = _grammar(separator)
    sound_cells = rf"\A(?:{padding}(?:{_QUOTED}{padding}|{bare})?{end})*"
    return "" if _contains(_to_last_quote(text), sound_cells + r"\z") else _replaced(text, sound_cells, "")


def first_cell_is_sound(text: str, separator: str) -> bool:
    """It is not if it is quoted, and something other than this separator follows."""
    return _from_first_bad_quote(text, separator) != text


def _next_line(file: TextIO) -> str:
    line = file.readline(LONGEST_RECORD)
    if len(line) == LONGEST_RECORD:
        raise ValueError(f"a line is longer than the limit of {LONGEST_RECORD:,} characters. Is this a table?")
    return line


def _rest_of_quoted_cell(file: TextIO, opening: str) -> str:
    """The lines up to the one that closes the cell; nothing if it is already closed, or never is."""
    lines: list[str] = []
    quotes, length = opening.count('"'), len(opening)
    while quotes % 2:
        lines.append(_next_line(file))
        quotes, length = quotes + lines[-1].count('"'), length + len(lines[-1])
        if not lines[-1] or length > LONGEST_RECORD:
            return ""
    return "".join(lines)


def _terminated(text: str) -> str:
    return text if text.endswith("\n") else text + "\n"


def _emptied(text: str, first_line: int, skip: Collection[int]) -> str:
    """With nothing on the lines to skip, so that no quotation mark in them can open a cell."""
    if max(skip, default=0) < first_line:
        return text
    return "\n".join("" if number in skip else line for number, line in enumerate(text.split("\n"), first_line))


def head(file: TextIO, skip: Collection[int]) -> str:
    """The first lines, enough to show the table's layout."""
    lines: list[str] = []
    length, quotes, skipped = 0, 0, max(skip, default=0)
    while line := _next_line(file):
        lines.append(line)
        length, quotes = length + len(line), quotes + line.count('"')
        wanted = HEAD_LINES if length < HEAD_CHARACTERS else FEWEST_LINES
        if len(lines) >= skipped + (2 * wanted if quotes % 2 else wanted):  # rather not end inside a quoted cell
            break
    return _emptied(_terminated("".join(lines)), 1, skip)


def blocks(file: TextIO, separator: str, skip: Collection[int], size: int) -> Iterator[Block]:
    """Each of about `size` characters."""
    first_line = 1
    while text := file.read(size):
        text = _emptied(_terminated(text if text.endswith("\n") else text + _next_line(file)), first_line, skip)
        doubtful = _from_first_bad_quote(text, separator)
        while doubtful:  # the block may only have ended inside a quoted cell
            rest = _rest_of_quoted_cell(file, doubtful)
            if not rest:
                line = first_line + text.count("\n") - doubtful.count("\n")
                raise BadQuote(
                    f"line {line:,} has a quotation mark that is not closed at the end of its cell: "
                    f"{doubtful.partition(chr(10))[0][:40]!r}. Close or remove it, or pass --skip {line}."
                )
            text += _terminated(rest)
            doubtful = _from_first_bad_quote(doubtful + _terminated(rest), separator)
        yield (block := Block.of(text, first_line))
        first_line += block.line_count


def _single_spaced(data: bytes) -> bytes:
    """With one space between the words of a line, and none at its ends."""
    codes = np.frombuffer(b"\n" + data.replace(b"\t", b" "), np.uint8)
    is_space = codes == ord(" ")
    follows_a_gap = is_space[1:] & (is_space | (codes == ord("\n")))[:-1]
    codes = codes[1:][~follows_a_gap] if follows_a_gap.any() else codes[1:]
    ends_a_line = np.append((codes[:-1] == ord(" ")) & (codes[1:] == ord("\n")), False)
    return (codes[~ends_a_line] if ends_a_line.any() else codes).tobytes()


def _unpadded(block: Block, separator: str) -> bytes:
    """Arrow takes one character between cells, and sees a quotation mark only at a cell's very start."""
    end, padding, bare = _grammar(separator)
    if '"' not in (text := block.text):
        return _single_spaced(block.data) if separator == WHITESPACE else block.data
    if separator == WHITESPACE:
        marked = _replaced(text, f"{padding}({_QUOTED}|{bare}){padding}|[ \t]+", "\\1 \0")
        return marked.replace(" \0\n", "\n").replace(" \0", " ").encode()
    if _contains(_to_last_quote(text), f'(?:^|{end}){padding.replace("*", "+")}"'):
        return _replaced(text, f"{padding}({_QUOTED}|{bare})", r"\1").encode()
    return block.data


def parse(block: Block, separator: str, width: int) -> Records:
    """An empty line is a record of empty cells."""
    data, names = _unpadded(block, separator), list(map(str, range(width)))
    invalid: list[csv.InvalidRow] = []

    def set_aside(row: csv.InvalidRow) -> str:
        invalid.append(row)
        return "skip"

    table = csv.read_csv(
        pa.py_buffer(data),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
        csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=set_aside
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]
    is_whole = np.ones(len(table) + len(invalid), bool)
    is_whole[[row.number - 1 for row in invalid]] = False
    spans, lines = np.ones(len(is_whole), np.int64), block.line_count
    if lines != len(spans):
        spans[is_whole] += sum(as_numpy(pc.count_substring(column, "\n")) for column in columns)
        spans[~is_whole] += np.array([row.text.removesuffix("\n").count("\n") for row in invalid], np.int64)
    if spans.sum() < lines:
        raise ValueError(f"some lines after line {block.first_line:,} belong to no record. Save the file again.")
    starts = block.first_line + np.cumsum(spans) - spans
    ragged = [Ragged(int(starts[row.number - 1]), row.actual_columns, row.text) for row in invalid]
    return Records(columns, starts[is_whole], ragged)


def stray_quotes(block: Block, records: Records, separator: str) -> Iterator[tuple[int, int]]:
    """The first and last lines of each record that is really several rows, joined by marks such as ditto marks."""
    if '"' not in block.text:
        return
    end = block.first_line + block.line_count
    starts = np.sort(np.append(records.lines, [*(each.line for each in records.ragged), end]))
    long = np.flatnonzero(np.diff(starts) > 1)
    lines = block.text.split("\n") if len(long) else []
    for first, after in zip(starts[long].tolist(), starts[long + 1].tolist()):
        own = lines[first - block.first_line : after - block.first_line]
        rows = [line.split(None if separator == WHITESPACE else separator) for line in own if line]
        if all(len(row) == len(records.columns) > 1 for row in rows):
            stand_alone = all('"' in map(str.strip, row) for row in (rows[0], rows[-1]))
            if stand_alone or len(rows) >= SWALLOWED_LINES:
                yield first, after - 1


def cells_of(record: Ragged, separator: str) -> list[str]:
    columns = parse(Block.of(record.text + "\n", record.line), separator, record.width).columns
    return [column[0].as_py().strip() for column in columns]
