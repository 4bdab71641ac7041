"""What each chunk or process has seen of the columns, and the variables that those sightings add up to."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..runtime.errors import listed
from .columns import Coded, Column, Kind, Totals, as_coded, kind_of, merged_totals
from .complete import Complete
from .files.spellings import is_number
from .inputs import copies_of
from .specification import Specification
from .terms import Variable

FEW_LEVELS = 20
NEARLY_ALL = 0.9
HASHED_AT_ONCE = 2**14  # rows, whose intermediate values stay in cache
COUNTED_AT_ONCE = 2**15  # likewise


class Seen(NamedTuple):
    """One column, in some rows. It is plain data, so that processes can exchange it."""

    kind: str | None  # None if those rows have no values
    checksums: Totals | None  # positive for each level that occurs
    span: list[float] | None
    counts: Totals | None = None  # of each level's observations
    zone: str | None = None


Description = int | dict[str, Any]  # a bare array's width; or each column's `Seen`, as a tuple


def describe_columns(complete: Complete, first_row: int = 0) -> Description:
    frame, specification = complete.x, complete.specification
    if specification is None:
        return frame.shape[1]
    categories, rows = specification.categories, len(complete.numbers)
    is_formula = specification.outcome is not None
    coded = {name for name, column in frame.items() if name in categories or kind_of(column) is not Kind.NUMBER}
    row_hashes = _row_hashes(first_row, rows) if coded else None
    seen, copies = {}, copies_of(complete) if coded else None
    for name, column in frame.items():
        kind = kind_of(column)
        if isinstance(column, Coded) and kind is Kind.TEXT and name not in categories:
            _check_is_categories(name, column)
        has_levels = name in coded and (kind is not Kind.DATE or name in categories)
        checksums, counts = _totals(as_coded(column), row_hashes, copies) if has_levels else (None, None)
        span = _span(column) if is_formula and rows and name not in coded else None
        seen[name] = (kind.value if rows else None, checksums, span, counts, getattr(column, "zone", None))
    return seen


def _totals(column: Coded, *weights: np.ndarray | None) -> list[Totals]:
    """`column.totals` of each. The codes are widened once for all of them, and are still in cache when counted."""
    size = len(column.levels) + 1  # gaps come first
    step, sums = max(COUNTED_AT_ONCE, 8 * size), np.zeros((len(weights), size))
    for start in range(0, len(column), step):
        rows = slice(start, start + step)
        places = np.add(column.codes[rows], 1, dtype=np.intp)
        for total, each in zip(sums, weights):
            total += np.bincount(places, None if each is None else each[rows], size)
    levels = column.levels.tolist()
    return [dict(zip(levels, total[1:].tolist())) for total in sums]


def _row_hashes(first_row: int, rows: int) -> np.ndarray:
    hashes = np.empty(rows)
    for start in range(0, rows, HASHED_AT_ONCE):
        stop = min(start + HASHED_AT_ONCE, rows)
        hashes[start:stop] = _hashes(np.arange(first_row + start, first_row + stop))
    return hashes


def _hashes(numbers: np.ndarray) -> np.ndarray:
    """Scattered between 1 and 2, with few enough digits that their sums are exact."""
    mixed = (numbers.astype(np.uint64) + 1) * 0x9E3779B97F4A7C15  # the constants of the SplitMix64 generator
    mixed ^= mixed >> 30
    mixed *= 0xBF58476D1CE4E5B9
    return 1 + (mixed >> 36) / 2**28


def _span(column: Column) -> list[float]:
    return [float(np.fmin.reduce(column)), float(np.fmax.reduce(column))]  # type: ignore[arg-type]


def _check_is_categories(name: str, column: Coded) -> None:
    """Numbers with a stray word, identifiers or dates would silently become thousands of columns."""
    if len(column.levels) <= FEW_LEVELS:
        return
    remedy = f"If it really holds categories, give it a categorical type, or write C({name}) in a formula."
    words = [level for level in column.levels if not is_number(str(level).strip())]
    if 0 < len(words) <= (1 - NEARLY_ALL) * len(column.levels):
        raise ValueError(
            f"Column {name!r} holds numbers as text, with {listed(words, 3)} among them. "
            f"Convert it to numbers, or read the file with jaxlogreg.read_table. {remedy}"
        )
    if len(column.levels) > max(NEARLY_ALL * len(column), 5 * FEW_LEVELS):
        raise ValueError(
            f"Column {name!r} has another value in nearly every row, as identifiers do. Leave it out. {remedy}"
        )
    if len(column.levels) > 5 * FEW_LEVELS:
        from .files.roles import DATE

        if all(DATE.match(str(level)) for level in column.levels):
            raise ValueError(
                f"Column {name!r} holds dates as text. Convert it to a number of days, or leave it out. {remedy}"
            )


def merged_descriptions(earlier: Description, later: Description) -> Description:
    if isinstance(earlier, int) or isinstance(later, int) or earlier.keys() != later.keys():
        if earlier != later:
            shown = [f"{each} columns" if isinstance(each, int) else listed(each) for each in (later, earlier)]
            raise ValueError(f"These rows have {shown[0]}, but earlier ones have {shown[1]}.")
        return earlier
    return {name: tuple(_merged(name, Seen(*seen), Seen(*later[name]))) for name, seen in earlier.items()}


def _merged(name: str, earlier: Seen, later: Seen) -> Seen:
    if earlier.kind is None or later.kind is None:
        return later if earlier.kind is None else earlier
    if earlier.checksums is None or later.checksums is None:
        if not {earlier.kind, later.kind} <= {Kind.NUMBER, Kind.BOOLEAN} and earlier.kind != later.kind:
            raise ValueError(f"Column {name!r} is of type {later.kind} here, but {earlier.kind} in earlier rows.")
        ends = [*(earlier.span or ()), *(later.span or ())]
        kind = earlier.kind if earlier.kind == later.kind else Kind.NUMBER.value
        return Seen(kind, None, [min(ends), max(ends)] if ends else None, zone=earlier.zone)
    counts = merged_totals(earlier.counts or {}, later.counts or {})
    return Seen(earlier.kind, merged_totals(earlier.checksums, later.checksums), None, counts, earlier.zone)


def seen_in_all(descriptions: Sequence[Description]) -> dict[str, Seen]:
    merged = reduce(merged_descriptions, descriptions)
    assert isinstance(merged, dict)
    return {name: Seen(*seen) for name, seen in merged.items()}


def variables_of(columns: dict[str, Seen], specification: Specification) -> dict[str, Variable]:
    return {name: _variable(seen, name in specification.categories) for name, seen in columns.items()}


def _variable(seen: Seen, is_category: bool) -> Variable:
    kind = Kind(seen.kind or Kind.NUMBER)
    if seen.checksums is None:
        return Variable(kind, span=seen.span, zone=seen.zone)
    if kind is Kind.BOOLEAN and not is_category:
        return Variable(kind, checksums=[seen.checksums.get(truth, 0.0) for truth in (False, True)])
    # An ordered level with no rows still has its place in comparisons.
    checksums = {level: total for level, total in seen.checksums.items() if total or kind is Kind.ORDERED}
    return Variable(kind, list(checksums), list(checksums.values()), zone=seen.zone)
