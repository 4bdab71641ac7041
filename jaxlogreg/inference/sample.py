"""The rows that a question is asked of, encoded one block at a time so that memory does not grow with them."""

from collections.abc import Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from ..data.columns import Column, Frame, as_values, check_length, take_rows
from ..data.encoding import as_matrix
from ..data.frames import ByRow, as_column, by_name, is_frame
from ..data.named import Named
from ..data.requests import as_columns
from ..runtime.arrays import Matrix
from ..runtime.checks import as_numbers, check_finite, check_same_index, is_sparse, one_per_row
from ..runtime.errors import listed
from ..runtime.settings import jax_settings_for
from .fitted import Fitted, among_gaps

BLOCK_VALUES = 2**20  # in a block's columns, and what is computed from each row
FEWEST_BLOCK_ROWS, MOST_BLOCK_ROWS = 256, 2**14  # the first keeps products efficient, the second stays in cache


class Block(NamedTuple):
    rows: slice  # of the sample
    frame: Frame  # the variables; empty for an array
    x: Matrix
    z: np.ndarray  # (rows, logits)
    offset: np.ndarray | None  # its part in them


@dataclass(frozen=True)
class Sample:
    """The complete rows of some data."""

    model: Fitted
    inputs: Any  # a Frame of the variables, or a matrix of the model's columns
    offset: np.ndarray | None
    numbers: np.ndarray  # which of the data's rows they are
    total: int  # of the data's rows
    offset_name: str | None  # the column that the offset was read from, which may be a variable too

    @classmethod
    def of(cls, model: Fitted, x: object, given_offset: ByRow, wanted: np.ndarray) -> "Sample":
        """Rows that are not `wanted` are never encoded, so may hold levels that the fit dropped with them."""
        source = model.per_row.get("offset") if given_offset is None else given_offset
        offset, offset_name = model.offsets(x, given_offset, len(wanted)), source if isinstance(source, str) else None
        if offset is not None:
            wanted = wanted & ~(np.isnan(offset.sum(1)) & is_frame(x))
        inputs: Any
        if model.encoding.by_name and is_frame(x):
            inputs, numbers = _complete_variables(model.encoding.as_terms, x, wanted)
        else:
            (inputs, _), numbers = model.encoding.encode(x), np.flatnonzero(wanted)
            with jax_settings_for(inputs):
                inputs = inputs if wanted.all() else inputs[numbers]
        if offset is not None:
            check_finite(offset := offset[numbers], "offset", rows=numbers)
        return cls(model, inputs, offset, numbers, len(wanted), offset_name)

    def __len__(self) -> int:
        return len(self.numbers)

    def check_has_rows(self) -> None:
        if not len(self):
            raise ValueError("There are no complete rows that count. Check for missing values and weights of zero.")

    @property
    def is_frame(self) -> bool:
        return not hasattr(self.inputs, "shape")

    def blocks(self, values_per_row: int = 0) -> Iterator[Block]:
        """Small enough for the caller to make so many more values from each row."""
        width = 1 + self.model.likelihood.logits + values_per_row
        if len(self) * (width + self.model.encoding.width) > BLOCK_VALUES and not is_sparse(self.block(slice(0, 1)).x):
            width += self.model.encoding.width
        step = min(max(BLOCK_VALUES // width, FEWEST_BLOCK_ROWS), MOST_BLOCK_ROWS)
        return (self.block(slice(start, start + step)) for start in range(0, len(self), step))

    def block(self, rows: slice) -> Block:
        encoding, theta, numbers = self.model.encoding, self.model.by_logit, self.numbers[rows]
        frame = take_rows(self.inputs, rows) if self.is_frame else {}
        if self.is_frame:
            x = encoding.as_terms.matrix(frame, len(numbers))
        else:
            with jax_settings_for(self.inputs):
                x = self.inputs[rows]
        x = x.astype(float, copy=False) if is_sparse(x) else np.asarray(x, float)
        with np.errstate(all="ignore"):
            z = x @ theta[:, 1:].T + theta[:, 0]
        if not np.isfinite(z).all():
            encoding.check_finite(x, numbers)
            raise ValueError("Values in x are so large that the logits overflow. Check their units.")
        offset = None if self.offset is None else self.offset[rows]
        return Block(rows, frame, x, z if offset is None else z + offset, offset)

    def numbers_of(self, name: str) -> np.ndarray:
        """A numeric variable's values, without the gaps that a term may have kept."""
        column = as_values(self.inputs[name]) if self.is_frame else matrix_column(self.model, self.inputs, name)
        return column[~np.isnan(column)]

    def spread_out(self, values: np.ndarray) -> np.ndarray:
        """Something for each of its rows, with NaN for the data's others."""
        if len(self) == self.total:
            return values
        return among_gaps(values.astype(float, copy=False), self.numbers, self.total, np.nan)

    def logits(self) -> np.ndarray:
        """(rows, logits), with NaN where the fit cannot determine them."""
        z = np.empty((len(self), self.model.likelihood.logits))
        for block in self.blocks():
            z[block.rows] = block.z
            z[block.rows][self.model.statistics.is_undetermined(block.x)] = np.nan
        return z


def _complete_variables(encoding: Named, x: object, wanted: np.ndarray) -> tuple[Frame, np.ndarray]:
    numbers = np.flatnonzero(wanted)
    if not encoding.variables:
        return {}, numbers
    if not wanted.all() and encoding.variables.keys() <= (given := by_name(x)).keys():
        given.check_same_index(encoding.variables)
        columns = given.columns(encoding.variables)
        x = {name: column_of(each, f"Column {name!r}", len(wanted))[wanted] for name, each in columns.items()}
    frame, complete = encoding.complete_rows(x)
    return frame, numbers[complete]


def matrix_column(model: Fitted, matrix: Matrix, name: str) -> np.ndarray:
    column = matrix[:, [model.names.index(name)]]
    return np.ravel(column.toarray() if is_sparse(column) else np.asarray(column))


def unpaired(x: Any, y: Any = None) -> tuple[Any, Any]:
    """The rows and their labels, whether they came apart or as one pair."""
    is_pair = y is None and isinstance(x, tuple) and len(x) == 2 and (is_frame(x[0]) or np.ndim(x[0]) == 2)
    return x if is_pair else (x, y)


def rows_and_labels(model: Fitted, x: object, y: object = None) -> tuple[Any, Any]:
    """`unpaired`, with one row or a list of rows as columns."""
    x, y = unpaired(x, y)
    return as_columns(x, model.encoding.input_names), y


def row_count(model: Fitted, x: object) -> int:
    if isinstance(x, str):
        raise ValueError(f"A model holds no rows, so pass the frame first; got {x!r}.")
    if not is_frame(x):
        return as_matrix(x).shape[0]
    return by_name(x).row_count(model.encoding.variables) if isinstance(x, Mapping) else len(cast(Sized, x))


def column_of(values: object, name: str, rows: int) -> Column:
    check_length(column := as_column(values, name), name, rows)
    return column


def amounts(model: Fitted, x: object, given: ByRow, role: str, rows: int) -> np.ndarray:
    """Weights or trials, given as a column's name, a number or one for each row. As in a fit, a gap counts as 0."""
    check_same_index({"x": x, role: given})
    values = as_numbers(as_column(model.named_values(x, given, role), role), role).astype(float)
    values = one_per_row(values if values.ndim else np.full(rows, values), role, rows)
    values = np.where(np.isnan(values), 0.0, values)
    check_finite(values, role)
    if values.min(initial=0) < 0:
        raise ValueError(f"{role} must not be negative. Use 0 to leave a row out.")
    return values


def row_weights(model: Fitted, x: object, weights: ByRow, roles: Sequence[str], rows: int) -> np.ndarray | None:
    """Those given, or else the product of the columns that had these `roles` in the fit. None counts rows alike."""
    if weights is not None:
        return amounts(model, x, weights, "weights", rows)
    factors = {role: model.per_row_values(role, x) for role in roles if role in model.per_row}
    if absent := [role for role, values in factors.items() if values is None]:
        raise ValueError(
            f"This model was fitted with {' and '.join(absent)}, which these rows lack. "
            "Pass how much each of them counts as weights=, or weights=1 to count them alike."
        )
    return np.prod([amounts(model, x, each, role, rows) for role, each in factors.items()], 0) if factors else None


def check_variables(model: Fitted, names: Sequence[object]) -> None:
    variables = model.encoding.variables
    if unknown := [name for name in names if not isinstance(name, str) or name not in variables]:
        raise ValueError(f"The model has no variable {listed(unknown)}. It has {listed(variables, 20)}.")
