"""What to tell the user about a separated fit."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ..runtime.errors import listed

if TYPE_CHECKING:
    from ..model.model import Model


def separation_message(model: "Model") -> str:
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


def separation_details(model: "Model") -> Iterator[str]:
    """Sentences on the reference levels that cause it, and on the coefficients that it leaves open."""
    yield from _separated_references(model)
    undetermined = model.statistics.undetermined
    if undetermined is not None and undetermined[:, 1:].any():
        names = [model.encoding.names[index] for index in np.flatnonzero(undetermined[:, 1:].any(0))]
        yield f"Even the sign is undetermined for {listed(names)}, so the table has no estimate there."


def _separated_references(model: "Model") -> Iterator[str]:
    """An intercept that runs off one way while a whole category's other levels run off the other."""
    signs, undetermined, encoding = model.statistics.signs, model.statistics.undetermined, model.encoding
    if signs is None or undetermined is None:
        return
    sure_signs = signs * ~undetermined
    for term, columns in encoding.terms.items():
        if (reference := _reference_level(model, term)) is None:
            continue
        for label, unbounded, sure in zip(model.classes[1:].tolist(), signs != 0, sure_signs):
            if sure[0] and unbounded[1:][columns].all() and not (sure[1:][columns] == sure[0]).any():
                if len(signs) == 1:
                    lack = "no events" if sure[0] < 0 else "only events"
                else:
                    lack = f"no rows of class {label if sure[0] < 0 else model.classes.tolist()[0]!r}"
                yield f"The reference level {reference!r} of {term} has {lack}; choose another reference."
                break


def _reference_level(model: "Model", term: str) -> object | None:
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
