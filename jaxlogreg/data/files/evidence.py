"""Each column's type and the file's decimal mark, decided from what all of its cells show."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ..columns import Kind
from .spellings import OTHER_MARK

FEW_WORDS = 3  # mostly numbers with up to this many different words is numbers with mistakes
EXAMPLES = FEW_WORDS + 1
MANY_VALUES = 10  # more different amounts than this are measurements, not the names of groups
NEARLY_ALL = 0.9
SHORTEST_CODE = 3  # digits; months and hours are padded to two
BARE_POINT = "point"  # the doubt that 1.234 raises; 1,234 and €1.234 raise a greater one


class Example(NamedTuple):
    line: int
    word: str

    def __str__(self) -> str:
        return f"line {self.line:,} has {self.word[:40]!r}"


@dataclass
class Evidence:
    """Counts of a column's cells, and the first example of each thing that matters."""

    present: int = 0
    numbers: int = 0  # under either decimal mark
    almost_numbers: int = 0
    booleans: int = 0
    codes: int = 0  # such as those of countries
    has_money: bool = False
    has_leading_zero: bool = False
    digit_counts: set[int] = field(default_factory=set)  # of the cells; 0 for any that is not digits alone
    different_numbers: int = 0  # the most in any block
    different_words: int = 0
    strays: dict[str, Example] = field(default_factory=dict)  # words that are not numbers
    proofs: dict[str, Example] = field(default_factory=dict)  # of each decimal mark, as 0,5 is and 1,234 is not
    doubts: dict[str, Example] = field(default_factory=dict)  # numbers that read either way: 1.234, or any other
    units: dict[str, Example] = field(default_factory=dict)  # the empty unit is a bare number
    na: Example | None = None
    infinite: Example | None = None

    def add(self, later: "Evidence") -> None:
        self.present += later.present
        self.numbers += later.numbers
        self.almost_numbers += later.almost_numbers
        self.booleans += later.booleans
        self.codes += later.codes
        self.has_money |= later.has_money
        self.has_leading_zero |= later.has_leading_zero
        self.digit_counts |= later.digit_counts
        self.different_numbers = max(self.different_numbers, later.different_numbers)
        self.different_words = max(self.different_words, later.different_words)
        self.strays = dict(sorted((later.strays | self.strays).items(), key=lambda item: item[1])[:EXAMPLES])
        self.proofs = later.proofs | self.proofs
        self.doubts = later.doubts | self.doubts
        self.units = later.units | self.units
        self.na = self.na or later.na
        self.infinite = self.infinite or later.infinite

    @property
    def kind(self) -> Kind:
        """What the column is meant to hold, mistakes aside."""
        if self.booleans == self.present > 0:
            return Kind.BOOLEAN
        measured = self.numbers > 0 or self.has_money or self.different_words > MANY_VALUES
        if self.numbers == self.present or (
            measured and self.numbers + self.almost_numbers >= NEARLY_ALL * self.present
        ):
            return Kind.NUMBER
        mostly_numbers = 2 * self.numbers > self.present or self.different_numbers > MANY_VALUES
        return Kind.NUMBER if mostly_numbers and len(self.strays) <= FEW_WORDS else Kind.TEXT

    @property
    def is_padded_code(self) -> bool:
        """As 02134 is among postal codes."""
        return self.has_leading_zero and len(self.digit_counts) == 1 and min(self.digit_counts) >= SHORTEST_CODE

    @property
    def unit(self) -> str:
        return max(self.units, default="")

    def problems_as_numbers(self, name: str, mark: str, decided_here: bool) -> list[str]:
        """`decided_here` says that the type came from this file, not from a model."""
        problems = []
        wrong = [*self.strays.values(), *([self.proofs[OTHER_MARK[mark]]] if OTHER_MARK[mark] in self.proofs else [])]
        if wrong:
            remedies = "correct that, call it --missing, or --skip the line"
            if not self.strays:
                remedies = f"the decimal mark is {mark!r} elsewhere, so correct that or give --decimal"
            others = " Or read the column as --categories, or leave it out." if decided_here else ""
            found = ", and ".join(map(str, sorted(wrong)[:FEW_WORDS]))
            problems.append(f"column {name!r} holds numbers, but {found}: {remedies}.{others}")
        signs = self.units.keys() - {""}
        if len(signs) > 1 or (signs == {"%"} and "" in self.units):
            found = ", and ".join(map(str, sorted(self.units.values())))
            problems.append(f"column {name!r} mixes units: {found}. Convert them to one.")
        return problems

    def problems_as_text(self, name: str) -> list[str]:
        if self.na is None or self.codes < self.present:
            return []
        return [
            f"column {name!r} holds regions or codes of two letters, and {self.na}. "
            "Pass --missing NA if that means missing, or name the column in --categories if it is a code."
        ]


def proven_mark(columns: Mapping[str, Evidence]) -> str | None:
    """The decimal mark of the first number that has only one reading."""
    proofs = [(example, mark) for each in columns.values() for mark, example in each.proofs.items()]
    return min(proofs)[1] if proofs else None


def doubts_of_a_point(columns: Mapping[str, Evidence], point_is_usual: bool) -> list[str]:
    """Where no number proves the mark: why it cannot be taken to be a point."""
    return [
        f"in column {name!r}, {example}, whose mark may be for decimals or for thousands. "
        "Give the decimal mark: --decimal , or --decimal ."
        for name, each in columns.items()
        for doubt, example in each.doubts.items()
        if not (doubt == BARE_POINT and point_is_usual)
    ][:1]
