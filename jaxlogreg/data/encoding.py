"""How the user's columns become the model's, remembered so that prediction does the same."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..rows.blocks import is_categorical
from ..runtime.arrays import Matrix
from ..runtime.checks import as_numbers, check_finite, check_matrix, is_sparse
from .columns import RowNumbers
from .files.options import FIRST_INDEX
from .frames import is_frame

if TYPE_CHECKING:
    from .named import Named
    from .terms import Variable


def as_matrix(x: Any) -> Any:
    """An array or sparse matrix, checked but not copied."""
    if is_categorical(x):
        return x
    if is_sparse(x):
        from ..rows.sparse import as_csr

        check_matrix(x)
        return as_csr(x)
    x = as_numbers(x, "x")
    check_matrix(x)
    return x


class Encoding(ABC):
    """`names` are the model's columns, and `terms` groups their positions by what they encode."""

    intercept: bool
    unseen: str  # what a level that training never saw gets

    @property
    @abstractmethod
    def width(self) -> int: ...

    @property
    @abstractmethod
    def names(self) -> list[str]: ...

    @property
    @abstractmethod
    def variables(self) -> Mapping[str, "Variable"]: ...

    @property
    @abstractmethod
    def terms(self) -> dict[str, list[int]]: ...

    @abstractmethod
    def encode(self, data: object, lenient: bool = False, compact: bool = False) -> tuple[Any, np.ndarray | None]:
        """The model's columns for the complete rows of `data`, and which those are, or None for all.

        If `lenient`, a row with a level or a value that training never covered is incomplete, and not an error.
        Otherwise, if `compact`, the matrix may be a `Categorical`.
        """

    @abstractmethod
    def with_unseen(self, policy: str) -> "Encoding": ...

    @abstractmethod
    def check_finite(self, x: Any, rows: RowNumbers | None = None) -> None: ...

    @property
    def by_name(self) -> bool:
        """Whether a frame's columns are matched by their names, and not by position."""
        return True

    @property
    def input_names(self) -> Collection[str]:
        """Those that a row must have."""
        return self.variables.keys() if self.by_name else ()

    @property
    @abstractmethod
    def as_terms(self) -> "Named":
        """The same encoding, spelled out as factors and terms."""

    def with_average_levels(self, coef: np.ndarray) -> tuple[Self, np.ndarray]:
        """An encoding and (..., columns) coefficients of the same logits, in which an averaged row stays sparse."""
        return self, coef

    def terms_containing(self, name: str) -> list[str]:
        """The other terms that have all of this one's factors."""
        return []

    def check_width_of(self, x: Matrix) -> None:
        if x.shape[1] != self.width:
            raise ValueError(f"x has {x.shape[1]} columns, but the model has {self.width}.")


@dataclass(frozen=True)
class Numbers(Encoding):
    """A matrix's columns as they are. If they have `labels`, a frame's columns are matched to those."""

    count: int
    intercept: bool
    labels: Sequence[str] | None = None
    first_index: int | None = None  # where they came from a LIBSVM file
    unseen: str = "error"

    def with_unseen(self, policy: str) -> "Numbers":
        return replace(self, unseen=policy)

    @property
    def width(self) -> int:
        return self.count

    @cached_property
    def names(self) -> list[str]:
        return [f"x{index}" for index in range(self.count)] if self.labels is None else list(self.labels)

    @cached_property
    def variables(self) -> Mapping[str, "Variable"]:
        from .terms import Variable

        return dict.fromkeys(self.names, Variable())

    @cached_property
    def terms(self) -> dict[str, list[int]]:
        return {name: [index] for index, name in enumerate(self.names)}

    @property
    def by_name(self) -> bool:
        return self.labels is not None

    @cached_property
    def as_terms(self) -> "Named":
        from .named import Named

        return Named.of_numbers(self.names, self.intercept)

    def encode(self, data: object, lenient: bool = False, compact: bool = False) -> tuple[Any, np.ndarray | None]:
        if self.by_name and is_frame(data):
            return self.as_terms.encode(data)
        if isinstance(data, Mapping) and is_frame(data):
            raise ValueError("This model was fitted to an array, so its columns have no names. Pass an array.")
        x = as_matrix(data)
        if self.first_index is not None and (first := getattr(data, FIRST_INDEX, None)) is not None:
            from .files.libsvm import as_model_columns

            x = as_model_columns(x, first, self.count, self.first_index)
        self.check_width_of(x)
        return x, None

    def check_finite(self, x: Any, rows: RowNumbers | None = None) -> None:
        check_finite(x, "x", self.labels, rows)
