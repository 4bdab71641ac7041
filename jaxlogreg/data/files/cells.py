"""What a file's text column means: numbers as people write them, or categories."""

import re
import unicodedata
from collections.abc import Callable, Iterable

import numpy as np

from ...runtime.errors import listed
from ..columns import Coded, Column, level_array

MISSING = ["", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", "."]
STRAY_WORDS = 3  # a column of mostly numbers with up to this many different words is numbers with mistakes

_DECORATED = re.compile(r"\(?[-+]?\s*([$€£¥]\s*)?[-+]?\d[\d.,\s']*([$€£¥%]|\s[^\W\d_]{1,3})?\)?")
_SPELLINGS = {
    point: re.compile(
        rf"[-+]?(([1-9]\d{{0,2}}([{group} \u00a0\u202f']\d{{3}})+|\d+)(\{point}\d*)?|\{point}\d+)([eE][-+]?\d+)?"
    )
    for point, group in ((".", ","), (",", "."))
}


def _numbers(words: list[str], point: str) -> np.ndarray:
    """NaN for what is not a number with this decimal mark."""
    plain = str.maketrans({**dict.fromkeys(".,' \u00a0\u202f"), point: "."})
    signed = (word.replace("\u2212", "-") for word in words)
    return np.array([float(word.translate(plain)) if _SPELLINGS[point].fullmatch(word) else np.nan for word in signed])


def decimal_mark(cells: list[str], separator: str) -> str | None:
    """The mark that some cell proves, as 0,5 does and 1,234 does not; None leaves it to each column."""
    marked = [cell for cell in cells if "," in cell or "." in cell]
    fits = {point: {cell for cell in marked if pattern.fullmatch(cell)} for point, pattern in _SPELLINGS.items()}
    dot, comma = fits["."] - fits[","], fits[","] - fits["."]
    if not dot and not comma and fits["."] and separator == ";":
        raise ValueError(
            f"in values such as {min(fits['.'])!r} the mark may be for decimals or for thousands. "
            "Give the decimal mark: --decimal , or --decimal ."
        )
    return "." if dot and not comma else "," if comma and not dot and separator != "," else None


def is_plain_number(word: str) -> bool:
    return "," not in word and not np.isnan(_numbers([word], ".")[0]) and " " not in word


def with_booleans_as_digits(column: Coded) -> Coded:
    """So that true and false mean the same in CSV, in Parquet and in a frame."""
    digits = {"false": "0", "true": "1"}
    is_boolean = len(column.levels) <= 6 and all(word.casefold() in digits for word in column.levels)
    return respelled(column, lambda word: digits[word.casefold()]) if is_boolean else column


def cleaned(word: str) -> str:
    return unicodedata.normalize("NFC", word.strip().strip("\0"))


def respelled(column: Coded, spell: Callable[[str], str | None]) -> Coded:
    """With each level respelled, or missing for None. Levels that become equal merge, and unused ones go."""
    used = np.bincount(column.codes + 1, minlength=len(column.levels) + 1)[1:] > 0
    words = [spell(level) if present else None for level, present in zip(column.levels, used)]
    levels = sorted({word for word in words if word is not None})
    return Coded(np.maximum(Coded(column.codes, np.array(words, object)).recoded(levels), -1), np.array(levels, object))


def interpreted(column: Coded, name: str, decimal: str | None, numeric: bool | None, first_row: int) -> Column:
    """Numbers if the words are numbers. `numeric` says which it must be, where that is already known."""
    words = column.levels.tolist()
    if numeric is False:
        return column
    if numeric is None and len(words) > 1000 and not any(map(_DECORATED.fullmatch, words[:: len(words) // 100])):
        return column
    readings = {point: _numbers(words, point) for point in decimal or ".,"}
    complete = [values for values in readings.values() if not np.isnan(values).any()]
    if len(complete) == 2 and (differ := complete[0] != complete[1]).any() and "," in "".join(words):
        raise ValueError(
            f"column {name!r} has values such as {words[differ.argmax()]!r}, whose comma may mark decimals "
            "or thousands. Give the decimal mark: --decimal , or --decimal ."
        )
    if complete:
        return np.append(complete[0], np.nan)[column.codes]

    is_word = min(map(np.isnan, readings.values()), key=np.sum)
    counts = np.bincount(column.codes + 1, minlength=len(words) + 1)[1:]
    share = counts[~is_word].sum() / counts.sum()
    decorated = sum(count for word, count in zip(words, counts) if _DECORATED.fullmatch(word)) / counts.sum()
    few_words = is_word.sum() <= STRAY_WORDS and (share > 0.5 or (~is_word).sum() > 10)
    if numeric or share >= 0.9 or few_words or (decorated >= 0.9 and len(words) > 10):
        row = int(np.append(is_word, False)[column.codes].argmax())
        word = words[column.codes[row]]
        correct = "Remove the signs or units" if _DECORATED.fullmatch(word) else "Correct it"
        others = "" if numeric else " Or read the column as --categories, or leave it out."
        raise ValueError(
            f"column {name!r} holds numbers, but row {first_row + row + 1:,} of the data has {word!r}. "
            f"{correct}, or call it missing (--missing).{others}"
            + " If that row is the header, pass --header."
            * (first_row + row == 0)
        )
    return column


def label_key(label: object) -> str:
    """Labels that differ only in case, width or spacing, or by a final full stop, are one."""
    return " ".join(unicodedata.normalize("NFKC", str(label)).casefold().split()).removesuffix(".")


def check_one_case(levels: Iterable[str], name: str) -> None:
    seen: dict[str, str] = {}
    for level in levels:
        if seen.setdefault(label_key(level), level) != level:
            raise ValueError(
                f"column {name!r} has both {listed([seen[label_key(level)], level])}. "
                "Merge them with --ignore-case, or keep them apart by naming the column in --categories."
            )


def with_whole_numbers(column: Column) -> Column:
    """Integers where every value is one, so that labels and levels read 1 and not 1.0."""
    if isinstance(column, Coded) or (column[:100] != np.floor(column[:100])).any():
        return column
    with np.errstate(invalid="ignore"):
        whole = column.astype(np.int64)
    return whole if (whole == column).all() else column


def tidy_levels(column: Coded) -> Coded:
    return (
        Coded(column.codes, with_whole_numbers(level_array(column.levels)))
        if column.levels.dtype.kind == "f"
        else column
    )
