"""Where a text table starts, what parts its cells and what its columns are called, from its first lines."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import accumulate, compress, takewhile
from typing import NamedTuple

from ...runtime.errors import listed
from .options import WHITESPACE, ReadOptions
from .records import Block, Records, cells_of, first_cell_is_sound, parse
from .spellings import MISSING_WORDS, cleaned, looks_like_a_number, number_like

SEPARATORS = (",", ";", "\t", "|")
MANY_WORDS = 5  # fewer names may all be levels of their own columns, as treated and dead are

_YEAR = re.compile(r"(19|20)\d\d")
_AS_R_WRITES = re.compile(r'\s*(?:"[^"]*"[ \t,;|]*)+\n"')  # quoted names, and then a quoted row name


class Row(NamedTuple):
    line: int
    cells: list[str]


class Layout(NamedTuple):
    separator: str
    width: int  # cells in a record
    names: list[str]  # of all but any last columns that have neither a name nor values
    has_header: bool
    first_line: int  # of the data
    titles: list[int]  # the lines of the records above the table
    unrepeatable: Sequence[str] = ()  # the header's cells, if it was taken for one because no row is like it


def find_layout(head: str, options: ReadOptions, expected: Collection[str] = (), headerless: bool = False) -> Layout:
    """`head` is the first lines of the file.

    For prediction, `expected` are the names that the model needs, and `headerless` says that its file had none.
    """
    separator = options.separator or _separator(head, expected)
    rows = _rows(head, separator)
    if not rows:
        raise ValueError("there are no rows.")
    width = _usual([len(row.cells) for row in rows])
    used = max(place + 1 for row in rows for place, cell in enumerate(row.cells[:width]) if cell or not place)
    missing = MISSING_WORDS | set(options.missing)
    titles = list(takewhile(lambda row: _may_be_title(row.cells, width, used, missing), rows[:-1]))
    table = _Table([row for row in rows if len(row.cells) == width and row not in titles], missing)
    top = rows[len(titles)]
    by_r = _AS_R_WRITES.match(head) is not None
    if titles and not table.has_names(top.cells) and _is_short_header(titles[-1].cells, table, width, by_r):
        top = titles.pop()

    names_known = bool(expected) and set(expected) <= set(map(cleaned, top.cells))
    has_header = options.header
    if has_header is None:
        has_header = names_known or (not headerless and (len(top.cells) < width or _decide_header(top, table)))
    if not has_header:
        _check_titles_of_data(titles, width, declared=options.header is False)
        names = [f"x{place}" for place in range(used)]
        return Layout(separator, width, names, False, top.line, [row.line for row in titles])
    below = rows[len(titles) + 1 :]
    if options.header is None:
        _check_no_more_headers(below, _Table([row for row in below if len(row.cells) == width], missing))
    first_line = top.line + 1 + sum(cell.count("\n") for cell in top.cells)
    names = _names(top, below, width, by_r)
    unrepeatable = top.cells if options.header is None and not names_known else ()
    return Layout(separator, width, names[:used], True, first_line, [row.line for row in titles], unrepeatable)


def _usual(widths: list[int]) -> int:
    """The commonest. Of equally common ones, the last, since titles and headers come first."""
    return Counter(reversed(widths)).most_common(1)[0][0]


def _usual_width(records: Records) -> int:
    """Of records that were parsed as one column, so that any wider one is ragged."""
    single = [(line, 1) for line, cell in zip(records.lines, records.columns[0].to_pylist()) if cell.strip()]
    return _usual([width for _, width in sorted(single + [(each.line, each.width) for each in records.ragged])] or [1])


def _separator(head: str, expected: Collection[str]) -> str:
    """The one under which the most lines are in records of one width above 1.

    Counting records would favour a wrong separator, under which each line of a quoted cell is a record.
    """
    if head.partition("\n")[0].strip() in expected:
        return ","  # a single column, whatever its name holds
    support = {}
    for separator in (*(each for each in SEPARATORS if each in head), WHITESPACE):
        records = parse(Block.of(head, 1), separator, 1)
        if (width := _usual_width(records)) > 1:
            lines = sum(each.text.count("\n") + 1 for each in records.ragged if each.width == width)
            support[separator] = lines, first_cell_is_sound(head, separator)
    best = [separator for separator, count in support.items() if count == max(support.values())]
    if len(best) > 1 and best[-1] == WHITESPACE:
        best.pop()  # a tab, or padding, is whitespace too
    if len(best) > 1:
        raise ValueError(f"{listed(best)} could each separate the columns. Say which with --separator.")
    return best[0] if best else ","


def _rows(head: str, separator: str) -> list[Row]:
    """The first records that are not blank."""
    width = _usual_width(parse(Block.of(head, 1), separator, 1))
    records = parse(Block.of(head, 1), separator, width)
    by_row = zip(*(column.to_pylist() for column in records.columns))
    rows = [Row(int(line), [cell.strip(" \t") for cell in cells]) for line, cells in zip(records.lines, by_row)]
    rows += [Row(each.line, cells_of(each, separator)) for each in records.ragged]
    return sorted(row for row in rows if any(row.cells))


def _is_mostly_numbers(column: Counter[str]) -> bool:
    """Half of the cells are enough, so the rest need no look."""
    half = column.total() / 2
    numbers = accumulate(compress(column.values(), map(number_like().match, column)))
    return any(count >= half for count in numbers)


class _Table:
    """What the first rows show of each column."""

    def __init__(self, rows: list[Row], missing: frozenset[str]) -> None:
        self.missing = missing
        self.copies = Counter(tuple(row.cells) for row in rows)
        self.columns = [
            Counter(cell for cell in cells if cell not in missing) for cells in zip(*(r.cells for r in rows))
        ]
        self.numeric = list(map(_is_mostly_numbers, self.columns))

    def among_numbers(self, cells: list[str]) -> list[str]:
        return [cell for cell, numeric in zip(cells, self.numeric) if numeric and cell not in self.missing]

    def recurrences(self, cells: list[str]) -> list[bool]:
        """For each of a row's cells in a column of words, whether a different row has it too."""
        places, own = zip(cells, self.columns, self.numeric), self.copies[tuple(cells)] or 1
        return [column[cell] > own for cell, column, numeric in places if not numeric and cell not in self.missing]

    def has_names(self, cells: list[str]) -> bool | None:
        """Whether a row holds names and not data; None if it could be either."""
        numbers = list(map(looks_like_a_number, self.among_numbers(cells)))
        recur = self.recurrences(cells)
        if not numbers:  # all words: a header's seldom come again below it
            lacks_a_number = any(cell and numeric for cell, numeric in zip(cells, self.numeric))  # it says NA
            if all(recur) and (lacks_a_number or not 0 < len(recur) < MANY_WORDS):
                return False
            return True if 2 * sum(recur) <= len(recur) else None
        if all(numbers):
            return None if self._numbers_may_be_names(cells) else False
        like_data = 2 * sum(numbers) >= len(numbers) or (len(recur) > len(numbers) and all(recur))
        return None if like_data else True

    def _numbers_may_be_names(self, cells: list[str]) -> bool:
        """0, 1, 2 as pandas writes them, years above other numbers, or whole numbers beside a word out of place."""
        counting = [cell for cell in cells if cell]
        if len(counting) > 1 and counting == list(map(str, range(len(counting)))):
            return len(counting) > 2 or any(column[cell] == 1 for cell, column in zip(cells, self.columns))
        words = [(cell, column) for cell, column, numeric in zip(cells, self.columns, self.numeric) if not numeric]
        odd_one_out = [column[cell] == 1 and _has_few_levels(column) for cell, column in words]
        numbers = self.among_numbers(cells)
        are_years = all(map(_YEAR.fullmatch, numbers)) and any(
            not all(map(_YEAR.fullmatch, column)) for column, numeric in zip(self.columns, self.numeric) if numeric
        )
        return (are_years or any(odd_one_out)) and not any(self.recurrences(cells)) and all(map(str.isdigit, numbers))

    def is_foreign(self, cells: list[str]) -> bool:
        """Whether a row has, in every column of numbers or few levels, a word that no other row has there."""
        telling = [
            not looks_like_a_number(cell) and (numeric or column[cell] == 1)
            for cell, column, numeric in zip(cells, self.columns, self.numeric)
            if cell not in self.missing and (numeric or _has_few_levels(column))
        ]
        return len(telling) > 1 and all(telling)


