"""A page of sentences and tables as 80-column text or as HTML.

Table libraries cannot give a long name a line of its own, and importing one would delay the first table.
"""

import html
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..runtime.errors import printable

WIDTH = 80
MOST_EXTRA_GAP = 2  # spaces added between columns where the line has room


class Table(NamedTuple):
    """Each row starts with a name."""

    title: str
    header: list[str]
    rows: list[list[str]]


class Page(NamedTuple):
    heading: list[str]
    tables: list[Table]
    footing: list[str]


def _wrapped(*sentences: str) -> Iterator[str]:
    for sentence in sentences:
        yield from textwrap.wrap(printable(sentence), WIDTH, subsequent_indent="  ")


def _on_the_point(title: str, cells: Sequence[str]) -> tuple[str, ...]:
    """Padded so that, aligned to the right, their decimal points line up. Words end where most numbers do."""
    tails = [len(cell) - cell.index(".") if "." in cell else None for cell in cells]
    known = [tail for tail in tails if tail is not None]
    longest, usual = max(known, default=0), max(set(known), key=known.count, default=0)
    padded = (cell + " " * (longest - (usual if tail is None else tail)) for cell, tail in zip(cells, tails))
    return title + " " * (longest - usual), *padded


def _table_lines(table: Table) -> Iterator[str]:
    names, *columns = zip(table.header, *table.rows)
    columns = [_on_the_point(title, cells) for title, *cells in columns]
    widths = [max(map(len, column)) + 1 for column in columns]
    name_width = min(max(len(printable(name)) for name in names), WIDTH - sum(widths))
    gap = min(MOST_EXTRA_GAP, (WIDTH - name_width - sum(widths)) // len(widths))
    yield from _wrapped(table.title)
    for name, *values in zip(names, *columns):
        name = printable(name)
        if len(name) > name_width:  # a long name gets a line to itself
            yield from _wrapped(name)
            name = ""
        cells = "".join(value.rjust(width + gap) for value, width in zip(values, widths))
        yield (name.ljust(name_width) + cells).rstrip()


def as_text(page: Page) -> str:
    paragraphs = [_wrapped(*page.heading), *map(_table_lines, page.tables), _wrapped(*page.footing)]
    return "\n\n".join("\n".join(lines) for lines in paragraphs)


def _tagged(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{html.escape(printable(text))}</{tag}>" for text in texts)


def _table_html(table: Table) -> str:
    caption = _tagged("caption", [table.title]) if table.title else ""
    body = "".join(f"<tr>{_tagged('th', [name])}{_tagged('td', values)}</tr>" for name, *values in table.rows)
    return f"<table>{caption}<thead><tr>{_tagged('th', table.header)}</tr></thead><tbody>{body}</tbody></table>"


def as_html(page: Page) -> str:
    body = _tagged("div", page.heading) + "".join(map(_table_html, page.tables)) + _tagged("div", page.footing)
    # The classes keep a notebook from typesetting dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'
