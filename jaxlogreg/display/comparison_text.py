"""A comparison as 80-column text."""

import re
from collections.abc import Iterator

from ..runtime.errors import printable
from .comparison_rows import Cell, Section
from .rendering import WIDTH, Page, as_text

LONGEST_NAME = 32  # a longer one gets a line to itself
GAP = "  "
ONE_NUMBER = re.compile(r"\(?-?[\d,]+(?=\.\S+$)")  # up to its decimal point


def comparison_text(names: list[str], sections: list[Section], notes: list[str]) -> str:
    """Models that do not fit on the line continue in another table."""
    terms = [printable(row.name) for section in sections for row in section.rows]
    name_width = min(max(map(len, terms)), LONGEST_NAME)
    tables: list[list[list[str]]] = []
    for index, name in enumerate(names):
        column = _lined_up([Cell(printable(name)), *(row.cells[index] for each in sections for row in each.rows)])
        if not tables or name_width + sum(len(GAP + each[0]) for each in [*tables[-1], column]) > WIDTH:
            tables.append([])
        tables[-1].append(column)
    lines = [line.rstrip() for columns in tables for line in _table_lines(sections, columns, name_width)]
    return "\n".join([*lines, as_text(Page([], [], notes)).lstrip()])


def _lined_up(cells: list[Cell]) -> list[str]:
    """To one width. Numbers meet at their decimal points, and words and intervals are centred there."""
    halves = []
    for text, stars in cells:
        middle = number.end() if (number := ONE_NUMBER.match(text)) else len(text) // 2
        halves.append((text[:middle], text[middle:] + stars))
    left, right = (max(map(len, side)) for side in zip(*halves))
    return [before.rjust(left) + after.ljust(right) for before, after in halves]


def _table_lines(sections: list[Section], columns: list[list[str]], name_width: int) -> Iterator[str]:
    lines = (GAP + GAP.join(cells) for cells in zip(*columns))
    header = " " * name_width + next(lines)
    rule = "-" * len(header)
    yield header
    for section in sections:
        yield rule
        if section.title:
            yield printable(section.title)
        for row, line in zip(section.rows, lines):
            if not line.strip():  # a term of the models in another table
                continue
            name = printable(row.name)
            if len(name) > name_width:
                yield name
                name = ""
            yield name.ljust(name_width) + line
    yield from (rule, "")