def _has_few_levels(column: Counter[str]) -> bool:
    """Most of its cells are one of a few words, each in several rows."""
    return 2 * sum(count for count in column.values() if count > 2) > column.total()


def _may_be_title(cells: list[str], width: int, used: int, missing: frozenset[str]) -> bool:
    """A record that is too short for the table, or that a spreadsheet has padded to its width."""
    if looks_like_a_number(cells[0]) or cells[0] in missing - {""}:
        return False
    if len(cells) != width:
        return len(cells) < used
    leading = len(list(takewhile(bool, cells)))
    return 0 < leading <= min(2, used / 2) and not any(cells[leading:])


def _is_short_header(cells: list[str], table: _Table, width: int, by_r: bool) -> bool:
    """Several words right above the data are its names, though one may be lacking, as that of R's row names is."""
    return (by_r and len(cells) == width - 1) or (
        sum(map(bool, cells)) > 1
        and len(cells) < width
        and not any(map(looks_like_a_number, table.among_numbers(cells)))
    )


def _decide_header(top: Row, table: _Table) -> bool:
    has_names = table.has_names(top.cells)
    if has_names is None:
        raise ValueError(
            f"line {top.line}, {listed(top.cells, 4)}, may be names or data. Say which: --header or --no-header."
        )
    return has_names


