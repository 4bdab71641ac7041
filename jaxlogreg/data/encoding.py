"""How the user's columns become the model's, remembered so that prediction does the same."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from ..runtime.checks import as_numbers, check_finite, check_matrix, float_type, is_sparse, one_per_row
from ..runtime.errors import listed
from ..runtime.limits import MOST_ENCODED_COLUMNS, check_limit
from ..runtime.threads import cores, in_parallel
from .columns import Coded, Frame, as_coded, as_column, by_name, check_same_order, is_frame, library_of, missing
from .files.layout import NUMBER

ROWS_FOR_A_THREAD = 100_000

Variables = dict[str, list[Any] | None]  # each input column's levels, or None for numbers


def as_matrix(x: Any) -> Any:
    """An array or sparse matrix, checked but not copied."""
    if is_sparse(x):
        from ..rows.sparse import as_csr

        check_matrix(x)
        return as_csr(x)
    x = as_numbers(x, "x")
    check_matrix(x)
    return x


def stays_sparse(columns: float, values_per_row: float) -> bool:
    return columns > 50 and columns > 10 * values_per_row


def check_width(columns: float) -> None:
    remedy = "Leave out identifiers and free text, or group rare levels."
    check_limit(columns, MOST_ENCODED_COLUMNS, "columns after encoding", remedy)


class Encoding:
    """`names` are the model's columns, and `terms` groups their positions by what they encode."""

    variables: Variables
    names: list[str]
    terms: dict[str, list[int]]
    intercept: bool

    @property
    def width(self) -> int:
        return len(self.names)

    def matrix(self, frame: Frame) -> Any:
        """The model's columns, from aligned columns with nothing missing."""
        raise NotImplementedError

    def check_finite(self, x: Any, rows: Any = None) -> None:
        check_finite(x, "x", None if isinstance(self, Positional) else self.names, rows)

    def has_steps(self, name: str) -> bool:
        """Whether some column jumps as this numeric variable changes."""
        return False

    def check_storable(self) -> None:
        """Raise if saving this, or using it once loaded, would take running code."""

    def selected(self, data: Any) -> Frame:
        """The variables of `data`, matched by name."""
        given = by_name(data)
        absent = [name for name in self.variables if name not in given]
        if absent:
            raise ValueError(f"The data lacks the column {listed(absent)}; it has {listed(given)}.")
        columns = {name: as_column(given[name], f"Column {name!r}") for name in self.variables}
        if isinstance(data, Mapping):
            check_same_order({name: given[name] for name in self.variables})
            rows = max((len(each) for each in columns.values() if getattr(each, "ndim", 1)), default=1)
            for name, column in columns.items():
                one_per_row(column.codes if isinstance(column, Coded) else column, f"Column {name!r}", rows)
        return columns

    def aligned(self, data: Any, rows: np.ndarray | None = None) -> Frame:
        """The variables of `data`, or of some of its rows, coded as in training."""
        frame = {name: column if rows is None else column[rows] for name, column in self.selected(data).items()}
        return {name: _aligned(frame[name], name, levels) for name, levels in self.variables.items()}

    def encode(self, data: Any) -> tuple[Any, np.ndarray | None]:
        """The model's columns for the complete rows of `data`, and which those are, or None for all."""
        if not is_frame(data):
            return self.from_array(data), None
        frame = self.selected(data)
        if not frame:
            return np.empty((len(next(iter(by_name(data).values()), data)), 0)), None
        complete = ~reduce(np.logical_or, map(missing, frame.values()))
        rows = None if complete.all() else complete
        return self.matrix(self.aligned(frame, rows)), rows

    def from_array(self, data: Any) -> Any:
        if not isinstance(self, Positional) and list(self.names) != list(self.variables):
            raise ValueError(
                f"This model encodes its columns by name; pass a data frame with {listed(self.variables)}."
            )
        x = as_matrix(data)
        self.check_takes_array(x)
        return x

    def check_takes_array(self, x: Any) -> None:
        if x.shape[1] != self.width:
            raise ValueError(f"x has {x.shape[1]} columns, but the model has {self.width}.")


