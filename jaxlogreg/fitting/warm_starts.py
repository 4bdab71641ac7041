"""An earlier model as the start of a fit whose columns may have changed."""

import numpy as np

from ..data.encoding import Encoding
from ..data.problem import Problem
from ..model.model import Model
from ..runtime.arrays import Flat
from ..runtime.errors import listed, warn


def starting_point(init: Model, problem: Problem) -> Flat | None:
    """Columns are matched by name where both have names, and a new one starts at 0. None if it is no guide."""
    if not isinstance(init, Model):
        raise ValueError(f"init must be a Model from an earlier fit; got {type(init).__name__}.")
    old, new = init.encoding, problem.encoding
    by_name = old.by_name and new.by_name
    if by_name:
        is_related = not (old.variables and new.variables and old.variables.keys().isdisjoint(new.variables))
    else:
        is_related = old.width == new.width
    if not is_related or init.classes.tolist() != problem.classes.tolist():
        raise ValueError("init has other columns or classes than this data. Leave it out.")
    if by_name:
        _warn_of_lost_categories(old, new)
    if init.separated or init.likelihood.is_ordinal != problem.likelihood.is_ordinal:
        return None
    return problem.parameters_of(_matched(init, new.names) if by_name else init.by_logit, init.likelihood)


def _warn_of_lost_categories(old: Encoding, new: Encoding) -> None:
    """pandas makes numbers of categorical codes when it joins frames whose levels differ."""
    categories = [name for name, each in old.variables.items() if each.levels is not None and name in new.variables]
    if lost := [name for name in categories if new.variables[name].levels is None and name in new.names]:
        warn(
            f"{listed(lost)} was a category in init, but holds numbers here, so gets one slope. "
            'To keep a coefficient for each level, convert it with astype("category").',
            UserWarning,
        )


def _matched(init: Model, names: list[str]) -> np.ndarray:
    """(logits, 1 + columns). A column that has gone is held at its typical value, which the intercept takes over."""
    old_places = {name: place for place, name in enumerate(init.encoding.names)}
    places = np.array([old_places.get(name, -1) for name in names], np.intp)
    coef, is_known = init.by_logit[:, 1:], places >= 0
    has_gone = np.ones(init.encoding.width, bool)
    has_gone[places[is_known]] = False
    by_logit = np.zeros((len(coef), 1 + len(names)))
    by_logit[:, 0] = init.by_logit[:, 0] + coef[:, has_gone] @ init.statistics.center[has_gone]
    by_logit[:, 1:][:, is_known] = coef[:, places[is_known]]
    return by_logit