def _check_titles_of_data(titles: list[Row], width: int, declared: bool) -> None:
    """With no header below it, a title might be the header, or a row that lacks values."""
    doubtful = [row for row in titles if not declared or len(row.cells) == width or len(row.cells) > 1]
    if doubtful:
        line, cells = doubtful[-1]
        raise ValueError(
            f"line {line}, {listed(cells, 4)}, may be a title, names or a row that lacks values; the rows below have "
            f"{width} cells. Pass --skip {_span(titles)} for a title, or correct the line, or check the --separator."
        )


def _check_no_more_headers(below: list[Row], table: _Table) -> None:
    extra = list(takewhile(lambda row: table.is_foreign(row.cells), below))
    if extra:
        raise ValueError(
            f"line {extra[0].line}, {listed(extra[0].cells, 4)}, is unlike the rows below it, as units or question "
            f"text would be. Pass --skip {_span(extra)} to leave that out, --skip 1-{extra[0].line - 1} if it is the "
            "header, or --header if it is data."
        )


def _span(rows: list[Row]) -> str:
    first, last = rows[0].line, rows[-1].line + sum(cell.count("\n") for cell in rows[-1].cells)
    return str(first) if first == last else f"{first}-{last}"


def _names(header: Row, below: list[Row], width: int, by_r: bool) -> list[str]:
    names = [re.sub(r"\s*\n\s*", " ", cleaned(cell)) for cell in header.cells]  # a wrapped cell is one line of text
    unnamed_cells = [cell for row in below for cell in row.cells[len(names) : width]]
    first_cells = [row.cells[0] for row in below]
    if len(names) == width - 1 and any(unnamed_cells) and by_r and len(set(first_cells)) == len(first_cells):
        names = ["", *names]  # R leaves out the name of its row names
    elif any(unnamed_cells) or any(names[width:]):
        raise ValueError(
            f"the header on line {header.line} has {len(names)} name(s), but rows have {width} cells. "
            f"Name every column, check the --separator, or pass --skip {header.line} if it is a title."
        )
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(f"more than one column is named {listed(repeated)}. Rename them.")
    return [name or f"unnamed{place}" for place, name in enumerate(names + [""] * (width - len(names)))]
