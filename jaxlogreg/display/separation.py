"""What to tell the user about a separated fit."""

from collections.abc import Iterator

import numpy as np

from ..inference.fitted import Fitted
from ..runtime.errors import listed


def separation_message(model: Fitted) -> str:
    remedy = "Use firth=True or" if len(model.classes) == 2 else "Use"
    return " ".join(
        [
            "The data is separated: some rows can be predicted perfectly, so there is no finite coefficient "
            f"for {listed(model.separated)}.",
            *separation_details(model),
            "Predictions and the other coefficients are valid. "
            f"{remedy} a penalty such as alpha=1 for finite values, or drop or merge those columns.",
        ]
    )


def separation_details(model: Fitted) -> Iterator[str]:
    """Sentences on the reference levels that cause it, and on the coefficients that it leaves open."""
    yield from _separated_references(model)
    undetermined = model.statistics.undetermined
    if undetermined is not None and undetermined[:, 1:].any():
        names = [model.encoding.names[index] for index in np.flatnonzero(undetermined[:, 1:].any(0))]
        yield f"Even the sign is undetermined for {listed(names)}, so the table has no estimate there."


def _separated_references(model: Fitted) -> Iterator[str]:
    """An intercept that runs off one way while a whole category's other levels run off the other."""
    signs, undetermined, encoding = model.statistics.signs, model.statistics.undetermined, model.encoding
    if signs is None or undetermined is None:
        return
    sure_signs = signs * ~undetermined
    for term, columns in encoding.terms.items():
        if (reference := _reference_level(model, term)) is None:
            continue
        for label, unbounded, sure in zip(model.classes[1:].tolist(), signs != 0, sure_signs):
            intercept_sign = sure[0]
            levels_oppose_it = unbounded[1:][columns].all() and not (sure[1:][columns] == intercept_sign).any()
            if intercept_sign and levels_oppose_it:
                lack = _lack(model, label, intercept_sign)
                yield f"The reference level {reference!r} of {term} has {lack}; choose another reference."
                break


def _lack(model: Fitted, label: object, intercept_sign: int) -> str:
    """What the reference level's rows lack, when the intercept of the class `label` runs off this way."""
    if len(model.classes) == 2:
        return "no events" if intercept_sign < 0 else "only events"
    absent = label if intercept_sign < 0 else model.classes.tolist()[0]
    return f"no rows of class {absent!r}"


def _reference_level(model: Fitted, term: str) -> object | None:
    """The one level of a category that none of this term's columns is named for, if the term codes a category."""
    encoding = model.encoding
    names = [encoding.names[index] for index in encoding.terms[term]]
    for variable, seen in encoding.variables.items():
        levels = seen.levels
        if levels is not None and len(levels) == len(names) + 1 and variable in term:
            coded = {name.removeprefix(term) for name in names}
            absent = [level for level in levels if f"[T.{level}]" not in coded]
            if len(absent) == 1:
                return absent[0]
    return None
