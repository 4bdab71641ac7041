"""Where a text table starts and what its columns are called, from its first rows already split into cells."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ...runtime.errors import listed

NUMBER = re.compile(r"[-+\u2212]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")


class Layout(NamedTuple):
    names: list[str | None]  # None for trailing columns with neither a name nor values
    first_line: int  # lines before the data
    has_header: bool
    title_lines: int


def find_layout(rows: list[tuple[int, list[str]]], header: bool | None, missing: set[str], quoted: bool) -> Layout:
    """`rows` are the rows that are not blank, each with the number of lines up to its end.

    `quoted` says that the file starts with a quotation mark, as R's do.
    """
    width = Counter(len(cells) for _, cells in reversed(rows)).most_common(1)[0][0]
    columns = list(zip(*(cells for _, cells in rows if len(cells) == width)))
    numeric = [place for place, cells in enumerate(columns) if _share_of_numbers(cells, missing) >= 0.5]

    def filled(index: int) -> int:
        return sum(map(bool, rows[index][1]))

    def is_data(cells: list[str]) -> bool:
        share = _share_of_numbers([cells[place] for place in numeric if place < len(cells)], missing)
        if len(cells) != width:  # a ragged row of numbers is an error for later, not a title
            return len(cells) > 1 and share > 0.5
        return share >= 0.5 or (math.isnan(share) and (any(cells[1:]) or cells[0] in missing))

    top = next((index for index in range(len(rows)) if 2 * filled(index) > width), 0)
    if header:
        data = top + 1
    elif numeric:
        data = next((index for index, (_, cells) in enumerate(rows) if is_data(cells)), 1)
    else:  # all words: a header's words do not come again below it
        repeats = sum(cells.count(cell) > 1 for cell, cells in zip(rows[top][1], columns))
        data = top + (header is None and 2 * repeats <= width)
    if data >= len(rows):
        raise ValueError("there is a header but no rows.")
    above: list[int] = list(range(data))
    named: int | None = max(reversed(above), key=filled) if above else None
    if named is not None and filled(named) <= (width > 2):
        named = None
    if header is False and named is not None:
        data, named = named, None
    if named is None and header is None and _could_be_names(rows[data][1], columns, numeric):
        raise ValueError(
            f"the first row, {listed(rows[data][1], 4)}, may be names or data. Say which: --header or --no-header."
        )

    given = [""] * width if named is None else rows[named][1]
    used = [any(cells[place] for _, cells in rows[data:] if place < len(cells)) for place in range(width)]
    if not any(used[len(given) :]):
        given = given + [""] * (width - len(given))
    elif quoted and len(given) == width - 1 and len(set(columns[0])) == len(columns[0]):
        given = ["", *given]  # R leaves out the name of its row names
    if len(given) != width:
        raise ValueError(
            f"the header on line {rows[named or 0][0]} has {len(given)} name(s), but rows have {width} cells. "
            "Name every column, or check the --separator."
        )
    unnamed = "x" if named is None else "unnamed"
    names = [name or (f"{unnamed}{place}" if any(used[place:]) else None) for place, name in enumerate(given)]
    repeated = [name for name, count in Counter(names).items() if name and count > 1]
    if repeated:
        raise ValueError(f"more than one column is named {listed(repeated)}. Rename them.")
    return Layout(names, rows[data - 1][0] if data else 0, named is not None, data - (named is not None))


def _could_be_names(first: list[str], columns: list[tuple[str, ...]], numeric: list[int]) -> bool:
    """Names can be numbers: 0, 1, 2 as pandas writes them, or years beside a word that its column never repeats."""
    if len(first) > 2 and first == [str(place) for place in range(len(first))]:
        return True
    words = [cells for place, cells in enumerate(columns) if place not in numeric]
    alone = [len(cells) >= 10 and cells.count(cells[0]) == 1 and len(set(cells)) <= 4 for cells in words]
    return bool(alone) and all(alone) and all(cell.isdigit() or not NUMBER.fullmatch(cell) for cell in first)


def _share_of_numbers(cells: Sequence[str], missing: set[str]) -> float:
    numbers = [NUMBER.fullmatch(cell) is not None for cell in cells if cell not in missing]
    return sum(numbers) / len(numbers) if numbers else math.nan
