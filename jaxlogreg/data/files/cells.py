"""One column of one block of text: its values, and the evidence that it gives of the whole column's type."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrow import as_numpy, coded_text, mask_array, text_array, text_bytes, trimmed
from ..columns import MISSING, Coded, Kind, as_values, spread_out
from . import spellings
from .evidence import BARE_POINT, EXAMPLES, MANY_VALUES, SHORTEST_CODE, Evidence, Example
from .spellings import MARKS, OTHER_MARK

PROBED_CELLS = 40  # that choose between the quick reading and the general one; they never decide a type
PROOF_CELLS = 1000  # among which the quick reading looks for a number that shows its decimal mark
SHORT_LEVELS = 2**11  # bytes of words that are matched in less time than Arrow takes to compile a pattern

_PLAIN = {mark: re.compile(rf"-?\d+(\{mark}\d+)?([eE][-+]?\d+)?") for mark in MARKS}
_MAY_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}([eE].*)?")


class PlainNumbers(NamedTuple):
    """Cells that Arrow converts as they stand, and whose decimal mark, if they have one, is beyond doubt."""

    values: np.ndarray
    evidence: Evidence


class Words:
    """Any cells without padding, as codes into their different words, so that each word is looked at once."""

    def __init__(self, cells: pa.Array, lines: np.ndarray, missing: pa.Array) -> None:
        encoded = cells.dictionary_encode()
        self.words, self.codes, self._lines = encoded.dictionary, as_numpy(encoded.indices), lines
        self._levels = self.words.to_pylist() if self.words.nbytes <= SHORT_LEVELS else None
        self._present = ~as_numpy(pc.is_in(self.words, missing))
        self.evidence = self._evidence()
        del self._lines  # which would outweigh the codes while the block is kept

    def _matching(self, pattern: str) -> np.ndarray:
        return self._matching_any(pattern) & self._present

    def _matching_any(self, pattern: str) -> np.ndarray:
        """Missing words too."""
        if self._levels is None:
            return as_numpy(pc.match_substring_regex(self.words, pattern))
        matches = _matches(frozenset(self._levels), pattern)
        return np.array([level in matches for level in self._levels], bool)

    def _examples(self, chosen: np.ndarray, count: int = 1) -> list[Example]:
        """The first few chosen words. Arrow lists words in the order of their first rows."""
        codes = np.flatnonzero(chosen)[:count].tolist()
        return [Example(int(self._lines[(self.codes == code).argmax()]), self.words[code].as_py()) for code in codes]

    def _evidence(self) -> Evidence:
        counts = np.bincount(self.codes, minlength=len(self.words))
        under = {mark: self._matching(spellings.number_pattern(mark)) for mark in MARKS}
        is_number = under["."] | under[","]
        is_word = self._present & ~is_number
        found = Evidence(
            present=int(counts[self._present].sum()),
            numbers=int(counts[is_number].sum()),
            different_numbers=int(is_number.sum()),
            different_words=int(is_word.sum()),
            strays={each.word: each for each in self._examples(is_word, EXAMPLES)},
        )
        if found.different_words:
            found.booleans = int(counts[self._matching(spellings.BOOLEAN)].sum())
            almost = self._matching(spellings.ALMOST_A_NUMBER) & is_word
            if almost.any():
                found.almost_numbers = int(counts[almost & ~self._matching(f" {spellings.MONTH}$")].sum())
                found.has_money = bool(self._matching(spellings.MONEY).any())
        if found.different_numbers:
            self._add_marks_and_units(found, under)
            _add_digit_counts(found, self.words.filter(mask_array(self._present)))
            found.infinite = next(iter(self._examples(is_number & self._matching(spellings.INFINITY))), None)
        if found.different_words:
            found.digit_counts.add(0)
        found.codes = int(counts[self._matching(spellings.CODE)].sum())
        found.na = next(iter(self._examples(self._matching_any("^NA$") & ~self._present)), None)
        return found

    def _add_marks_and_units(self, found: Evidence, under: dict[str, np.ndarray]) -> None:
        is_number = under["."] | under[","]
        either = under["."] & under[","] & ~self._matching(f"^[^0-9]*[{spellings.POINT_CURRENCIES}]")
        has_unit = is_number & self._matching(spellings.UNIT)
        found.proofs = self._first_of_each({mark: under[mark] & ~under[OTHER_MARK[mark]] for mark in MARKS})
        bare_point = self._matching("^[^€]*[.][^€]*$")
        found.doubts = self._first_of_each(
            {BARE_POINT: either & bare_point, "other": either & ~bare_point & self._matching("[.,]")}
        )
        units = {unit: has_unit & self._matching(f"[{unit}]") for unit in spellings.UNITS} if has_unit.any() else {}
        found.units = self._first_of_each(units | {"": is_number & ~has_unit & self._matching("[1-9]")})

    def _first_of_each(self, groups: dict[str, np.ndarray]) -> dict[str, Example]:
        return {name: self._examples(chosen)[0] for name, chosen in groups.items() if chosen.any()}

    def numbers(self, mark: str) -> np.ndarray:
        """NaN for whatever is not a number with this decimal mark."""
        is_number = self._matching(spellings.number_pattern(mark))
        text = self.words.filter(mask_array(is_number))
        decoration = f"{spellings.DECORATION}|[{OTHER_MARK[mark]}]"
        for pattern, plain in (("[(\u2212]", "-"), (decoration, ""), (",", "."), ("^-$", "0")):
            text = pc.replace_substring_regex(text, pattern, plain)
        return as_values(spread_out(as_numpy(text.cast(pa.float64())), is_number))[self.codes]

    def present_words(self) -> tuple[pa.Array, np.ndarray]:
        """The words that do not mean missing, and where each is among all the words."""
        return self.words.filter(mask_array(self._present)), np.flatnonzero(self._present)


Cells = PlainNumbers | Words


@lru_cache(64)
def _as_array(words: frozenset[str]) -> pa.Array:
    return text_array([word.encode() for word in words]).cast(pa.string())


@lru_cache(2**12)
def _matches(words: frozenset[str], pattern: str) -> frozenset[str]:
    """Remembered, since a category has the same levels in block after block."""
    array = text_array([word.encode() for word in words])
    return frozenset(array.filter(pc.match_substring_regex(array, pattern)).to_pylist())


def read_cells(cells: pa.Array, lines: np.ndarray, missing: frozenset[str], as_words: bool) -> Cells:
    cells = trimmed(cells)
    return (None if as_words else _plain_numbers(cells, lines, missing)) or Words(cells, lines, _as_array(missing))


def _plain_numbers(cells: pa.Array, lines: np.ndarray, missing: frozenset[str]) -> PlainNumbers | None:
    """The quick reading, for the columns that make up most of a large file."""

    def example(row: int) -> Example:
        return Example(int(lines[row]), cells[row].as_py())

    text, probed = text_bytes(cells), set(cells[:PROBED_CELLS].to_pylist())
    marks = [mark for mark in MARKS if mark.encode() in text]
    mark = marks[0] if marks else "."
    if len(marks) > 1 or probed <= missing or not all(map(_PLAIN[mark].fullmatch, probed - missing)):
        return None
    found = Evidence()
    if marks:
        if (proof := _first_proof(cells, mark, missing)) is None:
            return None
        found.proofs[mark] = example(proof)
    values = _converted(cells, mark, missing, may_be_full=probed.isdisjoint(missing))
    if values is None:
        return None
    sizes = abs(values)
    found.present = found.numbers = len(values) - int(np.count_nonzero(np.isnan(values)))
    found.different_numbers = len(probed - missing)
    if found.different_numbers <= MANY_VALUES:  # beyond that, the count decides nothing
        found.different_numbers = int(np.count_nonzero(~np.isnan(np.unique(values))))
    if all(len(word) >= SHORTEST_CODE and word.isdigit() for word in probed - missing):
        _add_digit_counts(found, cells.filter(mask_array(~np.isnan(values))))
    else:
        found.digit_counts.add(0)
    if (is_amount := (sizes > 0) & (sizes < np.inf)).any():
        found.units[""] = example(int(is_amount.argmax()))
    if (is_infinite := sizes == np.inf).any():
        found.infinite = example(int(is_infinite.argmax()))
    return PlainNumbers(values, found)


def _add_digit_counts(found: Evidence, present: pa.Array) -> None:
    counts = as_numpy(pc.binary_length(present)) * as_numpy(pc.ascii_is_decimal(present))
    found.digit_counts |= {int(counts.min()), int(counts.max())}
    found.has_leading_zero = pc.any(pc.starts_with(present, "0")).as_py()


def _first_proof(cells: pa.Array, mark: str, missing: frozenset[str]) -> int | None:
    """The row of a number whose mark cannot be one for thousands."""
    for row, cell in enumerate(cells[:PROOF_CELLS]):
        if mark in (word := cell.as_py()) and word not in missing and not _MAY_BE_THOUSANDS.fullmatch(word):
            return row
    return None


def _converted(cells: pa.Array, mark: str, missing: frozenset[str], may_be_full: bool) -> np.ndarray | None:
    """With NaN for the missing words. None if any other cell is no number."""

    def as_floats(text: pa.Array) -> np.ndarray | None:
        with suppress(pa.ArrowInvalid):
            values = as_numpy((text if mark == "." else _with_points(text)).cast(pa.float64()))
            return None if np.isnan(values).any() else values  # Arrow takes NAN, which may not mean missing
        return None

    # Most columns have no gaps, but a conversion that fails takes as long as one that succeeds.
    if may_be_full and as_numpy(pc.binary_length(cells)).all() and (values := as_floats(cells)) is not None:
        return values
    present = pc.invert(pc.is_in(cells, _as_array(missing)))
    values = as_floats(cells.filter(present))
    return None if values is None else as_values(spread_out(values, as_numpy(present)))


def _with_points(cells: pa.Array) -> pa.Array:
    """In place of commas. No cell changes its length, so all are changed at once."""
    validity, ends, _ = cells.buffers()
    points = text_bytes(cells).translate(bytes.maketrans(b",", b"."))
    return pa.Array.from_buffers(cells.type, len(cells), [validity, ends, pa.py_buffer(points)])


def joined_words(parts: Sequence[Words]) -> Coded:
    """The blocks' words as one column with sorted levels."""
    words, places = zip(*(part.present_words() for part in parts))
    everything = pa.concat_arrays([each.cast(pa.large_string()) for each in words])
    merged = coded_text(everything)
    if not pc.all(pc.string_is_ascii(everything), min_count=0).as_py():
        merged = merged.respelled(spellings.cleaned)
    by_part = np.split(merged.codes, np.cumsum([len(each) for each in words])[:-1])
    codes, start = np.empty(sum(len(part.codes) for part in parts), np.int32), 0
    for part, present, own_codes in zip(parts, places, by_part):
        table = np.full(len(part.words), MISSING, np.int32)
        table[present] = own_codes
        codes[start : start + len(part.codes)] = table.take(part.codes)
        start += len(part.codes)
    return Coded(codes, merged.levels, Kind.TEXT)
