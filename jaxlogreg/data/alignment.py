"""New rows' columns, given the types and the levels that they had in training."""

from collections.abc import Mapping

import numpy as np

from .columns import Coded, Column, Frame, Kind, as_values, missing
from .files.spellings import is_number
from .terms import Variable, coded_as


def aligned(frame: Frame, variables: Mapping[str, Variable], lenient: bool = False) -> Frame:
    """Each column with the type and the levels that it had in training."""
    return {name: aligned_column(frame[name], name, variable, lenient) for name, variable in variables.items()}


def aligned_column(column: Column, name: str, variable: Variable, lenient: bool, keep_unseen: bool = False) -> Column:
    # An instant is read in training's time zone. A time with no zone is read as it is written.
    zone = (variable.zone or column.zone) if isinstance(column, Coded) and column.zone else None
    if variable.levels is not None:
        coded = coded_as(column, variable.levels, name, lenient, keep_unseen)
        return Coded(coded.codes, coded.levels, variable.kind, zone)
    if not isinstance(column, Coded):
        return column
    if column.holds_numbers:
        return column if column.kind is Kind.BOOLEAN and missing(column).any() else as_values(column)
    if variable.kind is Kind.DATE:
        return Coded(column.codes, column.levels, Kind.DATE, zone)
    if missing(column).all():
        return np.full(len(column), np.nan)
    word = min(column.levels, key=lambda level: is_number(str(level)))
    raise ValueError(
        f"Column {name!r} held numbers in training but holds text here, such as {word!r}. "
        "Convert it to numbers, or read the file with jaxlogreg.read_table."
    )
