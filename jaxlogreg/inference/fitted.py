"""What a fit found, and the rows of new data as the model sees them. `Model` adds what users call."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..data.columns import Level, as_values
from ..data.encoding import Encoding
from ..data.files.options import Reading
from ..data.frames import ByRow, by_name, column_names, is_frame
from ..likelihoods import Likelihood
from ..likelihoods.base import DECIDED_MARGIN
from ..runtime.arrays import Matrix
from ..runtime.checks import as_numbers, check_finite, check_same_index, is_sparse
from ..runtime.settings import jax_settings_for
from .statistics import Statistics

if TYPE_CHECKING:
    from .grouping import Grouping


def among_gaps(values: np.ndarray, rows: np.ndarray, total: int, gap: float) -> np.ndarray:
    """`values` in these `rows` of `total`, given by a mask or by their numbers, and `gap` in the others."""
    filled = np.full((total, *values.shape[1:]), gap, values.dtype)
    filled[rows] = values
    return filled


class Design(NamedTuple):
    """The complete rows of some data."""

    matrix: Matrix
    offset: np.ndarray | None  # (rows, logits)
    complete: np.ndarray | None  # which of the data's rows they are, or None for all

    def without(self, unwanted: np.ndarray) -> "Design":
        if not unwanted.any():
            return self
        complete = np.ones(len(unwanted), bool) if self.complete is None else self.complete.copy()
        complete[complete] = ~unwanted
        return Design(self.matrix[~unwanted], None if self.offset is None else self.offset[~unwanted], complete)

    def spread_out(self, values: np.ndarray, gap: float) -> np.ndarray:
        """Something for each complete row, with `gap` for the data's other rows."""
        return values if self.complete is None else among_gaps(values, self.complete, len(self.complete), gap)

    def on_host(self) -> "Design":
        with jax_settings_for(self.matrix):
            return self if is_sparse(self.matrix) else self._replace(matrix=np.asarray(self.matrix))


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    coef: np.ndarray
    intercept: Any  # a number where there is one logit, else an array
    classes: np.ndarray
    likelihood: Likelihood
    converged: bool
    encoding: Encoding
    statistics: Statistics
    per_row: Mapping[str, str | bool]  # each offset, weight or trials option of the fit: its column's name, or True
    outcome: str | None = None  # the label's name, where it had one
    reading: Reading = field(default_factory=Reading)  # how the command line read the training file
    grouping: "Grouping | None" = None

    def __post_init__(self) -> None:
        for name in ("coef", "intercept", "classes"):
            values = np.array(getattr(self, name), order="C")
            values.flags.writeable = False
            object.__setattr__(self, name, values if values.ndim else values[()])

    @property
    def names(self) -> list[str]:
        """The name of each coefficient's column."""
        return list(self.encoding.names)

    @property
    def alpha(self) -> float:
        """The penalty's strength: as given, or as cross-validation chose it."""
        return self.statistics.alpha

    @property
    def is_shrunk(self) -> bool:
        """By a penalty or bounds, which leave no standard errors, leverage or count of parameters."""
        return bool(self.statistics.alpha) or self.statistics.bounded

    @property
    def thresholds(self) -> np.ndarray | None:
        """An ordinal model's, rising: P(y <= classes[k]) = F(thresholds[k] - x @ coef). None for any other."""
        return np.array(self.likelihood.thresholds) if self.likelihood.is_ordinal else None

    @property
    def table_names(self) -> list[str]:
        """The intercept's, or the thresholds', and then `names`."""
        thresholds = [f"{lower}|{upper}" for lower, upper in pairwise(self.classes.tolist())]
        return [*(thresholds if self.likelihood.is_ordinal else ["Intercept"]), *self.names]

    @property
    def contrast_classes(self) -> list[Level]:
        """One for each set of coefficients in a table."""
        return self.classes[-self.likelihood.contrast_count :].tolist()

    @property
    def aliased(self) -> list[str]:
        """Columns set aside because earlier ones already explain them."""
        return [self.encoding.names[index] for index in np.flatnonzero(~self.statistics.free[1:])]

    @property
    def separated(self) -> list[str]:
        """Columns with no finite best coefficient. `coef` holds values large enough to predict with."""
        signs = self.statistics.signs
        return [] if signs is None else [self.encoding.names[index] for index in np.flatnonzero(signs[:, 1:].any(0))]

    @property
    def covariance(self) -> np.ndarray | None:
        """Of the table's rows, and of an absent intercept; NaN where there is no estimate."""
        return self.statistics.covariance

    @cached_property
    def by_logit(self) -> np.ndarray:
        """(logits, 1 + columns): each logit's intercept and coefficients."""
        logits = self.likelihood.logits
        return np.column_stack([np.reshape(self.intercept, logits), self.coef.reshape(logits, self.encoding.width)])

    @property
    def contrasts(self) -> np.ndarray:
        """(classes - 1, 1 + columns): each class's intercept and coefficients against the first class."""
        (theta,) = self.likelihood.against_first(self.by_logit.reshape(1, -1))
        return self.likelihood.of_contrasts(theta)

    def labels_at(self, places: np.ndarray) -> np.ndarray:
        """Of those classes, with None for -1."""
        has_gaps = places.min(initial=0) < 0
        return (np.array([*self.classes.tolist(), None], object) if has_gaps else self.classes)[places]

    def refuse_groups(self, what: str, remedy: str, unless: str | None = None) -> None:
        """For what a model of rows in groups does not have, `unless` it is of that kind."""
        if self.grouping is not None and self.grouping.kind != unless:
            raise ValueError(f"A {self.grouping.kind.described} has no {what}. {remedy}")

    def per_row_values(self, role: str, x: object) -> np.ndarray | None:
        """The column of `x` that has the name which this option had in the fit, if there is one."""
        name = self.per_row.get(role)
        if not (isinstance(name, str) and is_frame(x) and name in by_name(x)):
            return None
        return self.named_values(x, name, role)

    @staticmethod
    def named_values(x: object, values: ByRow, role: str) -> Any:
        """The values themselves, or if they are a name, that column of `x`."""
        if not isinstance(values, str):
            return values
        if not is_frame(x) or values not in column_names(x):
            raise ValueError(f"{role}={values!r} is not a column of these rows.")
        return as_numbers(as_values(by_name(x).column(values, role)), role)

    def design(self, x: object, offset: ByRow, lenient: bool = False, compact: bool = False) -> Design:
        """If `lenient`, a row that training never covered is incomplete, and not an error."""
        matrix, complete = self.encoding.encode(x, lenient, compact)
        values = self.offsets(x, offset, matrix.shape[0] if complete is None else len(complete))
        if values is None:
            return Design(matrix, None, complete)
        values = values if complete is None else values[complete]
        is_gap = np.isnan(values.sum(1)) & is_frame(x)
        check_finite(values[~is_gap], "offset")
        return Design(matrix, values, complete).without(is_gap)

    def offsets(self, x: object, offset: ByRow, rows: int) -> np.ndarray | None:
        """(rows, logits): those given, or the column that the fit used."""
        if offset is None and "offset" not in self.per_row:
            return None
        check_same_index({"x": x, "offset": offset})
        offset = self.per_row_values("offset", x) if offset is None else self.named_values(x, offset, "offset")
        if offset is None:
            raise ValueError("This model was fitted with an offset. Pass these rows' offset, or offset=0 for none.")
        shape = (rows, self.likelihood.logits)
        values = np.asarray(as_numbers(offset, "offset"), float)
        values = values[:, None] if values.ndim == 1 else values
        if values.shape not in ((), shape):
            raise ValueError(f"offset must be one number or have shape {shape}; got {values.shape}.")
        return np.broadcast_to(values, shape)

    def decided(self, z: np.ndarray) -> np.ndarray | None:
        """In a separated fit, the rows whose certainty comes from a coefficient that has no error."""
        if self.statistics.signs is None:
            return None
        return np.ptp(self.likelihood.log_probabilities(z), axis=1) > DECIDED_MARGIN

    def determined(self, design: Design) -> Design:
        """Without the rows whose logits the training data cannot determine, as in an empty cell of a * b."""
        if self.statistics.aliased_combinations is None:
            return design
        return design.without(self.statistics.is_undetermined(design.on_host().matrix))