def _aligned(column: Any, name: str, levels: list[Any] | None) -> Any:
    if levels is None:
        if isinstance(column, Coded) and column.levels.dtype.kind == "O" and (column.codes >= 0).any():
            word = min(column.levels, key=lambda level: NUMBER.fullmatch(str(level)) is not None)
            raise ValueError(
                f"Column {name!r} held numbers in training but holds text here, such as {word!r}. "
                "Convert it to numbers, or read the file with jaxlogreg.read_table."
            )
        return np.append(column.levels, np.nan)[column.codes].astype(float) if isinstance(column, Coded) else column
    column = as_coded(column)
    codes = column.recoded(levels)
    if (codes == -2).any():
        unseen = column.levels[np.unique(column.codes[codes == -2]).astype(np.intp)]
        raise ValueError(
            f"Column {name!r} has the level {listed(unseen)} in {(codes == -2).sum():,} row(s), which training never "
            f"saw; it saw {listed(levels)}. Recode those rows or refit with them. For blank predictions there, make it "
            "missing (--missing on the command line, where --ignore-case also forgives capitals)."
        )
    return Coded(codes.astype(np.intp, copy=False), np.fromiter(levels, object))


@dataclass(frozen=True)
class Positional(Encoding):
    """A bare array's columns, taken in order."""

    count: int
    intercept: bool

    @property
    def width(self) -> int:
        return self.count

    @cached_property
    def names(self) -> list[str]:  # type: ignore[override]
        return [f"x{index}" for index in range(self.count)]

    @cached_property
    def variables(self) -> Variables:  # type: ignore[override]
        return dict.fromkeys(self.names)

    @cached_property
    def terms(self) -> dict[str, list[int]]:  # type: ignore[override]
        return {name: [index] for index, name in enumerate(self.names)}

    def encode(self, data: Any) -> tuple[Any, None]:
        return self.from_array(data), None


@dataclass(frozen=True)
class Dummies(Encoding):
    """Numbers as they are, and a 0/1 column for each level of a category but its first."""

    variables: Variables
    intercept: bool

    def _coded_levels(self) -> Iterable[tuple[str, list[Any] | None, int]]:
        """With no intercept, the first category keeps its first level to stand in for one."""
        skipped = int(self.intercept)
        for name, levels in self.variables.items():
            yield name, levels, skipped
            skipped |= levels is not None

    @cached_property
    def names(self) -> list[str]:  # type: ignore[override]
        names = []
        for name, levels, skipped in self._coded_levels():
            names += [name] if levels is None else [f"{name}[{'T.' * skipped}{level}]" for level in levels[skipped:]]
        return names

    @cached_property
    def terms(self) -> dict[str, list[int]]:  # type: ignore[override]
        terms, start = {}, 0
        for name, levels, skipped in self._coded_levels():
            terms[name] = list(range(start, start + (1 if levels is None else len(levels) - skipped)))
            start += len(terms[name])
        return terms

    def matrix(self, frame: Frame) -> Any:
        columns, rows = list(frame.values()), len(next(iter(frame.values())))
        if stays_sparse(self.width, len(columns)):
            return self._sparse_matrix(frame, rows)
        dtype = np.result_type(
            *[float_type(each) for each in columns if not isinstance(each, Coded)] or [np.dtype(float)]
        )
        x = np.empty((rows, self.width), dtype, order="F")

        def fill(part: slice) -> None:
            for name, levels, skipped in self._coded_levels():
                for code, place in enumerate(self.terms[name], skipped):
                    x[part, place] = frame[name][part] if levels is None else frame[name].codes[part] == code

        step = max(ROWS_FOR_A_THREAD, -(-rows // cores(most=1 + rows // ROWS_FOR_A_THREAD)))
        list(in_parallel(fill, [slice(start, start + step) for start in range(0, max(rows, 1), step)]))
        return x

    def _sparse_matrix(self, frame: Frame, rows: int) -> Any:
        from scipy import sparse

        values, places = np.empty((rows, len(frame))), np.empty((rows, len(frame)), np.int32)
        for index, (name, levels, skipped) in enumerate(self._coded_levels()):
            first = (self.terms[name] or [0])[0]
            values[:, index] = frame[name] if levels is None else frame[name].codes >= skipped
            places[:, index] = first if levels is None else first + np.maximum(frame[name].codes - skipped, 0)
        x = sparse.csr_array((values.ravel(), places.ravel(), np.arange(rows + 1) * len(frame)), (rows, self.width))
        x.eliminate_zeros()
        return x


def numeric_frame_as_array(data: Any) -> np.ndarray | None:
    """A pandas frame of one float type as the array that it already is, if no value is missing."""
    if library_of(data) != "pandas" or {str(dtype) for dtype in data.dtypes} not in ({"float64"}, {"float32"}):
        return None
    x = data.to_numpy()
    return None if np.isnan(x.min(initial=0)) else x
