"""Where a text table starts and what its columns are called, from its first rows already split into cells."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..errors import listed

NUMBER = re.compile(r"[-+\u2212]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?")


class Layout(NamedTuple):
    names: list[str | None]  # None for trailing columns with neither a name nor values
    first_line: int  # lines before the data
    has_header: bool
    title_lines: int


def find_layout(rows: list[tuple[int, list[str]]], header: bool | None, missing: set[str]) -> Layout:
    """`rows` are the rows that are not blank, each with the number of lines up to its end."""
    width = Counter(len(cells) for _, cells in reversed(rows)).most_common(1)[0][0]
    columns = list(zip(*(cells for _, cells in rows if len(cells) == width)))
    numeric = [place for place, cells in enumerate(columns) if _share_of_numbers(cells, missing) >= 0.5]

    def filled(index: int) -> int:
        return sum(map(bool, rows[index][1]))

    def is_data(cells: list[str]) -> bool:
        share = _share_of_numbers([cells[place] for place in numeric if place < len(cells)], missing)
        if len(cells) != width:  # a ragged row of numbers is an error for later, not a title
            return len(cells) > 1 and share > 0.5
        return share >= 0.5 or (math.isnan(share) and any(cells[1:]))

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
    if named is None and header is None and rows[data][1] == [str(place) for place in range(width)] and width > 2:
        raise ValueError("the first row, 0, 1, 2 and so on, may be names or data. Say which: --header or --no-header.")

    given = [""] * width if named is None else rows[named][1]
    given = [""] * (len(given) == width - 1) + given  # R leaves out the name of its row names
    if len(given) != width:
        raise ValueError(
            f"the header on line {rows[named or 0][0]} has {len(given)} names, but rows have {width} cells."
        )
    used = [any(cells[place] for _, cells in rows[data:] if place < len(cells)) for place in range(width)]
    unnamed = "x" if named is None else "unnamed"
    names = [name or (f"{unnamed}{place}" if any(used[place:]) else None) for place, name in enumerate(given)]
    repeated = [name for name, count in Counter(names).items() if name and count > 1]
    if repeated:
        raise ValueError(f"more than one column is named {listed(repeated)}. Rename them.")
    return Layout(names, rows[data - 1][0] if data else 0, named is not None, data - (named is not None))


def _share_of_numbers(cells: Sequence[str], missing: set[str]) -> float:
    numbers = [NUMBER.fullmatch(cell) is not None for cell in cells if cell not in missing]
    return sum(numbers) / len(numbers) if numbers else math.nan
