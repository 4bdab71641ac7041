"""Which of a file's columns can be inputs, and whether its label looks like one."""

import re

import numpy as np

from ...runtime.errors import listed
from ..columns import Coded, Column, Kind, missing
from .spellings import MONTH, label_key

DATE = re.compile(r"\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.](\d\d?|[A-Za-z]{3})[-/.]\d\d|\d{4} " + MONTH + "$")
UNNAMED = re.compile(r"unnamed\d+|Unnamed: \d+")  # an empty header cell, as it is read here and by pandas
IDENTIFIER = re.compile(r"(?i:(.*[^a-z])?id|id[^a-z].*|row[ ._]?(names?|num(ber)?|id)?|index|unnamed.*)|.*[a-z]I[Dd]")
# A column that counts 1, 2, 3 may be a dose or a day, so only its name can show that it numbers the rows.
COUNTER = re.compile(
    r"(?i:n|#|idx|key|seq|serial|obs(ervation)?|case|record|sample|subj(ect)?|patient|participant|respondent|person"
    r"|individual|customer|student|(.*[^a-z])?(no|nr|num|number)\.?)|.*[a-z](No|Nr|Num|Number)|X|V1|x0"
)
FEWEST_NUMBERED_ROWS = 20
SAMPLE_ROWS = 100_000
FEW_CLASSES = 20


def counts_rows(column: Column) -> bool:
    """Whether it starts 0, 1, 2 or 1, 2, 3, and always rises."""
    if isinstance(column, Coded) or column.dtype.kind != "i" or len(column) < FEWEST_NUMBERED_ROWS:
        return False
    return bool(column[0] in (0, 1) and (np.diff(column[:50]) == 1).all() and (np.diff(column) > 0).all())


def why_not_an_input(name: str, column: Column) -> str | None:
    present = len(column) - int(np.count_nonzero(missing(column)))
    if not present:
        return "empty"
    if isinstance(column, Coded):
        return _why_not_categories(column, present)
    if counts_rows(column) and (COUNTER.fullmatch(name) or IDENTIFIER.fullmatch(name)):
        return "row numbers"
    head = column[:SAMPLE_ROWS]
    if IDENTIFIER.fullmatch(name) and not (head % 1 > 0).any() and 2 * len(np.unique(head)) > len(head):
        return "identifiers"
    return None


def _why_not_categories(column: Coded, present: int) -> str | None:
    levels = len(column.levels)
    if column.kind is Kind.DATE or (column.kind is Kind.TEXT and all(map(DATE.match, column.levels[:100]))):
        return "dates"
    mostly_different = 2 * levels > present and (levels > 10 or levels == present > 2)
    return "identifiers or free text" if column.kind is Kind.TEXT and mostly_different else None


def spelling_problems(name: str, column: Column) -> list[str]:
    first_spelling: dict[str, str] = {}
    for level in column.levels if isinstance(column, Coded) and column.kind is Kind.TEXT else ():
        if (other := first_spelling.setdefault(label_key(level), level)) != level:
            return [
                f"column {name!r} has both {listed([other, level])}. "
                "Merge them with --ignore-case, or keep them apart by naming the column in --categories."
            ]
    return []


def label_problems(name: str, labels: Coded, all_rows: bool, ordinal: bool) -> list[str]:
    levels = labels.levels
    if all_rows and not len(levels):
        return [f"the label {name!r} is empty. Name another with --target."]
    fractional = not ordinal and levels.dtype.kind == "f" and (levels % 1 != 0).any()
    too_many = len(levels) > max(FEW_CLASSES, min(len(labels), SAMPLE_ROWS) / 10)
    if fractional or too_many or (all_rows and len(levels) < 2):
        return [
            f"the label {name!r} has {len(levels):,} different value(s) ({listed(levels, 3)}), so it does not "
            "look like classes. Name the label with --target; "
            "for counts of successes, add --trials; for shares, --proportions."
        ]
    return []


def rarest_classes(labels: Coded) -> list[str]:
    """A typing mistake in a yes-or-no label would otherwise pass as a third class."""
    counts = {label: count for label, count in labels.totals().items() if count}
    if len(counts) < 3:
        return []
    rarest = ", ".join(f"{label!r} ({counts[label]:,})" for label in sorted(counts, key=counts.__getitem__)[:5])
    return [f"The label has {len(counts):,} classes. Rows in the rarest: {rarest}."]
