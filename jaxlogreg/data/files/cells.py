"""One column of one block of text: its values, and the evidence that it gives of the whole column's type."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrow import as_numpy, coded_text, mask_array, text_array, text_bytes
from ..columns import MISSING, Coded, Kind, as_values, spread_out
from . import spellings
from .evidence import BARE_POINT, EXAMPLES, Evidence, Example
from .spellings import MARKS, OTHER_MARK

PROBED_CELLS = 40  # that choose between the quick reading and the general one; they never decide a type

_PLAIN = {mark: re.compile(rf"-?\d+(\{mark}\d+)?([eE][-+]?\d+)?") for mark in MARKS}
_MAY_BE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}([eE].*)?")


class PlainNumbers:
    """Cells that Arrow converts as they stand, and whose decimal mark, if they have one, is beyond doubt."""

    def __init__(
        self, values: np.ndarray, proofs: dict[str, Example], first: Example, infinite: Example | None
    ) -> None:
        self.values = values
        present = len(values) - int(np.count_nonzero(np.isnan(values)))
        self.evidence = Evidence(present, present, different_numbers=present, proofs=proofs, infinite=infinite)
        if values.any():
            self.evidence.units[""] = first


class Words:
    """Any cells, as codes into their different words, so that each word is looked at once."""

    def __init__(self, cells: pa.Array, lines: np.ndarray, missing: pa.Array) -> None:
        encoded = pc.utf8_trim_whitespace(cells).dictionary_encode()
        self.words, self.codes, self._lines = encoded.dictionary, as_numpy(encoded.indices), lines
        self._present = ~as_numpy(pc.is_in(self.words, missing))
        self.evidence = self._evidence()
        del self._lines  # which would outweigh the codes while the block is kept

    def _matching(self, pattern: str) -> np.ndarray:
        return as_numpy(pc.match_substring_regex(self.words, pattern)) & self._present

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
            found.infinite = next(iter(self._examples(is_number & self._matching(spellings.INFINITY))), None)
        found.codes = int(counts[self._matching(spellings.CODE)].sum())
        found.na = next(iter(self._examples(as_numpy(pc.match_like(self.words, "NA")) & ~self._present)), None)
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


def _as_array(words: Collection[str]) -> pa.Array:
    return text_array([word.encode() for word in words]).cast(pa.string())


def read_cells(cells: pa.Array, lines: np.ndarray, missing: Collection[str], as_words: bool) -> Cells:
    return (None if as_words else _plain_numbers(cells, lines, missing)) or Words(cells, lines, _as_array(missing))


def _plain_numbers(cells: pa.Array, lines: np.ndarray, missing: Collection[str]) -> PlainNumbers | None:
    """The quick reading, for the columns that make up most of a large file."""
    first = map(Example, lines[:PROBED_CELLS].tolist(), map(str.strip, cells[:PROBED_CELLS].to_pylist()))
    probed = [each for each in first if each.word not in missing]
    mark = "," if any("," in each.word for each in probed) else "."
    if not probed or not all(_PLAIN[mark].fullmatch(each.word) for each in probed):
        return None
    proof = next((each for each in probed if mark in each.word and not _MAY_BE_THOUSANDS.fullmatch(each.word)), None)
    unexplained_marks = {".", mark} - ({mark} if proof else set())
    if any(each.encode() in text_bytes(cells) for each in unexplained_marks):
        return None
    values = _converted(cells, mark, missing)
    if values is None:
        return None
    infinite = (Example(int(lines[row]), cells[row].as_py().strip()) for row in np.flatnonzero(np.isinf(values)))
    return PlainNumbers(values, {mark: proof} if proof else {}, probed[0], next(infinite, None))


def _converted(cells: pa.Array, mark: str, missing: Collection[str]) -> np.ndarray | None:
    def as_floats(text: pa.Array) -> np.ndarray:
        return as_numpy((text if mark == "." else pc.replace_substring(text, mark, ".")).cast(pa.float64()))

    if not cells[0].as_py().startswith(" "):
        with suppress(pa.ArrowInvalid):  # most columns have neither gaps nor padding
            return as_floats(cells)
    trimmed = pc.utf8_trim_whitespace(cells)
    present = pc.invert(pc.is_in(trimmed, _as_array(missing)))
    try:
        return as_values(spread_out(as_floats(trimmed.filter(present)), as_numpy(present)))
    except pa.ArrowInvalid:
        return None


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
