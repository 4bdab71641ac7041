"""The parts of a formula that name groups: `y ~ a | id + year`, `(1 | school)` and `strata(s)`."""

import re
from collections.abc import Iterator
from itertools import accumulate

from ..groups import Columns

STRING_OR_BACKTICKS = re.compile(r"""`([^`]*)`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_NAME = re.compile(r"`[^`]*`|[^\W\d][\w.]*")
_STRATA = re.compile(r"strata\s*\((.*)\)", re.DOTALL)


def split_groupings(text: str) -> tuple[str, dict[str, list[Columns]]]:
    """The rest of the formula, and the factors for each of `fit`'s options that it stands for."""
    left, *right = _split(text, "~")
    if len(right) != 1:
        return text, {}
    (terms, *absorbed), found = _split(right[0], "|"), dict[str, list[Columns]]()
    if len(absorbed) > 1:
        raise ValueError(
            "A formula has at most one |, before the factors to absorb. Write a random one as (1 | group)."
        )
    for part in absorbed:
        found["absorb"] = [_columns(each, ":^") for each in _split(part, "+")]
    kept = []
    for term in _split(terms, "+"):
        first, *subtracted = _split(term, "-")
        if (strata := _STRATA.fullmatch(first.strip())) is not None:
            found["conditional"] = [Columns(sum([*found.get("conditional", []), _columns(strata[1], ",:")], ()))]
        elif (random := _random_factors(first.strip())) is not None:
            found.setdefault("random", []).extend(random)
        else:
            kept.append(term)
            continue
        if subtracted:
            kept.append("-".join([kept.pop() if kept else "1", *subtracted]))
    return left + "~" + ("+".join(kept) or "1"), found


def _outside_brackets(text: str) -> Iterator[tuple[int, str]]:
    """The place of each character that is in no brackets, quotes or backticks."""
    masked = STRING_OR_BACKTICKS.sub(lambda found: "_" * len(found[0]), text)
    depths = accumulate((each in "([{") - (each in ")]}") for each in masked)
    return ((place, each) for place, (each, depth) in enumerate(zip(masked, depths)) if not depth)


def _split(text: str, separators: str) -> list[str]:
    cuts = [place for place, each in _outside_brackets(text) if each in separators]
    return [text[start + 1 : end] for start, end in zip([-1, *cuts], [*cuts, len(text)])]


def _random_factors(term: str) -> list[Columns] | None:
    """`a/b` is a, and b within a."""
    if not (term.startswith("(") and term.endswith(")")):
        return None
    slopes, *groups = _split(term[1:-1], "|")
    if not groups:
        return None
    if slopes.strip() != "1":
        raise ValueError(f"Random slopes, as in {term}, are not supported. A random intercept is (1 | group).")
    levels = [_columns(each, ":") for each in _split(groups[-1], "/")]
    return [Columns(each) for each in accumulate(levels)]


def _columns(text: str, separators: str) -> Columns:
    names = [each.strip() for each in _split(text, separators)]
    if not all(map(_NAME.fullmatch, names)):
        raise ValueError(
            f"A formula's groups must be columns' names, such as id or state:year; got {text.strip()!r}. "
            "Put a name with spaces or symbols in `backticks`."
        )
    return Columns(name.strip("`") for name in names)
