"""What the user says about a file, and what a model remembers of the one that it was fitted to."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from ...runtime.checks import check_count

WHITESPACE = " "  # as a separator: any run of spaces and tabs
FIRST_INDEX = "libsvm_first_index"  # the attribute by which a matrix from `read_xy` says where its columns start


@dataclass(frozen=True)
class ReadOptions:
    """Each settles something that a file can leave ambiguous. docs/command-line.md describes them."""

    separator: str | None = None
    header: bool | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip: Collection[int] = ()
    missing: Sequence[str] = ()
    categories: Collection[str] = ()
    ignore_case: bool = False
    keep_totals: bool = False
    first_index: int | None = None

    def __post_init__(self) -> None:
        separator = self.separator
        if separator is not None and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n'):
            raise ValueError(
                f"The separator must be one ASCII character, or a space for any whitespace; got {separator!r}."
            )
        if self.decimal not in (None, ".", ","):
            raise ValueError(f'The decimal mark must be "." or ","; got {self.decimal!r}.')
        if any(isinstance(each, str | int) for each in (self.missing, self.categories, self.skip)):
            raise ValueError("missing, categories and skip must be lists, even of one item.")
        for line in self.skip:
            check_count(line, "A line to skip", 1)
        if self.first_index not in (None, 0, 1):
            raise ValueError(f"The first index must be 0 or 1; got {self.first_index!r}.")
        object.__setattr__(self, "missing", [str(word) for word in self.missing])


@dataclass(frozen=True)
class Reading:
    """How a training file was read, so that a file to predict is read alike."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    missing: Sequence[str] = ()
    ignore_case: bool = False
    units: Mapping[str, str] = field(default_factory=dict)  # the percent or currency sign of a column's numbers
    unnamed_columns: int | None = None  # the width of a file with no header
