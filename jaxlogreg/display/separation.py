"""What to tell the user about a separated fit."""

from collections.abc import Iterator

import numpy as np

from ..inference.fitted import Fitted
from ..runtime.errors import listed
from .codings import reference_levels


def separation_message(model: Fitted) -> str:
    return " ".join(
        [
            "The data is separated: some rows can be predicted perfectly, so there is no finite coefficient "
            f"for {listed(model.separated)}.",
            *separation_details(model),
            "Predictions and the other coefficients are valid. "
            f"Use {finite_remedy(model)} for finite values, or drop or merge those columns.",
        ]
    )


def finite_remedy(model: Fitted) -> str:
    allows_firth = (
        len(model.classes) == 2
        and not (model.statistics.proportions or model.likelihood.is_ordinal)
        and model.grouping is None
    )
    return f"{'firth=True or ' if allows_firth else ''}a penalty such as alpha=1"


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
    for term, reference in reference_levels(encoding).items():
        if (columns := encoding.terms.get(term)) is None:  # it is only in interactions
            continue
        for label, unbounded, sure in zip(model.contrast_classes, signs != 0, sure_signs):
            intercept_sign = sure[0]
            levels_oppose_it = unbounded[1:][columns].all() and not (sure[1:][columns] == intercept_sign).any()
            if intercept_sign and levels_oppose_it:
                lack = _lack(model, label, intercept_sign)
                yield f"The reference level {reference!r} of {term} has {lack}; choose another reference."
                break


def _lack(model: Fitted, label: object, intercept_sign: int) -> str:
    """What the reference level's rows lack, when the intercept of the class `label` runs off this way."""
    if model.likelihood.is_ordinal:
        return f"only rows of class {model.classes.tolist()[0 if intercept_sign < 0 else -1]!r}"
    if len(model.classes) == 2:
        return "no events" if intercept_sign < 0 else "only events"
    absent = label if intercept_sign < 0 else model.classes.tolist()[0]
    return f"no rows of class {absent!r}"
